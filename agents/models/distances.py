"""Distances between columns, as inputs for the models of rewards and endings.

Costs and goals are mostly about how far one thing is from another. Products of single columns fit
such a cone worst at its tip, which is just where a good policy stays.
"""

from itertools import combinations

import numpy as np
from scipy.linalg import orth

from ...bases.products.distances import Distances
from ...core.arrays import FloatArray, IntArray

_MAX_COLUMNS = 16
_MAX_STEPS = 1500
_MAX_DISTANCES = 4
_PAIRED = 4  # The best gaps, each of which is tried with every other as a second side.
_LEAST_SHARE = 0.05  # Of what is left to explain, which a distance must explain.


def find_distances(
    rows: FloatArray,
    next_rows: FloatArray,
    codes: FloatArray,
    target: FloatArray,
    periods: FloatArray,
) -> Distances:
    """Return the distances that explain most of `target`."""
    some = slice(None, None, -(-len(rows) // _MAX_STEPS))
    size = np.abs(rows).max() or 1.0
    rows, next_rows, codes = rows[some] / size, next_rows[some] / size, codes[some]
    goal = target[some] / (np.abs(target).max() or 1.0)
    columns = np.flatnonzero(np.ptp(rows, axis=0))[:_MAX_COLUMNS]
    gaps: IntArray = np.array(
        [(a, b, -1, -1) for b, a in combinations([-1, *columns], 2)], dtype=np.int64
    ).reshape(-1, 4)
    norms = np.array([(a, -1, b, -1) for a, b in combinations(columns, 2)], np.int64).reshape(-1, 4)
    known = np.column_stack([np.ones(len(rows)), rows, next_rows, codes, np.square(codes)])

    def at_both_ends(sides: IntArray) -> tuple[FloatArray, FloatArray]:
        distances = Distances(sides, periods / size)
        return distances(rows), distances(next_rows)

    def best_beside(others: IntArray) -> IntArray:
        """Return `others`, with the distance that explains most beside them if any does enough."""
        design = np.column_stack([known, *at_both_ends(others)])
        if not len(gaps) or len(rows) <= 3 * design.shape[1]:
            return others
        axes = orth(design / (np.abs(design).max(axis=0) + 1e-300), 1e-9)
        left = goal - axes @ (axes.T @ goal)
        best = gaps[np.argsort(-_gains(*at_both_ends(gaps), axes, left))[:_PAIRED], :2]
        seconds = np.r_[[[-1, -1]], gaps[:, :2]]
        tried = np.c_[np.repeat(best, len(seconds), axis=0), np.tile(seconds, (len(best), 1))]
        tried = np.r_[tried, norms]
        scores = _gains(*at_both_ends(tried), axes, left)
        if scores.max() <= max(_LEAST_SHARE, 20 / len(rows)) * (left @ left) + 1e-9:
            return others
        return np.vstack([others, tried[scores.argmax()]])

    found = gaps[:0]
    while len(found) < _MAX_DISTANCES and len(more := best_beside(found)) > len(found):
        found = more
    # An early choice may be a blend of the true distances, so each is made again.
    for _ in range(len(found) if len(found) > 1 else 0):
        found = best_beside(found[1:])
    return Distances(found, periods)


def _gains(before: FloatArray, after: FloatArray, axes: FloatArray, left: FloatArray) -> FloatArray:
    """Return how much of `left` each explains: before a step, after it, or by its change."""
    values = np.hstack([before, after, after - before])
    squares = np.einsum("ij,ij->j", values, values)
    norms = squares - np.square(axes.T @ values).sum(axis=0) + 1e-9 * squares + 1e-300
    return np.asarray((np.square(left @ values) / norms).reshape(3, -1).max(axis=0))
