"""Weight matrices of graphs: entry (i, j) is the weight of the edge from i to j."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ...core.arrays import FloatArray, IntArray

Matrix: TypeAlias = "sparse.csr_array[np.float64, tuple[int, int]]"
Weights: TypeAlias = "ArrayLike | sparse.sparray[Any, Any] | sparse.spmatrix[Any]"


def check_weights(weights: Weights) -> Matrix:
    """Return a sparse copy of dense or sparse `weights`, with no duplicate and no stored zero."""
    given: Any = weights if sparse.issparse(weights) else np.asarray(weights)
    if given.ndim != 2 or given.shape[0] != given.shape[1] or given.shape[0] == 0:
        raise ValueError(f"weights must be a non-empty square matrix, not of shape {given.shape}")
    if given.dtype.kind not in "biuf":
        raise TypeError(f"weights must be real numbers, not {given.dtype}")
    matrix: Matrix = sparse.csr_array(given, dtype=np.float64, copy=True)
    matrix.check_format(full_check=True)
    matrix.sum_duplicates()
    wrong = ~np.isfinite(matrix.data) | (matrix.data < 0)
    if wrong.any():
        entry = wrong.argmax()
        raise ValueError(
            f"weights[{entry_rows(matrix)[entry]}, {matrix.indices[entry]}] is "
            f"{matrix.data[entry]}, but weights must be finite and not negative"
        )
    if matrix.data.max(initial=0) > 1e150:
        raise ValueError(f"a weight of {matrix.data.max()} is too large to square; rescale them")
    matrix.eliminate_zeros()
    return matrix


def edge_weights(
    sources: IntArray, targets: IntArray, n: int, values: FloatArray | None = None
) -> Matrix:
    """Return the graph on `n` vertices that adds up `values`, by default 1, over the edges."""
    values = np.ones(len(sources)) if values is None else values
    return sparse.csr_array((values, (sources, targets)), shape=(n, n))


def entry_rows(matrix: Matrix) -> IntArray:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def with_entries(matrix: Matrix, values: FloatArray) -> Matrix:
    """Return a matrix that shares the pattern of `matrix` and holds `values`."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def row_sums(matrix: Matrix) -> FloatArray:
    """Return the out-degree of each vertex."""
    return np.asarray(matrix @ np.ones(matrix.shape[1]))
