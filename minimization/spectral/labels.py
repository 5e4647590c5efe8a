"""Algorithm 2: from a weighted graph to a label for each vertex."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from ...core.arrays import FloatArray

_ROUNDING = 1e-10


class Labels(NamedTuple):
    """One row of eigenvector entries for each vertex, and how far noise may move a row."""

    rows: NDArray[Any]
    slack: float


def symmetrized(weights: FloatArray) -> FloatArray:
    """Return (A + Aᵀ) / 2."""
    return (weights + weights.T) / 2


def hermitized(weights: FloatArray) -> NDArray[np.complex128]:
    """Return (A + Aᵀ) / 2 + i (A − Aᵀ) / 2, which keeps the edges' directions."""
    return symmetrized(weights) + 0.5j * (weights - weights.T)


def vertex_labels(matrix: NDArray[Any], count: int, tolerance: float = 0.0) -> Labels:
    """Label vertices by the eigenvectors of the `count` largest eigenvalues, but for repeats.

    Noise of size `tolerance` in each row moves an eigenvalue by about `tolerance` / √n, so closer
    ones count as repeated. It turns an eigenvector by about that over the gap to the next.
    """
    n = len(matrix)
    # One more eigenvalue than asked for tells whether the last is repeated.
    eigenvalues, vectors = eigh(matrix, subset_by_index=(max(n - count - 1, 0), n - 1))
    steps = np.concatenate([[0 if count < n else np.inf], np.diff(eigenvalues), [np.inf]])
    gaps = np.minimum(steps[:-1], steps[1:])
    noise = tolerance / math.sqrt(n) + _ROUNDING
    simple = gaps > noise
    errors = noise / gaps[simple] + tolerance
    slack = float(np.linalg.norm(errors)) / math.sqrt(n)
    return Labels(sign_corrected(vectors[:, simple], errors), slack)


def sign_corrected(vectors: NDArray[Any], errors: FloatArray) -> NDArray[Any]:
    """Fix each column's sign, or phase, in a way that no renumbering of the vertices changes.

    The sign makes the third moment positive. Where that moment is within `errors` of 0, a symmetry
    may turn the vector into its negative, so only the magnitudes of its entries are kept.
    """
    sizes = np.abs(vectors)
    moments = (vectors * sizes**2).sum(axis=0) / (sizes**3).sum(axis=0)
    return np.asarray(np.where(np.abs(moments) > errors, vectors * np.sign(moments).conj(), sizes))


def similarity(first: NDArray[Any], second: NDArray[Any]) -> FloatArray:
    """Return the paper's `vertexeq`: the inner product of each label with each."""
    return np.asarray((first @ second.conj().T).real)
