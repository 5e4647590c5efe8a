"""Exploration by optimism: head for the pairs of the graph about which least is known."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ...bases.graphs.weights import entry_rows, with_entries
from ...core.arrays import BoolArray, FloatArray
from ..planning.plan import Guide
from ..states.cells import Cells

_DISCOUNT = 0.98  # For each step of the way to something new.
_DOUBT = 0.03  # The chance that a pair which was tried once still holds a surprise.
_PRECISION = 1e-3
_WEAR = 0.97  # Each use discounts a pair, lest the explorer keep at a way that the model has wrong.
_LEAST_PERIOD, _PAIRS_PER_PROBE = 32, 100  # The values are solved again after this many probes.
_RAREST = 0.03
_WIDTH = 1.5  # Landmark spacings over which a step counts as evidence.
_BEYOND = 2.0  # Landmark spacings from which a state is off the map.


class Coverage:
    """Values are chances of a surprise. They are solved again as the surprises get used up.

    Args:
        guide: the model on the graph, and what was tried there.
        starts: rows at which episodes began. An ending is worth as much as these.
    """

    def __init__(self, guide: Guide, starts: FloatArray) -> None:
        self._model, self._cells = guide.model, guide.cells
        self._discount = _DISCOUNT**guide.model.stride
        self._evidence, self._near = _evidence(guide)
        self._wear = np.ones(guide.tries.shape)
        self._endings = 1 - guide.model.onward(np.ones(len(guide.tries)))
        self._starts = guide.model.extension.vertices(starts)
        self._values, self._due = np.zeros(len(guide.tries)), 0
        self._solve()
        self._solve()  # The first knew nothing of what the starts are worth.

    def vertex(self, row: FloatArray) -> int:
        """Return the vertex of a state, or -1 if the model does not know it."""
        vertex = int(self._model.extension.vertices(row[None])[0])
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
        """Return the probe that leads soonest to a surprise, and count it as tried."""
        odds: FloatArray = 1 + 1e-6 * rng.random(len(self._wear[0]))
        odds = odds if offered is None else odds * offered
        if vertex < 0:
            return int(odds.argmax())
        if self._due <= 0:
            self._solve()
        surprises = _surprise(self._evidence[vertex])
        onward = (1 - surprises) * self._wear[vertex] * self._discount * self._onward[vertex]
        probe = int((odds * (surprises + onward + 1e-300)).argmax())
        near = slice(*self._near.indptr[vertex : vertex + 2])
        self._evidence[self._near.indices[near], probe] += self._near.data[near]
        self._wear[vertex, probe] *= _WEAR
        self._due -= 1
        return probe

    def _solve(self) -> None:
        model, surprises = self._model, _surprise(self._evidence)
        calm, moves = (1 - surprises) * self._wear, model.transitions
        restarts = self._endings * self._values[self._starts].mean()
        search = replace(
            model,
            transitions=with_entries(moves, moves.data * calm.ravel()[entry_rows(moves)]),
            rewards=surprises + calm * self._discount * restarts,
        )
        self._values = search.solve(_DISCOUNT, _PRECISION, self._values).max(axis=1)
        self._onward = model.onward(self._values) + restarts
        self._due = max(_LEAST_PERIOD, calm.size // _PAIRS_PER_PROBE)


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
    near = sparse.csr_array(cells.near @ cells.near)
    gaps = (extension.states[entry_rows(near)] - extension.states[near.indices]) * extension.scale
    return with_entries(near, np.exp(-np.square(gaps).sum(axis=1) / (_WIDTH * cells.spacing) ** 2))


def _surprise(evidence: Any) -> Any:
    return _DOUBT / (_DOUBT + evidence * evidence)
