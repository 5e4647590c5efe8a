"""Values in twice the precision, as `(n, 2)` arrays of a number and what rounding left out of it.

In a chain that takes 10^17 steps to end, what one step adds is lost in a value's last digit. It
survives in the second number, and in the differences between values.
"""

import numpy as np

from ...core.arrays import FloatArray
from ...envs.models.kernels import Indices, inlined, kernel
from .rows import Rows

ROUNDOFF = 2.0**-53
"""The greatest relative error of one operation."""
LARGEST_VALUE = 1e290
"""Values are refused from here on, since their sums might overflow."""
TIE = 2.0**-44
"""Actions this close, as a share of their values, are equally good when choosing one that ends."""
TINY = 1e-300
"""Keeps a margin above 0 where all values are 0."""
WORST_ERROR = 1e-7
"""Values that miss the tolerance are refused unless proven to within this share of the largest."""


def too_large() -> ValueError:
    """Return the error for values that may overflow."""
    return ValueError(f"the values exceed {LARGEST_VALUE:g}; scale the rewards down")


@inlined
def two_sum(first: float, second: float) -> tuple[float, float]:
    """Return the rounded sum and, exactly, what it lacks (Knuth)."""
    total = first + second
    part = total - first
    return total, (first - (total - part)) + (second - part)


@inlined
def add(values: FloatArray, state: int, amount: float) -> None:
    """Add to one value."""
    total, lost = two_sum(values[state, 0], amount)
    values[state, 0], values[state, 1] = two_sum(total, values[state, 1] + lost)


@inlined
def advantage(rows: Rows, values: FloatArray, state: int, row: int) -> tuple[float, float]:
    """Return Q - V, and the size of its terms but for the reward, which bounds its rounding."""
    leak = rows.terminations[row] * values[state, 0]
    gain = rows.rewards[row] - leak
    size = abs(leak)
    for k in range(rows.starts[row], rows.starts[row + 1]):
        rise = values[rows.successors[k], 0] - values[state, 0]
        rest = values[rows.successors[k], 1] - values[state, 1]
        gain += rows.probabilities[k] * (rise + rest)
        size += rows.probabilities[k] * (abs(rise) + abs(rest))
    return gain, size


def advantages(rows: Rows, values: FloatArray, owners: Indices) -> tuple[FloatArray, FloatArray]:
    """Return every row's Q - V and the size of all its terms, given the state that has each."""
    gains, sizes = np.empty((2, len(owners)))
    _advantages(rows, values, owners, gains, sizes)
    return gains, sizes


def action_advantages(
    rows: Rows, gamma: float, values: FloatArray, uncertainty: float = 0.0
) -> tuple[FloatArray, FloatArray]:
    """Return Q - V of plain values as `(n, A)`, and a bound on its error, in which they cancel."""
    pairs = np.column_stack([values, np.zeros(len(values))])
    gains, sizes = advantages(rows.discounted(gamma), pairs, rows.owners())
    doubts = (uncertainty + ROUNDOFF * (np.diff(rows.starts) + 8)) * sizes
    return rows.by_state(gains), rows.by_state(doubts)


@kernel
def _advantages(
    rows: Rows, values: FloatArray, owners: Indices, gains: FloatArray, sizes: FloatArray
) -> None:
    for row in range(len(owners)):
        gains[row], sizes[row] = advantage(rows, values, owners[row], row)
        if rows.rewards[row] > -np.inf:
            sizes[row] += abs(rows.rewards[row])
