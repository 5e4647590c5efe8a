"""Exploration that heads for the least tried actions."""

import numpy as np

from ...envs.arrays import FloatArray
from ..experience import with_room
from ..recipe import Task
from .backups import hopeful_action, sweep
from .counts import Counts

_DOUBT = 1.0
_LEAST_GAMMA = 0.99  # A short-sighted explorer would not walk far enough to find anything new.
_WORK_PER_STEP = 1500  # Edges that sweeps may visit for each step taken.
_MAX_SWEEPS = 40


class Explorer:
    """Acts greedily on values that rate the untried above anything that rewards could give.

    Each step backs up the current state. Sweeps over all states come as often as a fixed amount
    of work a step pays for, so that time grows linearly with the steps.
    """

    def __init__(self, task: Task) -> None:
        self._task, self.counts = task, Counts(task.n_actions)
        self._gamma = max(task.gamma, _LEAST_GAMMA)
        self._values, self._largest_reward = np.zeros(0), 0.0
        self._state = self._action = self._credit = 0
        self.catch_up()

    def catch_up(self) -> None:
        """Count the steps that reached the experience without being observed here."""
        if self.counts.n_steps < len(self._task.experience):
            steps = self._task.experience.steps
            self.counts.catch_up(steps)
            self._see_reward(float(np.abs(steps.rewards).max()))

    def act(self, row: FloatArray, first: bool) -> int:
        """Choose an action."""
        counts = self.counts
        if first:
            self.catch_up()
            self._state = counts.number(row)
        unknown = 2 * (self._largest_reward or 1.0) / (1 - self._gamma)
        self._values = with_room(self._values, counts.n_states, unknown)
        settings = self._gamma, unknown, _DOUBT
        self._credit += _WORK_PER_STEP
        if self._credit > 0:
            values = self._values[: counts.n_states]
            sweeps = sweep(*counts.tallies, values, *settings, 1e-4 * unknown, _MAX_SWEEPS)
            self._credit = -sweeps * (counts.n_edges + counts.n_states * self._task.n_actions)
        draw = self._task.rng.random()
        self._action = hopeful_action(*counts.tallies, self._values, self._state, *settings, draw)
        return self._action

    def observe(self, reward: float, next_row: FloatArray, terminated: bool) -> None:
        """Count the outcome of the last action."""
        state, self._state = self._state, self.counts.number(next_row)
        self.counts.add(state, self._action, reward, -1 if terminated else self._state)
        self._see_reward(abs(reward))

    def _see_reward(self, size: float) -> None:
        if size > self._largest_reward:
            self._values = self._values * (size / (self._largest_reward or 1.0))
            self._largest_reward = size
