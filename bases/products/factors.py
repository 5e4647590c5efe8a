"""Two families of factors: hinges, and the eigenvectors of each column's own graph."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ...core.arrays import FloatArray
from ..graphs.neighbor_graphs import unit_scale
from .terms import Factors

LEVELS = 14
"""The most places along a column at which a factor is given; it is linear in between."""

_WAVE_LEVELS = 64  # These follow a sine to three parts in a thousand.

Eigenvectors: TypeAlias = Callable[[FloatArray, FloatArray], FloatArray]
"""Gives smooth functions on a column's levels, from the weights between them and the levels."""

_Shape: TypeAlias = tuple[int, FloatArray, FloatArray]  # A column, its levels, the values there.


def hinge_factors(rows: FloatArray, extra: int = 0, periods: FloatArray | None = None) -> Factors:
    """Return each column, and its ramps up and down from each inner level, as in MARS.

    Args:
        rows: the data.
        extra: a number of standardized columns that will follow, and get no ramps.
        periods: as in `laplacian_factors`, for the first columns.
    """
    centre, scale = rows.mean(axis=0), unit_scale(rows)
    shapes: list[_Shape] = []
    for column, values in enumerate(((rows - centre) * scale).T):
        levels = _levels(values)
        for knot in levels[1:-1]:
            shapes.append((column, levels, np.maximum(levels - knot, 0)))
            shapes.append((column, levels, np.maximum(knot - levels, 0)))
    return _factors(centre, scale, shapes, extra, periods)


def laplacian_factors(
    rows: FloatArray,
    next_rows: FloatArray,
    eigenvectors: Eigenvectors,
    extra: int,
    periods: FloatArray | None = None,
) -> Factors:
    """Return each column, and the eigenvectors of the steps between its levels.

    Their products are the eigenvectors of the product of the columns' graphs.

    Args:
        rows: the states before each step.
        next_rows: the states after it.
        eigenvectors: finds the functions on a column's graph.
        extra: a number of standardized columns that will follow the others, with no graph.
        periods: those of the columns that wrap, and 0 for the others. The first eigenvectors of
            a ring are a sine and a cosine, which count as plain as the column itself.
    """
    seen = np.concatenate([rows, next_rows])
    centre, scale = seen.mean(axis=0), unit_scale(seen)
    shapes: list[_Shape] = []
    for column, values in enumerate(((seen - centre) * scale).T):
        levels = _levels(values)
        n = len(levels)
        if n > 2:
            sources, targets = np.searchsorted((levels[1:] + levels[:-1]) / 2, values).reshape(
                2, -1
            )
            steps = np.bincount(sources * n + targets, sources != targets, n * n).reshape(n, n)
            # The path holds the levels in order where steps are few, or jump about.
            weights = steps / np.maximum(steps.sum(axis=1, keepdims=True), 1) / 2
            weights += np.eye(n, k=1) + np.eye(n, k=-1)
            # Beyond the data an eigenvector stays level.
            padded = np.r_[levels[0] - 1, levels, levels[-1] + 1]
            for vector in eigenvectors(weights, levels).T:
                shapes.append((column, padded, np.pad(vector, 1, "edge")))
    return _factors(centre, scale, shapes, extra, periods)


def _levels(values: FloatArray) -> FloatArray:
    """Return the distinct values if they are few; else half follow the data, and half are even."""
    ordered = np.sort(values)
    distinct = ordered[np.r_[True, np.diff(ordered) > 1e-4]]
    if len(distinct) <= LEVELS:
        return distinct
    ranks = np.linspace(0, 1, len(ordered))
    mixed = 0.7 * ranks + 0.3 * (ordered - ordered[0]) / np.ptp(ordered)
    levels = np.interp(np.linspace(0, 1, LEVELS), mixed, ordered)
    return np.asarray(levels[np.r_[True, np.diff(levels) > 1e-3]])


def _waves(scale: FloatArray, periods: FloatArray) -> list[_Shape]:
    """Return the cosine and sine of each varying column that wraps, for 3/4 of a turn each way."""
    angles = np.linspace(-1.5 * np.pi, 1.5 * np.pi, _WAVE_LEVELS)
    return [
        (column, angles * periods[column] * scale[column] / (2 * np.pi), np.sqrt(2) * wave(angles))
        for column in np.flatnonzero(periods).tolist()
        if scale[column]
        for wave in (np.cos, np.sin)
    ]


def _factors(
    centre: FloatArray,
    scale: FloatArray,
    curves: list[_Shape],
    extra: int,
    periods: FloatArray | None,
) -> Factors:
    waves = [] if periods is None else _waves(scale, periods)
    curved = np.repeat([False, True] * 2, [1 + len(centre), extra, len(waves), len(curves)])
    centre, scale = np.r_[centre, np.zeros(extra)], np.r_[scale, np.ones(extra)]
    size, shapes = len(centre), waves + curves
    columns = np.r_[0, np.arange(size), [shape[0] for shape in shapes]].astype(np.int64)
    lines = np.zeros((len(columns), 2), np.float32)
    width = _WAVE_LEVELS if waves else LEVELS
    knots, bends = np.zeros((2, len(columns), width), np.float32)
    lines[0, 0] = lines[1 : 1 + size, 1] = 1
    for factor, (_, levels, values) in enumerate(shapes, 1 + size):
        slopes = (values[1:] - values[:-1]) / (levels[1:] - levels[:-1])
        lines[factor] = values[0] - slopes[0] * levels[0], slopes[0]
        knots[factor, : len(levels) - 2] = levels[1:-1]
        bends[factor, : len(levels) - 2] = slopes[1:] - slopes[:-1]
    bends[np.abs(bends) < 1e-9] = 0
    return Factors(centre, scale, columns, lines, knots, bends, curved)
