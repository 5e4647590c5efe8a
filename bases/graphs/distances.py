"""Spectral distances from the vertices of a graph to a goal."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from ...core.arrays import FloatArray
from .laplacians import graph_laplacian
from .perron import random_walk
from .weights import Matrix, check_weights

_BACKWARD = 0.01  # An edge seen one way only may have a way back that was never tried.
_SHALLOW = 128  # Up to this depth, iterating is cheap; beyond it, a factor is sparse.


def eccentricity(weights: Matrix, vertex: int) -> int:
    """Return how many edges, taken either way, lie between `vertex` and the farthest one."""
    hops = csgraph.dijkstra(weights, directed=False, indices=[vertex], unweighted=True)
    return int(hops[np.isfinite(hops)].max())


def resolvent_distances(weights: Matrix, goal: int) -> FloatArray:
    """Return −log of the Laplacian's resolvent, Σ f(s) f(goal) / (λ + α) over all eigenpairs.

    That is the discounted number of a random walk's visits to the goal. By Varadhan's formula its
    logarithm grows like the length of the way there, and by the maximum principle it has no local
    minimum. The result runs from 0 at the goal to 1, which unreachable vertices get too.
    """
    n = weights.shape[0]
    graph = check_weights(weights + _BACKWARD * weights.T)
    depth = eccentricity(graph, goal)
    # The visits fall by about 2√α a step, and must not underflow.
    walk = random_walk(graph) * (1 - min(0.5, (50 / (depth + 1)) ** 2))
    walk.data[walk.indptr[goal] : walk.indptr[goal + 1]] = 0.0
    visits = np.eye(1, n, goal)[0]
    if depth <= _SHALLOW:  # Such a graph may have too many dimensions to be factorized.
        for _ in range(4 * depth + 40):
            visits = walk @ visits
            visits[goal] = 1.0
    else:
        system = sparse.csc_array(sparse.eye_array(n) - walk)
        visits = splu(system, diag_pivot_thresh=0).solve(visits)
    distances = -np.log(np.maximum(visits, visits[visits > 0].min() / 2 ** (visits <= 0).any()))
    return np.asarray(distances / (distances.max() or 1.0))


def commute_weights(weights: Matrix, features: FloatArray, goal: FloatArray) -> FloatArray:
    """Return 1/λ for each feature, scaled so that no vertex is farther than 1 from `goal`."""
    # Teleporting lifts the eigenvalues to nearly one level, so measure roughness on the edges.
    laplacian = graph_laplacian(weights, "average")
    roughness = np.einsum("ij,ij->j", features, laplacian @ features)
    varying = roughness[roughness > 1e-12 * laplacian.degrees.sum()]
    inverse = 1 / np.maximum(roughness, varying.min() if len(varying) else 1.0)
    farthest = ((features - goal) ** 2 @ inverse).max()
    return np.asarray(inverse / farthest if farthest > 1e-20 * inverse.max() else 0 * inverse)
