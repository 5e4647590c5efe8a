"""Exploration by optimism: head for the pairs of the graph about which least is known."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ...bases.graphs.weights import edge_weights, entry_rows, with_entries
from ...core.arrays import BoolArray, FloatArray
from ..planning.plan import Guide
from ..states.cells import Cells

_DISCOUNT = 0.98  # For each step of the way to something new.
_DOUBT = 0.03  # The chance that a pair which was tried once still holds a surprise.
_PRECISION = 1e-3
_RATE = 0.1  # The least weight of a new outcome. Surprises get used up, so old ones must fade.
_RAREST = 0.03
_WIDTH = 1.5  # Landmark spacings over which a step counts as evidence.
_BEYOND = 2.0  # Landmark spacings from which a state is off the map.


class Coverage:
    """Values are chances of a surprise. They follow each step by Q-learning until the next model.

    Args:
        guide: the model on the graph, and what was tried there.
        starts: rows at which episodes began. An ending is worth as much as these.
    """

    def __init__(self, guide: Guide, starts: FloatArray) -> None:
        model, self._cells = guide.model, guide.cells
        self._extension, self._discount = model.extension, _DISCOUNT**model.stride
        self._evidence, self._near = _evidence(guide)
        surprises, moves = _surprise(self._evidence), model.transitions
        calm = with_entries(moves, moves.data * (1 - surprises.ravel())[entry_rows(moves)])
        endings = 1 - model.onward(np.ones(len(surprises)))
        first = model.extension.vertices(starts)
        search = replace(model, transitions=calm, rewards=surprises)
        values = search.solve(_DISCOUNT, _PRECISION).max(axis=1)
        self._restart = float(values[first].mean())
        rewards = surprises + (1 - surprises) * endings * self._discount * self._restart
        values = replace(search, rewards=rewards).solve(_DISCOUNT, _PRECISION, values).max(axis=1)
        self._onward = model.onward(values) + endings * self._restart

    def vertex(self, row: FloatArray) -> int:
        """Return the vertex of a state, or -1 if the model does not know it."""
        vertex = int(self._extension.vertices(row[None])[0])
        if cells := self._cells:
            gap = (row - cells.extension.states[vertex]) * cells.extension.scale
            return vertex if gap @ gap < (_BEYOND * cells.spacing) ** 2 else -1
        return vertex

    def has_untried(self, row: FloatArray) -> bool:
        """Tell whether a state is counted, and some action was never taken there."""
        return not self._cells and (
            (vertex := self.vertex(row)) < 0 or not self._evidence[vertex].all()
        )

    def choose(self, vertex: int, offered: BoolArray | None, rng: np.random.Generator) -> int:
        """Return the probe that leads soonest to a surprise."""
        values = self._values(vertex) * (1 + 1e-6 * rng.random(self._evidence.shape[1])) + 1e-300
        return int((values if offered is None else values * offered).argmax())

    def update(self, vertex: int, probe: int, next_vertex: int, terminated: bool) -> None:
        """Take in the outcome of a probe."""
        if vertex >= 0:
            near = slice(*self._near.indptr[vertex : vertex + 2])
            self._evidence[self._near.indices[near], probe] += self._near.data[near]
            onward = self._restart if terminated else self._values(next_vertex).max()
            rate = _RATE if self._cells else max(1 / self._evidence[vertex, probe], 0.5)
            self._onward[vertex, probe] += rate * (onward - self._onward[vertex, probe])

    def _values(self, vertex: int) -> FloatArray:
        if vertex < 0:
            return np.ones(self._evidence.shape[1])
        surprises = _surprise(self._evidence[vertex])
        return np.asarray(surprises + (1 - surprises) * self._discount * self._onward[vertex])


def _evidence(guide: Guide) -> tuple[FloatArray, sparse.csr_array]:
    """Return each pair's evidence, and what a try at each vertex adds to that of the others."""
    if not guide.cells:
        return guide.tries.copy(), sparse.eye_array(len(guide.tries), format="csr")
    near, offered = _nearness(guide.cells), guide.tries < np.inf
    evidence = near.T @ np.where(offered, guide.tries, 0)
    evidence += evidence.mean(axis=1, keepdims=True)
    # Cells are made as fine as the data allow, so only the rarest count as tried just once.
    unit = np.quantile(evidence, _RAREST) + 1e-3
    return np.where(offered, evidence / unit, np.inf), near / unit


def _nearness(cells: Cells) -> sparse.csr_array:
    """Return how much a step from each cell tells of the cells up to two neighbours away."""
    extension = cells.extension
    own, places = np.nonzero(extension.neighbors >= 0)
    links = edge_weights(own, extension.neighbors[own, places], len(extension.states))
    near = sparse.csr_array(links @ links)
    gaps = (extension.states[entry_rows(near)] - extension.states[near.indices]) * extension.scale
    return with_entries(near, np.exp(-np.square(gaps).sum(axis=1) / (_WIDTH * cells.spacing) ** 2))


def _surprise(evidence: Any) -> Any:
    return _DOUBT / (_DOUBT + evidence * evidence)
