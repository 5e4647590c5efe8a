"""A quotient model, and the way back to the original."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.arrays import IntArray
from ..core.checks import check_fraction
from ..envs.models.mdp import TabularMDP
from .bounds import residual_bound, tight_loss_bound, undiscounted_loss
from .solvers.policies import policy_actions
from .solvers.rows import model_rows
from .solvers.solving import Solution, solve
from .solvers.sweeps import advantages

_TIE = 2e-6


@dataclass(frozen=True, eq=False)
class Reduction:
    """A homomorphism from a model onto its quotient.

    Attributes:
        mdp: the quotient. Its states are the blocks, in the order of their first states.
        state_map: `(n,)` the block of each state.
        action_map: `(n, A)` the quotient's action for each pair; -1 where it is not offered.
        lift_map: `(n, A)` each state's action for each action of its block; -1 likewise.
        original: the model that was reduced.
        exact: whether every pair equals its image, up to rounding.
    """

    mdp: TabularMDP
    state_map: IntArray = field(repr=False)
    action_map: IntArray = field(repr=False)
    lift_map: IntArray = field(repr=False)
    original: TabularMDP
    exact: bool

    def lift(self, quotient_policy: Any) -> IntArray:
        """Return the `(n,)` actions of the original that follow a policy of the quotient.

        The policy is an action for each block, or anything with Stable-Baselines3's `predict`.
        """
        actions = policy_actions(self.mdp, quotient_policy)[self.state_map]
        return np.asarray(self.lift_map[np.arange(len(actions)), actions])

    def solve(self, gamma: float, tolerance: float = 1e-6) -> Solution:
        """Solve the quotient to `tolerance`, and answer for the original's states and actions.

        For an approximate reduction the values are the quotient's, and `error_bound` says how
        far they may be from the original's.
        """
        small = solve(self.mdp, gamma, tolerance)
        values = small.values[self.state_map]
        error = small.error_bound if self.exact else residual_bound(self.original, gamma, values)
        spaces = self.original.observation_space, self.original.action_space
        return Solution(values, self.lift(small.policy), error, *spaces)

    def loss_bound(self, gamma: float, quick: bool = False) -> float:
        """Bound the value that any state loses by following the quotient's optimal policy.

        It is 0 for an exact reduction. Otherwise it is certified on the original model, for every
        way to break the quotient's ties, and costs about two solves of the original. `quick` takes
        one sweep instead, and is much looser. With `gamma` = 1 it is the loss of `solve`'s policy.
        """
        gamma = check_fraction("gamma", gamma)
        if self.exact:
            return 0.0
        small = solve(self.mdp, gamma)
        if gamma == 1:
            return undiscounted_loss(self.original, self.lift(small.policy))
        optimal = advantages(model_rows(self.mdp), gamma, small.values) >= -_TIE
        optimal[np.arange(len(optimal)), small.policy] = True
        states, actions = np.nonzero(optimal[self.state_map])
        taken = np.zeros(self.lift_map.shape, np.bool_)
        taken[states, self.lift_map[states, actions]] = True
        values = small.values[self.state_map]
        bound = residual_bound(self.original, gamma, values, taken)
        return bound if quick else tight_loss_bound(self.original, gamma, taken, bound)
