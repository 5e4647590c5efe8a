"""The LDLᵀ factor of a sparse symmetric matrix, which solves for four right-hand sides at once.

It is supernodal and left-looking, after Ng and Peyton. QDLDL works a column at a time, which is
slower on large surfaces, and neither it nor SuperLU can tell the fill in advance.

The factor is a sequence of panels. Panel p holds the columns from `firsts[p]`, row by row from
`offsets[p]`: first their own square, then the rows listed from `rows[row_starts[p]]`. Indices are
unsigned where that lets a loop use SIMD instructions.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import BoolArray, FloatArray, Int32Array, IntArray, UInt32Array
from ...core.compiled import compiled, vectorized
from ..graphs.weights import Matrix
from .blocks import u64
from .symbolic import MAX_WIDTH, panel_rows

_BLAS_WORK = 2048  # Smaller products cost less than a call of BLAS.


class Pattern(NamedTuple):
    """The places of a factor's entries."""

    firsts: IntArray
    row_starts: IntArray
    rows: UInt32Array
    offsets: IntArray
    panel_of: Int32Array


class Factor(NamedTuple):
    """The entries of L, in the places of a `Pattern`, and the diagonal of D."""

    entries: FloatArray
    pivots: FloatArray


def factor_pattern(matrix: Matrix, is_first: BoolArray) -> Pattern:
    """Lay out the factor of an ordered matrix, whose panels start where `is_first` says."""
    firsts = np.flatnonzero(is_first)
    panel_of = np.cumsum(is_first[:-1], dtype=np.int32) - 1
    heights = np.zeros(len(firsts) - 1, np.int64)
    panel_rows(matrix.indptr, matrix.indices, panel_of, heights, np.empty(0, np.uint32))
    row_starts = np.concatenate([[0], heights.cumsum()])
    widths = np.diff(firsts)
    rows = np.empty(row_starts[-1], np.uint32)
    panel_rows(matrix.indptr, matrix.indices, panel_of, row_starts[:-1].copy(), rows)
    offsets = np.concatenate([[0], (widths * (widths + heights)).cumsum()])
    return Pattern(firsts, row_starts, rows, offsets, panel_of)


def factorize(matrix: Matrix, shift: float, pattern: Pattern) -> Factor:
    """Return the factor of `matrix` − `shift`, with no pivoting."""
    factor = Factor(np.zeros(pattern.offsets[-1]), np.empty(matrix.shape[0]))
    _factorize(matrix.indptr, matrix.indices, matrix.data, shift, pattern, factor)
    return factor


@compiled
def _factorize(
    starts: Int32Array,
    targets: Int32Array,
    values: FloatArray,
    shift: float,
    pattern: Pattern,
    factor: Factor,
) -> None:
    """Work left to right. A finished panel waits in the queue of the next that it changes."""
    firsts, row_starts, rows, offsets, panel_of = pattern
    entries, pivots = factor
    n = len(pivots)
    count = len(firsts) - 1
    queues = np.full(count, -1, np.int32)
    links = np.empty(count, np.int32)
    cursors = row_starts.copy()
    where = np.empty(n, np.uint64)
    scaled = np.empty(MAX_WIDTH * MAX_WIDTH)
    product = np.empty(MAX_WIDTH * n)
    for panel in range(count):
        first = firsts[panel]
        width = firsts[panel + 1] - firsts[panel]
        height = width + row_starts[panel + 1] - row_starts[panel]
        for place in range(height):
            row = first + place if place < width else rows[row_starts[panel] + place - width]
            where[row] = offsets[panel] + place * width
        for column in range(width):
            entries[where[first + column] + u64(column)] -= shift
            for entry in range(starts[first + column], starts[first + column + 1]):
                if targets[entry] >= first + column:
                    entries[where[targets[entry]] + u64(column)] += values[entry]
        source = queues[panel]
        while True:
            if source < 0:
                _eliminate(entries, pivots, scaled, offsets[panel], first, width, height)
                source = panel
            else:
                top = bottom = cursors[source]
                end = row_starts[source + 1]
                depth = firsts[source + 1] - firsts[source]
                while bottom < end and rows[bottom] < first + width:
                    bottom += 1
                offset = offsets[source + 1] - (end - top) * depth
                shape = end - top, bottom - top, depth
                _multiply(entries, pivots, scaled, product, offset, firsts[source], shape)
                _subtract(entries, product, rows, where, top, bottom, end, first)
                cursors[source] = bottom
            following = links[source]
            if cursors[source] < row_starts[source + 1]:
                target = panel_of[rows[cursors[source]]]
                links[source] = queues[target]
                queues[target] = source
            if source == panel:
                break
            source = following


@vectorized
def _multiply(
    entries: FloatArray,
    pivots: FloatArray,
    scaled: FloatArray,
    product: FloatArray,
    offset: int,
    first: int,
    shape: tuple[int, int, int],
) -> None:
    """Set `product` to A D Bᵀ, for the rows A from `offset` on and the first few of them, B."""
    height, width, depth = shape
    for i in range(width):
        row = u64(offset + i * depth)
        for k in range(u64(depth)):
            scaled[u64(i * depth) + k] = entries[row + k] * pivots[u64(first) + k]
    if height * width * depth > _BLAS_WORK:
        left = entries[offset : offset + height * depth].reshape(height, depth)
        right = scaled[: width * depth].reshape(width, depth)
        np.dot(left, right.T, product[: height * width].reshape(height, width))
        return
    for i in range(height):
        for j in range(min(i + 1, width)):
            total = 0.0
            for k in range(u64(depth)):
                total += entries[u64(offset + i * depth) + k] * scaled[u64(j * depth) + k]
            product[u64(i * width + j)] = total


@compiled
def _subtract(
    entries: FloatArray,
    product: FloatArray,
    rows: UInt32Array,
    where: NDArray[np.uint64],
    top: int,
    bottom: int,
    end: int,
    first: int,
) -> None:
    width = bottom - top
    for i in range(end - top):
        start = where[rows[u64(top + i)]] - u64(first)
        for j in range(u64(min(i + 1, width))):
            entries[start + u64(rows[u64(top) + j])] -= product[u64(i * width) + j]


@vectorized
def _eliminate(
    entries: FloatArray,
    pivots: FloatArray,
    scaled: FloatArray,
    offset: int,
    first: int,
    width: int,
    height: int,
) -> None:
    """Factorize a panel to which every earlier one has been applied."""
    for i in range(height):
        row = u64(offset + i * width)
        for j in range(min(i + 1, width)):
            total = entries[row + u64(j)]
            for k in range(u64(j)):
                total -= scaled[k] * entries[u64(offset + j * width) + k]
            if j == i:
                pivots[first + j] = total
            else:
                scaled[j] = total
                entries[row + u64(j)] = total / pivots[u64(first + j)]


@vectorized
def solve(pattern: Pattern, factor: Factor, block: FloatArray) -> None:
    """Overwrite the four rows of `block` with the solutions for them."""
    firsts, row_starts, rows, offsets, _ = pattern
    entries, pivots = factor
    w, x, y, z = block[0], block[1], block[2], block[3]
    for panel in range(len(firsts) - 1):
        first = u64(firsts[panel])
        width = u64(firsts[panel + 1] - firsts[panel])
        entry = u64(offsets[panel])
        below = u64(row_starts[panel]) - width
        for i in range(u64(1), u64(row_starts[panel + 1]) - below):
            entry += width
            a = b = c = d = 0.0
            for k in range(min(i, width)):
                value = entries[entry + k]
                j = first + k
                a, b, c, d = a + value * w[j], b + value * x[j], c + value * y[j], d + value * z[j]
            j = first + i if i < width else u64(rows[below + i])
            w[j], x[j], y[j], z[j] = w[j] - a, x[j] - b, y[j] - c, z[j] - d
    for j in range(len(pivots)):
        value = 1 / pivots[j]
        w[j], x[j], y[j], z[j] = w[j] * value, x[j] * value, y[j] * value, z[j] * value
    for panel in range(len(firsts) - 2, -1, -1):
        first = u64(firsts[panel])
        width = u64(firsts[panel + 1] - firsts[panel])
        entry = u64(offsets[panel + 1])
        below = u64(row_starts[panel]) - width
        i = u64(row_starts[panel + 1]) - below
        while i > 1:
            i = i - u64(1)
            entry = entry - width
            j = first + i if i < width else u64(rows[below + i])
            a, b, c, d = w[j], x[j], y[j], z[j]
            for k in range(min(i, width)):
                value = entries[entry + k]
                j = first + k
                w[j] -= value * a
                x[j] -= value * b
                y[j] -= value * c
                z[j] -= value * d
