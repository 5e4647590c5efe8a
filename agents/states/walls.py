"""Walls, found from the steps that they stopped and the steps that got past.

A stopped step shows a wall across one column. The wall is taken to go on sideways until it comes
nearer to a step that crossed it, as through a door. Each way along each column is judged alone, so
a door or a belt may be one-way.
"""

import numpy as np
from scipy.spatial import KDTree

from ...core.arrays import BoolArray, FloatArray, IntArray

OUTWARD = np.array([[-1.0], [1.0]])
"""The signs of a lower and an upper bound."""

_EXTENT = 4.0  # How far from a stopped step a wall may reach, in steps or in landmark spacings.
_STOPS, _CROSSINGS = 8, 32  # The nearest of each kind that are asked.
_LEAST_STOPS = 3
_MOVES_PER_CELL = 6
_BEHIND = 2.0  # Spacings. A wall this far behind a landmark may still cut through its cell.
_MARGIN = 1.0  # Spacings by which a crossing must be nearer than a stop. It seals the corners.
_LEAKY = 0.5  # Passes for each stop, from which the stops are taken for chance.
_SLACK = 1e-6


def find_walls(
    starts: FloatArray,
    ends: FloatArray,
    aims: FloatArray,
    stopped: BoolArray,
    cells: IntArray,
    landmarks: FloatArray,
    spacing: float,
) -> FloatArray:
    """Return the (cells, 2, size) walls that stop moves down and up each column, or infinities.

    Args:
        starts: (n, size) where each step began, in standardized columns.
        ends: where it ended.
        aims: where it would have ended, had nothing been in the way.
        stopped: (n, size) flags of the columns in which it fell far short.
        cells: (n,) the cell of each start.
        landmarks: (cells, size) a point in each cell.
        spacing: the usual distance between landmarks.
    """
    extent = _EXTENT * max(spacing, float(np.median(np.linalg.norm(aims - starts, axis=1))))
    walls = np.full((len(landmarks), 2, starts.shape[1]), np.inf)
    for column in np.flatnonzero(stopped.sum(axis=0) >= _LEAST_STOPS):
        for side, sign in enumerate((-1, 1)):
            # In this frame, the steps to be judged go up the first column.
            frame = np.roll(np.eye(starts.shape[1]), -column, axis=1) * sign
            onward = sign * (aims - starts)[:, column] > 0
            stops = _few(np.flatnonzero(onward & stopped[:, column]), cells, 1)
            moves = _few(
                np.flatnonzero(
                    sign * (ends - starts)[:, column] > np.abs(aims - starts).max(axis=1) / 4
                ),
                cells,
                _MOVES_PER_CELL,
            )
            if len(stops):
                bounds = _bounds(
                    landmarks @ frame,
                    ends[stops] @ frame,
                    sign * aims[stops, column],
                    starts[moves] @ frame,
                    ends[moves] @ frame,
                    extent,
                    spacing,
                )
                begins, aimed, ended = (sign * each[:, column] for each in (starts, aims, ends))
                walls[:, side, column] = _confirmed(
                    bounds, cells, begins, aimed, ended, stopped[:, column]
                )
    return np.asarray(walls * OUTWARD)


def _confirmed(
    bounds: FloatArray,
    cells: IntArray,
    starts: FloatArray,
    aims: FloatArray,
    ends: FloatArray,
    stopped: BoolArray,
) -> FloatArray:
    """Drop all the `bounds` if steps often pass them: what looked like stops was then chance."""
    ahead = bounds[cells]
    facing = (starts <= ahead) & (aims > ahead)
    passes = np.count_nonzero(facing & ~stopped & (ends > ahead))
    return (
        bounds
        if passes <= _LEAKY * np.count_nonzero(facing & stopped)
        else np.full(len(bounds), np.inf)
    )


def _few(steps: IntArray, cells: IntArray, count: int) -> IntArray:
    """Keep `count` of the `steps` of each cell, so that a crowd does not hide the others."""
    ordered = steps[np.argsort(cells[steps], kind="stable")]
    return ordered[np.arange(len(steps)) - np.searchsorted(cells[ordered], cells[ordered]) < count]


def nearest(points: FloatArray, queries: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
    """Return the distances and places of up to `count` nearest `points`, a row for each query."""
    return KDTree(points).query(queries, list(range(1, min(count, len(points)) + 1)))  # type: ignore[return-value]


def _bounds(
    landmarks: FloatArray,
    stops: FloatArray,
    aims: FloatArray,
    starts: FloatArray,
    ends: FloatArray,
    extent: float,
    spacing: float,
) -> FloatArray:
    """Return how far up the first column the moves from each landmark can go."""
    # A wall lies between a stop and its aim. Stops at one wall narrow that down together.
    distances, others = nearest(stops, stops, _STOPS)
    same = (distances < extent) & (stops[others, 0] < aims[:, None]) & (aims[others] > stops[:, :1])
    lows = np.where(same, stops[others, 0], -np.inf).max(axis=1)
    highs = np.maximum(np.where(same, aims[others], np.inf).min(axis=1), lows + _SLACK)

    distances, near = nearest(stops, landmarks, _STOPS)
    ahead = (distances < extent) & (lows[near] + _BEHIND * spacing >= landmarks[:, :1])
    bounds, facing = np.full(len(landmarks), np.inf), np.flatnonzero(ahead.any(axis=1))
    wall = near[facing, ahead[facing].argmax(axis=1)]
    bounds[facing] = lows[wall] + _SLACK
    if len(starts):
        spots = np.column_stack([lows[wall], landmarks[facing, 1:]])
        moves = nearest((starts + ends) / 2, spots, _CROSSINGS)[1]
        crossed = (starts[moves, 0] <= lows[wall, None] + _SLACK) & (
            ends[moves, 0] > highs[wall, None]
        )
        aside = np.linalg.norm((starts + ends)[moves, 1:] / 2 - spots[:, None, 1:], axis=2)
        nearer = aside + _MARGIN * spacing <= np.linalg.norm(
            stops[wall, 1:] - spots[:, 1:], axis=1, keepdims=True
        )
        bounds[facing[(crossed & nearer).any(axis=1)]] = np.inf
    return bounds
