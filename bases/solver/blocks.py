"""Dense operations on blocks of four rows, where BLAS spends longer packing than multiplying."""

from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.compiled import vectorized

BLOCK = 4
_CHUNK = 2048  # Columns of a block that stay in cache while all the other rows stream past.
u64: Any = np.uint64  # Unsigned indices spare a test for negative ones, which prevents SIMD.


@vectorized
def overlaps(block: FloatArray, rows: FloatArray) -> FloatArray:
    """Return `block @ rows.T`, for one or more blocks."""
    count, n = rows.shape
    result = np.zeros((len(block), count + 1))
    for start in range(0, n, _CHUNK):
        for i in range(0, len(block), BLOCK):
            for j in range(0, count, 2):
                other = min(j + 1, count - 1)
                a = b = c = d = e = f = g = h = 0.0
                for k in range(u64(start), u64(min(start + _CHUNK, n))):
                    w, x, y, z = block[i, k], block[i + 1, k], block[i + 2, k], block[i + 3, k]
                    p, q = rows[j, k], rows[other, k]
                    a, b, c, d = a + p * w, b + p * x, c + p * y, d + p * z
                    e, f, g, h = e + q * w, f + q * x, g + q * y, h + q * z
                for row, (first, second) in enumerate(((a, e), (b, f), (c, g), (d, h))):
                    result[i + row, j] += first
                    result[i + row, j + 1] += second
    return result[:, :count].copy()


@vectorized
def subtract(block: FloatArray, weights: FloatArray, rows: FloatArray) -> None:
    """Take `weights @ rows` from one or more blocks, in place."""
    count, n = rows.shape
    for start in range(0, n, _CHUNK):
        for i in range(0, len(block), BLOCK):
            for j in range(0, count, 2):
                other = min(j + 1, count - 1)
                a, b, c, d = weights[i, j], weights[i + 1, j], weights[i + 2, j], weights[i + 3, j]
                e, f = weights[i, other] * (other - j), weights[i + 1, other] * (other - j)
                g, h = weights[i + 2, other] * (other - j), weights[i + 3, other] * (other - j)
                for k in range(u64(start), u64(min(start + _CHUNK, n))):
                    p, q = rows[j, k], rows[other, k]
                    block[i, k] = block[i, k] - a * p - e * q
                    block[i + 1, k] = block[i + 1, k] - b * p - f * q
                    block[i + 2, k] = block[i + 2, k] - c * p - g * q
                    block[i + 3, k] = block[i + 3, k] - d * p - h * q


def project_out(block: FloatArray, rows: FloatArray) -> FloatArray:
    """Remove the orthonormal `rows` from the blocks in place, and return the overlaps."""
    weights = overlaps(block, rows)
    subtract(block, weights, rows)
    return weights


@vectorized
def normalize(block: FloatArray, gram: FloatArray, least: float) -> tuple[FloatArray, float, float]:
    """Overwrite a block with orthonormal rows Q, by the Cholesky factor of its `gram` matrix.

    Return the B for which it was BᵀQ, and bounds on B's least and largest singular values. B's
    diagonal is kept above `least` and above rounding, so dependent rows come out short, not NaN.
    """
    upper = np.zeros((BLOCK, BLOCK))
    inverse = np.zeros((BLOCK, BLOCK))
    trace = gram[0, 0] + gram[1, 1] + gram[2, 2] + gram[3, 3]
    inverse_square = 0.0
    for i in range(BLOCK):
        for j in range(i, BLOCK):
            rest = gram[i, j]
            for k in range(i):
                rest -= upper[k, i] * upper[k, j]
            pivot = np.sqrt(max(rest, 1e-14 * trace, least * least))
            upper[i, j] = pivot if j == i else rest / upper[i, i]
        inverse[i, i] = 1.0
        for j in range(i + 1):
            for k in range(j, i):
                inverse[i, j] -= upper[k, i] * inverse[k, j]
            inverse[i, j] /= upper[i, i]
            inverse_square += inverse[i, j] ** 2
    a, b, c, d = inverse[0, 0], inverse[1, 1], inverse[2, 2], inverse[3, 3]
    e, f, g, h, p, q = upper[0, 1], upper[0, 2], upper[0, 3], upper[1, 2], upper[1, 3], upper[2, 3]
    for k in range(block.shape[1]):
        w = block[0, k] * a
        x = (block[1, k] - e * w) * b
        y = (block[2, k] - f * w - h * x) * c
        z = (block[3, k] - g * w - p * x - q * y) * d
        block[0, k], block[1, k], block[2, k], block[3, k] = w, x, y, z
    return upper, 1 / np.sqrt(inverse_square), np.sqrt(trace)
