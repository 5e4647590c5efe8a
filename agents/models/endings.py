"""When episodes end: at an edge among the next states, or by chance where no edge shows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, xlogy

from ...bases.extensions.tree import Cut, Tree, find_leaves, grow_tree
from ...core.arrays import BoolArray, FloatArray, IntArray
from ..fitting.regression import Regression

# A blurred edge keeps a plan's distance from an ending that is a loss, but would fake a gain.
_BLURRED, _SHARP = 2.0, 0.25
_MAX_POOLS = 24
_PLACES = 24  # The thresholds that are tried along each input.
_EVIDENCE = 8.0  # The gain in log-likelihood that a cut needs.
_LEAST_ENDINGS = 10  # With fewer, an edge cannot be faulted, and rates would be mere guesses.


@dataclass(frozen=True)
class Edge:
    """A classifier's log-odds of ending, which planning divides by `softness`."""

    odds: Regression
    softness: float

    def chances(self, inputs: FloatArray, is_planning: bool) -> FloatArray:
        """Return the chance that each step ends so."""
        return np.asarray(expit(self.odds(inputs)[:, 0] / (self.softness if is_planning else 1)))


@dataclass(frozen=True)
class Hazard:
    """The share of the real steps that ended, in each leaf of a classification tree."""

    tree: Tree
    rates: FloatArray

    def chances(self, inputs: FloatArray, is_planning: bool) -> FloatArray:
        """Return the chance that each step ends so."""
        return self.rates[find_leaves(*self.tree, inputs)]


def edge_or_hazard(
    odds: Regression, simulated: FloatArray, causes: BoolArray, ended: BoolArray, is_loss: bool
) -> Edge | Hazard:
    """Keep a classifier of real steps only if it also tells which of their simulations should end.

    It may know an ending by a sign that no simulation gives, such as a speed of exactly 0.

    Args:
        odds: the classifier's log-odds.
        simulated: its inputs for the real steps, but with next states drawn from the model.
        causes: flags of the inputs that are known before a step. A hazard depends on no other,
            since a drawn impact may come from a step that was much faster.
        ended: which of the real steps ended.
        is_loss: whether ending pays less than going on.
    """
    misses = np.abs(ended - expit(odds(simulated)[:, 0])).sum()
    if misses < ended.sum() or ended.sum() < _LEAST_ENDINGS:
        return Edge(odds, _BLURRED if is_loss else _SHARP)

    def best_cut(members: IntArray) -> Cut | None:
        own = ended[members]
        if own.all() or not own.any():
            return None
        cut = max(
            _likeliest_cut(simulated[members, j], own, j) for j in np.flatnonzero(causes).tolist()
        )
        return cut if cut.urgent > _EVIDENCE else None

    tree = grow_tree(simulated, best_cut, _MAX_POOLS)
    pools = find_leaves(*tree, simulated)
    return Hazard(tree, np.bincount(pools, ended) / np.bincount(pools))


def kinds_of_ending(rewards: FloatArray, ended: BoolArray) -> list[BoolArray]:
    """Flag the endings, as two kinds if their rewards fall into two groups; the worse is last."""
    finals = np.sort(rewards[ended])
    gaps = np.diff(finals)
    if gaps.max(initial=0) <= gaps.sum() / 2:
        return [ended] if len(finals) else []
    is_better = rewards > finals[gaps.argmax()]
    return [ended & is_better, ended & ~is_better]


def _likeliest_cut(inputs: FloatArray, labels: BoolArray, column: int) -> Cut:
    values, marked = np.sort(inputs), np.sort(inputs[labels])
    some = marked[np.linspace(0, len(marked) - 1, _PLACES).astype(int)]
    places = np.r_[some, np.nextafter(some, -np.inf)]
    n, k = np.array([np.searchsorted(each, places, "right") for each in (values, marked)])
    gains = np.add(_likelihood(k, n), _likelihood(len(marked) - k, len(values) - n))
    best, whole = gains.argmax(), _likelihood(len(marked), len(values))
    return Cut(float(gains[best] - whole), column, places[best])


def _likelihood(hits: IntArray | int, count: IntArray | int) -> FloatArray:
    return np.asarray(xlogy(hits, hits) + xlogy(count - hits, count - hits) - xlogy(count, count))
