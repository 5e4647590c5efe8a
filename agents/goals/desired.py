"""The policy for Gymnasium's goal environments, whose observations say where to go."""

from collections.abc import Callable

import numpy as np

from ...core.arrays import FloatArray
from ..models.maps import Map
from ..task import GoalColumns, Task
from .reaching import GoalPolicy
from .targets import Goal

_MAX_GOALS = 64  # The policies that are kept: enough for a vector of environments.


class DesiredGoals:
    """Hands each row to the policy for its `desired_goal`."""

    def __init__(
        self, task: Task, noise: np.random.Generator, graph: Map, columns: GoalColumns
    ) -> None:
        self._task, self._noise, self._map, self._columns = task, noise, graph, columns
        self._kept: dict[bytes, GoalPolicy] = {}

    def outputs(self, rows: FloatArray) -> FloatArray:
        """Return what `Actions.choose` takes."""
        return self._ask(GoalPolicy._outputs, rows)

    def q_values(self, rows: FloatArray) -> FloatArray:
        """Return the returns if each step pays one reward, and each at the goal another."""
        steps, gamma = self._task.experience.steps, self._task.gamma
        away, there = steps.rewards.min(), steps.rewards.max()
        if not np.isin(steps.rewards, [away, there]).all():
            raise ValueError(
                "in a goal environment, q_values needs a reward that only tells whether the goal "
                f"is reached, not one that runs from {away:g} to {there:g}; use steps_to"
            )
        arrival = there if steps.terminated[steps.rewards == there].all() else there / (1 - gamma)
        discounts = self._ask(GoalPolicy.discounts, rows)
        return np.asarray((1 - discounts) * away / (1 - gamma) + discounts * arrival)

    def _ask(
        self, question: Callable[[GoalPolicy, FloatArray], FloatArray], rows: FloatArray
    ) -> FloatArray:
        answers = np.empty((len(rows), self._task.actions.width))
        points, numbers = np.unique(rows[:, self._columns.desired], axis=0, return_inverse=True)
        for number, point in enumerate(points):
            answers[numbers == number] = question(self._policy(point), rows[numbers == number])
        return answers

    def _policy(self, point: FloatArray) -> GoalPolicy:
        if (key := point.tobytes()) not in self._kept:
            if len(self._kept) == _MAX_GOALS:
                del self._kept[next(iter(self._kept))]
            goal = Goal(point, columns=self._columns.achieved)
            self._kept[key] = GoalPolicy(self._task, self._noise, self._map, goal)
        return self._kept[key]
