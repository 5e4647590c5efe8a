"""Compiled searches among landmarks.

A scan of a thousand landmarks with SIMD instructions beats a k-d tree from three dimensions up,
and has no overhead for a single observation.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import FloatArray, IntArray
from ...core.compiled import compiled, vectorized

_FAR = 1e15  # Coordinates are clipped here, so that their squares fit a float32.


def build_index(
    states: FloatArray, scale: FloatArray
) -> tuple[FloatArray, NDArray[np.float32], FloatArray]:
    """Return the centre and scale, and the scaled landmarks by column and by row."""
    centre = np.median(states, axis=0)
    points = np.clip((states - centre) * scale, -_FAR, _FAR)
    columns = np.ascontiguousarray(points.T, dtype=np.float32)
    return np.array([centre, scale]), columns, np.ascontiguousarray(points)


@vectorized
def _search(frame: Any, columns: Any, row: Any, point: Any, squares: Any, found: Any) -> None:
    """Fill `point` with the scaled `row`, and `found` with its nearest landmarks, in order."""
    size, n = columns.shape
    for j in range(n):
        squares[j] = 0.0
    for axis in range(size):
        point[axis] = min(max((row[axis] - frame[0, axis]) * frame[1, axis], -_FAR), _FAR)
        coordinate = np.float32(point[axis])
        for j in range(n):
            difference = columns[axis, j] - coordinate
            squares[j] += difference * difference
    # A float's bits sort like the float. With the landmark's number in the lowest bits, an integer
    # minimum finds the distance and its owner at once.
    mask = 1
    while mask < n - 1:
        mask = 2 * mask + 1
    keys = squares.view(np.uint32)
    for j in range(n):
        keys[j] = (keys[j] & np.uint32(~mask)) | np.uint32(j)
    passed = np.uint32(0)
    for rank in range(len(found)):
        least = np.uint32(0xFFFFFFFF)
        for j in range(n):
            least = min(least, np.uint32(keys[j] - passed))  # Keys already passed wrap around.
        found[rank] = np.uint32(least + passed) & mask
        passed = np.uint32(least + passed + np.uint32(1))


@compiled
def nearest_vertices(frame: Any, columns: Any, points: Any, rows: Any, count: int) -> IntArray:
    """Return the `count` nearest landmarks of each row."""
    found = np.empty((len(rows), count), dtype=np.int64)
    point, squares = np.empty(len(columns)), np.empty(len(points), dtype=np.float32)
    for i in range(len(rows)):
        _search(frame, columns, rows[i], point, squares, found[i])
    return found


@vectorized
def neighbor_mean(
    frame: Any, columns: Any, points: Any, rows: Any, count: int, sigma: float, table: Any
) -> FloatArray:
    """Average `table` over each row's neighbours; a `sigma` of 0 selects the continuous weights."""
    means = np.zeros((len(rows), table.shape[1]))
    point, squares = np.empty(len(columns)), np.empty(len(points), dtype=np.float32)
    found = np.empty(min(count + (sigma == 0), len(points)), dtype=np.int64)
    weights = np.empty(len(found))
    for i in range(len(rows)):
        _search(frame, columns, rows[i], point, squares, found)
        nearest, farthest = np.inf, 0.0
        for rank in range(len(found)):
            square = 0.0
            for axis in range(len(point)):
                square += (points[found[rank], axis] - point[axis]) ** 2
            weights[rank] = square
            nearest, farthest = min(nearest, square), max(farthest, square)
        total = 0.0
        for rank in range(len(found)):
            if sigma > 0:
                weights[rank] = np.exp((np.sqrt(nearest) - np.sqrt(weights[rank])) / sigma)
            elif farthest > nearest:
                weights[rank] = ((farthest - weights[rank]) / (farthest - nearest)) ** 2
            else:
                weights[rank] = 1.0
            total += weights[rank]
        for rank in range(len(found)):
            weight, vertex = weights[rank] / total, found[rank]
            for column in range(table.shape[1]):
                means[i, column] += weight * table[vertex, column]
    return means


@vectorized
def farthest_points(columns: Any, count: int) -> IntArray:
    """Pick up to `count` distinct points of (size, n) `columns`, each farthest from the others."""
    size, n = columns.shape
    gaps, squares = np.full(n, np.inf), np.zeros(n)
    chosen = np.zeros(count, dtype=np.int64)
    for rank in range(1, count):
        for axis in range(size):
            coordinate = columns[axis, chosen[rank - 1]]
            for j in range(n):
                squares[j] += (columns[axis, j] - coordinate) ** 2
        widest = 0.0
        for j in range(n):
            gaps[j], squares[j] = min(gaps[j], squares[j]), 0.0
            if gaps[j] > widest:
                widest, chosen[rank] = gaps[j], j
        if widest == 0:
            return chosen[:rank]
    return chosen


@compiled
def spaced_points(points: Any, spacing: float, limit: int) -> IntArray:
    """Keep, in order, each point farther than `spacing` from all kept; stop at `limit` points."""
    kept, count = np.empty(limit, dtype=np.int64), 0
    for i in range(len(points)):
        for rank in range(count - 1, -1, -1):
            square = 0.0
            for axis in range(points.shape[1]):
                square += (points[i, axis] - points[kept[rank], axis]) ** 2
            if square <= spacing * spacing:
                break
        else:
            kept[count] = i
            count += 1
            if count == limit:
                break
    return kept[:count]
