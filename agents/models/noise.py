"""Noise by resampling: the residuals of real steps, pooled wherever they look alike."""

from dataclasses import dataclass

import numpy as np

from ...bases.extensions.tree import Cut, Tree, find_leaves, grow_tree
from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.compiled import vectorized

_BINS = 16
_EVIDENCE = 30.0  # The chi-squared statistic that a cut needs, among thousands that are tried.
_LEAST_POOL = 5
_MAX_POOLS = 256
_SHIFTED = 0.5  # Jumps are shifts if their sizes vary this much less than where they land.


@dataclass(frozen=True)
class Noise:
    """Pool i is leaf i of `tree`, and holds the steps from `starts[i]` to `starts[i + 1]`.

    Attributes:
        outcomes: (n, size) each step's residual, or where it `landed` its next state itself.
        landed: (n, size) flags of the columns of a jump that do not depend on where it began.
    """

    tree: Tree
    starts: IntArray
    outcomes: FloatArray
    landed: BoolArray

    def draw(self, inputs: FloatArray, draws: FloatArray) -> IntArray:
        """Return a step for each row of `inputs`, given a number in [0, 1) for each."""
        pools = find_leaves(*self.tree, inputs)
        first = self.starts[pools]
        return first + (draws * (self.starts[pools + 1] - first)).astype(np.int64)


def fit_noise(
    inputs: FloatArray,
    residuals: FloatArray,
    arrivals: FloatArray,
    jumped: BoolArray,
    negligible: FloatArray,
) -> Noise:
    """Split the pools wherever the mean or the size of the residuals differs.

    Args:
        inputs: what a pool may depend on.
        residuals: (n, size) by how much the trend missed each step.
        arrivals: (n, size) its next state.
        jumped: (n, size) flags of the columns in which it jumped.
        negligible: (size,) differences that are not worth a split.
    """
    standard = np.divide(residuals, negligible, out=np.zeros(residuals.shape), where=negligible > 0)
    jumps = jumped.any(axis=1)
    targets = np.ascontiguousarray(np.column_stack([standard, np.abs(standard), jumps * 1e3]))

    def best_cut(members: IntArray) -> Cut | None:
        cut = Cut(*_best_cut(inputs[members], targets[members]))
        return cut if cut.urgent > _EVIDENCE else None

    tree = grow_tree(inputs, best_cut, _MAX_POOLS)
    pools, landed = find_leaves(*tree, inputs), jumped.copy()
    for pool in np.flatnonzero(np.bincount(pools[jumps]) > 2):
        own = jumps & (pools == pool)
        landed[own] = residuals[own].var(axis=0) > _SHIFTED * arrivals[own].var(axis=0)
    # In one order, equal draws give like residuals in any pool, so noise cancels between actions.
    order = np.lexsort([standard.sum(axis=1), pools])
    outcomes = np.where(landed, arrivals, residuals)
    return Noise(tree, np.r_[0, np.cumsum(np.bincount(pools))], outcomes[order], landed[order])


@vectorized
def _best_cut(inputs: FloatArray, targets: FloatArray) -> tuple[float, int, float]:
    """Return the greatest chi-squared statistic of a difference in any target, and its cut."""
    n, width = targets.shape
    totals, variances = np.zeros(width), np.zeros(width)
    for i in range(n):
        for j in range(width):
            totals[j] += targets[i, j]
            variances[j] += targets[i, j] ** 2
    for j in range(width):
        variances[j] = variances[j] / n - (totals[j] / n) ** 2 + 1
    best, best_column, threshold = 0.0, 0, 0.0
    for column in range(inputs.shape[1]):
        low, high = inputs[:, column].min(), inputs[:, column].max()
        if high == low:
            continue
        sums, counts = np.zeros((_BINS, width)), np.zeros(_BINS)
        for i in range(n):
            place = min(int((inputs[i, column] - low) / (high - low) * _BINS), _BINS - 1)
            counts[place] += 1
            for j in range(width):
                sums[place, j] += targets[i, j]
        for place in range(_BINS - 1):
            left = counts[place]
            for j in range(width):
                excess = sums[place, j] - left * totals[j] / n
                statistic = excess**2 * n / (left * (n - left) * variances[j])
                if min(left, n - left) >= _LEAST_POOL and statistic > best:
                    best, best_column = statistic, column
                    threshold = low + (high - low) * (place + 0.999999) / _BINS
                sums[place + 1, j] += sums[place, j]
            counts[place + 1] += left
    return best, best_column, threshold
