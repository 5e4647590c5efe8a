"""Columns that wrap around, such as angles and the hour. Their own graphs are rings."""

import numpy as np

from ...core.arrays import FloatArray
from ..experience import Steps

_MAX_STEPS = 100_000
_STILL = 0.2  # A set point moves in fewer than this share of the steps.
_SHORT = 0.25  # Of a column's span: a longer move around the circle is a jump.
_JUMPS = 0.1  # For each wrap. With more, the wraps are taken for jumps too.
_ALIKE = 0.15  # How much of a circle a set point may have left unseen.


def find_periods(steps: Steps) -> FloatArray:
    """Return each column's period, or 0 if it has none.

    A column wraps if it goes from one end to the other, and never to the middle. One that seldom
    moves, and spans the same values as such a column, is taken for its set point.
    """
    steps = steps.select(slice(None, _MAX_STEPS))
    values = np.sort(np.concatenate([steps.rows, steps.next_rows]), axis=0)
    gaps = [np.median(own[own > 0]) if own.any() else 0 for own in np.diff(values, axis=0).T]
    spans, moves = values[-1] - values[0] + gaps, np.abs(steps.next_rows - steps.rows)
    wraps = (moves > (1 - _SHORT) * spans).sum(axis=0)
    jumps = (moves >= _SHORT * spans).sum(axis=0) - wraps
    is_still = (moves > 0).mean(axis=0) < _STILL
    periods = np.where((jumps < _JUMPS * wraps) & ~is_still, spans, 0)
    for column in np.flatnonzero(periods):
        offsets = np.abs(values[[0, -1]] - values[[0, -1], column, None]).max(axis=0)
        periods[is_still & (offsets < _ALIKE * periods[column])] = periods[column]
    return periods
