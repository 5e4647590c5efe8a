"""Optimal discounted values, by policy iteration with inexact evaluation.

However the values were reached, the last sweep certifies them (MacQueen): if it changes each by
something in [low, high], an interval that holds 0, then the optimal values and those of the greedy
policy both lie within [low, high] * gamma / (1 - gamma) of its result.
"""

import numpy as np

from ...core.arrays import FloatArray
from .krylov import improve_values, krylov_room
from .ordering import renumbered, reward_ranks
from .relaxation import Relaxation
from .rows import ROUNDOFF, Indices, Optimum, Rows, indices
from .sweeps import action_advantages, backup, repeat_values, spread_values, sweep_rounding
from .total.optimum import total_optimum

_MAX_ROUNDS = 2000
_MAX_FAILURES = 3
_ROUGH_ROUNDS = 20
"""Rounds of rough evaluation, which is cheap but may cycle."""
_STALLED = 100
"""Changes of this many roundings are taken for noise."""
_LARGEST = 1e100
"""BiCGSTAB squares the values."""


def optimum(
    rows: Rows,
    gamma: float,
    tolerance: float,
    uncertainty: float = 0.0,
    start: FloatArray | None = None,
) -> Optimum:
    """Solve to `tolerance`, or as far as rounding allows.

    Args:
        rows: the model.
        gamma: the discount, up to 1.
        tolerance: the error to reach.
        uncertainty: the bound also holds for models whose numbers differ by this share.
        start: values to start from.
    """
    if gamma < 1 and (found := _Search(rows, gamma, tolerance, uncertainty).run(start)):
        return found
    return total_optimum(rows, gamma, tolerance, uncertainty)


class _Search:
    """The state of one solve in plain double precision."""

    def __init__(self, rows: Rows, gamma: float, tolerance: float, uncertainty: float) -> None:
        self.rows = rows
        self.gamma = gamma
        self.uncertainty = uncertainty
        self.tolerance = tolerance
        self.horizon = max(gamma / (1 - gamma), 1.0)
        self.goal = tolerance / self.horizon
        """The width of changes at which a sweep certifies the tolerance."""
        # Both ends of the interval may be out by a sweep's rounding.
        self.rounding = 2 * sweep_rounding(rows, uncertainty)
        self.values = np.empty(rows.n_states)
        self.policy = indices(rows.n_states)
        self.order = np.arange(rows.n_states, dtype=np.uint32)
        self.error = self.width = np.inf
        self.size = 0.0
        self.base: FloatArray | None = None
        """After `rebase`, what the values are to be added to."""
        self.base_error = 0.0
        self.switched = 1.0
        repeat_values(rows, gamma, self.values, self.policy)

    def run(self, start: FloatArray | None) -> Optimum | None:
        """Return the optimum, or None if rounding or a lack of progress is in the way."""
        ranks: Indices | slice = slice(None)
        if start is not None:
            self.values[:] = start
            self.sweep(self.values, self.order)
        elif not self.relax():
            ranks = self.start_from_rewards()
        self.iterate()
        if self.error > self.tolerance and self.rebase():
            self.iterate()
        if not self.error <= self.tolerance:
            return None
        values = self.values if self.base is None else self.base + self.values
        actions = self.policy % np.int64(self.rows.n_actions)
        return Optimum(values[ranks], actions[ranks], self.error + self.base_error)

    @property
    def finished(self) -> bool:
        """Whether the tolerance is met, or sweeps can no longer see progress."""
        stalled = self.width <= _STALLED * self.rounding * self.size
        return self.error <= self.tolerance or stalled or not self.size < _LARGEST

    def sweep(self, old: FloatArray, order: Indices) -> None:
        """Improve the policy and the values, and bound their error."""
        margin = self.goal / 16 + 4 * ROUNDOFF * self.size
        low, high, self.size, switches = backup(
            self.rows, self.gamma, order, old, self.values, self.policy, margin
        )
        self.width = max(high, 0) - min(low, 0)
        self.switched = switches / len(order)
        rounding = margin + self.rounding * (self.size + self.width)
        self.error = self.horizon * self.width + rounding / (1 - self.gamma)

    def relax(self) -> bool:
        """Iterate while the model mixes quickly, and tell whether that led anywhere."""
        sample = np.sort(self.values[:: 1 + len(self.values) // 64]).tolist()
        if sample[len(sample) // 4] == sample[3 * len(sample) // 4]:
            return False  # Rewards are sparse, and are best spread from where they are.
        room = Relaxation(self.rows)
        trial = np.zeros(len(self.values))
        aim = 0.1 * (sample[-1] - sample[0]) * (1 - self.gamma)
        for rounds in range(_ROUGH_ROUNDS):
            aim = max(aim, self.goal / 4)
            # The first policy is myopic and says little about the model, so it gets a few sweeps.
            rate = (0.3, 0.7, 0.9)[min(rounds, 2)]
            fast = room.improve(self.rows, self.gamma, self.policy, trial, aim, rate)
            if rounds > 0 and not fast:
                if rounds == 1:
                    repeat_values(self.rows, self.gamma, self.values, self.policy)
                return rounds > 1
            self.sweep(trial, self.order)
            if self.finished:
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

    def iterate(self) -> None:
        """Alternate Krylov evaluation and Gauss-Seidel improvement."""
        room = None
        slow = False
        failures = 0
        for rounds in range(_MAX_ROUNDS):
            if self.finished or failures > _MAX_FAILURES:
                return
            room = room or krylov_room(self.rows.n_states, len(self.rows.successors))
            before = self.width
            reduction = self.reduction(rounds, slow)
            failures += not improve_values(
                room, self.rows, self.gamma, self.policy, self.values, reduction
            )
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
        return max(min(wanted, 0.3 * 0.7 ** max(rounds - _ROUGH_ROUNDS, 0)), 1e-9)

    def rebase(self) -> bool:
        """Move the values into the rewards, so that the small rest is found at full precision.

        Return False if the tolerance is out of reach even so.
        """
        if not self.width <= _STALLED * self.rounding * self.size < _LARGEST:
            return False
        gains, doubts = action_advantages(self.rows, self.gamma, self.values, self.uncertainty)
        # With the doubts added no policy is underrated, and none that matters is much overrated.
        rewards = gains + doubts
        reach = 2 * self.error + 4 * self.tolerance
        doubt = doubts.max(where=rewards >= -reach, initial=0)
        self.base_error = 2 * doubt / (1 - self.gamma) + 4 * ROUNDOFF * self.size
        if self.base_error > 0.9 * self.tolerance:
            return False
        self.rows = self.rows.paying(rewards)
        self.base = self.values.copy()
        self.tolerance -= self.base_error
        self.goal = self.tolerance / self.horizon
        self.values[:] = self.size = 0.0
        self.sweep(self.values, self.order)
        return True
