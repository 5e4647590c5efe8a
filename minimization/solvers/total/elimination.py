"""Policy evaluation by Grassmann, Taksar and Heyman's elimination.

A pivot is the sum of the chances of moving on, never 1 less the chance of staying. Nothing is
subtracted, so every entry keeps its relative accuracy however slow the chain is. `factorize` and
`substitute` also run uncompiled on arrays of decimals, so their only literals are whole numbers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ....core.arrays import FloatArray
from ..rows import Indices, Rows, inlined, kernel, signed, unsigned

TOO_COSTLY = -1
SINGULAR = -2


class Factors(NamedTuple):
    """For each state, its moves to earlier states and then, from `middles`, to later ones."""

    starts: Indices
    middles: Indices
    columns: Indices
    weights: FloatArray
    pivots: FloatArray
    leaks: FloatArray
    """Each state's chance of ending before it reaches a later one."""
    dense: FloatArray
    seen: Indices
    heap: Indices
    later: Indices


def factor_room(n_states: int, n_entries: int, dtype: DTypeLike) -> Factors:
    """Return room for factors of up to that size."""
    starts, middles, seen, heap, later = np.empty((5, n_states + 1), np.uint32)
    pivots, leaks, dense = np.empty((3, n_states), dtype)
    columns, weights = np.empty(n_entries, np.uint32), np.empty(n_entries, dtype)
    return Factors(starts, middles, columns, weights, pivots, leaks, dense, seen, heap, later)


@kernel
def factorize(rows: Rows, policy: Indices, factors: Factors, budget: float) -> int:
    """Eliminate the states in turn, and return how many products that took.

    Return `TOO_COSTLY` if that exceeds `budget` or the room, and `SINGULAR` if a state never ends.
    """
    starts, middles, columns, weights, pivots, leaks, dense, seen, heap, later = factors
    n = rows.n_states
    for state in range(n):
        seen[state] = n
    end = work = starts[0] = 0
    for state in range(n):
        n_earlier = n_later = 0
        leak = rows.terminations[policy[state]]
        weight = 1
        targets, chances = rows.successors, rows.probabilities
        first, last = rows.starts[policy[state]], rows.starts[policy[state] + 1]
        while True:
            for k in range(first, last):
                column = targets[k]
                if seen[column] == state:
                    dense[column] += weight * chances[k]
                    continue
                seen[column] = state
                dense[column] = weight * chances[k]
                if column < state:
                    _push(heap, n_earlier, column)
                    n_earlier += 1
                elif column > state:
                    later[n_later] = column
                    n_later += 1
            work += signed(last - first) + 1
            if work > budget or end + n_later >= len(columns):
                return TOO_COSTLY
            if n_earlier == 0:
                break
            n_earlier -= 1
            earliest = _pop(heap, n_earlier)
            weight = weights[end] = dense[earliest]
            columns[end] = earliest
            end += 1
            leak += weight * leaks[earliest]
            targets, chances = columns, weights
            first, last = middles[earliest], starts[earliest + 1]
        pivot = leak
        excess = 0  # Kahan's summation keeps the error bound from growing with the row's length.
        for i in range(n_later):
            term = dense[later[i]] - excess
            total = pivot + term
            pivot, excess = total, (total - pivot) - term
        if not pivot > 0:
            return SINGULAR
        middles[state] = end
        for i in range(n_later):
            columns[end] = later[i]
            weights[end] = dense[later[i]] / pivot
            end += 1
        starts[state + 1] = end
        pivots[state] = pivot
        leaks[state] = leak / pivot
    return work


@kernel
def substitute(factors: Factors, n_states: int, rewards: FloatArray) -> None:
    """Turn each state's reward into its value."""
    starts, middles, columns, weights, pivots = factors[:5]
    for state in range(n_states):
        total = rewards[state]
        for k in range(starts[state], middles[state]):
            total += weights[k] * rewards[columns[k]]
        rewards[state] = total / pivots[state]
    for state in range(n_states - 1, -1, -1):
        total = rewards[state]
        for k in range(middles[state], starts[state + 1]):
            total += weights[k] * rewards[columns[k]]
        rewards[state] = total


@inlined
def _push(heap: Indices, size: int, item: int) -> None:
    place = size
    while place > 0 and heap[unsigned((place - 1) >> 1)] > item:
        heap[unsigned(place)] = heap[unsigned((place - 1) >> 1)]
        place = (place - 1) >> 1
    heap[unsigned(place)] = item


@inlined
def _pop(heap: Indices, size: int) -> int:
    """Remove and return the least item, leaving `size`."""
    least = heap[0]
    item = heap[size]
    place = 0
    child = 1
    while child < size:
        child += heap[unsigned(child + 1)] < heap[unsigned(child)]
        if item <= heap[unsigned(child)]:
            break
        heap[unsigned(place)] = heap[unsigned(child)]
        place = child
        child = 2 * child + 1
    heap[unsigned(place)] = item
    return unsigned(least)
