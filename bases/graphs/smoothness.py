"""How smooth a function is on a graph, and how well a basis holds it."""

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import FloatArray
from ...core.checks import check_finite
from .laplacians import Laplacian


def dirichlet_sum(laplacian: Laplacian, function: ArrayLike) -> float:
    """Return ⟨f, Lf⟩, which is small where f is smooth on the graph.

    For a combinatorial Laplacian it is the sum of w(f(u) − f(v))² over the symmetrized edges.

    >>> from eigenrl.bases import graph_laplacian
    >>> dirichlet_sum(graph_laplacian([[0, 1], [1, 0]], "average"), [0.0, 3.0])
    9.0
    """
    values = _on_vertices(function, laplacian.shape[0])
    return max(float(values @ (laplacian @ values)), 0.0)


def sobolev_norm(laplacian: Laplacian, function: ArrayLike) -> float:
    """Return the square root of Σ f(v)² d(v) plus the Dirichlet sum.

    >>> from eigenrl.bases import graph_laplacian
    >>> sobolev_norm(graph_laplacian([[0, 2], [2, 0]], "average"), [0.0, 3.0])
    6.0
    """
    values = _on_vertices(function, laplacian.shape[0])
    return float(np.sqrt(values**2 @ laplacian.degrees + dirichlet_sum(laplacian, values)))


def project(features: ArrayLike, function: ArrayLike) -> FloatArray:
    """Return the least-squares approximation of `function` by the columns of `features`, (n, k).

    >>> project([[1.0], [1.0]], [0.0, 3.0]).round(6).tolist()
    [1.5, 1.5]
    """
    table = check_finite("features", features)
    if table.ndim != 2:
        raise ValueError(f"features must have shape (n, k), not {table.shape}")
    return np.asarray(table @ np.linalg.lstsq(table, _on_vertices(function, len(table)))[0])


def _on_vertices(function: ArrayLike, n: int) -> FloatArray:
    values = check_finite("function", function)
    if values.shape != (n,):
        raise ValueError(f"function has shape {values.shape}, but there are {n} vertices")
    return values
