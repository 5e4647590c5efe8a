"""Where the factor of a sparse symmetric matrix has entries, before any is computed."""

from typing import Any

import numpy as np

from ...core.compiled import compiled

MAX_WIDTH = 64


@compiled
def panel_order(pivots: Any, owners: Any) -> tuple[Any, Any]:
    """Turn the result of `minimum_degree` into each vertex's place, and the panels' first places.

    A panel is a run of columns with the same rows below them. Each clique comes right after those
    that it absorbed, which keeps the work of a solve local. Hubs come last.
    """
    n = len(owners)
    widths, homes = np.zeros(n, np.int32), np.full(n, -1, np.int32)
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
                homes[step], step = homes[root], owners[step]
    sizes = widths.copy()
    for pivot in pivots:
        if owners[pivot] >= 0:
            sizes[owners[pivot]] += sizes[pivot]
    # Parents first: each takes the end of its subtree's range, and hands out the rest backwards.
    free, cursors, placed = np.empty(n, np.int32), np.empty(n, np.int32), 0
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
            places[vertex], placed = placed, placed + 1
    return places, is_first


@compiled
def permute(
    starts: Any, targets: Any, values: Any, order: Any, places: Any
) -> tuple[Any, Any, Any]:
    """Return the sparse rows of the matrix whose vertex i is `order[i]`; they are not sorted."""
    new_starts, new_targets = np.zeros_like(starts), np.empty_like(targets)
    new_values, count = np.empty_like(values), 0
    for place in range(len(order)):
        for entry in range(starts[order[place]], starts[order[place] + 1]):
            new_targets[count], new_values[count] = places[targets[entry]], values[entry]
            count += 1
        new_starts[place + 1] = count
    return new_values, new_targets, new_starts


@compiled
def panel_rows(starts: Any, targets: Any, panel_of: Any, heights: Any, rows: Any) -> None:
    """Count in `heights` the rows below each panel; also list them, if `rows` is not empty.

    To list them, `heights` must hold where each panel's list starts. Row i lies below the panels
    on the paths of the elimination tree from its entries up to its own panel.
    """
    parents, visitors = np.full(len(heights), -1, np.int32), np.full(len(heights), -1, np.int32)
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
