"""What the trend misses: regimes such as contacts, each with a linear law and noise of its own.

The regimes are the leaves of a model tree (Zeileis, Hothorn and Hornik's model-based recursive
partitioning). Noise is drawn by resampling what a leaf's law missed in its real steps.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...bases.extensions.tree import Tree, find_leaves
from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.compiled import vectorized
from ..fitting.pools import EVIDENCE, find_pools
from ..fitting.regression import sparse_slopes

_MAX_REGIMES = 256
_MAX_FITTED = 2000  # Steps for one law.
_OUTLYING = 4.0  # Times the median miss, from which a step has little say in a law.
_SHIFTED = 0.5  # Jumps are shifts if their sizes vary this much less than where they land.
_LEEWAY = 50  # Negligible errors, and so about one usual move.
_JUMP = 10.0  # One jump, as a target of `find_pools`.


class Law(NamedTuple):
    """How a regime corrects the trend. With one more axis in front, the laws of all regimes.

    Attributes:
        forgets: (size,) flags of the columns in which the trend is dropped, as by a stop.
        slopes: (inputs, size) what is added.
        box: (2, inputs) the range of the inputs that have slopes, beyond which the law is level.
        moves: (2, size) limits on the moves, lest a trend that is far from its data run wild.
    """

    forgets: BoolArray
    slopes: FloatArray
    box: FloatArray
    moves: FloatArray


@dataclass(frozen=True)
class Regimes:
    """Regime i is leaf i of `tree`, and holds the steps from `starts[i]` to `starts[i + 1]`.

    Attributes:
        outcomes: (n, size) what the law missed in each step, or where it `landed` its next state.
        landed: (n, size) flags of the columns of a jump that do not depend on where it began.
    """

    tree: Tree
    laws: Law
    starts: IntArray
    outcomes: FloatArray
    landed: BoolArray

    def correct(self, expected: FloatArray, inputs: FloatArray, draws: FloatArray) -> BoolArray:
        """Turn the trend's `expected` states into drawn ones in place, and flag what landed.

        `draws` holds a number in [0, 1) for each row.
        """
        regimes = find_leaves(*self.tree, inputs)
        steps = self.starts, self.outcomes, self.landed
        return _correct(expected, inputs, draws, regimes, *self.laws, *steps)


def fit_regimes(
    inputs: FloatArray,
    residuals: FloatArray,
    arrivals: FloatArray,
    jumped: BoolArray,
    negligible: FloatArray,
) -> Regimes:
    """Split the steps wherever the mean or the size of what their law misses differs.

    Args:
        inputs: what a regime and its law may depend on, beginning with the state.
        residuals: (n, size) by how much the trend missed each step.
        arrivals: (n, size) its next state.
        jumped: (n, size) flags of the columns in which it jumped.
        negligible: (size,) differences that are not worth a split.
    """
    scale = np.divide(1, negligible, out=np.zeros(len(negligible)), where=negligible > 0)
    jumps = np.asarray(jumped.any(axis=1))

    def correction(members: IntArray) -> tuple[BoolArray, FloatArray, FloatArray]:
        """Return a law's first two fields, and what it misses."""
        own, missed, arrived = inputs[members], residuals[members], arrivals[members]
        some = slice(None, None, -(-len(members) // _MAX_FITTED))
        forgets = _deviations(arrived[some]).sum(axis=0) < _deviations(missed[some]).sum(axis=0)
        goals = np.where(forgets, arrived, missed)
        slopes = _robust_slopes(own[some], goals[some] * scale) * negligible
        return forgets, slopes, goals - own @ slopes

    def targets(members: IntArray) -> FloatArray:
        misses = correction(members)[2] * scale
        # On a logarithmic scale, one wild step does not hide how the others differ.
        misses = np.arcsinh(misses - _median(misses))
        return np.column_stack([misses, np.abs(misses), _JUMP * jumps[members]])

    tree = find_pools(inputs, targets, _MAX_REGIMES)
    regimes, landed, outcomes = find_leaves(*tree, inputs), jumped.copy(), residuals.copy()
    starts, laws = np.r_[0, np.cumsum(np.bincount(regimes))], []
    for members in np.split(np.argsort(regimes, kind="stable"), starts[1:-1]):
        forgets, slopes, outcomes[members] = correction(members)
        moves = _extremes(arrivals[members] - inputs[members, : len(scale)])
        moves += np.outer([-1, 1], (moves[1] - moves[0]) / 2 + _LEEWAY * negligible)
        laws.append(Law(forgets, slopes, _extremes(inputs[members]) * slopes.any(axis=1), moves))
        if len(own := members[jumps[members]]) > 2:
            landed[own] = residuals[own].var(axis=0) > _SHIFTED * arrivals[own].var(axis=0)
    # In one order, equal draws give like noise in any regime, so it cancels between actions.
    order = np.lexsort([outcomes @ scale, regimes])
    stacked = Law._make(map(np.array, zip(*laws, strict=True)))
    outcomes = np.where(landed, arrivals, outcomes)
    return Regimes(tree, stacked, starts, outcomes[order], landed[order])


def _robust_slopes(inputs: FloatArray, goals: FloatArray) -> FloatArray:
    """Return the slopes that most steps bear out, by reweighted least squares."""
    slopes = np.zeros((inputs.shape[1], goals.shape[1]))
    for _ in range(2):
        misses = _deviations(goals - inputs @ slopes)
        trust = 1 / (1 + (misses / (_OUTLYING * _median(misses) + 1)).max(axis=1) ** 4)
        if not (slopes := sparse_slopes(inputs, goals, trust, EVIDENCE)).any():
            break
    return slopes


def _median(rows: FloatArray) -> FloatArray:
    """Return the upper median. On a few rows, `np.median` takes ten times as long."""
    return np.asarray(np.partition(rows, len(rows) // 2, axis=0)[len(rows) // 2])


def _deviations(rows: FloatArray) -> FloatArray:
    return np.abs(rows - _median(rows))


def _extremes(rows: FloatArray) -> FloatArray:
    return np.array([rows.min(axis=0), rows.max(axis=0)])


@vectorized
def _correct(
    after: FloatArray,
    inputs: FloatArray,
    draws: FloatArray,
    regimes: IntArray,
    forgets: BoolArray,
    slopes: FloatArray,
    boxes: FloatArray,
    moves: FloatArray,
    starts: IntArray,
    outcomes: FloatArray,
    landed: BoolArray,
) -> BoolArray:
    flags = np.empty(after.shape, np.bool_)
    for i, own in enumerate(regimes):
        for j in range(after.shape[1]):
            after[i, j] *= not forgets[own, j]
        for k in range(inputs.shape[1]):
            low, high = boxes[own, 0, k], boxes[own, 1, k]
            if low < high:
                value = min(max(inputs[i, k], low), high)
                for j in range(after.shape[1]):
                    after[i, j] += value * slopes[own, k, j]
        step = starts[own] + int(draws[i] * (starts[own + 1] - starts[own]))
        for j in range(after.shape[1]):
            low, high = inputs[i, j] + moves[own, 0, j], inputs[i, j] + moves[own, 1, j]
            moved = min(max(after[i, j] + outcomes[step, j], low), high)
            flags[i, j] = landed[step, j]
            after[i, j] = outcomes[step, j] if landed[step, j] else moved
    return flags
