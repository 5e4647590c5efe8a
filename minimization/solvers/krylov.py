"""Policy evaluation for any model: BiCGSTAB with a modified incomplete factorization.

States are ordered so that each follows its likely successor. The system is then `D - L - U`, with
most of its weight in `L`, and the preconditioner `(E - L) E^-1 (E - U)` has pivots `E` that keep
row sums. That is exact on chains and acyclic policies, and close on grids and queues.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import FloatArray
from ...core.bicgstab import ROOM, SplitSystem, Triangle, bicgstab
from ...envs.models.kernels import Indices, kernel, subroutine, unsigned
from .rows import Rows

_MAX_STEPS = 400
"""More would rescue a few slow chains, and delay the turn to elimination for the rest."""


class Krylov(NamedTuple):
    """The room for evaluating policies."""

    seeds: Indices
    """The order in which to take the states where the policy prefers none."""
    order: Indices
    """The states in the order of the last policy."""
    ranks: Indices
    system: SplitSystem
    step: FloatArray
    scratch: FloatArray


def krylov_room(seeds: Indices, n_outcomes: int) -> Krylov:
    """Return room for a model of that size, whose states `seeds` lists."""
    n_states = len(seeds)
    order = seeds.copy()
    ranks = np.empty(n_states, np.uint32)
    lower, upper = _triangle(n_states, n_outcomes), _triangle(n_states, n_outcomes)
    system = SplitSystem(np.empty(n_states), lower, upper)
    return Krylov(seeds, order, ranks, system, np.empty(n_states), np.empty((ROOM, n_states)))


def _triangle(n_states: int, n_outcomes: int) -> Triangle:
    columns = np.empty(n_outcomes + 1, np.uint32)
    return Triangle(np.empty(n_states + 1, np.uint32), columns, np.empty(n_outcomes + 1))


@kernel
def improve_values(
    room: Krylov, rows: Rows, gamma: float, policy: Indices, values: FloatArray, reduction: float
) -> bool:
    """Move `values` towards the policy's, shrinking their residual by `reduction`.

    Return False, with `values` unchanged, if the iteration fails.
    """
    _order(rows, policy, room.seeds, room.order, room.ranks)
    _factor(rows, gamma, policy, values, room)
    if not bicgstab(room.system, room.step, reduction, _MAX_STEPS, room.scratch):
        return False
    for i in range(rows.n_states):
        values[room.order[i]] += room.step[i]
    return True


@subroutine
def _order(rows: Rows, policy: Indices, seeds: Indices, order: Indices, ranks: Indices) -> None:
    """List the states so that each comes after the one that it mostly moves to."""
    n = rows.n_states
    done = 0
    ranks[:] = n
    for state in seeds:
        top = n
        # The path so far is stacked in the unused end of `order`.
        while ranks[state] == n:
            top -= 1
            order[top] = state
            ranks[state] = 0
            likeliest = state
            most = 0.0
            moving = 0.0
            for k in range(rows.starts[policy[state]], rows.starts[policy[state] + 1]):
                mass = rows.probabilities[k] * (rows.successors[k] != state)
                likeliest = rows.successors[k] if mass > most else likeliest
                most = max(most, mass)
                moving = moving + mass
            if most > 0.6 * moving:
                state = likeliest
        for position in range(top, n):
            order[done] = order[position]
            ranks[order[done]] = done
            done += 1


@subroutine
def _factor(rows: Rows, gamma: float, policy: Indices, values: FloatArray, room: Krylov) -> None:
    """Split the system into triangles scaled by the pivots, and precondition the residual."""
    _, order, ranks, (diagonal, lower, upper), residual, scratch = room
    returns = scratch[0]
    low_starts, low_columns, lows = lower
    up_starts, up_columns, ups = upper
    n_low = n_up = low_starts[0] = up_starts[0] = unsigned(0)
    for i in range(rows.n_states):
        state = order[i]
        row = policy[state]
        leak = 1 - gamma + gamma * rows.terminations[row]
        error = rows.rewards[row] - leak * values[state]
        for k in range(rows.starts[row], rows.starts[row + 1]):
            successor = rows.successors[k]
            weight = gamma * rows.probabilities[k]
            error += weight * (values[successor] - values[state])
            # Writing to both sides and keeping one avoids a branch that cannot be predicted.
            column = ranks[successor]
            low_columns[n_low] = column
            lows[n_low] = weight
            up_columns[n_up] = column
            ups[n_up] = weight
            n_low = unsigned(n_low + (column < i))
            n_up = unsigned(n_up + (column > i))
        low_starts[i + 1] = n_low
        up_starts[i + 1] = n_up
        down = kept = up = 0.0
        for k in range(low_starts[i], n_low):
            down += lows[k]
            kept += lows[k] * (1 - returns[low_columns[k]])
            error += lows[k] * residual[low_columns[k]]
        for k in range(up_starts[i], n_up):
            up += ups[k]
        # No pivot is below either triangle's row sum, so neither solve amplifies errors.
        scale = 1 / (leak + max(up + kept, down))
        for k in range(low_starts[i], n_low):
            lows[k] *= scale
        for k in range(up_starts[i], n_up):
            ups[k] *= scale
        diagonal[i] = (leak + up + down) * scale
        returns[i] = up * scale
        residual[i] = error * scale
