"""How far apart two states are, seen through a partition.

Two pairs are apart by the larger of the total variation between their outcomes (blocks, and
termination) and the difference of their rewards on a `RewardScale`. Two states are apart by the
furthest that an action of either is from the nearest action of the other.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...envs.models.kernels import Indices, indices, kernel, signed, unsigned
from ..quotients import sum_row
from ..solvers.rows import Rows

ROUNDING = 1e-12
"""What is added to a tolerance, so that a difference of exactly that size is within it."""
_PENALTY_GAP = 4
"""A gap of this many ranges sets penalties apart. Less is stricter with noise, more hides more."""


class Metric(NamedTuple):
    """A model with rewards on its `RewardScale`, and room for its rows summed by block."""

    rows: Rows
    blocks: Indices
    ends: Indices
    targets: Indices
    masses: FloatArray
    dense: FloatArray
    nearest: FloatArray
    """After `distance`: for each action of the first and second state, its least distance."""
    partners: IntArray
    """And the other state's action at that distance, or -1."""


class RewardScale(NamedTuple):
    """The range of a model's ordinary rewards, from the `best` down by `unit`."""

    best: float
    unit: float

    def scaled(self, rewards: FloatArray) -> FloatArray:
        """Map that range to [-1, 0], and penalties by logarithm, which compares them by ratio."""
        depths = self.best - rewards
        beyond = np.log(np.maximum(depths, self.unit)) - np.log(self.unit)
        return np.asarray(-np.minimum(depths, self.unit) / self.unit - beyond)


def reward_scale(rewards: FloatArray) -> RewardScale:
    """Return the range that ends at the first wide gap below what most states can earn.

    >>> reward_scale(np.array([[-1.0, -2.0, -1000.0]]))
    RewardScale(best=-1.0, unit=1.0)
    """
    best = float(rewards.max())
    depths = np.unique(best - rewards[rewards > -np.inf])
    typical = np.quantile(best - rewards.max(axis=1), 0.5, method="lower")
    depths = depths[(depths >= typical) & (depths > 0)]
    # The range so far may be mere noise on the best reward, so a gap must dwarf that reward too.
    gaps = np.append(np.diff(depths) / _PENALTY_GAP > np.maximum(depths[:-1], abs(best)), True)
    unit = float(depths[gaps.argmax()]) if depths.size else 0.0
    # Rewards that differ by rounding alone have no range to speak of.
    return RewardScale(best, max(unit, 1e-3 * abs(best)) or 1.0)


def make_metric(rows: Rows, blocks: Indices) -> Metric:
    """Prepare to measure distances under the partition `blocks`, which may change later."""
    rewards = reward_scale(rows.by_state(rows.rewards)).scaled(rows.rewards)
    size = len(rows.successors)
    shape = (2, rows.n_actions)
    sums = indices(len(rows.rewards)), np.empty(size + 1, np.uint32), np.empty(size)
    room = np.zeros(rows.n_states), np.empty(shape), np.empty(shape, np.int64)
    return Metric(rows.paying(rewards), blocks, *sums, *room)


@kernel
def sum_by_block(metric: Metric, state: int) -> None:
    """Bring a state's rows up to date with the partition, as `distance` needs."""
    rows, blocks, ends, targets, masses, dense, _, _ = metric
    for row in range(state * rows.n_actions, (state + 1) * rows.n_actions):
        ends[row] = sum_row(rows, row, blocks, dense, targets, signed(rows.starts[row]))
        for k in range(rows.starts[row], ends[row]):
            masses[k] = dense[targets[k]]
            dense[targets[k]] = 0.0


@kernel
def distance(metric: Metric, first: int, second: int, enough: float) -> float:
    """Return the distance between two states, or give up with any part of it above `enough`."""
    rows, _, ends, targets, masses, dense, nearest, partners = metric
    starts, _, _, rewards, terminations, _, n_actions = rows
    for a in range(n_actions):
        nearest[0, a] = nearest[1, a] = np.inf
        partners[0, a] = partners[1, a] = -1
    furthest = 0.0
    for a in range(n_actions):
        row = unsigned(first * n_actions + a)
        if rewards[row] == -np.inf:
            continue
        for k in range(starts[row], ends[row]):
            dense[targets[k]] = masses[k]
        for b in range(n_actions):
            other = unsigned(second * n_actions + b)
            shared = min(terminations[row], terminations[other])
            for k in range(starts[other], ends[other]):
                shared += min(dense[targets[k]], masses[k])
            apart = max(1 - shared, abs(rewards[row] - rewards[other]))
            if apart < nearest[0, a]:
                nearest[0, a] = apart
                partners[0, a] = b
            if apart < nearest[1, b]:
                nearest[1, b] = apart
                partners[1, b] = a
        for k in range(starts[row], ends[row]):
            dense[targets[k]] = 0.0
        furthest = max(furthest, nearest[0, a])
        if furthest > enough:
            return furthest
    for b in range(n_actions):
        if partners[1, b] >= 0:
            furthest = max(furthest, nearest[1, b])
    return furthest


@kernel
def match_actions(
    metric: Metric, leaders: IntArray, action_map: IntArray, lift_map: IntArray, apart: FloatArray
) -> None:
    """Map each state's actions to the nearest of its leader's and back, and note the distance."""
    for state in range(len(leaders)):
        sum_by_block(metric, state)
    for state in range(len(leaders)):
        apart[state] = distance(metric, state, leaders[state], np.inf)
        for a in range(metric.rows.n_actions):
            itself = state == leaders[state] and metric.partners[0, a] >= 0
            action_map[state, a] = a if itself else metric.partners[0, a]
            lift_map[state, a] = a if itself else metric.partners[1, a]
