"""The functions that values are made of: Laplacian eigenvectors, and products over columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from gymnasium.spaces import Box
from scipy import sparse

from ...bases.extensions.vertices import Lookup
from ...bases.graphs.builders import StateGraph
from ...bases.graphs.neighbor_graphs import unit_scale
from ...bases.products.basis import ProductBasis
from ...bases.products.blends import Blends
from ...bases.products.distances import Distances
from ...bases.products.factors import laplacian_factors
from ...bases.products.terms import Factors, Products, single_factors
from ...core.arrays import FloatArray, IntArray
from ...core.spaces import ObservationCodec
from ..experience import Steps
from ..fitting.regression import Regression, Selection, linear_terms, quadratic_terms, regress
from ..task import Spectrum
from ..values import LinearQ

EIGENVECTORS = 32
_COLUMN_EIGENVECTORS = 8
# How many eigenvectors a policy reads, of each column's graph and of the state graph, and at what
# weight beside the columns. More follow finer shapes, but also the noise of the rollouts.
_READ_ALONG, _READ_ACROSS = 2, 16
_ALONG, _ACROSS = 0.5, 0.3
_LINE = ObservationCodec(Box(-np.inf, np.inf, (1,)))


@dataclass(frozen=True)
class Representation:
    """The `factors` are of a row's own columns, followed by the `eigenvectors` there."""

    graph: StateGraph
    eigenvalues: FloatArray
    eigenvectors: FloatArray
    factors: Factors
    _smoothest: dict[int, FloatArray] = field(default_factory=dict, init=False, repr=False)

    def inputs(self, rows: FloatArray, reader: Products | None = None) -> FloatArray:
        """Return the rows, followed by the eigenvectors as far as `reader` needs them."""
        count = reader.reach - rows.shape[1] if reader else len(self.eigenvalues)
        if count <= 0:
            return rows
        if count not in self._smoothest:
            self._smoothest[count] = np.ascontiguousarray(self.eigenvectors[:, :count])
        smooth = self.graph.extension.interpolate(self._smoothest[count], rows)
        return np.concatenate([rows, smooth], axis=1)

    def blends(self, gaps: Distances, rows: FloatArray, fineness: float) -> Blends:
        """Return the inputs of a policy: the columns, and the smoothest eigenvectors of each graph.

        Args:
            gaps: distances to read as well.
            rows: states that give those their scale.
            fineness: from 0 to 1, how much the state graph's eigenvectors are to be trusted.
        """
        factors, size = self.factors, rows.shape[1]
        along = [np.flatnonzero(factors.curved & (factors.columns == j)) for j in range(size)]
        groups = (
            (linear_terms(factors, size)[1:, -1], 1.0),
            (np.concatenate([own[:_READ_ALONG] for own in along]), _ALONG),
            (
                1 + size + np.arange(len(self.eigenvalues))[1 : _READ_ACROSS * (fineness > 0)],
                _ACROSS * fineness,
            ),
        )
        terms = single_factors(len(factors.columns))[np.concatenate([own for own, _ in groups])]
        scale = np.concatenate([np.full(len(own), weight) for own, weight in groups])
        return Blends(
            Products(factors, terms), gaps, np.r_[scale, unit_scale(gaps.with_sides(rows))]
        )

    def fit(
        self,
        rows: FloatArray,
        targets: FloatArray,
        selection: Selection,
        trust: FloatArray | None = None,
    ) -> "Function":
        """Fit (n, outputs) `targets` on products of the factors."""
        inputs, terms = self.inputs(rows), self._first_terms
        return Function(self, regress(self.factors, inputs, targets, terms, selection, trust))

    @cached_property
    def _first_terms(self) -> IntArray:
        size = self.graph.extension.states.shape[1]
        return np.concatenate(
            [quadratic_terms(self.factors, size), single_factors(1 + len(self.factors.centre))]
        )


@dataclass(frozen=True)
class Function:
    """The sum of a `regression`, a `table` on the vertices, and blends times their weights.

    The last row of those weights is a constant.
    """

    representation: Representation
    regression: Regression | None = None
    table: FloatArray | None = None
    blended: tuple[Blends, FloatArray] | None = None

    def __call__(self, rows: FloatArray) -> FloatArray:
        """Return the (batch, outputs) values."""
        space, parts = self.representation, []
        if self.regression:
            parts.append(self.regression(space.inputs(rows, self.regression.products)))
        if self.table is not None:
            parts.append(space.graph.extension.interpolate(self.table, rows))
        if self.blended:
            blends, weights = self.blended
            parts.append(
                blends.features(space.inputs(rows, blends.products)) @ weights[:-1] + weights[-1]
            )
        return sum(parts[1:], parts[0])

    def scaled(self, factor: float) -> "Function":
        """Return this function times `factor`."""
        own = self.regression
        return Function(
            self.representation,
            own and replace(own, offset=factor * own.offset, unit=factor * own.unit),
            None if self.table is None else factor * self.table,
            self.blended and (self.blended[0], factor * self.blended[1]),
        )


def linear_values(parts: Sequence[Function], codec: ObservationCodec) -> LinearQ:
    """Return the sum of functions of one representation, as a basis and its weights.

    A part with one output is added to every output of the others. Only the first may have blends.
    """
    space = parts[0].representation
    n, k = space.eigenvectors.shape
    regressions = [part.regression for part in parts if part.regression]
    tables = [part.table for part in parts if part.table is not None]
    width = max(part(space.graph.extension.states[:1]).shape[1] for part in parts)
    eigenvectors = single_factors(1 + codec.size + k)[-k:]
    listed = [eigenvectors, single_factors(1), *(each.products.terms for each in regressions)]
    places = {term: 0 for terms in listed for term in map(tuple, terms.tolist())}
    places = {term: place for place, term in enumerate(places)}
    weights = np.zeros((len(places), width))
    for each in regressions:
        weights[[places[tuple(term)] for term in each.products.terms.tolist()]] += (
            each.weights * each.unit
        )
        weights[k] += each.offset
    vectors = space.eigenvectors / np.sqrt(n)
    basis = ProductBasis.from_graph(
        space.graph, space.eigenvalues, vectors, codec.space, normalized="random_walk"
    )
    blends = None
    if parts[0].blended:
        blends, own = parts[0].blended
        weights[k] += own[-1]
        weights = np.concatenate([weights, own[:-1]])
    basis.extend(Products(space.factors, np.array(list(places))[k:]), blends, bool(tables))
    if tables:
        weights = np.concatenate([weights, sum(tables, np.zeros((n, width)))])
    return LinearQ(basis, weights, codec)


def represent(
    graph: StateGraph, steps: Steps, spectrum: Spectrum, periods: FloatArray | None = None
) -> Representation:
    """Take the smoothest eigenvectors of the state graph, and of each column's own graph."""

    def along_column(weights: FloatArray, levels: FloatArray) -> FloatArray:
        column = StateGraph(sparse.csr_array(weights), Lookup(_LINE, levels[:, None]))
        return _eigenpairs(column, _COLUMN_EIGENVECTORS, spectrum)[1][:, 1:]

    eigenvalues, eigenvectors = _eigenpairs(graph, EIGENVECTORS, spectrum)
    factors = laplacian_factors(
        steps.rows, steps.next_rows, along_column, len(eigenvalues), periods
    )
    return Representation(graph, eigenvalues, eigenvectors, factors)


def _eigenpairs(graph: StateGraph, count: int, spectrum: Spectrum) -> tuple[FloatArray, FloatArray]:
    """Return up to `count` eigenpairs, with vectors of mean square 1."""
    n = graph.weights.shape[0]
    values, vectors = spectrum(graph, min(count, n), "random_walk")
    return values, np.ascontiguousarray(vectors * np.sqrt(n))
