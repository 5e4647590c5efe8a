"""Policy evaluation for any model: BiCGSTAB with a modified incomplete factorization.

States are ordered so that each follows its likely successor. The system is then `D - L - U`, with
most of its weight in `L`, and the preconditioner `(E - L) E^-1 (E - U)` has pivots `E` that keep
row sums. That is exact on chains and acyclic policies, and close on grids and queues. Eisenstat's
trick applies system and preconditioner together for the price of one product.
"""

from typing import TypeAlias

import numpy as np

from ...core.arrays import FloatArray
from ...core.compiled import vectorized
from .rows import Indices, Rows, kernel, signed, unsigned

_Triangle: TypeAlias = tuple[Indices, Indices, FloatArray]
_MAX_STEPS = 400
_EXCESS, _RETURNS, _RESIDUAL, _SHADOW, _DIRECTION, _IMAGE, _SMOOTH, _STEP, _SCRATCH = range(9)


class Krylov:
    """The room for evaluating policies of one model. `order` is the last policy's."""

    def __init__(self, rows: Rows) -> None:
        n, size = rows.n_states, len(rows.successors) + 1
        self.order, self._ranks = np.empty(n, np.uint32), np.empty(n, np.uint32)
        self._lower, self._upper = (
            (np.zeros(n + 1, np.uint32), np.empty(size, np.uint32), np.empty(size)) for _ in "LU"
        )
        self._vectors = np.empty((_SCRATCH + 1, n))

    def improve(
        self,
        rows: Rows,
        gamma: float,
        policy: Indices,
        values: FloatArray,
        reduction: float,
    ) -> bool:
        """Move `values` towards the policy's, shrinking their residual by `reduction`.

        Return False, with `values` unchanged, if the iteration fails.
        """
        triangles, vectors = (self._lower, self._upper), self._vectors
        _order(rows, policy, self.order, self._ranks)
        _factor(rows, gamma, policy, self.order, self._ranks, values, triangles, vectors)
        if not _bicgstab(triangles, vectors, reduction):
            return False
        _correct(self._upper, vectors[_STEP], self.order, values)
        return True


@kernel
def _order(rows: Rows, policy: Indices, order: Indices, ranks: Indices) -> None:
    """List the states so that each comes after the one that it mostly moves to."""
    n, done = rows.n_states, 0
    for state in range(n):
        ranks[state] = n
    for i in range(n):
        state, top = unsigned(i), n
        # The path so far is stacked in the unused end of `order`.
        while ranks[state] == n:
            top -= 1
            order[top], ranks[state] = state, 0
            likeliest, most, moving = state, 0.0, 0.0
            for k in range(rows.starts[policy[state]], rows.starts[policy[state] + 1]):
                mass = rows.probabilities[k] * (rows.successors[k] != state)
                likeliest = rows.successors[k] if mass > most else likeliest
                most, moving = max(most, mass), moving + mass
            if most > 0.6 * moving:
                state = likeliest
        for position in range(top, n):
            order[done] = order[position]
            ranks[order[done]] = done
            done += 1


@kernel
def _factor(
    rows: Rows,
    gamma: float,
    policy: Indices,
    order: Indices,
    ranks: Indices,
    values: FloatArray,
    triangles: tuple[_Triangle, _Triangle],
    vectors: FloatArray,
) -> None:
    """Split the system into triangles scaled by the pivots, and precondition the residual."""
    (low_starts, low_columns, lows), (up_starts, up_columns, ups) = triangles
    excess, returns, residual = vectors[_EXCESS], vectors[_RETURNS], vectors[_RESIDUAL]
    n_low, n_up = unsigned(0), unsigned(0)
    for i in range(rows.n_states):
        state = order[i]
        row = policy[state]
        leak = 1 - gamma + gamma * rows.terminations[row]
        error = rows.rewards[row] - leak * values[state]
        for k in range(rows.starts[row], rows.starts[row + 1]):
            successor, weight = rows.successors[k], gamma * rows.probabilities[k]
            error += weight * (values[successor] - values[state])
            # Writing to both sides and keeping one avoids a branch that cannot be predicted.
            column = ranks[successor]
            low_columns[n_low], lows[n_low] = column, weight
            up_columns[n_up], ups[n_up] = column, weight
            n_low, n_up = unsigned(n_low + (column < i)), unsigned(n_up + (column > i))
        low_starts[i + 1], up_starts[i + 1] = n_low, n_up
        down, kept, up = 0.0, 0.0, 0.0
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
        excess[i], returns[i] = (leak + up + down) * scale - 2, up * scale
        residual[i] = error * scale


@kernel
def _apply(
    triangles: tuple[_Triangle, _Triangle], vectors: FloatArray, source: int, target: int
) -> None:
    """Multiply one of the vectors by the preconditioned system."""
    (low_starts, low_columns, lows), (up_starts, up_columns, ups) = triangles
    given, result = vectors[source], vectors[target]
    excess, back, forth = vectors[_EXCESS], vectors[_SCRATCH], vectors[_RETURNS]
    for step in range(len(given)):
        i = unsigned(len(given) - 1 - step)
        total = given[i]
        for k in range(up_starts[i], up_starts[i + 1]):
            total += ups[k] * back[up_columns[k]]
        back[i] = total
    for j in range(len(given)):
        total = given[j] + excess[j] * back[j]
        for k in range(low_starts[j], low_starts[j + 1]):
            total += lows[k] * forth[low_columns[k]]
        forth[j], result[j] = total, total + back[j]


@vectorized
def _dot(vectors: FloatArray, first: int, second: int) -> float:
    total = 0.0
    for i in range(vectors.shape[1]):
        total += vectors[first, i] * vectors[second, i]
    return total


@kernel
def _advance(vectors: FloatArray, length: float, direction: int, image: int) -> float:
    """Step along a direction whose image is known, and return the residual's squared norm."""
    step, residual = vectors[_STEP], vectors[_RESIDUAL]
    along, effect = vectors[direction], vectors[image]
    for i in range(len(step)):
        step[i] += length * along[i]
    for i in range(len(step)):
        residual[i] -= length * effect[i]
    return _dot(vectors, signed(_RESIDUAL), signed(_RESIDUAL))


@kernel
def _bicgstab(
    triangles: tuple[_Triangle, _Triangle], vectors: FloatArray, reduction: float
) -> bool:
    """Solve for the step, and tell whether the residual shrank by `reduction`."""
    r, shadow, p = signed(_RESIDUAL), signed(_SHADOW), signed(_DIRECTION)
    v, t = signed(_IMAGE), signed(_SMOOTH)
    for i in range(vectors.shape[1]):
        vectors[_STEP, i] = 0.0
    norm, rho = _dot(vectors, r, r), 0.0
    goal = norm * reduction * reduction
    for _ in range(_MAX_STEPS):
        if not goal < norm < np.inf:
            break
        if abs(rho) < 1e-10 * norm:  # The start, or a breakdown: the shadow has lost the residual.
            rho = norm
            for i in range(vectors.shape[1]):
                vectors[p, i] = vectors[shadow, i] = vectors[r, i]
        _apply(triangles, vectors, p, v)
        alpha = rho / _dot(vectors, shadow, v)
        if _advance(vectors, alpha, p, v) <= goal:
            return True
        _apply(triangles, vectors, r, t)
        omega = _dot(vectors, t, r) / _dot(vectors, t, t)
        norm = _advance(vectors, omega, r, t)
        previous, rho = rho, _dot(vectors, shadow, r)
        beta = rho / previous * alpha / omega
        for i in range(vectors.shape[1]):
            vectors[p, i] = vectors[r, i] + beta * (vectors[p, i] - omega * vectors[v, i])
    return norm <= goal < np.inf


@kernel
def _correct(upper: _Triangle, step: FloatArray, order: Indices, values: FloatArray) -> None:
    """Undo the preconditioning and the order, and add the step to the values."""
    starts, columns, weights = upper
    for i in range(len(step) - 1, -1, -1):
        total = step[i]
        for k in range(starts[i], starts[i + 1]):
            total += weights[k] * step[columns[k]]
        step[i] = total
        values[order[i]] += total
