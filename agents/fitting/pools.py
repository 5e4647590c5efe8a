"""Pools of steps that behave alike: the leaves of a tree that is cut wherever a test says so."""

from collections.abc import Callable

import numpy as np

from ...bases.extensions.tree import Cut, Tree, grow_tree
from ...core.arrays import FloatArray, IntArray
from ...core.compiled import vectorized

EVIDENCE = 30.0
"""The chi-squared statistic that a cut needs, among the thousands that are tried."""

_BINS = 16
_LEAST_POOL = 5
_LEAST_RANGE = 1e-300  # Dividing by less may overflow, and give a bin that does not exist.


def find_pools(inputs: FloatArray, targets: Callable[[IntArray], FloatArray], most: int) -> Tree:
    """Cut along `inputs` wherever the mean of a target differs.

    Args:
        inputs: (n, size) what a pool may depend on.
        targets: gives a pool's members their targets, in which differences under 1 hardly matter.
        most: a limit on the pools.
    """

    def best_cut(members: IntArray) -> Cut | None:
        cut = Cut(*_best_cut(inputs[members], targets(members)))
        return cut if cut.urgent > EVIDENCE else None

    return grow_tree(inputs, best_cut, most)


@vectorized
def _best_cut(inputs: FloatArray, targets: FloatArray) -> tuple[float, int, float]:
    """Return the greatest chi-squared statistic of a difference in any target, and its cut.

    Bins choose the column, and then every place along it is tried.
    """
    n, width = targets.shape
    scores = np.empty((n, width))
    for j in range(width):
        scores[:, j] = (targets[:, j] - targets[:, j].mean()) / np.sqrt(targets[:, j].var() + 0.1)
    best, best_column = 0.0, 0
    for column in range(inputs.shape[1]):
        low, high = inputs[:, column].min(), inputs[:, column].max()
        sums, counts = np.zeros((_BINS, width)), np.zeros(_BINS)
        for i in range(n if high - low > _LEAST_RANGE else 0):
            place = min(int((inputs[i, column] - low) / (high - low) * _BINS), _BINS - 1)
            counts[place] += 1
            for j in range(width):
                sums[place, j] += scores[i, j]
        for place in range(_BINS - 1):
            statistic = _chi_squared(sums[place], counts[place], n)
            if statistic > best:
                best, best_column = statistic, column
            sums[place + 1] += sums[place]
            counts[place + 1] += counts[place]
    values, total = inputs[:, best_column], np.zeros(width)
    order, urgency, threshold = np.argsort(values), 0.0, 0.0
    for left in range(1, n):
        total += scores[order[left - 1]]
        below, above = values[order[left - 1]], values[order[left]]
        statistic = _chi_squared(total, left, n)
        if statistic > urgency and above - below > 1e-9 * abs(above):
            urgency, threshold = statistic, (below + above) / 2
    return urgency, best_column, threshold


@vectorized
def _chi_squared(sums: FloatArray, left: float, n: int) -> float:
    """Test whether `left` of `n` standard scores, with these sums, differ from the rest."""
    most = 0.0
    for total in sums:
        most = max(most, total * total)
    return most * n / (left * (n - left)) if min(left, n - left) >= _LEAST_POOL else 0.0
