"""Values in twice the precision, as `(n, 2)` arrays of a number and what rounding left out of it.

In a chain that takes 10^17 steps to end, what one step adds is lost in a value's last digit. It
survives in the second number, and in the differences between values.
"""

import numpy as np

from ...core.arrays import FloatArray, IntArray
from .rows import ROUNDOFF, Rows, inlined, kernel

TIE = 2.0**-44
"""Actions this close, as a share of their values, are equally good when choosing one that ends."""
TINY = 1e-300
"""Keeps a margin above 0 where all values are 0."""
WORST_ERROR = 1e-7
"""Values that miss the tolerance are refused unless proven to within this share of the largest."""


@inlined
def acceptable_error(goal: float, scale: float) -> float:
    """Return the error at which values of size `scale` need no more work."""
    return max(min(goal, 1e-9 * scale), 1024 * ROUNDOFF * scale, 1e20 * TINY)


@inlined
def good_enough(error: float, goal: float, scale: float) -> bool:
    """Tell whether `error` is acceptable, and meets the `goal` if any double could."""
    return (
        error <= acceptable_error(goal, scale) < np.inf and not 4 * ROUNDOFF * scale < goal < error
    )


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


def advantages(rows: Rows, values: FloatArray, owners: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return `advantage` for every row, given the state that each belongs to."""
    gains, sizes = np.empty((2, len(owners)))
    _advantages(rows, values, owners, gains, sizes)
    return gains, sizes


@kernel
def _advantages(
    rows: Rows, values: FloatArray, owners: IntArray, gains: FloatArray, sizes: FloatArray
) -> None:
    for row in range(len(owners)):
        gains[row], sizes[row] = advantage(rows, values, owners[row], row)
