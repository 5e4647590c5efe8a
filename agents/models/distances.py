"""Distances between columns, as inputs for the models of rewards and endings.

Costs and goals are mostly about how far one thing is from another. Products of single columns fit
such a cone worst at its tip, which is just where a good policy stays.
"""

from functools import partial
from itertools import combinations

import numpy as np

from ...core.arrays import FloatArray, IntArray

_MAX_COLUMNS = 16
_MAX_STEPS = 1500
_MAX_DISTANCES = 4
_PAIRED = 4  # The best gaps, each of which is tried with every other as a second side.
_LEAST_SHARE = 0.05  # Of what is left to explain, which a distance must explain.


def distances(rows: FloatArray, sides: IntArray) -> FloatArray:
    """Return hypot(x[a] - x[b], x[c] - x[d]) for each row (a, b, c, d) of `sides`; x[-1] is 0."""
    padded = np.concatenate([rows, np.zeros((len(rows), 1))], axis=1).T
    first, second = (
        padded[sides[:, 0]] - padded[sides[:, 1]],
        padded[sides[:, 2]] - padded[sides[:, 3]],
    )
    return np.asarray(np.sqrt(first * first + second * second).T)


def find_distances(
    rows: FloatArray, next_rows: FloatArray, codes: FloatArray, target: FloatArray
) -> IntArray:
    """Return the `sides` whose distances explain most of `target`."""
    some = slice(None, None, -(-len(rows) // _MAX_STEPS))
    size = np.abs(rows).max() or 1.0
    rows, next_rows, codes = rows[some] / size, next_rows[some] / size, codes[some]
    left = target[some] / (np.abs(target).max() or 1.0)
    columns = np.flatnonzero(np.ptp(rows, axis=0))[:_MAX_COLUMNS]
    gaps = np.array(
        [(a, b, -1, -1) for b, a in combinations([-1, *columns], 2)], dtype=np.int64
    ).reshape(-1, 4)
    known = np.column_stack([np.ones(len(rows)), rows, next_rows, codes, np.square(codes)])
    found = gaps[:0]
    while len(gaps) and len(found) < _MAX_DISTANCES and len(rows) > 3 * known.shape[1]:
        axes, spreads, _ = np.linalg.svd(
            known / (np.abs(known).max(axis=0) + 1e-300), full_matrices=False
        )
        axes = axes[:, spreads > 1e-9 * spreads[0]]
        left -= axes @ (axes.T @ left)
        gains = partial(_gains, rows, next_rows, axes, left)
        best = gaps[np.argsort(-gains(gaps))[:_PAIRED], :2]
        tried = np.column_stack(
            [
                np.repeat(best, len(gaps) + 1, axis=0),
                np.tile(np.r_[[[-1, -1]], gaps[:, :2]], (len(best), 1)),
            ]
        )
        scores = gains(tried)
        if scores.max() <= max(_LEAST_SHARE, 20 / len(rows)) * (left @ left) + 1e-12:
            break
        found = np.r_[found, tried[[scores.argmax()]]]
        known = np.column_stack(
            [known, distances(rows, found[-1:]), distances(next_rows, found[-1:])]
        )
    return found


def _gains(
    rows: FloatArray, next_rows: FloatArray, axes: FloatArray, left: FloatArray, sides: IntArray
) -> FloatArray:
    """Return how much of `left` each explains: before a step, after it, or by its change."""
    before, after = distances(rows, sides), distances(next_rows, sides)
    values = np.hstack([before, after, after - before])
    squares = np.einsum("ij,ij->j", values, values)
    norms = squares - np.square(axes.T @ values).sum(axis=0) + 1e-9 * squares + 1e-300
    return np.asarray((np.square(left @ values) / norms).reshape(3, -1).max(axis=0))
