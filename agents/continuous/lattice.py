"""Finding the columns of an observation that take only a few evenly spaced values."""

import numpy as np

from ...core.arrays import FloatArray

_MAX_LEVELS = 64


def lattice_steps(rows: FloatArray) -> FloatArray:
    """Return the spacing of each column's values: 0 for a constant, and inf for no lattice.

    >>> lattice_steps(np.array([[0.5, 3, 0.1], [1.5, 3, 0.25], [2.0, 3, 0.77]] * 4)).tolist()
    [0.5, 0.0, inf]
    """
    return np.array([_spacing(column) for column in rows.T])


def _spacing(column: FloatArray) -> float:
    levels = np.unique(column)
    if len(levels) == 1:
        return 0.0
    if len(levels) > min(_MAX_LEVELS, 0.35 * len(column)):
        return np.inf
    gaps = np.diff(levels)
    multiples = gaps / gaps.min()
    even = multiples.max() <= _MAX_LEVELS and np.abs(multiples - multiples.round()).max() < 1e-3
    return float(gaps.sum() / multiples.round().sum()) if even else np.inf
