"""Symmetric Laplacians of directed graphs, held as sparse plus low rank."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from ...core.arrays import FloatArray
from ...core.checks import check_fraction, check_memory
from .perron import random_walk, stationary
from .weights import Matrix, Weights, check_weights, entry_rows, row_sums, with_entries

SYMMETRIZATIONS = ("directed", "average", "coupling", "cocitation")
Normalization: TypeAlias = bool | Literal["random_walk"]


@dataclass(frozen=True, eq=False)
class Laplacian:
    """The matrix `sparse` − abᵀ − baᵀ, which `@` applies without forming it.

    Attributes:
        sparse: the part that comes from edges, and the diagonal.
        jumps: the rows a and b, which come from teleporting; None if the walk never jumps.
        degrees: the weight of each vertex, loops included; ψ for the directed form.
        null: a positive vector that the matrix maps to zero.
        floor: a lower bound on the eigenvalues of `sparse`, and on all but the matrix's first.
    """

    sparse: Matrix
    jumps: FloatArray | None
    degrees: FloatArray
    null: FloatArray
    floor: float

    @property
    def shape(self) -> tuple[int, int]:
        """The number of vertices, twice."""
        return self.sparse.shape

    def __matmul__(self, functions: FloatArray) -> FloatArray:
        product = np.asarray(self.sparse @ functions)
        if self.jumps is not None:
            product -= self.jumps.T @ (self.jumps @ functions)[::-1]
        return product

    def toarray(self) -> FloatArray:
        """Return the dense matrix, for a small graph."""
        check_memory("a dense Laplacian", 8 * self.shape[0] ** 2, "apply it with @ instead")
        dense = self.sparse.toarray()
        if self.jumps is not None:
            dense -= self.jumps.T @ self.jumps[::-1]
        return dense


def graph_laplacian(
    weights: Weights,
    symmetrization: str = "directed",
    normalized: Normalization = False,
    teleport: float = 0.01,
) -> Laplacian:
    """Return the combinatorial or normalized Laplacian of a directed graph.

    Args:
        weights: dense or sparse W; `weights[i, j]` belongs to the edge from i to j.
        symmetrization: "directed" (Chung's (ΨP + PᵀΨ)/2), "average" ((W + Wᵀ)/2), "coupling"
            (WWᵀ) or "cocitation" (WᵀW).
        normalized: whether to divide rows and columns by the square roots of the degrees. Loops
            count in the degrees, and the row of an isolated vertex stays zero.
        teleport: the paper's 1 − η, for "directed" alone; it enters both ψ and P.

    >>> graph_laplacian([[0, 2], [0, 0]], "average").toarray().tolist()
    [[1.0, -1.0], [-1.0, 1.0]]
    """
    check_form(symmetrization, normalized, teleport)
    matrix = check_weights(weights)
    if symmetrization != "directed":
        return _assemble(_symmetrize(matrix, symmetrization), None, bool(normalized))
    walk = random_walk(matrix)
    perron = stationary(walk, teleport)
    if normalized and not perron.all():
        raise ValueError(
            f"the normalized directed Laplacian is undefined, since vertex {perron.argmin()} is "
            "transient and has stationary probability 0; set teleport above 0"
        )
    out_edges = np.diff(walk.indptr)
    flow = with_entries(walk, walk.data * np.repeat((1 - teleport) * perron, out_edges))
    jump_flow = perron * np.where(out_edges, teleport, 1.0)
    edges = _symmetrize(flow, "average")
    return _assemble(edges, jump_flow if jump_flow.any() else None, bool(normalized))


def check_form(symmetrization: str, normalized: Normalization, teleport: float) -> None:
    """Refuse settings that name no Laplacian."""
    if symmetrization not in SYMMETRIZATIONS:
        raise ValueError(f"symmetrization must be one of {SYMMETRIZATIONS}, not {symmetrization!r}")
    if normalized not in (False, True, "random_walk"):
        raise ValueError(f"normalized must be False, True or 'random_walk', not {normalized!r}")
    check_fraction("teleport", teleport)


def _symmetrize(weights: Matrix, symmetrization: str) -> Matrix:
    transposed = weights.T.tocsr()
    if symmetrization == "average":
        total = weights + transposed
        total.data /= 2
        total.eliminate_zeros()
        return total
    left, right = (weights, transposed) if symmetrization == "coupling" else (transposed, weights)
    entries = min(np.square(np.diff(right.indptr), dtype=float).sum(), weights.shape[0] ** 2)
    check_memory(f"the {symmetrization} graph", 12 * entries, "use 'directed' or 'average'")
    return left @ right


def _assemble(edges: Matrix, jump_flow: FloatArray | None, normalized: bool) -> Laplacian:
    """Return the Laplacian of symmetric `edges`, plus a flow from each vertex to all of them."""
    n = edges.shape[0]
    rows = entry_rows(edges)
    jump_degrees = np.zeros(n) if jump_flow is None else (jump_flow + jump_flow.mean()) / 2
    degrees = row_sums(edges) + jump_degrees
    # Loops cancel. Leaving them out spares light edges from the rounding of heavy loops.
    edges = with_entries(edges, np.where(rows == edges.indices, 0.0, edges.data))
    diagonal = row_sums(edges) + jump_degrees
    null = np.ones(n)
    if normalized:
        null = np.sqrt(np.where(degrees > 0, degrees, degrees.mean() or 1.0))
        edges.data /= null[rows] * null[edges.indices]
    jumps = None if jump_flow is None else np.array([jump_flow, np.full(n, 0.5 / n)]) / null
    places = np.arange(n + 1, dtype=np.int32)
    diagonal_matrix = sparse.csr_array((diagonal / null**2, places[:-1], places), shape=(n, n))
    floor = float((jump_degrees / null**2).min())
    return Laplacian(diagonal_matrix - edges, jumps, degrees, null, floor)
