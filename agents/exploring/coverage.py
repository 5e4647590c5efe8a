"""Exploration by optimism: head for the pairs of the graph about which least is known."""

from dataclasses import replace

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
        self._model = guide.model
        self._discount = _DISCOUNT**guide.model.stride
        self._evidence, self._near = self._weigh(guide.tries)
        self._wear = np.ones(guide.tries.shape)
        self._endings = 1 - guide.model.onward(np.ones(len(guide.tries)))
        self._starts = guide.model.extension.vertices(starts)
        self._values, self._due = np.zeros(len(guide.tries)), 0
        self._solve()
        self._solve()  # The first knew nothing of what the starts are worth.

    def vertex(self, row: FloatArray) -> int:
        """Return the vertex of a state, or -1 if the model does not know it."""
        return int(self._model.extension.vertices(row[None])[0])

    def has_untried(self, row: FloatArray) -> bool:
        """Tell whether some action was never taken in this very state."""
        vertex = self.vertex(row)
        return vertex < 0 or not self._evidence[vertex].all()

    def choose(
        self, vertex: int, offered: BoolArray | None, last: int, rng: np.random.Generator
    ) -> int:
        """Return the probe that leads soonest to a surprise, and count it as tried.

        Of untried probes the `last` one is kept to, since keeping on gets further than dithering.
        """
        odds: FloatArray = 1 + 1e-6 * rng.random(len(self._wear[0]))
        odds = odds if offered is None else odds * offered
        if vertex < 0:
            return int(odds.argmax())
        if self._due <= 0:
            self._solve()
        if not self._evidence[vertex, last]:
            odds[last] *= 1 + 1e-6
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

    def _weigh(self, tries: FloatArray) -> tuple[FloatArray, sparse.csr_array]:
        """Return each pair's evidence, and what a try at each vertex adds to that of the others."""
        return tries.copy(), sparse.eye_array(len(tries), format="csr")


class CellCoverage(Coverage):
    """The same where the vertices stand for `cells`, so that a try tells of its neighbours too."""

    def __init__(self, guide: Guide, starts: FloatArray, cells: Cells) -> None:
        self._cells = cells
        super().__init__(guide, starts)

    def vertex(self, row: FloatArray) -> int:
        """Return the cell of a state, or -1 if it is off the map."""
        vertex, extension = super().vertex(row), self._cells.extension
        gap = (row - extension.states[vertex]) * extension.scale
        return vertex if gap @ gap < (_BEYOND * self._cells.spacing) ** 2 else -1

    def has_untried(self, row: FloatArray) -> bool:
        """Say no: every state is new, so that is no reason to leave the policy."""
        return False

    def _weigh(self, tries: FloatArray) -> tuple[FloatArray, sparse.csr_array]:
        near, offered = _nearness(self._cells), tries < np.inf
        evidence = near.T @ np.where(offered, tries, 0)
        evidence += evidence.mean(axis=1, keepdims=True)
        # Cells are made as fine as the data allow, so only the rarest count as tried just once.
        unit = np.quantile(evidence, _RAREST) + 1e-3
        return np.where(offered, evidence / unit, np.inf), near / unit


def cover(guide: Guide, starts: FloatArray) -> Coverage:
    """Return the coverage that suits the guide's vertices."""
    return CellCoverage(guide, starts, guide.cells) if guide.cells else Coverage(guide, starts)


def _nearness(cells: Cells) -> sparse.csr_array:
    """Return how much a step from each cell tells of the cells up to two neighbours away."""
    extension = cells.extension
    near = sparse.csr_array(cells.near @ cells.near)
    gaps = (extension.states[entry_rows(near)] - extension.states[near.indices]) * extension.scale
    return with_entries(near, np.exp(-np.square(gaps).sum(axis=1) / (_WIDTH * cells.spacing) ** 2))


def _surprise(evidence: FloatArray) -> FloatArray:
    return _DOUBT / (_DOUBT + evidence * evidence)
