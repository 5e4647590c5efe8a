"""Scoring policies in the model, and improving them there."""

from typing import Any

import numpy as np

from ...envs.arrays import FloatArray
from ..experience import Steps
from ..recipe import Task
from ..values import LinearQ
from .simulation import Model, play

MAX_HORIZON = 1000
_USUAL_HORIZON, _LEAST_HORIZON = 500, 100
_SEARCH_CAUTION, _SCORE_CAUTION = 1e-2, 1e-3
_POPULATION = 10
_PARENTS = np.array([0.6, 0.27, 0.13])


class Arena:
    """Simulated episodes from real starts. A score is a return in which late steps count half.

    A rollout that leaves the range of the data risks being lost. In a task that only asks to stay
    alive, all good policies tie; there, straying from the start is a small risk too.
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
        self._stakes = np.array([self.weights, np.minimum(rate * remaining, worst * self.weights)])
        seen = np.concatenate([sample.rows, sample.next_rows])
        self._limits = np.array([seen.min(axis=0), seen.max(axis=0), self._starts.mean(axis=0)])
        lowest, highest = model.axes[2:4, -1]
        fatal = sample.terminated.any() and model.final_rewards.max() < lowest / (1 - task.gamma)
        self._survival = bool(fatal and lowest == highest)

    def scores(self, policies: list[LinearQ], budget: int) -> list[float]:
        """Score all of `policies` on the same episodes, of about `budget` steps in all."""
        episodes = self._episodes(max(budget // len(self.weights), 4), _SCORE_CAUTION)
        return [self._play(q, _table(q, q.weights), episodes)[0] for q in policies]

    def improve(self, q: LinearQ, budget: int) -> LinearQ:
        """Search for a better policy in about `budget` steps, by tilting the actions' values.

        Value iteration is least accurate along slow variables, such as a cart's position, which
        one step barely changes. So each action gets a linear function of the observation,
        projected on the basis, and an evolution strategy chooses these functions.
        """
        basis: Any = q.basis
        centre, scale = self._limits[2], self._model.axes[1, :-1]
        lines = np.c_[
            np.ones(len(basis.features_)), (basis.graph_.extension.states - centre) * scale
        ]
        directions = np.linalg.lstsq(basis.features_, lines)[0]
        base, tilts = _table(q, q.weights), _table(q, directions, centred=False)
        _, steps, gap = self._play(q, base, self._episodes(3, _SEARCH_CAUTION))
        length = len(self.weights) * 0.6 if self._survival else steps / 3
        count = int(np.clip(budget / (6 * _POPULATION * length), 2, 64))
        episodes = self._episodes(count, _SEARCH_CAUTION)
        best = mean = np.zeros((self._task.n_actions, len(tilts)))
        highest, spent, _ = self._play(q, base, episodes)
        rng, size = self._task.rng, 2 * gap / np.sqrt(len(tilts))
        for _ in range(30):
            moves = rng.normal(size=(_POPULATION // 2, *mean.shape))
            moves = np.r_[moves, -moves] * rng.lognormal(0, 0.7, (_POPULATION, 1, 1))
            trials = mean + size * (moves - moves.mean(axis=1, keepdims=True)) * 1.4
            results = np.array([self._play(q, base + t @ tilts, episodes) for t in trials])
            trials, scores = np.r_[best[None], trials], np.r_[highest, results[:, 0]]
            order = np.argsort(-scores, kind="stable")[: len(_PARENTS)]
            best, highest = trials[order[0]], scores[order[0]]
            mean, spent = np.tensordot(_PARENTS, trials[order], 1), spent + results[:, 1].sum()
            if spent >= budget:
                break
        return (
            LinearQ(basis, q.weights + directions @ best.T, self._task.codec) if best.any() else q
        )

    def _episodes(self, count: int, caution: float) -> tuple[FloatArray, ...]:
        rng, size = self._task.rng, self._starts.shape[1]
        starts = self._starts[np.resize(rng.permutation(len(self._starts)), count)]
        limits = np.r_[self._limits, np.full((1, size), self._survival * caution / size)]
        return starts, rng.random((count, len(self.weights))), self._stakes, limits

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
