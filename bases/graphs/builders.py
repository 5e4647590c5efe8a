"""State graphs, and the one that discrete observations give."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse

from ..extensions.vertices import Extension, Lookup, state_keys
from .samples import Samples, as_samples
from .weights import Matrix, edge_weights, row_sums


@dataclass(frozen=True, eq=False)
class StateGraph:
    """A directed graph on states, with the way from any observation to its vertices."""

    weights: Matrix
    extension: Extension


class GraphBuilder(Protocol):
    """What `LaplacianBasis` takes as `graph`."""

    def build(self, data: Samples) -> StateGraph:
        """Return the graph of the data."""


@dataclass(frozen=True)
class TransitionGraph:
    """A vertex for each state seen, and an edge of weight 1 for each transition seen.

    Attributes:
        loops: "seen" gives a loop weight 1 like any edge, as in the paper. "balanced" gives it
            whatever brings the vertex up to the others' out-degree, so a corner's two walls count
            twice. ψ is then uniform wherever moves can be undone, and the directed Laplacian
            differs from the undirected one only through those that cannot.
    """

    loops: str = "balanced"

    def __post_init__(self) -> None:
        if self.loops not in ("balanced", "seen"):
            raise ValueError(f"loops must be 'balanced' or 'seen', not {self.loops!r}")

    def build(self, data: Samples) -> StateGraph:
        """Return the graph of the data, with the states in ascending order."""
        data = as_samples(data)
        if data.next_observations is None:
            raise ValueError("a TransitionGraph needs next_observations")
        points = data.points()
        keys, vertices = np.unique(state_keys(data.codec, points), return_inverse=True)
        states = np.empty((len(keys), data.codec.size))
        states[vertices] = points
        weights = edge_weights(vertices[0::2], vertices[1::2], len(keys))
        weights.data[:] = 1.0
        if self.loops == "balanced":
            weights = balance_loops(weights)
        return StateGraph(weights, Lookup(data.codec, states))


def balance_loops(weights: Matrix) -> Matrix:
    """Set the loops so that the vertices with an edge to another have equal out-degrees."""
    moves = weights - sparse.diags_array(weights.diagonal(), format="csr")
    degrees = row_sums(moves)
    if not degrees.any():
        return weights
    # Matching a hub would make the walk so lazy that teleporting drowned the edges.
    target = min(degrees.max(), 4 * np.median(degrees[degrees > 0]))
    loops = np.where(degrees > 0, np.maximum(target - degrees, 0.0), weights.diagonal())
    balanced: Matrix = moves + sparse.diags_array(loops, format="csr")
    return balanced
