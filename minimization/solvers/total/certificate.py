"""A proof of how far values are from the optimal ones, as in optimistic value iteration.

Values at which no row gains are above those of every policy that ends. Values at which none of a
policy's rows loses are below that policy's, if it ends. Both are guessed, and then moved outwards
until a whole sweep confirms them with every rounding counted against them. So the proof does not
depend on how the values were found.
"""

import numpy as np

from ....core.arrays import FloatArray
from ....envs.models.kernels import Indices, inlined, subroutine, unsigned
from ..precision import ROUNDOFF, TINY, add, advantage
from ..rows import Rows
from .component import Component, Estimate

_MAX_VISITS = 200_000_000
"""Outcomes to visit for one side of a proof. More prove wider plateaus, and delay a refusal."""


@inlined
def acceptable_error(goal: float, scale: float) -> float:
    """Return the error at which values of size `scale` need no more work."""
    return max(min(goal, 1e-9 * scale), 1024 * ROUNDOFF * scale, 1e20 * TINY)


@inlined
def good_enough(error: float, goal: float, scale: float) -> bool:
    """Tell whether `error` is acceptable, and meets the `goal` if any double could."""
    missed = 4 * ROUNDOFF * scale < goal < error
    return error <= acceptable_error(goal, scale) < np.inf and not missed


@subroutine
def aim_widths(
    component: Component,
    system: Rows,
    policy: Indices,
    slacks: FloatArray,
    widths: FloatArray,
    most: float,
) -> bool:
    """Set the system's rewards to what the `widths` lack at each step, and tell if it matters.

    The widths are to be what the slacks would add up to, twice over, if they were rewards. Tied
    actions share their values but not their numbers of steps, so where it can the margin is also
    a share of the rewards, up to `most`. Otherwise the proof would take hundreds of sweeps.
    """
    least_slack = least_ending = np.inf
    total = 0.0
    count = 0
    for state in range(len(policy)):
        row = policy[state]
        least_slack = min(least_slack, slacks[state])
        if system.terminations[row] > 0:
            least_ending = min(least_ending, component.sizes[row] / system.terminations[row])
        elif component.sizes[row] > 0:
            total += component.sizes[row]
            count += 1
    share = min(2 * least_slack * count / total, most) if count > 0 else 0.0
    lacking = False
    for state in range(len(policy)):
        row = policy[state]
        size = component.sizes[row] - least_ending * system.terminations[row]
        system.rewards[row] = max(2 * slacks[state], share * size)
        system.rewards[row], _ = advantage(system, widths, state, row)
        lacking |= system.rewards[row] > slacks[state]
    return lacking


@subroutine
def enclose(
    component: Component,
    estimate: Estimate,
    slacks: FloatArray,
    widths: FloatArray,
    bound: FloatArray,
    limit: float,
) -> float:
    """Return a proven bound on the estimate's error, or infinity if none is found within `limit`.

    The `bound` starts at the `widths` from the values. Where it must move, it goes a slack further.
    """
    values, policy, _ = estimate
    rows, firsts, sizes, rounding = component[:4]
    n = rows.n_states
    max_sweeps = min(max(_MAX_VISITS // (len(rows.successors) + 1), 500), 2000)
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
