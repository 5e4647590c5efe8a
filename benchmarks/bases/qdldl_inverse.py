"""Shift and invert by QDLDL's ordering and factor, under the quickest block solve that we found.

QDLDL's order is already a postorder, so runs of its columns share their rows. A wide run is solved
on a dense copy of those rows, which suits SIMD instructions, and a narrow one column by column.
"""

from functools import partial

import numba
import numpy as np
import qdldl
from scipy import sparse

from eigenrl.bases.solver.filters import Inverse

WIDE = 4
index = np.uint64  # Unsigned, so that loops need no check for negative indices.


@numba.njit(fastmath=True)
def forward(starts, rows, entries, firsts, block, dense):
    w, x, y, z = block[0], block[1], block[2], block[3]
    p, q, r, s = dense[0], dense[1], dense[2], dense[3]
    for run in range(len(firsts) - 1):
        first, end = firsts[run], firsts[run + 1]
        if end - first < WIDE:
            for j in range(first, end):
                a, b, c, d = w[j], x[j], y[j], z[j]
                for k in range(starts[j], starts[j + 1]):
                    i, v = rows[k], entries[k]
                    w[i], x[i], y[i], z[i] = w[i] - v * a, x[i] - v * b, y[i] - v * c, z[i] - v * d
            continue
        height = index(starts[first + 1] - starts[first])
        p[0], q[0], r[0], s[0] = w[first], x[first], y[first], z[first]
        for k in range(height):
            i, m = rows[starts[first] + k], k + index(1)
            p[m], q[m], r[m], s[m] = w[i], x[i], y[i], z[i]
        for j in range(index(end - first)):
            a, b, c, d = p[j], q[j], r[j], s[j]
            start = starts[index(first) + j]
            for k in range(height - j):
                m, v = j + k + index(1), entries[start + k]
                p[m], q[m], r[m], s[m] = p[m] - v * a, q[m] - v * b, r[m] - v * c, s[m] - v * d
        for k in range(height):
            i, m = rows[starts[first] + k], k + index(1)
            w[i], x[i], y[i], z[i] = p[m], q[m], r[m], s[m]


@numba.njit(fastmath=True)
def backward(starts, rows, entries, firsts, block, dense, pivots):
    w, x, y, z = block[0], block[1], block[2], block[3]
    p, q, r, s = dense[0], dense[1], dense[2], dense[3]
    for run in range(len(firsts) - 2, -1, -1):
        first, end = firsts[run], firsts[run + 1]
        height = index(starts[first + 1] - starts[first])
        if end - first >= WIDE:
            for k in range(height):
                i, m = rows[starts[first] + k], k + index(1)
                p[m], q[m], r[m], s[m] = w[i], x[i], y[i], z[i]
        for j in range(end - 1, first - 1, -1):
            v = 1 / pivots[j]
            a, b, c, d = w[j] * v, x[j] * v, y[j] * v, z[j] * v
            if end - first < WIDE:
                for k in range(starts[j], starts[j + 1]):
                    i, v = rows[k], entries[k]
                    a, b, c, d = a - v * w[i], b - v * x[i], c - v * y[i], d - v * z[i]
            else:
                place, start = index(j - first), starts[j]
                for k in range(height - place):
                    m, v = place + k + index(1), entries[start + k]
                    a, b, c, d = a - v * p[m], b - v * q[m], c - v * r[m], d - v * s[m]
                p[place], q[place], r[place], s[place] = a, b, c, d
            w[j], x[j], y[j], z[j] = a, b, c, d


def solve(parts, pivots, block):
    dense = np.empty_like(block)
    forward(*parts, block, dense)
    backward(*parts, block, dense, pivots)


def run_firsts(lower):
    """Return the first column of each run, and the number of columns."""
    heights = np.diff(lower.indptr)
    tops = lower.indices.take(lower.indptr[:-2], mode="clip")
    goes_on = (heights[:-1] == heights[1:] + 1) & (tops == np.arange(1, len(heights)))
    return np.flatnonzero(np.r_[True, ~goes_on, True])


class QdldlInverse(Inverse):
    def __init__(self, laplacian):
        self._jumps = self._solver = None
        self._given = laplacian
        self._upper = sparse.triu(laplacian.sparse, format="csc")
        self._diagonal = self._upper.diagonal()
        self._move(laplacian.floor * (1 - 1e-8) - 1e-12)

    @classmethod
    def within(cls, laplacian, max_work):
        return cls(laplacian)  # QDLDL cannot tell the work in advance.

    def _factorize(self):
        self._upper.data[self._upper.indptr[1:] - 1] = self._diagonal - self.shift
        if self._solver is None:
            self._solver = qdldl.Solver(self._upper, upper=True)
        else:
            self._solver.update(self._upper, upper=True)
        lower, pivots, self.order = self._solver.factors()
        indices = lower.indptr.astype(np.uint32), lower.indices.astype(np.uint32)
        self._solve = partial(solve, (*indices, lower.data, run_firsts(lower)), pivots)
        if self._given.jumps is not None:
            self._jumps = self._given.jumps.take(self.order, axis=1)
        return pivots
