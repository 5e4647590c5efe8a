"""The random actions of an actor, and the way in which its outputs would make each likelier."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import BoolArray, Float32Array, FloatArray, IntArray
from ...core.compiled import vectorized
from ..actions import Actions, BoxActions, Chosen, FiniteActions

# Noise, in radii: the most at the start and at the end, and the least. More finds a way out of a
# local best, and less is precise.
_FIRST_NOISE, _LAST_NOISE, _LEAST_NOISE = 0.6, 0.15, 0.07
_ADAPTATION, _TOLERATED = 0.3, 0.03  # How fast harmful noise shrinks, and from what harm.
_REACH, _PULL = 1.2, 0.1  # An output beyond so many radii is drawn back, lest it stay saturated.
_ENTROPY = 0.03  # The first bonus for finite actions, in deviations of the advantages.
_USUAL_LEAD, _LONGEST_LEAD = 2.0, 8.0  # The log-odds by which a copied policy prefers its choice.
_BARRED, _RAREST = np.float32(-1e4), -30  # Log-odds. Lower chances would be slow subnormals.


class Slopes(NamedTuple):
    """The log-likelihood of some draws, its slopes in the outputs, and those of a penalty.

    An output of `Normal` is here measured in units of its noise.
    """

    likelihood: Float32Array
    of_likelihood: Float32Array
    of_penalty: Float32Array


class Normal:
    """Actions in a box, in radii from its centre, with normal noise."""

    def __init__(self, actions: BoxActions) -> None:
        self._actions, self.width = actions, actions.width
        self._noise = np.full(actions.width, _FIRST_NOISE, np.float32)

    def adapt(self, slopes: Slopes, advantages: Float32Array, age: float) -> None:
        """Lessen the noise as `age` goes from 0 to 1, and sooner where large draws do harm."""
        gains = advantages @ (np.square(slopes.of_likelihood) - 1) / len(advantages)
        most = _FIRST_NOISE * (_LAST_NOISE / _FIRST_NOISE) ** age
        self._noise *= np.exp(_ADAPTATION * (gains + _TOLERATED))
        self._noise = self._noise.clip(_LEAST_NOISE, most)

    def targets(self, outputs: FloatArray) -> FloatArray:
        """Return the actor's outputs that stand for a policy's."""
        radius = self._actions.radius
        shares = (outputs - self._actions.low) / np.where(radius > 0, radius, np.inf) - 1
        return shares.clip(-_REACH, _REACH)

    def head(self, head: FloatArray) -> FloatArray:
        """Return the last layer that gives a policy's outputs, in place of the actor's."""
        head = head * self._actions.radius
        head[-1] += self._actions.low + self._actions.radius
        return head

    def draw(
        self, outputs: Float32Array, offered: BoolArray | None, rng: np.random.Generator
    ) -> tuple[Chosen, NDArray[Any]]:
        """Return the actions, and a record of the draws for `slopes`."""
        drawn = outputs + self._noise * rng.standard_normal(outputs.shape, np.float32)
        return self._actions.choose(self._actions.low + self._actions.radius * (1 + drawn)), drawn

    def slopes(self, outputs: Float32Array, drawn: NDArray[Any]) -> Slopes:
        """Rate the draws under other outputs."""
        errors = (drawn - outputs) / self._noise
        excess = outputs - outputs.clip(-_REACH, _REACH)
        return Slopes(np.einsum("ij,ij->i", errors, errors) / -2, errors, _PULL * excess)


class Softmax:
    """Finite actions by their log-odds, with a bonus for entropy.

    Each action has an output of its own. More add a slope and a bend along each part of the
    actions, so that what is learnt of one carries over to its like.
    """

    def __init__(self, actions: FiniteActions) -> None:
        parts = actions.choices.reshape(actions.width, -1).astype(float)
        parts = (parts - parts.mean(axis=0)) / (parts.std(axis=0) + 1e-300)
        self._patterns = np.r_[np.eye(actions.width), parts.T, parts.T**2 - 1].astype(np.float32)
        self.width, self._bonus = len(self._patterns), _ENTROPY

    def adapt(self, slopes: Slopes, advantages: Float32Array, age: float) -> None:
        """Let the bonus fade as `age` goes from 0 to 1."""
        self._bonus = _ENTROPY * (1 - age)

    def targets(self, outputs: FloatArray) -> FloatArray:
        """Return the actor's outputs that prefer what a policy does, but not by too much."""
        gaps = outputs - outputs.max(axis=1, keepdims=True)
        leads = -np.sort(gaps, axis=1)[:, -2:].min(axis=1)
        usual = np.median(leads[leads > 0]) if leads.any() else 1.0
        odds = np.maximum(gaps * (_USUAL_LEAD / usual), -_LONGEST_LEAD)
        odds -= odds.mean(axis=1, keepdims=True)
        return np.asarray(odds @ np.linalg.pinv(self._patterns))

    def head(self, head: FloatArray) -> FloatArray:
        """Return the last layer that gives a policy's outputs, in place of the actor's."""
        return np.asarray(head @ self._patterns)

    def draw(
        self, outputs: Float32Array, offered: BoolArray | None, rng: np.random.Generator
    ) -> tuple[Chosen, NDArray[Any]]:
        """Return the actions, and a record for `slopes`: 1 if drawn, and -1 if not offered."""
        chances = self._chances(outputs, offered)[0]
        marks = np.zeros(chances.shape, np.int8) if offered is None else offered.astype(np.int8) - 1
        return _draw(chances, rng.random(len(marks)), marks), marks

    def slopes(self, outputs: Float32Array, drawn: NDArray[Any]) -> Slopes:
        """Rate the draws under other outputs."""
        chances, logs = self._chances(outputs, drawn >= 0)
        sharpness = chances * (logs - np.einsum("ij,ij->i", chances, logs)[:, None])
        is_drawn, back = drawn > 0, self._patterns.T
        penalty = self._bonus * sharpness @ back
        return Slopes(logs[is_drawn], (is_drawn - chances) @ back, penalty)

    def _chances(
        self, outputs: Float32Array, offered: BoolArray | None
    ) -> tuple[Float32Array, Float32Array]:
        """Return each action's chance, and its logarithm."""
        # NumPy reduces far more quickly along the first axis.
        logs = self._patterns.T @ outputs.T
        if offered is not None:
            logs += _BARRED * ~offered.T
        logs -= logs.max(axis=0)
        chances = np.exp(np.maximum(logs, _RAREST))
        totals = chances.sum(axis=0)
        return (chances / totals).T, (logs - np.log(totals)).T


Choices: TypeAlias = Normal | Softmax


def choices_of(actions: Actions) -> Choices:
    """Return the distribution that suits the actions."""
    return Normal(actions) if isinstance(actions, BoxActions) else Softmax(actions)


@vectorized
def _draw(chances: Float32Array, draws: FloatArray, marks: NDArray[np.int8]) -> IntArray:
    """Choose an offered action for each row by its chance, and mark it."""
    chosen = np.zeros(len(draws), np.int64)
    for i, left in enumerate(draws):
        for action in range(marks.shape[1]):
            if left >= 0 and marks[i, action] == 0:
                chosen[i] = action
                left -= chances[i, action]
        marks[i, chosen[i]] = 1
    return chosen
