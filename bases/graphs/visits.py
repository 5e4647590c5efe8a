"""The visits x = b + Qᵀx of a walk Q that leaks, by BiCGSTAB with symmetric Gauss-Seidel sweeps.

The paper's power method needs 3,000 passes over the edges at η = 0.99; this needs about a hundred.
"""

import numpy as np

from ...core.arrays import FloatArray, Int32Array, UInt32Array
from ...core.bicgstab import ROOM, SplitSystem, Triangle, bicgstab, forward_sweep
from ...core.compiled import compiled
from .weights import Matrix

_TOLERANCE = 1e-12  # On each vertex's balance, relative to its visits.
# More would spare a factor on slowly mixing walks, but delay it where it is needed anyway.
_RESTARTS = 6
_STEPS = 150


def iterate_visits(walk: Matrix, starts: FloatArray) -> FloatArray | None:
    """Return the visits, or None if the iteration does not get there."""
    n = len(starts)
    inflow = walk.T
    leak = 1 - np.asarray(inflow @ np.ones(n))
    if np.ptp(leak) < _TOLERANCE * leak[0] and np.ptp(starts) == 0:
        return starts / float(leak[0])
    leaving = np.maximum(1 - walk.diagonal(), np.finfo(float).eps)
    indices = walk.indptr.astype(np.uint32), walk.indices.astype(np.int32)
    system = SplitSystem(np.ones(n), *_inflows(*indices, walk.data, leaving))
    visits = np.zeros(n)
    room = np.empty((ROOM, n))
    for _ in range(_RESTARTS):
        residual = starts + inflow @ visits - visits
        if (np.abs(residual) <= _TOLERANCE * np.abs(visits)).all():
            return visits
        step = residual / leaving
        forward_sweep(system.lower, step)
        goal = _TOLERANCE / 10 * np.abs(visits).min() * np.sqrt(n)
        reduction = float(np.clip(goal / np.linalg.norm(step), _TOLERANCE, 0.01))
        bicgstab(system, step, reduction, _STEPS, room)
        if not np.abs(step).max() < 1e100:
            break
        visits += step
    return None


@compiled
def _inflows(
    starts: UInt32Array, targets: Int32Array, values: FloatArray, leaving: FloatArray
) -> tuple[Triangle, Triangle]:
    """Return the edges into each vertex from earlier ones and from later ones, over `leaving`."""
    n = len(leaving)
    bounds = np.zeros(2 * n + 2, np.uint32)
    for source in range(n):
        for entry in range(starts[source], starts[source + 1]):
            target = targets[entry]
            bounds[target + n * (source > target) + 2] += source != target
    for row in range(2 * n):
        bounds[row + 2] += bounds[row + 1]
    sources = np.empty(bounds[-1], np.uint32)
    shares = np.empty(bounds[-1])
    for source in range(n):
        for entry in range(starts[source], starts[source + 1]):
            target = targets[entry]
            if source != target:
                row = target + n * (source > target) + 1
                sources[bounds[row]] = source
                shares[bounds[row]] = values[entry] / leaving[target]
                bounds[row] += 1
    return Triangle(bounds[: n + 1], sources, shares), Triangle(bounds[n:-1], sources, shares)
