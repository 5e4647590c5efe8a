"""Exploration where states are continuous: head for the least visited, and do not linger."""

import numpy as np

from ...core.arrays import FloatArray
from ..recipe import Task
from ..values import LinearQ
from .planning import Planner
from .representation import Representation

_LEAST_PERIOD, _PERIODS = 25, 25
_DETOURS = 0.15  # Random detours for each stride.


class Curiosity:
    """Follows a plan for novelty, which is made anew as visits add up.

    The model cannot know every wall, so now and then one random action is held instead.
    """

    def __init__(self, task: Task, planner: Planner, space: Representation) -> None:
        self._task, self._planner, self._space = task, planner, space
        self._visits, self._counted = space.visits.astype(np.float64), len(task.experience)
        self._period = max(_LEAST_PERIOD, self._counted // _PERIODS)
        self._values: LinearQ | None = None
        self._detour, self._held = 0, 0

    def act(self, row: FloatArray) -> int:
        """Choose an action."""
        task, stride = self._task, self._space.stride
        if not self._held and task.rng.random() * stride < _DETOURS:
            self._detour, self._held = task.random_action(), int(stride * 2 * task.rng.random()) + 1
        if self._held:
            self._held -= 1
            return self._detour
        if self._values is None or len(task.experience) >= self._counted + self._period:
            self._values = self._replan()
        return int(self._values(row[None]).argmax())

    def _replan(self) -> LinearQ:
        new = self._task.experience.steps.next_rows[self._counted :]
        self._counted += len(new)
        if len(new):
            thinned = new[:: len(new) // 1000 + 1]
            shares = self._space.kernel.design(thinned)[0][:, : len(self._visits)]
            self._visits += shares.mean(axis=0) * len(new)
        weights = self._planner.for_novelty(self._visits)
        return LinearQ(self._space.basis, weights, self._task.codec)
