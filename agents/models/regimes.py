"""What the trend misses: regimes such as contacts, each with a linear law and noise of its own.

The regimes are the leaves of a model tree (Zeileis, Hothorn and Hornik's model-based recursive
partitioning). Noise is drawn by resampling what a leaf's law missed in its real steps.
Columns whose noise is independent, such as those of two machines, get a tree each.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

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
_LINKED = (
    0.1  # The correlation of two columns' misses, or of their sizes, that keeps them together.
)
_SCRAMBLE = 1000 * np.pi  # Turns a draw into the next, by its later digits.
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


class Misses(NamedTuple):
    """The real steps, in some `columns` of the state.

    Attributes:
        residuals: (n, size) by how much the trend missed each step.
        arrivals: (n, size) its next state.
        jumped: (n, size) flags of the columns in which it jumped.
        negligible: (size,) differences that are not worth a split.
    """

    columns: IntArray
    residuals: FloatArray
    arrivals: FloatArray
    jumped: BoolArray
    negligible: FloatArray

    def only(self, columns: IntArray) -> "Misses":
        """Return the same steps in fewer columns."""
        return Misses._make(field.take(columns, axis=-1) for field in self)

    @property
    def scale(self) -> FloatArray:
        """Turns each column's misses into numbers of negligible ones."""
        return 1 / np.where(self.negligible > 0, self.negligible, np.inf)


@dataclass(frozen=True)
class Regimes:
    """Regime i is leaf i of `tree`, and holds the steps from `starts[i]` to `starts[i + 1]`.

    Attributes:
        columns: those of the state that these regimes govern.
        outcomes: (n, size) what the law missed in each step, or where it `landed` its next state.
        landed: (n, size) flags of the columns of a jump that do not depend on where it began.
    """

    columns: IntArray
    tree: Tree
    laws: Law
    starts: IntArray
    outcomes: FloatArray
    landed: BoolArray

    def reads(self, place: int) -> bool:
        """Tell whether a cut or a law depends on this one of the inputs."""
        place %= self.laws.slopes.shape[1]
        return place in self.tree.columns or bool(self.laws.slopes[:, place].any())


def add_noise(
    groups: Sequence[Regimes], expected: FloatArray, inputs: FloatArray, draws: FloatArray
) -> BoolArray:
    """Turn `expected` states into drawn ones in place, and flag the columns that jumps landed.

    Args:
        groups: the regimes of all columns.
        expected: a batch of next states, by the trend.
        inputs: what the regimes depend on.
        draws: a number in [0, 1) for each row.
    """
    flags, draws = np.empty(expected.shape, bool), draws.copy()
    for own in groups:
        steps = own.columns, own.starts, own.outcomes, own.landed
        _correct(expected, flags, inputs, draws, find_leaves(*own.tree, inputs), *own.laws, *steps)
    return flags


def fit_regimes(inputs: FloatArray, misses: Misses) -> list[Regimes]:
    """Split the steps wherever the mean or the size of what their law misses differs.

    `inputs` are what a regime and its law may depend on, beginning with the state.
    """
    grown = [(own, _grow(inputs, misses.only(own))) for own in _independent(misses)]
    groups = [(own, tree) for own, tree in grown if len(tree.children) > 1]
    # Columns with only one regime lose nothing by being drawn together, which is quicker.
    if plain := [(own, tree) for own, tree in grown if len(tree.children) == 1]:
        groups.append((np.concatenate([own for own, _ in plain]), plain[0][1]))
    return [_describe(inputs, misses.only(own), tree) for own, tree in groups]


def _independent(misses: Misses) -> list[IntArray]:
    """Return groups of columns, between which the misses are hardly correlated."""
    size, signed = len(misses.columns), _signed(misses.residuals * misses.scale)
    both = np.hstack([signed, np.abs(signed)])
    both = (both - both.mean(axis=0)) / np.sqrt(both.var(axis=0) + 0.1)
    links = np.abs(both.T @ both / len(both)).reshape(2, size, 2, size).max(axis=(0, 2))
    count, labels = connected_components(links > _LINKED)
    return [np.flatnonzero(labels == label) for label in range(count)]


def _grow(inputs: FloatArray, misses: Misses) -> Tree:
    jumps = np.asarray(misses.jumped.any(axis=1))

    def targets(members: IntArray) -> FloatArray:
        signed = _signed(_fit_law(inputs, misses, members)[2] * misses.scale)
        return np.column_stack([signed, np.abs(signed), _JUMP * jumps[members]])

    return find_pools(inputs, targets, _MAX_REGIMES)


def _describe(inputs: FloatArray, misses: Misses, tree: Tree) -> Regimes:
    """Give each leaf its law and its noise."""
    columns, residuals, arrivals, jumped, negligible = misses
    regimes, landed, outcomes = find_leaves(*tree, inputs), jumped.copy(), residuals.copy()
    starts, laws = np.r_[0, np.cumsum(np.bincount(regimes))], []
    for members in np.split(np.argsort(regimes, kind="stable"), starts[1:-1]):
        forgets, slopes, outcomes[members] = _fit_law(inputs, misses, members)
        moves = _extremes(arrivals[members] - inputs[np.ix_(members, columns)])
        moves += np.outer([-1, 1], (moves[1] - moves[0]) / 2 + _LEEWAY * negligible)
        laws.append(Law(forgets, slopes, _extremes(inputs[members]) * slopes.any(axis=1), moves))
        if len(own := members[jumped[members].any(axis=1)]) > 2:
            landed[own] = residuals[own].var(axis=0) > _SHIFTED * arrivals[own].var(axis=0)
    # In one order, equal draws give like noise in any regime, so it cancels between actions.
    order = np.lexsort([outcomes @ misses.scale, regimes])
    stacked = Law._make(map(np.array, zip(*laws, strict=True)))
    outcomes = np.where(landed, arrivals, outcomes)
    return Regimes(columns, tree, stacked, starts, outcomes[order], landed[order])


def _fit_law(
    inputs: FloatArray, misses: Misses, members: IntArray
) -> tuple[BoolArray, FloatArray, FloatArray]:
    """Return the first two fields of the law of some steps, and what it misses."""
    own, missed, arrived = inputs[members], misses.residuals[members], misses.arrivals[members]
    some = slice(None, None, -(-len(members) // _MAX_FITTED))
    forgets = _deviations(arrived[some]).sum(axis=0) < _deviations(missed[some]).sum(axis=0)
    goals = np.where(forgets, arrived, missed)
    slopes = _robust_slopes(own[some], goals[some] * misses.scale) * misses.negligible
    return forgets, slopes, goals - own @ slopes


def _signed(misses: FloatArray) -> FloatArray:
    """On a logarithmic scale, one wild step does not hide how the others differ."""
    return np.asarray(np.arcsinh(misses - _median(misses)))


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
    flags: BoolArray,
    inputs: FloatArray,
    draws: FloatArray,
    regimes: IntArray,
    forgets: BoolArray,
    slopes: FloatArray,
    boxes: FloatArray,
    moves: FloatArray,
    columns: IntArray,
    starts: IntArray,
    outcomes: FloatArray,
    landed: BoolArray,
) -> None:
    for i, own in enumerate(regimes):
        for j, column in enumerate(columns):
            after[i, column] *= not forgets[own, j]
        for k in range(inputs.shape[1]):
            low, high = boxes[own, 0, k], boxes[own, 1, k]
            if low < high:
                value = min(max(inputs[i, k], low), high)
                for j, column in enumerate(columns):
                    after[i, column] += value * slopes[own, k, j]
        step = starts[own] + int(draws[i] * (starts[own + 1] - starts[own]))
        for j, column in enumerate(columns):
            low, high = inputs[i, column] + moves[own, 0, j], inputs[i, column] + moves[own, 1, j]
            moved = min(max(after[i, column] + outcomes[step, j], low), high)
            flags[i, column] = landed[step, j]
            after[i, column] = outcomes[step, j] if landed[step, j] else moved
        scrambled = draws[i] * _SCRAMBLE
        draws[i] = scrambled - np.floor(scrambled)
