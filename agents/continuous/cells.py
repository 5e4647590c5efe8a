"""Landmarks that cover a set of points, and the cell of points around each."""

from typing import NamedTuple

import numpy as np

from ...bases.extensions.nearest import farthest_points
from ...core.arrays import FloatArray, IntArray

_MAX_CANDIDATES = 20_000
_BLOCK = 4096


class Cover(NamedTuple):
    """The positions of the landmarks among the points, and each point's nearest landmark."""

    landmarks: IntArray
    cells: IntArray

    def sizes(self) -> IntArray:
        """Return the number of points in each cell."""
        return np.bincount(self.cells, minlength=len(self.landmarks))

    def draw(self, count: int, rng: np.random.Generator) -> IntArray:
        """Draw positions of points so that every cell is equally likely."""
        odds = 1 / self.sizes()[self.cells]
        return rng.choice(len(odds), count, p=odds / odds.sum())


def cover(points: FloatArray, count: int) -> Cover:
    """Choose up to `count` landmarks, each as far as possible from the others."""
    stride = -(-len(points) // _MAX_CANDIDATES)
    landmarks = stride * farthest_points(np.ascontiguousarray(points[::stride].T), count)
    centres = points[landmarks]
    halves = np.square(centres).sum(axis=1) / 2
    blocks = (points[i : i + _BLOCK] for i in range(0, len(points), _BLOCK))
    cells = np.concatenate([(block @ centres.T - halves).argmax(axis=1) for block in blocks])
    return Cover(landmarks, cells)


def spacing(points: FloatArray) -> float:
    """Return the median distance from a point to its second nearest, or 1 if there is none."""
    if len(points) < 3:
        return 1.0
    squares = np.square(points).sum(axis=1)
    distances = squares[:, None] + squares - 2 * points @ points.T
    return float(np.sqrt(max(np.median(np.partition(distances, 2)[:, 2]), 0.0))) or 1.0


def standardizer(rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean of each column, and one over its deviation: 0 for a constant column."""
    varies = np.ptp(rows, axis=0) > 0
    centre, deviation = rows.mean(axis=0), np.zeros(rows.shape[1])
    reach = np.abs(rows - centre).max(axis=0)[varies]
    deviation[varies] = reach * ((rows - centre)[:, varies] / reach).std(axis=0)
    return centre, np.divide(1, deviation, out=deviation, where=varies)


def even_sample(groups: IntArray, limit: int, rng: np.random.Generator) -> IntArray:
    """Return `limit` positions, in order, taking from the groups in turn, at random within each."""
    shuffled = rng.permutation(len(groups))
    order = shuffled[np.argsort(groups[shuffled], kind="stable")]
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return np.sort(order[np.argsort(ranks, kind="stable")[:limit]])
