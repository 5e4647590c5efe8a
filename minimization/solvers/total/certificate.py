"""A proof of how far values are from the optimal ones, as in optimistic value iteration.

Values at which no row gains are above those of every policy that ends. Values at which none of a
policy's rows loses are below that policy's, if it ends. Both are guessed, and then moved outwards
until a whole sweep confirms them with every rounding counted against them. So the proof does not
depend on how the values were found.
"""

import numpy as np

from ....core.arrays import FloatArray
from ..precision import add, advantage
from ..rows import ROUNDOFF, inlined, kernel, unsigned
from .component import Component
from .room import Estimate


@kernel
def enclose(component: Component, estimate: Estimate, limit: float, max_sweeps: int) -> float:
    """Return a proven bound on the estimate's error, or infinity if none is found within `limit`.

    It starts from the widths. A bound that must move goes its slack further.
    """
    values, policy, slacks, _, _, widths, bound, _ = estimate
    rows, firsts, sizes, rounding = component
    n = rows.n_states
    error = largest = 0.0
    for side in 1.0, -1.0:
        for state in range(n):
            bound[state, 0], bound[state, 1] = values[state, 0], values[state, 1]
            add(bound, state, side * widths[state, 0])
            add(bound, state, side * widths[state, 1])
            error = max(error, abs(widths[state, 0])) if abs(widths[state, 0]) < np.inf else np.inf
            largest = max(largest, abs(values[state, 0]))
        for sweep in range(max_sweeps + 1):
            if sweep == max_sweeps or not error <= limit:
                return np.inf
            moved = False
            for i in range(n):
                state = unsigned(n - 1 - i if sweep % 4 == 3 else i)
                first = firsts[state] if side > 0 else policy[state]
                last = firsts[state + 1] if side > 0 else unsigned(first + 1)
                for row in range(first, last):
                    gain, size = advantage(rows, bound, state, row)
                    excess = side * gain + rounding * (size + sizes[row])
                    if excess <= 0:
                        continue
                    if _move(component, bound, state, row, side, excess + slacks[state]):
                        moved = True
                        width = bound[state, 0] - values[state, 0]
                        width = side * (width + (bound[state, 1] - values[state, 1]))
                        error = max(error, width) if width < np.inf else np.inf
            if not moved:
                break
    return error * (1 + rounding) + 4 * ROUNDOFF**2 * largest


@inlined
def _move(
    component: Component, bound: FloatArray, state: int, row: int, side: float, amount: float
) -> bool:
    """Move a state's bound outwards for the sake of `row`, and tell whether it had to.

    A row that neither pays nor ends is satisfied at the bound of its furthest successor, so it
    goes no further. Otherwise states that can circle among themselves would leapfrog for ever.
    """
    rows = component.rows
    before = side * bound[state, 0], side * bound[state, 1]
    add(bound, state, side * amount)
    if rows.terminations[row] > 0 or component.sizes[row] > 0:
        return True
    furthest = before
    for k in range(rows.starts[row], rows.starts[row + 1]):
        successor = rows.successors[k]
        other = side * bound[successor, 0], side * bound[successor, 1]
        if other > furthest and successor != state:
            furthest = other
    if furthest < (side * bound[state, 0], side * bound[state, 1]):
        bound[state, 0], bound[state, 1] = side * furthest[0], side * furthest[1]
    return furthest > before
