"""What every state satisfies: equations such as cos² + sin² = 1, and flags such as level > 2.

Small errors would carry a simulation off them, to where no regression has ever been fitted.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from ...bases.extensions.tree import Tree, find_leaves
from ...bases.graphs.neighbor_graphs import unit_scale
from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.compiled import vectorized
from ..fitting.pools import find_pools

_MAX_COLUMNS = 14
_MAX_EQUATIONS = 8
_MAX_STATES = 2000
_MAX_LEVELS, _MAX_FLAGGED = 8, 10_000  # A flag's values and pools, and the states that show it.
_EXACT = 1e-5  # A relative error that single precision explains.


class Invariants(NamedTuple):
    """Equations z @ form @ z = 0, where z is (row - centre) * scale with a 1 after it.

    `moves` flags the columns that change within an episode.
    """

    centre: FloatArray
    scale: FloatArray
    moves: BoolArray
    forms: FloatArray


class Flag(NamedTuple):
    """A `column` that has one of the `values` in each leaf of a tree on other columns."""

    column: int
    tree: Tree
    values: FloatArray


def find_flags(states: FloatArray, changes: IntArray) -> list[Flag]:
    """Return the columns that follow from those with more values, in the order to set them.

    `changes` counts the steps in which each column changed. A tree could fit a few by luck.
    """
    states = states[:: -(-len(states) // _MAX_FLAGGED)]
    levels, flags = np.array([len(np.unique(column)) for column in states.T]), []
    for j in np.argsort(-levels, kind="stable").tolist():
        if 1 < levels[j] <= _MAX_LEVELS:
            finer = states * (levels > levels[j])
            values, ranks = np.unique(states[:, j], return_inverse=True)
            tree = find_pools(finer, (10.0 * ranks[:, None]).__getitem__, _MAX_LEVELS)
            pools = find_leaves(*tree, finer)
            usual = np.bincount(pools, ranks).astype(int) // np.bincount(pools)
            if (usual[pools] == ranks).all() and changes[j] > len(usual):
                flags.append(Flag(j, tree, values[usual]))
    return flags


def find_invariants(states: FloatArray, smooth: BoolArray, moves: BoolArray) -> Invariants:
    """Return the null space of the quadratic features of the `smooth` columns of the states."""
    states = states[:: -(-len(states) // _MAX_STATES)]
    centre, scale = states.mean(axis=0), unit_scale(states) * smooth
    points = np.column_stack([(states - centre) * scale, np.ones(len(states))])
    triangle, order = scipy.linalg.qr(points, mode="r", pivoting=True)
    lengths = np.abs(np.diag(triangle))
    columns = order[: np.sum(lengths > _EXACT * lengths[0])]
    first, second = columns[np.array(np.triu_indices(len(columns)))]
    forms = np.zeros((0, len(order), len(order)))
    if len(columns) <= _MAX_COLUMNS and len(states) > 4 * len(first):
        _, spreads, axes = np.linalg.svd(points[:, first] * points[:, second], full_matrices=False)
        null = axes[spreads < _EXACT * np.sqrt(len(states))][-_MAX_EQUATIONS:]
        forms = np.zeros((len(null), len(order), len(order)))
        forms[:, first, second] = null
    return Invariants(centre, scale, moves & smooth, forms + forms.transpose(0, 2, 1))


@vectorized
def project(
    rows: FloatArray, centre: FloatArray, scale: FloatArray, moves: BoolArray, forms: FloatArray
) -> None:
    """Bring `rows` back towards the equations in place, by Kaczmarz's method."""
    size = len(centre)
    z, slopes = np.ones(size + 1), np.zeros(size + 1)
    for row in rows:
        for j in range(size):
            z[j] = (row[j] - centre[j]) * scale[j]
        for form in forms:
            error = steepness = 0.0
            for j in range(size + 1):
                slopes[j] = 0.0
                for k in range(size + 1):
                    slopes[j] += form[j, k] * z[k]
                error += slopes[j] * z[j] / 2
            for j in range(size):
                steepness += (slopes[j] * moves[j]) ** 2
            for j in range(size):
                z[j] -= error * slopes[j] * moves[j] / (steepness + 1e-2)
        for j in range(size):
            if scale[j] * moves[j]:
                row[j] = centre[j] + z[j] / scale[j]
