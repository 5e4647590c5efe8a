"""Optimal discounted values, by policy iteration with inexact evaluation.

However the values were reached, the last sweep certifies them: if it changes each by something in
[low, high], an interval that holds 0, then the optimal values and those of the greedy policy both
lie within [low, high] * gamma / (1 - gamma) of its result.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import FloatArray, IntArray
from .evaluation import check_magnitude, evaluate_directly
from .krylov import Krylov
from .ordering import renumbered, reward_ranks
from .relaxation import Relaxation
from .rows import EPSILON, Indices, Rows, indices
from .sweeps import advantages, backup, repeat_values, spread_values

MAX_ROUNDS = 20_000
_PATIENCE = 20
_STALLED = 1e-12


class Optimum(NamedTuple):
    """Values, greedy actions, and a bound on the error of the one and the loss of the other."""

    values: FloatArray
    actions: IntArray
    error: float


def discounted_optimum(
    rows: Rows,
    gamma: float,
    tolerance: float,
    max_rounds: int = MAX_ROUNDS,
    start: FloatArray | None = None,
) -> Optimum:
    """Solve to `tolerance`, or as far as rounding and `max_rounds` allow."""
    search = _Search(rows, gamma, tolerance)
    ranks = None
    if start is not None:
        search.values[:] = start
        search.sweep(search.values, search.order)
    elif not search.relax():
        ranks = search.start_from_rewards()
    search.iterate(max_rounds)
    values, actions = search.base + search.values, search.policy % np.int64(rows.n_actions)
    if ranks is not None:
        values, actions = values[ranks], actions[ranks]
    return Optimum(values, actions, search.error + search.base_error)


class _Search:
    """The state of one solve. The estimate is `base + values`."""

    def __init__(self, rows: Rows, gamma: float, tolerance: float) -> None:
        self.rows, self.gamma, self.tolerance = rows, gamma, tolerance
        self.horizon = max(gamma / (1 - gamma), 1.0)
        self.values, self.policy = np.empty(rows.n_states), indices(rows.n_states)
        self.order = np.arange(rows.n_states, dtype=np.uint32)
        self.base: FloatArray | float = 0.0
        self.base_error, self.error = 0.0, np.inf
        self.width, self.size, self.switched = np.inf, 0.0, 1.0
        repeat_values(rows, gamma, self.values, self.policy)

    @property
    def goal(self) -> float:
        """The width of changes at which a sweep certifies the tolerance."""
        return self.tolerance / self.horizon

    def sweep(self, old: FloatArray, order: Indices) -> None:
        """Improve the policy and the values, and bound their error."""
        margin = self.goal / 16 + 2 * EPSILON * self.size
        low, high, self.size, switches = backup(
            self.rows, self.gamma, order, old, self.values, self.policy, margin
        )
        check_magnitude(self.size)
        self.width, self.switched = max(high, 0) - min(low, 0), switches / len(order)
        rounding = margin + 4 * EPSILON * self.size
        self.error = self.horizon * self.width + rounding / (1 - self.gamma)

    def relax(self) -> bool:
        """Iterate while the model mixes quickly, and tell whether that led anywhere."""
        sample = np.sort(self.values[:: 1 + len(self.values) // 64]).tolist()
        if sample[len(sample) // 4] == sample[3 * len(sample) // 4]:
            return False  # Rewards are sparse, and are best spread from where they are.
        room, trial = Relaxation(self.rows), np.zeros(len(self.values))
        aim = 0.1 * (sample[-1] - sample[0]) * (1 - self.gamma)
        for rounds in range(_PATIENCE):
            # The first policy is myopic and says little about the model, so it gets a few sweeps.
            aim, rate = max(aim, self.goal / 4), (0.3, 0.7, 0.9)[min(rounds, 2)]
            fast = room.improve(self.rows, self.gamma, self.policy, trial, aim, rate)
            if rounds > 0 and not fast:
                if rounds == 1:
                    repeat_values(self.rows, self.gamma, self.values, self.policy)
                return rounds > 1
            self.sweep(trial, self.order)
            if self.error <= self.tolerance:
                break
            trial[:] = self.values
            aim = 0.3 * self.width * min(0.1, self.switched)
        return True

    def start_from_rewards(self) -> Indices:
        """Start afresh on a copy of the model, and return the numbers of its states."""
        ranks = reward_ranks(self.rows, self.values)
        self.rows = renumbered(self.rows, ranks)
        spread_values(self.rows, self.gamma, self.values, self.policy)
        self.sweep(self.values, self.order)
        return ranks

    def iterate(self, max_rounds: int) -> None:
        """Alternate Krylov evaluation and Gauss-Seidel improvement."""
        room, slow = None, False
        for rounds in range(max_rounds):
            if self.error <= self.tolerance:
                return
            if self.width <= _STALLED * self.size:
                self.rebase()
            room = room or Krylov(self.rows)
            reduction, before = self.reduction(rounds, slow), self.width
            if not room.improve(self.rows, self.gamma, self.policy, self.values, reduction):
                evaluate_directly(self.rows, self.gamma, self.policy, self.values)
            self.sweep(self.values, room.order)
            slow = self.width > before / 2
            if slow and self.error > self.tolerance:
                # Better actions may be spreading against the order of the policy.
                self.sweep(self.values, self.order[::-1].copy() if rounds % 2 else self.order)

    def reduction(self, rounds: int, slow: bool) -> float:
        """Choose how well to evaluate: roughly while the policy still moves, or the goal is near.

        Rough evaluation may overrate a loop, or cycle, so it gets finer when progress is `slow`
        and as the rounds go on.
        """
        enough = 0.0 if slow else 0.2 * self.goal / (self.width or np.inf)
        wanted = max(min(0.1, self.switched), 1e-3, enough)
        return max(min(wanted, 0.3 * 0.7 ** max(rounds - _PATIENCE, 0)), 1e-9)

    def rebase(self) -> None:
        """Move the values into the rewards, so that the small rest is found at full precision."""
        self.rows = self.rows.paying(advantages(self.rows, self.gamma, self.values))
        self.base = self.base + self.values
        rounding = 4 * EPSILON * self.size
        self.base_error += rounding
        self.tolerance = max(self.tolerance - rounding, self.base_error / 4)
        self.values[:], self.size = 0, 0.0
