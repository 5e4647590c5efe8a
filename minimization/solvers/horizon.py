"""Optimal values with a fixed number of steps to go, by backward induction."""

import numpy as np

from ...core.checks import check_memory
from ...envs.models.kernels import indices
from .precision import LARGEST_VALUE, too_large
from .rows import Rows
from .solution import Optimum
from .sweeps import backup, sweep_rounding


def horizon_optimum(rows: Rows, gamma: float, horizon: int, uncertainty: float = 0.0) -> Optimum:
    """Return `(horizon, n)` values and actions, of which row 0 has all the steps to go."""
    n = rows.n_states
    check_horizon(horizon, n)
    values = np.zeros((horizon + 1, n))
    actions = np.empty((horizon, n), np.int64)
    order = np.arange(n, dtype=np.uint32)
    firsts = order * np.int64(rows.n_actions)
    policy = indices(n)
    rounding = sweep_rounding(rows, uncertainty)
    error = largest = 0.0
    for step in reversed(range(horizon)):
        _, _, size, _ = backup(rows, gamma, order, values[step + 1], values[step], policy, 0.0)
        if not size < LARGEST_VALUE:
            raise too_large()
        np.subtract(policy, firsts, out=actions[step])
        largest = max(largest, size)
        error = gamma * error + 2 * rounding * largest
    return Optimum(values[:-1], actions, error)


def check_horizon(horizon: int, n_states: int) -> None:
    """Refuse tables of values and actions that would not fit in memory."""
    check_memory(
        f"the values and policy of {n_states:,} states for {horizon:,} steps",
        16 * horizon * n_states,
        "shorten the horizon, or leave it out and use gamma < 1",
    )
