"""Products of a few piecewise linear factors, and their fast evaluation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.compiled import vectorized

DEGREE = 4
"""The most factors in a product."""

_BLOCK = 128  # Rows at a time, so that their factors stay in the cache.
_FAR = 1e3  # Deviations from the mean beyond which a column is clipped, to keep products finite.


class Factors(NamedTuple):
    """Functions of one column each. The first is the constant 1, and the next are the columns.

    With z = (x - centre) * scale, a factor is offset + slope * z + sum(bends * max(z - knots, 0)).

    Attributes:
        centre: (size,) mean of each column.
        scale: (size,) one over its deviation.
        columns: (count,) the column of each factor.
        lines: (count, 2) offsets and slopes.
        knots: (count, width) places of the bends.
        bends: (count, width) changes of slope.
        curved: (count,) flags of all but the constant, the observation's columns and their waves.
        normals: (planes, k) weights of a row's first k numbers. The sums are its last columns.
    """

    centre: FloatArray
    scale: FloatArray
    columns: IntArray
    lines: NDArray[np.float32]
    knots: NDArray[np.float32]
    bends: NDArray[np.float32]
    curved: BoolArray
    normals: FloatArray = np.empty((0, 0))


class Products:
    """Features that each multiply `DEGREE` of the `factors`, as a row of `terms` lists them."""

    def __init__(self, factors: Factors, terms: IntArray) -> None:
        self.factors, self.terms = factors, terms
        used, places = np.unique(terms, return_inverse=True)
        columns = np.unique(factors.columns[used])
        read = columns[columns < len(factors.centre) - len(factors.normals)]
        self.reach = 1 + int(read.max(initial=0))  # How many columns a row must have.
        self._arguments: tuple[Any, ...] = (
            factors.centre,
            factors.scale,
            *(array[used] for array in factors[2:6]),
            places.reshape(terms.shape),
        )

    def __len__(self) -> int:
        return len(self.terms)

    def features(self, rows: FloatArray) -> FloatArray:
        """Return the (batch, terms) features."""
        return self.combine(rows, np.empty((len(self), 0), np.float32))

    def combine(self, rows: FloatArray, weights: NDArray[np.float32]) -> FloatArray:
        """Return `features(rows) @ weights`, without holding the features."""
        if len(normals := self.factors.normals):
            unread = np.empty((len(rows), len(self.factors.centre) - len(normals) - rows.shape[1]))
            rows = np.hstack([rows, unread, rows[:, : normals.shape[1]] @ normals.T])
        return _evaluate(rows, weights, *self._arguments).T


def with_hinges(factors: Factors, normals: FloatArray, thresholds: FloatArray) -> Factors:
    """Add a factor max(row @ normal - threshold, 0) for each of some planes.

    Args:
        factors: some that have no planes yet.
        normals: (planes, k) weights of a row's first k numbers.
        thresholds: (planes,) the value of that sum on each plane.
    """
    count = len(normals)
    added = (0, count), (0, 0)
    bends = np.pad(factors.bends, added)
    bends[len(factors.bends) :, 0] = 1
    return Factors(
        np.r_[factors.centre, thresholds],
        np.r_[factors.scale, np.ones(count)],
        np.r_[factors.columns, len(factors.centre) + np.arange(count)],
        np.pad(factors.lines, added),
        np.pad(factors.knots, added),
        bends,
        np.pad(factors.curved, added[0], constant_values=True),
        normals,
    )


def single_factors(count: int) -> IntArray:
    """Return the terms that are each one of the first `count` factors."""
    return np.pad(np.arange(count)[:, None], ((0, 0), (DEGREE - 1, 0)))


@vectorized
def _evaluate(
    rows: FloatArray,
    weights: Any,
    centre: FloatArray,
    scale: FloatArray,
    columns: IntArray,
    lines: Any,
    knots: Any,
    bends: Any,
    terms: IntArray,
) -> FloatArray:
    """Return the weighted sums of the terms, one row each, or the terms if there are no weights."""
    width = weights.shape[1]
    result = np.empty((width or len(terms), len(rows)))
    block = min(_BLOCK, len(rows))
    standard = np.empty((len(centre), block), np.float32)
    values = np.empty((len(columns), block), np.float32)
    product = np.empty(block, np.float32)
    sums = np.empty((width, block), np.float32)
    for start in range(0, len(rows), _BLOCK):
        n = min(_BLOCK, len(rows) - start)
        ready = np.zeros(len(centre), np.bool_)
        for factor, column in enumerate(columns):
            if not ready[column]:
                ready[column] = True
                for i in range(n):
                    z = (rows[start + i, column] - centre[column]) * scale[column]
                    standard[column, i] = min(max(z, -_FAR), _FAR)
            offset, slope = lines[factor, 0], lines[factor, 1]
            for i in range(n):
                values[factor, i] = offset + slope * standard[column, i]
            for piece in range(knots.shape[1]):
                knot, bend = knots[factor, piece], bends[factor, piece]
                if bend:
                    for i in range(n):
                        values[factor, i] += bend * max(standard[column, i] - knot, np.float32(0))
        sums[:] = 0
        for term in range(len(terms)):
            a, b, c, d = terms[term, 0], terms[term, 1], terms[term, 2], terms[term, 3]
            for i in range(n):
                product[i] = values[a, i] * values[b, i] * values[c, i] * values[d, i]
            if not width:
                for i in range(n):
                    result[term, start + i] = product[i]
            for output in range(width):
                weight = weights[term, output]
                if weight:
                    for i in range(n):
                        sums[output, i] += weight * product[i]
        for output in range(width):
            for i in range(n):
                result[output, start + i] = sums[output, i]
    return result
