"""Models of a log's steps, each fitted on half of it, that add real errors to their predictions."""

from typing import NamedTuple

import numpy as np

from ...bases.graphs.samples import column_ranges
from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.spaces import ObservationCodec
from .logs import Log, number_rows
from .regression import adapted_hinges, ridge
from .support import Neighbors, Support

N_MODELS = 16  # More give a steadier interval, and each costs a regression.
_NEIGHBORS = 16  # More average out luck; fewer correct more of the regression's own error.
_LEAST_BLOCKS = 20  # Long episodes are cut, so that there are enough halves to choose from.
_MOST_INDICATORS = 16  # Discrete actions beyond this many enter the regression as numbers only.
_STEPS_A_LEVEL = 20  # A column with this many steps for each of its values has no others.
_MISFIT = 0.25  # Of the pure noise, what a regression's error may add and still count as none.


class Step(NamedTuple):
    """A simulated step. Every array begins with the axes (models, runs)."""

    rewards: FloatArray
    next_states: FloatArray
    near: Neighbors
    borrowed: IntArray
    """The logged step that lent its error, and that tells whether the episode ends."""


class Ensemble:
    """Simulates steps as a regression's prediction plus the residual of a logged step nearby.

    The residual brings the real noise, and cancels the regression's error where the log is dense.
    Each model sees a random half of the episodes (half-sampling), so their answers vary as much as
    the answer from the whole log would over other logs. Every other model favours the
    nearest steps, so they also differ if the answer rests on a few lucky steps, or on smoothing.
    """

    def __init__(
        self, log: Log, codec: ObservationCodec, discrete_actions: bool, rng: np.random.Generator
    ) -> None:
        self._rng = rng
        blocks = _blocks(log.first)
        self._support = Support(log, blocks, discrete_actions, rng)
        kinds = log.actions[number_rows(log.actions)[0]]
        indicated = discrete_actions and 2 < len(kinds) <= _MOST_INDICATORS
        self._kinds = kinds if indicated else kinds[:0]
        raw = self._inputs(log.states, log.actions)
        self._mean = raw.mean(axis=0)
        self._scale = np.where(np.ptp(raw, axis=0) > 0, raw.std(axis=0), np.inf)
        self._seen = halves(int(blocks.max()) + 1, rng)[:, blocks]
        self._levels = _levels(log.states)
        self._integral = codec.integral
        self._low, self._high = column_ranges(codec.space)
        self._fit(log, (raw - self._mean) / self._scale, blocks)

    def step(self, states: FloatArray, actions: FloatArray) -> Step:
        """Take a step from (models, runs, size) states."""
        inputs = (self._inputs(states, actions) - self._mean) / self._scale
        near = self._support.neighbors(states, actions, _NEIGHBORS)
        borrowed = self._choose(near.steps)
        outputs = self._hinges(inputs) @ self._weights
        outputs += self._residuals[np.arange(N_MODELS)[:, None], borrowed]
        return Step(outputs[:, :, 0], self._possible(states + outputs[:, :, 1:]), near, borrowed)

    def explains_repeats(self, log: Log) -> bool:
        """Tell whether the models err by little more than repeats of one step differ.

        This lack-of-fit test fails where the columns are codes, or where there are walls.
        """
        going = ~log.terminated
        pairs = number_rows(np.hstack([log.states, log.actions])[going])[1]
        tries = np.bincount(pairs)[pairs]
        if not (tries > 1).any():
            return True
        targets = _targets(log)[going]
        means = np.column_stack([np.bincount(pairs, column)[pairs] / tries for column in targets.T])
        # Each pair counts once, since it is the rare ones that a model would stand in for.
        weights = (tries > 1) / tries
        noise = (weights * tries / np.maximum(tries - 1, 1)) @ (targets - means) ** 2
        unseen = (self._residuals**2 * ~self._seen[:, :, None]).sum(axis=0) / (N_MODELS / 2)
        scale = np.abs(np.column_stack([log.rewards, log.states])).max(axis=0)
        allowed = (1 + _MISFIT) * noise + 0.01 * weights @ targets**2 + (1e-3 * scale) ** 2
        return bool((weights @ unseen[going] <= allowed).all())

    def _fit(self, log: Log, inputs: FloatArray, blocks: IntArray) -> None:
        """Find each model's weights, and its residual on every logged step."""
        targets = _targets(log)
        # A step that terminates may pay a prize, which would spoil the fit, and the state after it
        # may be a stand-in. Its residual holds the prize, and is borrowed along with the ending.
        usual = log.terminated if log.terminated.all() else ~log.terminated
        self._hinges = adapted_hinges(
            inputs[usual], targets[usual], blocks[usual], N_MODELS, self._rng
        )
        fits = []
        for model, seen in enumerate(self._seen & usual):
            features = self._hinges(inputs[None], slice(model, model + 1))[0]
            weights = ridge(features[seen], targets[seen], blocks[seen])
            fits.append((weights, targets - features @ weights))
        self._weights, self._residuals = map(np.array, zip(*fits, strict=True))

    def _inputs(self, states: FloatArray, actions: FloatArray) -> FloatArray:
        indicators = (actions[..., None, :] == self._kinds).all(axis=-1)
        return np.concatenate([states, actions, indicators], axis=-1)

    def _choose(self, nearby: IntArray) -> IntArray:
        """Draw from each (models, runs) list of neighbours one that its model has seen, if any."""
        models = np.arange(N_MODELS)[:, None, None]
        remoteness = np.linspace(0, 2, _NEIGHBORS) * (models % 2)
        scores = (
            self._rng.random(nearby.shape) - remoteness + _NEIGHBORS * self._seen[models, nearby]
        )
        best = scores.argmax(axis=2)[:, :, None]
        return np.asarray(np.take_along_axis(nearby, best, axis=2)[:, :, 0])

    def _possible(self, states: FloatArray) -> FloatArray:
        """Move `states` to values that the environment can show."""
        for column, levels in self._levels.items():
            values = states[..., column]
            nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]
            slack = np.diff(levels).min() / 2 if len(levels) > 1 else np.inf
            inside = (levels[0] - slack <= values) & (values <= levels[-1] + slack)
            states[..., column] = np.where(inside, nearest, values)
        return np.clip(np.where(self._integral, states.round(), states), self._low, self._high)


def halves(count: int, rng: np.random.Generator) -> BoolArray:
    """Return, for each model, a random half of `count` things. They come in opposite pairs."""
    chosen = rng.random((N_MODELS // 2, count)).argsort(axis=1) < count / 2
    return np.vstack([chosen, ~chosen])


def _targets(log: Log) -> FloatArray:
    return np.column_stack([log.rewards, log.next_states - log.states])


def _blocks(first: BoolArray) -> IntArray:
    """Number the episodes, with long ones cut in pieces."""
    steps = np.arange(len(first))
    since_start = steps - np.maximum.accumulate(steps * first)
    begins = since_start % (len(first) // _LEAST_BLOCKS) == 0
    return np.asarray(np.cumsum(begins) - 1)


def _levels(rows: FloatArray) -> dict[int, FloatArray]:
    """Return the values of each column that has few, as a count or a coarse sensor does."""
    distinct = enumerate(map(np.unique, rows.T))
    return {i: levels for i, levels in distinct if len(levels) * _STEPS_A_LEVEL <= len(rows)}
