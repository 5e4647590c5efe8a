"""Where the factor of a sparse symmetric matrix has entries, before any is computed."""

import numpy as np

from ...core.arrays import BoolArray, Int32Array, IntArray, UInt32Array
from ...core.compiled import compiled

MAX_WIDTH = 64


@compiled
def panel_order(pivots: Int32Array, owners: Int32Array) -> tuple[Int32Array, BoolArray]:
    """Turn the result of `minimum_degree` into each vertex's place, and the panels' first places.

    A panel is a run of columns with the same rows below them. Each clique comes right after those
    that it absorbed, which keeps the work of a solve local. Hubs come last.
    """
    n = len(owners)
    widths = np.zeros(n, np.int32)
    homes = np.full(n, -1, np.int32)
    for pivot in pivots:
        homes[pivot] = pivot
    for vertex in range(n):
        root = vertex
        while homes[root] < 0 and owners[root] >= 0:
            root = owners[root]
        if homes[root] >= 0:
            widths[homes[root]] += 1
            step = vertex
            while homes[step] < 0:
                homes[step] = homes[root]
                step = owners[step]
    sizes = widths.copy()
    for pivot in pivots:
        if owners[pivot] >= 0:
            sizes[owners[pivot]] += sizes[pivot]
    # Parents first: each takes the end of its subtree's range, and hands out the rest backwards.
    free = np.empty(n, np.int32)
    cursors = np.empty(n, np.int32)
    placed = 0
    is_first = np.zeros(n + 1, np.bool_)
    for rank in range(len(pivots) - 1, -1, -1):
        pivot = pivots[rank]
        if owners[pivot] >= 0:
            end = free[owners[pivot]]
            free[owners[pivot]] -= sizes[pivot]
        else:
            end = placed = placed + sizes[pivot]
        free[pivot] = cursors[pivot] = end - widths[pivot]
        for place in range(cursors[pivot], end, MAX_WIDTH):
            is_first[place] = True
    for place in range(placed, n, MAX_WIDTH):
        is_first[place] = True
    is_first[n] = True
    places = np.empty(n, np.int32)
    for vertex in range(n):
        if homes[vertex] >= 0:
            places[vertex] = cursors[homes[vertex]]
            cursors[homes[vertex]] += 1
        else:
            places[vertex] = placed
            placed += 1
    return places, is_first


@compiled
def panel_rows(
    starts: Int32Array,
    targets: Int32Array,
    panel_of: Int32Array,
    heights: IntArray,
    rows: UInt32Array,
) -> None:
    """Count in `heights` the rows below each panel; also list them, if `rows` is not empty.

    To list them, `heights` must hold where each panel's list starts. Row i lies below the panels
    on the paths of the elimination tree from its entries up to its own panel.
    """
    parents = np.full(len(heights), -1, np.int32)
    visitors = np.full(len(heights), -1, np.int32)
    for row in range(len(panel_of)):
        own = panel_of[row]
        for entry in range(starts[row], starts[row + 1]):
            panel = panel_of[targets[entry]]
            while panel < own and visitors[panel] != row:
                visitors[panel] = row
                if len(rows):
                    rows[heights[panel]] = row
                heights[panel] += 1
                if parents[panel] < 0:
                    parents[panel] = own
                panel = parents[panel]
