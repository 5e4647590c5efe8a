"""Exploration where states recur: cover the graph, then settle the choices that matter."""

from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ..experience import with_room
from ..recipe import Task
from .backups import Model, best_action, sweep
from .beliefs import Beliefs
from .counts import Counts

_PATIENCE = 0.99  # The discount of the search for rarely tried actions.
_WORK_PER_STEP = 3000  # Edges and actions that planning may visit for each step taken.
_LEAST_PERIOD = 16
_MAX_SWEEPS = 50
_COVERAGE_SHARE = 0.2
_DISCOVERY_RATE = 0.2  # While this share of steps tries something new, coverage alone goes on.
_DOUBT = 0.03
_LONG_EPISODE = 1000


class Explorer:
    """Alternates, period by period, between two aims.

    Coverage heads for the least tried actions, whatever they pay. Sampling follows the best policy
    of a plausible model, which gathers evidence where the choice of action is in doubt. Each period
    is long enough to pay for its planning, so time grows linearly with the steps.
    """

    def __init__(self, task: Task) -> None:
        self._task, self.counts = task, Counts(task.n_actions)
        self._coverage = _Coverage(self.counts)
        self._values, self._policy = np.zeros(0), list[int]()
        self._state = self._action = self._due = self._covering = self._news_at = 0
        self._discovery = 1.0

    def catch_up(self) -> None:
        """Count the steps that reached the experience without being observed here."""
        if self.counts.n_steps < len(self._task.experience):
            self.counts.catch_up(self._task.experience.steps)
            self._coverage = _Coverage(self.counts)

    def act(self, row: FloatArray, first: bool) -> int:
        """Choose an action."""
        if first:
            self.catch_up()
            self._state = self.counts.number(row)
            self._coverage.starts_at(self._state)
            self._news_at = self.counts.n_steps
        if self.counts.n_steps >= self._due:
            self._begin_period()
        self._action = self._policy[self._state] if self._state < len(self._policy) else -1
        if self._action < 0:
            self._covering += 1
            self._action = self._coverage.act(self._state, self._task.rng.random())
        return self._action

    def observe(self, reward: float, next_row: FloatArray, terminated: bool) -> bool:
        """Count the outcome. Return True for a reset if the episode may be stuck in a trap."""
        state, self._state = self._state, self.counts.number(next_row)
        self.counts.add(state, self._action, reward, self._state, terminated)
        visits = self._coverage.update(state, self._action)
        self._discovery += 0.01 * ((visits == 1) - self._discovery)
        if visits == 1:
            self._news_at = self.counts.n_steps
            if state < len(self._policy):
                self._policy[state] = -1
        return self.counts.n_steps - self._news_at > max(_LONG_EPISODE, 4 * self.counts.n_states)

    def _begin_period(self) -> None:
        counts, self._policy = self.counts, []
        sweeps = 0
        if self._discovery > _DISCOVERY_RATE:
            self._covering = 0
        elif self._covering >= _COVERAGE_SHARE * counts.n_steps:
            sweeps = self._sample_policy()
        if not self._policy:
            sweeps += self._coverage.plan()
        work = sweeps * (counts.n_edges + counts.n_states) * self._task.n_actions
        self._due = counts.n_steps + max(work // _WORK_PER_STEP, _LEAST_PERIOD)

    def _sample_policy(self) -> int:
        """Solve a plausible model, unless there is nothing to doubt. Return the cost in sweeps."""
        beliefs, n = Beliefs(self.counts.tallies(), self._task.gamma), self.counts.n_states
        overhead = 30
        if beliefs.certain:
            return overhead
        self._values = with_room(self._values, n)
        model, tolerance = beliefs.draw(self._task.rng), 1e-4 * beliefs.reward_scale
        q, sweeps = sweep(model, self._values[:n], tolerance, 4 * _MAX_SWEEPS)
        self._policy = np.where(beliefs.tried.all(axis=1), q.argmax(axis=1), -1).tolist()
        return overhead + sweeps


class _Coverage:
    """Values in which an action tried n times wins 1, with odds of `_DOUBT` / n² (1 if untried)."""

    def __init__(self, counts: Counts) -> None:
        self._counts, self._starts = counts, np.zeros(0)
        self._gains = _novelty(counts.room.visits)
        self._totals = counts.room.visits + self._gains
        self._values, self._restart = np.ones(len(self._gains)), 0.0

    def starts_at(self, state: int) -> None:
        self._make_room()
        self._starts[state] += 1

    def act(self, state: int, draw: float) -> int:
        return best_action(self._model(), self._values, state, draw)

    def update(self, state: int, action: int) -> float:
        """Take in a new count, and return it."""
        self._make_room()
        visits: float = self._counts.room.visits.item(state, action)
        self._gains[state, action] = gain = _DOUBT / visits
        self._totals[state, action] = visits + gain
        return visits

    def plan(self) -> int:
        """Sweep the values, and return the number of sweeps."""
        values = self._values[: self._counts.n_states]
        self._restart = float(np.average(self._values, weights=self._starts))
        return sweep(Model(*self._model()), values, 1e-3 * values.mean(), _MAX_SWEEPS)[1]

    def _model(self) -> tuple[Any, ...]:
        return *self._counts.room[:3], self._gains, self._totals, _PATIENCE, self._restart

    def _make_room(self) -> None:
        n = self._counts.n_states
        if n > len(self._starts):
            self._gains, self._totals, self._values = (
                with_room(array, n, 1.0) for array in (self._gains, self._totals, self._values)
            )
            self._starts = np.pad(self._starts, (0, len(self._values) - len(self._starts)))


def _novelty(visits: FloatArray) -> FloatArray:
    return np.where(visits > 0, _DOUBT / np.maximum(visits, 1), 1.0)
