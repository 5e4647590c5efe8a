"""What an agent and its way of learning share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium.spaces import Dict, Space

from ..bases.graphs.builders import StateGraph
from ..bases.solver.eigenpairs import laplacian_eigenpairs
from ..core.arrays import FloatArray
from ..core.spaces import ObservationCodec
from .actions import Actions
from .experience import Experience, Steps

Spectrum: TypeAlias = Callable[[StateGraph, int, Any], tuple[FloatArray, FloatArray]]
"""Gives `k` functions on a graph's vertices, as `laplacian_eigenpairs` does with `normalized`."""


def directed_spectrum(graph: StateGraph, k: int, normalized: Any) -> tuple[FloatArray, FloatArray]:
    """Return the smoothest eigenpairs of the directed Laplacian."""
    return laplacian_eigenpairs(graph.weights, k, "directed", normalized)


class GoalColumns(NamedTuple):
    """Where a goal environment's rows hold `achieved_goal` and `desired_goal`, and their codec."""

    achieved: slice
    desired: slice
    codec: ObservationCodec


def goal_columns(space: Space[Any]) -> GoalColumns | None:
    """Return the goal's columns, if the observations are those of Gymnasium's goal environments."""
    keys = {"observation", "achieved_goal", "desired_goal"}
    if not (isinstance(space, Dict) and set(space) == keys):
        return None
    ends = np.cumsum([0, *(ObservationCodec(part).size for part in space.values())]).tolist()
    columns = dict(zip(space, map(slice, ends, ends[1:]), strict=True))
    codec = ObservationCodec(space["achieved_goal"], "goal")
    return GoalColumns(columns["achieved_goal"], columns["desired_goal"], codec)


@dataclass(frozen=True)
class Task:
    """The problem, and the experience of it.

    `rng` draws the choices made while acting. `goal` is None unless the agent goes to each
    observation's desired goal.
    """

    codec: ObservationCodec
    actions: Actions
    gamma: float
    rng: np.random.Generator
    entropy: int
    experience: Experience
    spectrum: Spectrum = directed_spectrum
    has_own_basis: bool = False
    goal: GoalColumns | None = None

    def planning_rng(self, steps: Steps) -> np.random.Generator:
        """Return a stream that depends only on how many `steps` there are, not on who asks when."""
        return np.random.default_rng([self.entropy, len(steps.rows)])

    def hide_goal(self, rows: FloatArray) -> FloatArray:
        """Return one row or a batch with the same desired goal throughout, which is no state."""
        if self.goal is None or not len(self.experience):
            return rows
        hidden = rows.copy()
        hidden[..., self.goal.desired] = self.experience.steps.rows[0, self.goal.desired]
        return hidden

    def steps(self) -> Steps:
        """Return the experience to plan on. That of a goal environment serves every goal."""
        steps = self.experience.steps
        if self.goal is None:
            return steps
        # An ending that pays more than any other step is an arrival, which is no fact of the place.
        usual = steps.rewards[~steps.terminated].max(initial=steps.rewards.min())
        arrived = steps.terminated & (steps.rewards > usual)
        return steps._replace(
            rows=self.hide_goal(steps.rows),
            next_rows=self.hide_goal(steps.next_rows),
            rewards=np.zeros(len(arrived)),
            terminated=steps.terminated & ~arrived,
            truncated=steps.truncated | arrived,
        )
