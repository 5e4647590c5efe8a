"""One component as Python sees it, for the slow and rare work that is not compiled."""

from functools import cached_property

import numpy as np

from .....core.arrays import BoolArray, FloatArray
from .....envs.models.canonical import Matrix, compact_matrix
from ...precision import advantages
from ..component import Component
from ..cycles import end_components
from ..elimination import factorize, substitute
from ..problem import Problem, local_goal, prepare
from ..room import Room

MAX_PRODUCTS = 1e10
"""The most that one elimination may cost, which is also the wait for a refusal: about 20 s."""


class Task:
    """The component at `place`, copied into `blank`. The room keeps its estimate."""

    def __init__(self, problem: Problem, place: int, blank: Component, room: Room) -> None:
        self.problem = problem
        self.place = place
        self.room = room
        self.component, self.inherited = prepare(
            problem, place, blank, room.origins, room.graph, room.estimate.spare_policy
        )
        self.goal = local_goal(problem.tolerance, self.inherited)
        self.n_states = self.component.rows.n_states
        self.n_rows = int(self.component.firsts[self.n_states])
        self.members = problem.found.order[place : place + self.n_states]
        self.owners = room.origins.owners[: self.n_rows].astype(np.int64)
        self.rewards = self.component.rows.rewards[: self.n_rows]
        self.sizes = self.component.sizes[: self.n_rows]
        self.ends = self.component.rows.terminations[: self.n_rows] > 0
        self.values = room.estimate.values[: self.n_states]
        self.policy = room.estimate.policy[: self.n_states]

    @property
    def scale(self) -> float:
        """The largest magnitude of a value."""
        return float(np.abs(self.values[:, 0]).max())

    @cached_property
    def matrix(self) -> Matrix:
        """The moves within the component."""
        starts, successors, probabilities = self.component.rows[:3]
        used = slice(starts[self.n_rows])
        parts = probabilities[used], successors[used], starts[: self.n_rows + 1]
        return compact_matrix(*parts, self.n_states)

    def advantages(self) -> tuple[FloatArray, FloatArray]:
        """Return each row's Q - V, and the size of its terms."""
        gains, sizes = advantages(self.component.rows, self.values, self.owners)
        return gains, sizes + self.sizes

    def eliminate(self, *rewards: FloatArray) -> bool:
        """Turn each of `rewards` into its values under the policy, and tell whether that worked."""
        if factorize(self.component.rows, self.policy, self.room.factors, MAX_PRODUCTS) < 0:
            return False
        for vector in rewards:
            substitute(self.room.factors, self.n_states, vector)
        return True

    def refuse_cycles(self, harmless: BoolArray, gaining: BoolArray) -> None:
        """Raise if a policy can circle through `harmless` rows alone, and some are `gaining`."""
        circling, _ = end_components(self.matrix, self.owners, harmless & ~self.ends)
        if (circling & gaining).any():
            raise gains_for_ever(self.members[self.owners[circling & gaining]].min())


def gains_for_ever(state: int) -> ValueError:
    """Return the error for a value of plus infinity."""
    return _not_finite(state, "it lies on a cycle that gains reward for ever")


def never_ends(state: int) -> ValueError:
    """Return the error for a state whose rewards never stop."""
    return _not_finite(state, "its episode can neither end nor stop collecting reward")


def _not_finite(state: int, reason: str) -> ValueError:
    return ValueError(
        f"with gamma = 1 the value of state {state} is not finite: {reason}; use gamma < 1, a "
        f"horizon, or solve_average"
    )
