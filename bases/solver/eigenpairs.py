"""The smoothest eigenvectors of a graph's Laplacian."""

import numpy as np
import scipy.linalg
from scipy.sparse import csgraph

from ...core.arrays import FloatArray
from ...core.checks import MAX_BYTES, check_count, check_memory
from ..graphs.laplacians import Laplacian, Normalization, graph_laplacian
from ..graphs.weights import Weights

_METHODS = ("auto", "dense", "sparse", "iterative")


def laplacian_eigenpairs(
    weights: Weights,
    k: int,
    symmetrization: str = "directed",
    normalized: Normalization = False,
    teleport: float = 0.01,
    *,
    seed: int | None = 0,
    method: str = "auto",
) -> tuple[FloatArray, FloatArray]:
    """Return the `k` smallest eigenvalues, ascending, and their eigenvectors, of shape (n, k).

    Every copy of a repeated eigenvalue is found. The vectors are orthonormal, with fixed signs.
    The first is constant, or for `normalized=True` the square root of the degrees, even on a
    disconnected graph. `normalized="random_walk"` divides the normalized form's vectors by that
    square root, which leaves them of unit length but orthogonal under the degrees.

    Args:
        weights: dense or sparse W; `weights[i, j]` belongs to the edge from i to j.
        k: the number of eigenpairs.
        symmetrization: as in `graph_laplacian`.
        normalized: False, True or "random_walk".
        teleport: as in `graph_laplacian`.
        seed: fixes the solver's start vectors.
        method: overrides the choice between the "dense" solver, the "sparse" one, and the
            "iterative" one that never factorizes. Many pairs of a small graph are always found
            densely.

    >>> path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> laplacian_eigenpairs(path, 3, "average", normalized=True)[0].round(6).tolist()
    [0.0, 1.0, 2.0]
    """
    k = check_count("k", k)
    if method not in _METHODS:
        raise ValueError(f"method must be one of {_METHODS}, not {method!r}")
    laplacian = graph_laplacian(weights, symmetrization, normalized, teleport)
    n = laplacian.shape[0]
    if k > n:
        raise ValueError(f"k is {k}, but a graph of {n} vertices has only {n} eigenpairs")
    check_memory(f"finding {k} eigenvectors of {n:,} vertices", 32 * n * k, "ask for fewer")

    null = _null_vectors(laplacian, k)
    values = np.zeros(k)
    vectors = np.empty((n, k))
    vectors[:, : len(null)] = null.T
    if len(null) < k:
        rest = slice(len(null), k)
        values[rest], vectors[:, rest] = _other_pairs(laplacian, null, k - len(null), seed, method)
    if normalized == "random_walk":
        vectors /= laplacian.null[:, None] / laplacian.null.min()
        vectors /= np.linalg.norm(vectors, axis=0)
    # Unlike the largest entry, a generic direction has no ties on a symmetric graph.
    vectors *= np.where(np.random.default_rng(0).random(n) @ vectors < 0, -1.0, 1.0)
    return np.maximum(values, 0.0), vectors


def _null_vectors(laplacian: Laplacian, k: int) -> FloatArray:
    """Return up to `k` orthonormal rows: `null`, then contrasts of the largest components."""
    null = laplacian.null / laplacian.null.max()
    count = 1
    if laplacian.jumps is None:
        count, labels = csgraph.connected_components(laplacian.sparse, connection="strong")
    if count == 1:
        return np.asarray(null[None] / np.linalg.norm(null))
    norms = np.sqrt(np.bincount(labels, null**2))
    largest = np.argsort(-np.bincount(labels), kind="stable")[: min(count, k) - 1]
    mixtures = np.zeros((count, len(largest) + 1))
    mixtures[:, 0] = norms
    mixtures[largest, np.arange(len(largest)) + 1] = 1.0
    return np.asarray(np.linalg.qr(mixtures)[0].T[:, labels] * (null / norms[labels]))


def _other_pairs(
    laplacian: Laplacian, null: FloatArray, count: int, seed: int | None, method: str
) -> tuple[FloatArray, FloatArray]:
    """Return the `count` smallest pairs that are orthogonal to the whole null space."""
    n = laplacian.shape[0]
    if not _is_dense(laplacian, len(null) + count, method):
        from .lanczos import ConvergenceError
        from .search import smallest_pairs

        try:
            values, rows = smallest_pairs(laplacian, null, count, seed, method != "iterative")
            return values, rows.T
        except ConvergenceError:
            # Lanczos cannot part eigenvalues that are lost in rounding, and LAPACK need not.
            if method != "auto" or 24 * n * n > MAX_BYTES:
                raise
    check_memory(f"a dense solver on {n:,} vertices", 24 * n * n, "ask for fewer eigenvectors")
    dense = laplacian.toarray()
    dense += 3 * dense.diagonal().max() * null.T @ null
    if 8 * count < n:
        return scipy.linalg.eigh(dense, subset_by_index=(0, count - 1), check_finite=False)
    values, vectors = scipy.linalg.eigh(dense, driver="evd", check_finite=False)
    return values[:count], vectors[:, :count]


def _is_dense(laplacian: Laplacian, k: int, method: str) -> bool:
    n = laplacian.shape[0]
    if method == "auto":
        return n <= 256 or 7 * k > n - 100 or (8 * laplacian.sparse.nnz > n * n and n < 4000)
    return method == "dense" or n < 4 * k + 40
