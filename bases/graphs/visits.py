"""The visits x = b + Qᵀx of a walk Q that leaks, by BiCGSTAB with symmetric Gauss-Seidel sweeps.

The paper's power method needs 3,000 passes over the edges at η = 0.99; this needs about a hundred.
"""

from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.compiled import compiled, vectorized
from .weights import Matrix

_TOLERANCE = 1e-12  # On each vertex's balance, relative to its visits.
_RESTARTS, _STEPS = 6, 150
_u: Any = np.uint64


def iterate_visits(walk: Matrix, starts: FloatArray) -> FloatArray | None:
    """Return the visits, or None if the iteration does not get there."""
    inflow = walk.T
    ones = np.ones(len(starts))
    leak = ones - inflow @ ones
    if np.ptp(leak) < _TOLERANCE * leak[0] and np.ptp(starts) == 0:
        return starts / float(leak[0])
    staying = 1 - walk.diagonal()
    halves = _split(
        walk.indptr.astype(np.uint32), walk.indices.astype(np.int32), walk.data, staying
    )
    visits = np.zeros(len(starts))
    for _ in range(_RESTARTS):
        residual = starts + inflow @ visits - visits
        if (np.abs(residual) <= _TOLERANCE * np.abs(visits)).all():
            return visits
        goal = max(_TOLERANCE / 10 * np.abs(visits).min(), _TOLERANCE * np.abs(residual).max())
        visits += _bicgstab(*halves, residual / staying, goal)
    return None


@compiled
def _split(starts: Any, targets: Any, values: Any, staying: Any) -> tuple[Any, Any]:
    """Return the edges into each vertex from earlier ones, and from later ones, as sparse rows."""
    n = len(staying)
    bounds = np.zeros(2 * n + 2, np.uint32)
    for source in range(n):
        for entry in range(starts[source], starts[source + 1]):
            target = targets[entry]
            bounds[target + n * (source > target) + 2] += source != target
    for row in range(2 * n):
        bounds[row + 2] += bounds[row + 1]
    sources, shares = np.empty(bounds[-1], np.uint32), np.empty(bounds[-1])
    for source in range(n):
        for entry in range(starts[source], starts[source + 1]):
            target = targets[entry]
            if source != target:
                row = target + n * (source > target) + 1
                sources[bounds[row]], shares[bounds[row]] = source, values[entry] / staying[target]
                bounds[row] += 1
    return (bounds[: n + 1], sources, shares), (bounds[n : 2 * n + 1], sources, shares)


@compiled
def _sweep(half: Any, vector: Any, backward: bool) -> None:
    """Solve one triangular half in place."""
    bounds, sources, shares = half
    n = len(vector)
    for step in range(n):
        row = _u(n - 1 - step if backward else step)
        total = vector[row]
        for entry in range(_u(bounds[row]), _u(bounds[row + _u(1)])):
            total += shares[entry] * vector[sources[entry]]
        vector[row] = total


@vectorized
def _apply(lower: Any, upper: Any, vector: Any, image: Any, spare: Any) -> None:
    """Apply (1 − L)⁻¹(1 − L − U)(1 − U)⁻¹ with one pass over the edges (Eisenstat's trick)."""
    for i in range(len(vector)):
        spare[i] = vector[i]
    _sweep(upper, spare, True)
    for i in range(len(vector)):
        image[i] = vector[i] - spare[i]
    _sweep(lower, image, False)
    for i in range(len(vector)):
        image[i] += spare[i]


@vectorized
def _bicgstab(lower: Any, upper: Any, residual: Any, goal: float) -> Any:
    """Return a solution whose residual is within `goal`, or else as far as `_STEPS` steps get."""
    n = len(residual)
    _sweep(lower, residual, False)
    solution, shadow, direction = np.zeros(n), residual.copy(), residual.copy()
    along, across, spare = np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):  # An irregular shadow cannot be orthogonal to the residuals by symmetry.
        shadow[i] *= 0.5 + (i * 0.6180339887) % 1
    rho = np.dot(shadow, residual)
    for _ in range(_STEPS):
        _apply(lower, upper, direction, along, spare)
        alpha = rho / np.dot(shadow, along)
        for i in range(n):
            residual[i] -= alpha * along[i]
        _apply(lower, upper, residual, across, spare)
        omega = np.dot(across, residual) / max(np.dot(across, across), 1e-300)
        if not abs(alpha) + abs(omega) < 1e100:
            break
        previous, rho, square = rho, 0.0, 0.0
        for i in range(n):
            solution[i] += alpha * direction[i] + omega * residual[i]
            residual[i] -= omega * across[i]
            rho, square = rho + shadow[i] * residual[i], square + residual[i] ** 2
        if square <= goal * goal * n:
            break
        beta = rho / previous * alpha / omega
        for i in range(n):
            direction[i] = residual[i] + beta * (direction[i] - omega * along[i])
    _sweep(upper, solution, True)
    return solution
