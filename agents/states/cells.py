"""Cells of a continuous space, cut where the fewest steps cross, and so along its walls."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...bases.extensions.cells import CellMean
from ...bases.extensions.tree import Cut, Tree, find_leaves, grow_tree
from ...bases.graphs.builders import StateGraph
from ...bases.graphs.neighbor_graphs import unit_scale
from ...bases.graphs.weights import edge_weights
from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.compiled import compiled
from ..experience import Steps
from .walls import OUTWARD, Attempts, find_walls, nearest

_CELLS = 12  # Times the square root of the steps. Finer cells plan better, but know less each.
_MAX_CELLS = 4096
_MAX_STEPS = 150_000
_LONG = 0.6  # A cell may be cut along a side that is this share of its longest.
_SIDES = 3
_CROWDING = 0.1  # A fuller cell is cut sooner: by this power of its number of steps.
_MAX_NEIGHBORS = 12
# Passes for each stop, from which a column's walls are taken for contacts of some other kind. Only
# cells that are finer than `_FINE` deviations can show doors, whose edges account for some.
_LEAK, _LEAK_WITH_DOORS, _FINE = 0.05, 0.5, 0.35
_NEARNESS = 0.1  # The weight of an edge between neighbours, beside a cell's steps, which weigh 1.


@dataclass(frozen=True)
class Cells:
    """The cells, and what the steps from each have shown.

    Attributes:
        graph: the cells' landmarks, linked along the steps.
        extension: finds a row's cell, and interpolates.
        near: links each landmark to the nearest ones on its own side of any wall.
        visits: (cells,) numbers of steps that start in each.
        reach: (cells, 2, size) least and greatest values that those steps arrived at.
        walls: the same where something stopped a step, and infinite elsewhere.
        spacing: the usual distance between two landmarks, in the extension's scale.
    """

    graph: StateGraph
    extension: CellMean
    near: sparse.csr_array
    visits: IntArray
    reach: FloatArray
    walls: FloatArray
    spacing: float


def build_cells(
    steps: Steps, tree: Tree, aims: FloatArray, stopped: BoolArray, jumped: BoolArray
) -> Cells:
    """Describe the leaves of `cut_space`.

    Args:
        steps: the experience.
        tree: the cuts.
        aims: the move that each step would have made, had nothing been in the way.
        stopped: flags of the moves that fell far short of it.
        jumped: flags of the steps that jumped, and so say nothing of walls.
    """
    scale = unit_scale(steps.rows)
    sources, targets = find_leaves(*tree, steps.rows), find_leaves(*tree, steps.next_rows)
    visits = np.bincount(sources)
    n = len(visits)
    order, starts = np.argsort(sources, kind="stable"), np.cumsum(visits) - visits

    def extremes(rows: FloatArray) -> FloatArray:
        sides = (side.reduceat(rows[order], starts) for side in (np.minimum, np.maximum))
        return np.stack(list(sides), axis=1)

    boxes = extremes(steps.rows)
    off_centre = np.square((steps.rows - boxes.mean(axis=1)[sources]) * scale).sum(axis=1)
    landmarks = steps.rows[np.lexsort([off_centre, sources])[starts]]
    points = (landmarks - landmarks[0]) * scale
    k = min(2 * len(scale) + 5, _MAX_NEIGHBORS, n)
    distances, neighbors = nearest(points, points, k)
    neighbors[:, 0] = np.arange(n)

    walked = np.where(jumped[:, None], steps.rows, steps.next_rows)
    reach = extremes(walked)
    reach[:, 0] = np.minimum(reach[:, 0], boxes[:, 0])
    reach[:, 1] = np.maximum(reach[:, 1], boxes[:, 1])
    links = edge_weights(sources, targets, n)
    spacing = float(np.median(distances[:, min(2, k - 1)])) or 1.0
    begins, ends = ((rows - landmarks[0]) * scale for rows in (steps.rows, walked))
    walls = find_walls(
        Attempts(begins, ends, begins + aims * scale, stopped, sources), points, spacing
    )
    walls = landmarks[0] + walls / np.where(scale > 0, scale, 1)
    passes, holds = _passes_and_holds(walls[sources], steps.rows, walked, aims)
    leak = _LEAK_WITH_DOORS if spacing < _FINE else _LEAK
    walls = np.where(passes <= leak * holds, walls, OUTWARD * np.inf)
    extension = CellMean(
        landmarks, scale, tree, neighbors, walls if np.isfinite(walls).any() else None
    )
    ahead = np.where(OUTWARD * walls >= OUTWARD * landmarks[:, None], walls, OUTWARD * np.inf)
    around = landmarks[neighbors]
    own, places = np.nonzero(((around >= ahead[:, :1]) & (around <= ahead[:, 1:])).all(axis=2))
    near = edge_weights(own, neighbors[own, places], n)
    graph = StateGraph(_weights(links, near), extension)
    return Cells(graph, extension, near, visits, reach, walls, spacing)


def _passes_and_holds(
    walls: FloatArray, rows: FloatArray, ends: FloatArray, aims: FloatArray
) -> tuple[IntArray, IntArray]:
    """Count for each column the steps that passed their own cell's walls, and that those held."""
    before = OUTWARD * (walls - rows[:, None]) >= 0
    passed, met = (before & (OUTWARD * (at[:, None] - walls) > 0) for at in (ends, rows + aims))
    return passed.sum(axis=(0, 1)), (met & ~passed).sum(axis=(0, 1))


def cut_space(steps: Steps, most: int = _MAX_CELLS) -> Tree:
    """Cut the largest cell again and again, each time by the normalized cut of the steps in it."""
    count = min(int(_CELLS * len(steps.rows) ** 0.5), most)
    steps = steps.select(slice(None, None, -(-len(steps.rows) // _MAX_STEPS)))
    scale = unit_scale(steps.rows)
    columns = np.ascontiguousarray(steps.rows.T)
    ends = np.sort([columns, steps.next_rows.T], axis=0).swapaxes(0, 1).copy()

    def best_cut(members: IntArray) -> Cut | None:
        own = columns.take(members, axis=1)
        lows, highs = own.min(axis=1), own.max(axis=1)
        sides = (highs - lows) * scale
        longest = sides.max()
        if longest < 1e-6:
            return None
        cuts = [
            (*_least_cut(np.sort(ends[c].take(members, axis=1)), lows[c], highs[c]), c)
            for c in np.argsort(-sides)[:_SIDES].tolist()
            if sides[c] >= _LONG * longest
        ]
        _, threshold, column = min(cuts)
        return Cut(longest * len(members) ** _CROWDING, column, threshold)

    return grow_tree(steps.rows, best_cut, count)


@compiled
def _least_cut(ends: FloatArray, low: float, high: float) -> tuple[float, float]:
    """Return the least normalized cut in [`low`, `high`) and its place, by one sweep.

    The two rows of `ends` hold the steps' lower and upper ends, each sorted.
    """
    n = ends.shape[1]
    begun = finished = 0
    best, place, last = np.inf, low, low
    while finished < n and last < high:
        begins = begun < n and ends[0, begun] <= ends[1, finished]
        here = ends[0, begun] if begins else ends[1, finished]
        if here > last:
            left = (begun + finished) / 2
            cut = (begun - finished + 0.5) / (left * (n - left))
            middle = (last + min(here, high)) / 2
            if cut < best and middle < high:
                best, place = cut, middle
            last = here
        begun += begins
        finished += not begins
    return best, place


def _weights(links: sparse.csr_array, near: sparse.csr_array) -> sparse.csr_array:
    """Give each cell's steps to others a weight of 1, and add faint edges to its neighbours."""
    moves = sparse.csr_array(links - sparse.diags_array(links.diagonal()))
    walk = sparse.diags_array(1 / np.maximum(moves.sum(axis=1), 1)) @ moves
    return sparse.csr_array(walk + _NEARNESS * near.minimum(near.T))
