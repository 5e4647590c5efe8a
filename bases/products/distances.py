"""Differences between columns, and the distances that pairs of them make."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compiled import vectorized


@dataclass(frozen=True)
class Distances:
    """hypot(x[a] - x[b], x[c] - x[d]) for each row (a, b, c, d) of `sides`, where x[-1] is 0.

    A difference goes the short way round if both its columns have `periods`.
    """

    sides: IntArray
    periods: FloatArray

    def __len__(self) -> int:
        return len(self.sides)

    def __call__(self, rows: FloatArray) -> FloatArray:
        """Return the (batch, distances) values."""
        return self.with_sides(rows)[:, : len(self)]

    def with_sides(self, rows: FloatArray) -> FloatArray:
        """Return the distances, then their first differences, and then their second ones."""
        return _measure(rows, self.sides, self.periods).T


@vectorized
def _measure(rows: FloatArray, sides: IntArray, periods: FloatArray) -> FloatArray:
    count = len(sides)
    found = np.zeros((3 * count, len(rows)))
    for k in range(count):
        for side in range(2):
            a, b = sides[k, 2 * side], sides[k, 2 * side + 1]
            period = periods[a] if b < 0 or periods[b] else 0.0
            for i in range(len(rows) if a >= 0 else 0):
                gap = rows[i, a] - (rows[i, b] if b >= 0 else 0.0)
                if period:
                    gap -= period * np.rint(gap / period)
                found[(1 + side) * count + k, i] = gap
        for i in range(len(rows)):
            found[k, i] = np.sqrt(found[count + k, i] ** 2 + found[2 * count + k, i] ** 2)
    return found
