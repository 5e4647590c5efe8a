"""Sparse regression on products of factors, which are grown and chosen by evidence.

This is Friedman's MARS with forward selection: a term that earns its place is multiplied by each
factor in turn to give new candidates. Each output keeps its own terms, so one that is exactly
linear stays so, and extrapolates.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...bases.products.terms import DEGREE, Factors, Products, single_factors
from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.compiled import vectorized

_MAX_PAIRS = 140
_UNSEEN = 0.1  # A variance that `sparse_slopes` adds, so that tiny errors are worth no term.
_MAX_NEW = 120  # Candidates a round, for all outputs together.
_MAX_SCREENED = 12  # Outputs that propose candidates in a round.


class Selection(NamedTuple):
    """How terms are chosen.

    Attributes:
        rounds: how often new candidates are grown.
        penalty: the gain in twice the log-likelihood that a term must bring for each factor.
        limit: the most terms for an output.
        precision: the share of an output's deviation that need not be explained.
        curvature: how many factors more a curved one counts for than a plain column.
    """

    rounds: int = 4
    penalty: float = 5.0
    limit: int = 40
    precision: float = 1e-3
    curvature: float = 0.0


@dataclass(frozen=True)
class Regression:
    """The function `offset + unit * (products.features(rows) @ weights)`."""

    products: Products
    weights: NDArray[np.float32]
    offset: FloatArray
    unit: FloatArray

    def __call__(self, rows: FloatArray) -> FloatArray:
        """Return the (batch, outputs) predictions."""
        values = self.products.combine(rows, self.weights)
        values *= self.unit
        values += self.offset
        return values


def linear_terms(factors: Factors, size: int) -> IntArray:
    """Return the constant, the first `size` columns, and the waves of those that wrap."""
    return single_factors(len(factors.columns))[~factors.curved & (factors.columns < size)]


def quadratic_terms(factors: Factors, size: int) -> IntArray:
    """Return `linear_terms`, and their products if those are few."""
    linear = linear_terms(factors, size)
    pairs = list(combinations_with_replacement(linear[:, -1], 2))
    return linear if len(pairs) > _MAX_PAIRS else np.pad(pairs, ((0, 0), (DEGREE - 2, 0)))


def regress(
    factors: Factors,
    rows: FloatArray,
    targets: FloatArray,
    terms: IntArray,
    selection: Selection,
    trust: FloatArray | None = None,
) -> Regression:
    """Fit (n, outputs) `targets` by weighted least squares.

    Args:
        factors: what terms are made of.
        rows: (n, size) inputs.
        targets: (n, outputs) values to fit.
        terms: the first candidates, besides the constant.
        selection: how terms are chosen.
        trust: (n,) weights of the rows.
    """
    root = np.ones(len(rows)) if trust is None else np.sqrt(trust / trust.mean())
    offset = root**2 @ targets / len(rows)
    unit = np.abs(targets - offset).max(axis=0)
    unit[unit <= 1e-12 * np.abs(offset)] = 0
    goals = np.divide(targets - offset, unit, out=np.zeros(targets.shape), where=unit > 0).T * root
    values = Products(factors, single_factors(len(factors.columns))).features(rows).T
    pool = _Pool(values.astype(np.float32), root, goals, factors.curved)
    pool.add(np.unique(np.r_[single_factors(1), terms], axis=0))
    weights = pool.select(selection)
    for _ in range(selection.rounds):
        if not pool.grow(weights, selection):
            break
        weights = pool.select(selection)
    used = np.count_nonzero(weights, axis=1) > 0
    used[0] = True
    return Regression(
        Products(factors, pool.terms[used]), weights[used].astype(np.float32), offset, unit
    )


def sparse_slopes(
    rows: FloatArray, targets: FloatArray, trust: FloatArray, penalty: float
) -> FloatArray:
    """Return the (size, outputs) slopes of a linear fit, zero for the columns that are left out.

    Args:
        rows: (n, size) inputs.
        targets: (n, outputs) values to fit, in which errors well under 1 do not matter.
        trust: (n,) weights of the rows.
        penalty: as in `Selection`.
    """
    both, count = np.column_stack([rows, targets]), trust.sum()
    centred = (both - both[0] - trust @ (both - both[0]) / count) * np.sqrt(trust)[:, None]
    design = np.column_stack([np.sqrt(trust), centred[:, : rows.shape[1]]])
    goals = centred[:, rows.shape[1] :]
    totals = np.square(goals).sum(axis=0) + _UNSEEN * count
    costs, limit = np.full(design.shape[1], penalty), 1 + int(count) // 5
    gram, moments = design.T @ design, goals.T @ design
    return _forward(gram, moments, totals, 0 * totals, costs, int(count), limit)[1:]


class _Pool:
    """The candidate terms, with their weighted values and inner products."""

    def __init__(
        self, values: NDArray[np.float32], root: FloatArray, goals: FloatArray, is_curved: BoolArray
    ) -> None:
        self._is_curved = is_curved
        self._values, self._root, self._goals = values, root, goals
        self._totals = np.square(goals).sum(axis=1)
        self.terms = np.empty((0, DEGREE), np.int64)
        self._design, self._gram = np.empty((0, len(root))), np.empty((0, 0))

    def add(self, terms: IntArray) -> None:
        new = self._evaluate(terms).astype(np.float64)
        across = self._design @ new.T
        self._gram = np.block([[self._gram, across], [across.T, new @ new.T]])
        self._design = np.concatenate([self._design, new])
        self.terms = np.concatenate([self.terms, terms])

    def select(self, selection: Selection) -> FloatArray:
        """Return the (terms, outputs) weights, which are zero for the terms left out."""
        curved = self._is_curved[self.terms].sum(axis=1)
        costs = selection.penalty * (
            np.count_nonzero(self.terms, axis=1) + selection.curvature * curved
        )
        floors = selection.precision**2 * self._totals
        moments = self._goals @ self._design.T
        limit = min(selection.limit, 1 + len(self._root) // 2)
        return _forward(self._gram, moments, self._totals, floors, costs, len(self._root), limit)

    def grow(self, weights: FloatArray, selection: Selection) -> bool:
        """Add the products of a chosen term and a factor that best match what is left to fit."""
        residuals = self._goals - weights.T @ self._design
        left = np.square(residuals).sum(axis=1)
        unfinished = np.flatnonzero(left > 2 * selection.precision**2 * self._totals)
        outputs = unfinished[:: -(-len(unfinished) // _MAX_SCREENED) or 1]
        chosen = (weights[:, outputs] != 0).any(axis=1)
        own = self.terms[chosen]
        # A term's factor may also be swapped for another.
        shorter = [np.pad(np.delete(own, i, 1), ((0, 0), (1, 0))) for i in range(1, DEGREE)]
        parents = np.concatenate([own, *shorter, single_factors(1)])
        parents = np.unique(parents[parents[:, 0] == 0], axis=0)
        design = self._evaluate(parents)
        squares = np.square(design)
        means = squares @ self._values.T
        norms = squares @ np.square(self._values).T
        norms *= np.float32(1.0001)
        norms -= np.square(means) / (means[:, :1] + np.float32(1e-20))
        costs = selection.penalty * (1 + np.count_nonzero(parents, axis=1))[:, None]
        known, new = set(map(tuple, self.terms.tolist())), []
        share = max(_MAX_NEW // max(len(outputs), 3), 1)
        for output in outputs:
            matches = (design * residuals[output].astype(np.float32)) @ self._values.T
            matches -= matches[:, :1] * means / (means[:, :1] + np.float32(1e-20))
            gains = np.square(matches) / (norms + 1e-20) * (len(self._root) / left[output]) / costs
            gains[:, 0] = 0
            best = np.argsort(-gains, axis=None)[: 4 * share]
            # A candidate's gain is understated here, since most of it is in the chosen terms.
            places = np.unravel_index(best[gains.flat[best] > 0.05], gains.shape)
            found = np.sort(np.column_stack([parents[places[0], 1:], places[1]]), axis=1)
            fresh = [
                term for term in dict.fromkeys(map(tuple, found.tolist())) if term not in known
            ]
            known.update(fresh[:share])
            new += fresh[:share]
        if new:
            self.add(np.array(new))
        return bool(new)

    def _evaluate(self, terms: IntArray) -> NDArray[np.float32]:
        product = self._values[terms[:, -1]] * self._root.astype(np.float32)
        for factors in terms.T[:-1]:
            if factors.any():
                product *= self._values[factors]
        return product


@vectorized
def _forward(
    gram: FloatArray,
    moments: FloatArray,
    totals: FloatArray,
    floors: FloatArray,
    costs: FloatArray,
    n: int,
    limit: int,
) -> FloatArray:
    """Choose terms one by one for each output, the constant first, by a pivoted Cholesky factor."""
    size = len(gram)
    weights = np.zeros((size, len(moments)))
    factor = np.empty((limit, size))
    chosen, gains = np.empty(limit, np.int64), np.empty(limit)
    for output in range(len(moments)):
        matches, norms, left = moments[output].copy(), np.diag(gram).copy(), totals[output]
        best = count = 0
        while best >= 0:
            root = np.sqrt(norms[best])
            chosen[count], gains[count] = best, matches[best] / root
            for term in range(size):
                factor[count, term] = gram[best, term] / root
            for earlier in range(count):
                overlap = factor[earlier, best] / root
                for term in range(size):
                    factor[count, term] -= overlap * factor[earlier, term]
            for term in range(size):
                matches[term] -= gains[count] * factor[count, term]
                norms[term] -= factor[count, term] ** 2
            left -= gains[count] ** 2
            count += 1
            best, most = -1, max(left, 0.0) / max(n - count, 1)
            if count < limit and left > floors[output]:
                for term in range(size):
                    if norms[term] > 1e-6 * gram[term, term]:
                        worth = matches[term] ** 2 / (norms[term] * costs[term])
                        if worth > most:
                            best, most = term, worth
        for place in range(count - 1, -1, -1):
            total = gains[place]
            for later in range(place + 1, count):
                total -= factor[place, chosen[later]] * weights[chosen[later], output]
            weights[chosen[place], output] = total / factor[place, chosen[place]]
    return weights
