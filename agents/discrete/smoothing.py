"""Letting neighbouring states share evidence about which action is better.

The prior is Gaussian, with a graph Laplacian as its precision. States are neighbours where their
observations differ by one level in one column. Each column's weight is estimated from the data, so
a column along which the best action jumps about, or whose levels have no order, gets almost none.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from ...core.arrays import BoolArray, FloatArray, IntArray

MAX_STATES = 5000
_LEAST_PAIRS = 20
_HEAVY_TAILS = 3.0  # A few differences are far larger than a Gaussian's, and must survive.


def smooth_advantages(
    q: FloatArray, variances: FloatArray, known: BoolArray, states: FloatArray
) -> FloatArray:
    """Return `q` with the differences between actions replaced by their posterior mean.

    `variances` are those of the estimates in `q`. Only the `known` states take part.
    """
    noise = variances[known].mean(axis=1) * (1 - 1 / q.shape[1])
    if not (0 < len(noise) <= MAX_STATES and noise.any()):
        return q
    means = q[known].mean(axis=1, keepdims=True)
    advantages, n = q[known] - means, len(noise)
    coupling: Any = sparse.csr_array((n, n))
    for column in range(states.shape[1]):
        first, second = _neighbours(states[known], column)
        if len(first) >= _LEAST_PAIRS:
            squares = np.square(advantages[first] - advantages[second]).mean(axis=1)
            weight = 1 / _roughness(squares, noise[first] + noise[second])
            coupling += sparse.csr_array((np.full(len(first), weight), (first, second)), (n, n))
    coupling += coupling.T
    laplacian = sparse.diags_array(coupling.sum(axis=1)) - coupling
    system = sparse.eye_array(n) + sparse.diags_array(noise) @ laplacian
    smoothed = q.copy()
    smoothed[known] = means + spsolve(system.tocsc(), advantages).reshape(advantages.shape)
    return smoothed


def _neighbours(states: FloatArray, column: int) -> tuple[IntArray, IntArray]:
    """Return the pairs of states that follow each other along `column` and agree elsewhere."""
    others = np.delete(states, column, axis=1)
    order = np.lexsort([states[:, column], *others.T])
    aligned = (others[order[1:]] == others[order[:-1]]).all(axis=1)
    return order[:-1][aligned], order[1:][aligned]


def _roughness(squares: FloatArray, noise: FloatArray) -> float:
    """Estimate the variance of the true differences, erring high by one standard error."""
    weights = 1 / (noise + np.median(squares) + noise.mean()) ** 2
    excess = squares - noise
    mean = np.average(excess, weights=weights)
    error = np.linalg.norm(weights * (excess - mean)) / weights.sum()
    return _HEAVY_TAILS * float(max(mean, 0.0) + error) or np.inf
