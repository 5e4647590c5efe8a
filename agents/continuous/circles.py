"""Finding the pairs of columns that are the cosine and sine of one angle, however rescaled.

A model that moved them one by one would leave the circle, and its rollouts would then be nonsense.
"""

from itertools import combinations

import numpy as np

from ...core.arrays import FloatArray

_MAX_SIZE = 32
_SAMPLE = 256
_TOLERANCE = 1e-4


def find_circles(rows: FloatArray) -> FloatArray:
    """Return a row for each pair: its two columns, then their centres, then their radii.

    >>> angles = np.linspace(0, 2, 20)
    >>> find_circles(np.c_[3 * np.cos(angles) + 1, angles, np.sin(angles) + 2]).round(6).tolist()
    [[0.0, 2.0, 1.0, 2.0, 3.0, 1.0]]
    """
    rows = rows[:: max(len(rows) // _SAMPLE, 1)]
    free = [i for i, column in enumerate(rows.T[:_MAX_SIZE]) if len(np.unique(column)) > 10]
    circles = []
    for pair in combinations(list(free), 2):
        if set(pair) <= set(free) and (ellipse := _ellipse(rows[:, pair])) is not None:
            circles.append([*pair, *ellipse])
            free = [i for i in free if i not in pair]
    return np.array(circles, dtype=np.float64).reshape(-1, 6)


def turns(circle: FloatArray, rows: FloatArray, next_rows: FloatArray) -> FloatArray:
    """Return the angle by which each step turns on `circle`, between −π and π."""
    before, after = (
        (part[:, circle[:2].astype(int)] - circle[2:4]) / circle[4:] @ [1, 1j]
        for part in (rows, next_rows)
    )
    return np.asarray(np.angle(after * before.conj()))


def _ellipse(points: FloatArray) -> FloatArray | None:
    """Return the centre and radii of the upright ellipse on which all `points` lie, if any."""
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    unit = (points - low) / span
    _, sizes, axes = np.linalg.svd(np.c_[unit**2, unit, np.ones(len(unit))], full_matrices=False)
    squares, lines, constant = np.split(axes[-1], [2, 4])
    if sizes[-1] > min(_TOLERANCE * sizes[0], 0.01 * sizes[-2]) or squares.prod() <= 0:
        return None
    centre = -lines / (2 * squares)
    radii = np.sqrt(np.abs((squares @ centre**2 - constant) / squares))
    if radii.max() > 1e4:  # A parabola.
        return None
    return np.asarray(np.r_[low + span * centre, span * radii])
