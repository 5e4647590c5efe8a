"""How an action moves the state where nothing is in the way."""

from typing import NamedTuple

import numpy as np

from ...bases.products.factors import hinge_factors
from ...core.arrays import BoolArray, FloatArray, IntArray
from ..fitting.regression import Regression, Selection, quadratic_terms, regress

_STIFF, _FINE = Selection(rounds=0, penalty=50.0), Selection(rounds=2)
_OUTLYING = 5.5  # Times the median error, beyond which a step is a bounce or a jump.
_JUMP = 3.0  # Times the longest usual move.
_NEGLIGIBLE = 0.02  # Of a column's mean move.


class Motion(NamedTuple):
    """The fit of the moves.

    Attributes:
        trend: the move of each column, given the state's columns and then the action's.
        aims: (n, size) the move of each step by a stiff trend, which cannot bend to a wall.
        stopped: (n, size) flags of the moves that fell far short of that.
        jumped: (n, size) flags of the moves that were far longer than any usual one.
        negligible: (size,) errors that are too small to matter.
    """

    trend: Regression
    aims: FloatArray
    stopped: BoolArray
    jumped: BoolArray
    negligible: FloatArray


def fit_motion(
    inputs: FloatArray, moves: FloatArray, sample: IntArray, shares: FloatArray, periods: FloatArray
) -> Motion:
    """Fit by iteratively reweighted least squares, since a few bounces would bend the whole trend.

    Args:
        inputs: each step's state and action.
        moves: its change of state.
        sample: the steps to fit.
        shares: a weight for each of those, so that being stuck in one place does not prevail.
        periods: those of the state's columns that wrap.
    """
    rows, targets = inputs[sample], moves[sample]
    factors = hinge_factors(rows, periods=periods)
    terms = quadratic_terms(factors, rows.shape[1])
    negligible = _NEGLIGIBLE * np.abs(targets).mean(axis=0)

    def judge(trend: Regression) -> tuple[FloatArray, FloatArray]:
        """Return the errors that count as outlying, and each step's weight."""
        misses = np.abs(targets - trend(rows))
        usual = np.quantile(misses, 0.5, axis=0, weights=shares, method="inverted_cdf")
        outlying = _OUTLYING * (usual + negligible) + 1e-300
        return outlying, 1 / (1 + np.minimum(misses / outlying, 1e3).max(axis=1) ** 2)

    trust = np.ones(len(rows))
    for _ in range(3):
        trend = regress(factors, rows, targets, terms, _STIFF, shares * trust)
        outlying, trust = judge(trend)
    aims = trend(inputs)
    stopped = (aims - moves) * np.sign(aims) > np.maximum(outlying, np.abs(aims) / 2)
    longest = np.maximum(np.quantile(np.abs(aims[sample]), 0.95, axis=0), outlying)
    jumped = np.abs(moves - aims) > _JUMP * longest
    stopped &= ~jumped.any(axis=1, keepdims=True)
    unhindered = np.where((stopped | jumped)[sample].any(axis=1), 1e-3, 1.0)
    for _ in range(2):
        trend = regress(factors, rows, targets, terms, _FINE, trust * unhindered)
        terms, trust = np.r_[terms, trend.products.terms], judge(trend)[1]
    return Motion(trend, aims, stopped, jumped, negligible)
