"""The functions that values are made of: Laplacian eigenvectors, and products over columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from gymnasium.spaces import Box
from scipy import sparse

from ...bases.extensions.vertices import Lookup
from ...bases.graphs.builders import StateGraph
from ...bases.products.basis import ProductBasis
from ...bases.products.factors import laplacian_factors
from ...bases.products.terms import Factors, Products, single_factors
from ...core.arrays import FloatArray, IntArray
from ...core.spaces import ObservationCodec
from ..experience import Steps
from ..fitting.regression import Regression, Selection, linear_terms, quadratic_terms, regress
from ..states.circles import find_periods
from ..task import Spectrum
from ..values import LinearQ

EIGENVECTORS = 32
_COLUMN_EIGENVECTORS = 8
_LINE = ObservationCodec(Box(-np.inf, np.inf, (1,)))


@dataclass(frozen=True)
class Representation:
    """The `factors` are of a row's own columns, followed by the `eigenvectors` there."""

    graph: StateGraph
    eigenvalues: FloatArray
    eigenvectors: FloatArray
    factors: Factors

    def inputs(self, rows: FloatArray) -> FloatArray:
        """Return the rows, followed by the eigenvectors."""
        return np.hstack([rows, self.graph.extension.interpolate(self.eigenvectors, rows)])

    def fit(
        self,
        rows: FloatArray,
        targets: FloatArray,
        selection: Selection,
        like: object = None,
        trust: FloatArray | None = None,
    ) -> "Function":
        """Fit (n, outputs) `targets`, beginning with the terms of a function `like` the result."""
        terms = self._first_terms
        if isinstance(like, Function) and like.regression and like.representation is self:
            terms = np.r_[terms, like.regression.products.terms]
        return Function(
            self, regress(self.factors, self.inputs(rows), targets, terms, selection, trust)
        )

    @cached_property
    def plain(self) -> Products:
        """The features of a linear function: the constant and the columns."""
        return Products(
            self.factors, linear_terms(self.factors, self.graph.extension.states.shape[1])
        )

    def linear(self, weights: FloatArray, offset: FloatArray) -> "Function":
        """Return `offset + plain.features(rows) @ weights`."""
        regression = Regression(
            self.plain, weights.astype(np.float32), offset, np.ones(len(offset))
        )
        return Function(self, regression)

    @cached_property
    def _first_terms(self) -> IntArray:
        size = self.graph.extension.states.shape[1]
        return np.concatenate(
            [quadratic_terms(self.factors, size), single_factors(1 + len(self.factors.centre))]
        )


@dataclass(frozen=True)
class Function:
    """A `regression` in a representation, or a `table` on its vertices, or their sum."""

    representation: Representation
    regression: Regression | None = None
    table: FloatArray | None = None

    def __call__(self, rows: FloatArray) -> FloatArray:
        """Return the (batch, outputs) values."""
        extension = self.representation.graph.extension
        values: FloatArray | float = 0.0
        if self.regression:
            inputs, (columns, eigenvectors) = rows, self._needed
            if len(columns):
                inputs = np.empty((len(rows), columns[-1] + 1))
                inputs[:, : rows.shape[1]] = rows
                inputs[:, columns] = extension.interpolate(eigenvectors, rows)
            values = self.regression(inputs)
        if self.table is not None:
            values = values + extension.interpolate(self.table, rows)
        return np.asarray(values)

    @cached_property
    def _needed(self) -> tuple[IntArray, FloatArray]:
        """The eigenvectors that the regression reads: their input columns, and their table."""
        assert self.regression
        space, columns = self.representation, self.regression.products.columns
        size = space.graph.extension.states.shape[1]
        return columns[columns >= size], space.eigenvectors.take(
            columns[columns >= size] - size, axis=1
        )

    def beside(self, other: "Function") -> "Function":
        """Return the outputs of this regression and then of another in the same representation."""
        assert self.regression
        assert other.regression
        return Function(self.representation, self.regression.beside(other.regression))

    def mixed(self, shares: FloatArray) -> "Function":
        """Return the regression whose outputs are this one's times the matrix `shares`."""
        assert self.regression
        return Function(self.representation, self.regression.mixed(shares))

    def scaled(self, factor: float) -> "Function":
        """Return this function times `factor`."""
        own = self.regression
        regression = own and replace(own, offset=factor * own.offset, unit=factor * own.unit)
        return Function(
            self.representation, regression, None if self.table is None else factor * self.table
        )


def linear_values(parts: Sequence[Function], codec: ObservationCodec) -> LinearQ:
    """Return the sum of functions of one representation, as a basis and its weights.

    A part with one output is added to every output of the others.
    """
    space = parts[0].representation
    n, k = space.eigenvectors.shape
    regressions = [part.regression for part in parts if part.regression]
    tables = [part.table for part in parts if part.table is not None]
    width = max([table.shape[1] for table in tables] + [len(each.offset) for each in regressions])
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
    basis.extend(Products(space.factors, np.array(list(places))[k:]), bool(tables))
    if tables:
        weights = np.concatenate([weights, sum(tables, np.zeros((n, width)))])
    return LinearQ(basis, weights, codec)


def represent(graph: StateGraph, steps: Steps, spectrum: Spectrum) -> Representation:
    """Take the smoothest eigenvectors of the state graph, and of each column's own graph."""

    def along_column(weights: FloatArray, levels: FloatArray) -> FloatArray:
        column = StateGraph(sparse.csr_array(weights), Lookup(_LINE, levels[:, None]))
        return _eigenpairs(column, _COLUMN_EIGENVECTORS, spectrum)[1][:, 1:]

    eigenvalues, eigenvectors = _eigenpairs(graph, EIGENVECTORS, spectrum)
    factors = laplacian_factors(
        steps.rows, steps.next_rows, along_column, len(eigenvalues), find_periods(steps)
    )
    return Representation(graph, eigenvalues, eigenvectors, factors)


def _eigenpairs(graph: StateGraph, count: int, spectrum: Spectrum) -> tuple[FloatArray, FloatArray]:
    """Return up to `count` eigenpairs, with vectors of mean square 1."""
    n = graph.weights.shape[0]
    values, vectors = spectrum(graph, min(count, n), "random_walk")
    return values, np.ascontiguousarray(vectors * np.sqrt(n))
