"""Scoring policies in the model, and improving them there."""

from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ..experience import Steps
from ..recipe import Task
from ..values import LinearQ
from .evolution import GENERATIONS, POPULATION, evolve
from .simulation import Model, play

MAX_HORIZON = 1000
_USUAL_HORIZON, _LEAST_HORIZON = 500, 100
_SEARCH_CAUTION, _SCORE_CAUTION = 1e-2, 1e-3
_STRESS, _STRESSES = 1.4, 3
_PILOT, _MAX_EPISODES = 3, 100


class Arena:
    """Simulated episodes from real starts. A score is a return in which late steps count half.

    A rollout that leaves the range of the data risks being lost. In a task that only asks to stay
    alive, all good policies tie; there, straying from the start is a small risk too.

    Attributes:
        weights: the weight of each step's reward in a score.
        loss: a pessimistic discounted value for states that are not known.
        hurried: whether steps cost something and no ending is a penalty.
    """

    def __init__(self, task: Task, model: Model, sample: Steps) -> None:
        self._task, self._model, steps = task, model, task.experience.steps
        firsts = np.flatnonzero(np.r_[True, (steps.rows[1:] != steps.next_rows[:-1]).any(axis=1)])
        self._starts = steps.rows[firsts]
        self.weights = np.linspace(1, 0.5, _horizon(steps, firsts))
        rate = min(float(sample.rewards[~sample.terminated].sum()) / len(sample.rewards), 0.0)
        worst = min(float(model.final_rewards.min()), 0.0)
        self.loss = min(rate / (1 - task.gamma), worst)
        remaining = self.weights.sum() - self.weights.cumsum()
        self._stakes = np.array(
            [self.weights, np.minimum(rate * remaining, worst * self.weights), rate * remaining]
        )
        seen = np.concatenate([sample.rows, sample.next_rows])
        self._limits = np.array([seen.min(axis=0), seen.max(axis=0), self._starts.mean(axis=0)])
        lowest, highest = model.axes[2:4, -1]
        fatal = sample.terminated.any() and model.final_rewards.max() < lowest / (1 - task.gamma)
        self.hurried = bool(rate < 0 and worst >= lowest)
        if self.hurried:  # The way out may lie beyond the data, and the model's bounds suffice.
            self._limits[:2] = model.axes[2:4, :-1]
        self._survival = bool(fatal and lowest == highest)

    def stress(self, q: LinearQ) -> None:
        """In a task of staying alive, raise the noise for as long as `q` lasts its episodes.

        A policy that would fall once in thousands of steps then falls soon enough to be seen.
        """
        for _ in range(_STRESSES * self._survival):
            steps = self._play(q, _table(q, q.weights), self._episodes(_PILOT, 0.0))[1]
            if steps < _PILOT * len(self.weights):
                return
            self._model = self._model._replace(residuals=_STRESS * self._model.residuals)

    def scores(self, policies: list[LinearQ], budget: int) -> FloatArray:
        """Score `policies` on the same episodes, of about `budget` steps for the quickest."""
        tables = [(q, _table(q, q.weights)) for q in policies]
        pilot = self._episodes(_PILOT, _SCORE_CAUTION)
        first = np.array([self._play(*policy, pilot) for policy in tables])
        length = first[first[:, 0].argmax(), 1] / _PILOT
        count = int(np.clip(budget / length, 1, _MAX_EPISODES))
        episodes = self._episodes(count, _SCORE_CAUTION, length)
        second = np.array([self._play(*policy, episodes)[0] for policy in tables])
        return np.asarray((_PILOT * first[:, 0] + count * second) / (_PILOT + count))

    def improve(self, q: LinearQ, budget: int) -> list[LinearQ]:
        """Search for better policies in about `budget` steps, by tilting the actions' values.

        Value iteration is least accurate along slow variables, such as a cart's position, which
        one step barely changes. So each action gets a linear function of the observation,
        projected on the basis, and an evolution strategy chooses these functions.
        """
        directions = self._lines(q)
        base, tilts = _table(q, q.weights), _table(q, directions, centred=False)
        episodes = self._episodes(_PILOT, _SEARCH_CAUTION)
        _, steps, gap = self._play(q, base, episodes)
        if gap <= 0:
            return []
        length = 0.6 * len(self.weights) if self._survival else steps / _PILOT
        count = int(np.clip(budget / (GENERATIONS * POPULATION * length), 1, _MAX_EPISODES))

        def judge(trials: FloatArray) -> tuple[FloatArray, float]:
            nonlocal episodes
            episodes = self._episodes(count, _SEARCH_CAUTION, length)
            results = np.array([self._play(q, base + tilt @ tilts, episodes) for tilt in trials])
            return results[:, 0], results[:, 1].sum()

        size = (2.8 if self._survival else 1.2) * gap / np.sqrt(len(tilts))
        found = evolve(judge, (len(base), len(tilts)), size, budget, self._task.rng)
        common, improved = q.weights.mean(axis=1, keepdims=True), []
        for tilt in found if found[0].any() else ():
            # Only the order of the actions matters, so the gaps between them keep their size.
            shrink = gap / max(self._play(q, base + tilt @ tilts, episodes)[2], gap)
            weights = common + shrink * (q.weights - common + directions @ tilt.T)
            improved.append(LinearQ(q.basis, weights, self._task.codec))
        return improved

    def _lines(self, q: LinearQ) -> FloatArray:
        """Return the weights that come closest to a constant, and to each standardized column."""
        basis: Any = q.basis
        columns = (basis.graph_.extension.states - self._limits[2]) * self._model.axes[1, :-1]
        return np.asarray(np.linalg.lstsq(basis.features_, np.insert(columns, 0, 1, axis=1))[0])

    def _episodes(self, count: int, caution: float, length: float = MAX_HORIZON) -> Any:
        """Draw starts and noise. Where every step costs, stop at twice the usual `length`."""
        rng, size, horizon = self._task.rng, self._starts.shape[1], len(self.weights)
        starts = self._starts[np.resize(rng.permutation(len(self._starts)), count)]
        limits = np.r_[self._limits, np.full((1, size), self._survival * caution / size)]
        horizon = min(int(2 * length) + 20, horizon) if self.hurried else horizon
        return starts, rng.random((count, horizon)), self._stakes, limits

    def _play(self, q: LinearQ, table: FloatArray, episodes: Any) -> tuple[float, int, float]:
        basis: Any = q.basis
        unit = float(np.abs(table).max()) or 1.0
        narrow = np.ascontiguousarray(table / unit, dtype=np.float32)
        score, steps, gap = play(self._model, basis.graph_.extension.frame, narrow, *episodes)
        return score, steps, gap * unit


def _table(q: LinearQ, weights: FloatArray, centred: bool = True) -> FloatArray:
    """Return what `play` multiplies by the kernel's design, without the actions' common part."""
    basis: Any = q.basis
    table = basis.graph_.extension.coefficients(basis.features_ @ weights).T
    return np.asarray(table - centred * table.mean(axis=0))


def _horizon(steps: Steps, firsts: Any) -> int:
    """Return the time limit if one was met, or else a length that holds the longest episode."""
    lasts = np.r_[firsts[1:], len(steps.rows)] - 1
    lengths = lasts + 1 - firsts
    cut, ended = steps.truncated[lasts], steps.terminated[lasts]
    length = (
        lengths[cut].max() if cut.any() else max(2 * lengths[ended].max(initial=0), _USUAL_HORIZON)
    )
    return int(np.clip(length, _LEAST_HORIZON, MAX_HORIZON))
