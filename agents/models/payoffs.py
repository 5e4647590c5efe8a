"""What a step pays, and whether it ends the episode."""

from dataclasses import dataclass

import numpy as np

from ...bases.products.factors import hinge_factors
from ...core.arrays import BoolArray, FloatArray
from ..experience import Steps
from ..fitting.logistic import classify
from ..fitting.regression import Regression, Selection, linear_terms, quadratic_terms, regress
from .distances import Distances, find_distances
from .endings import Edge, Hazard, fit_hazard, is_edge, kinds_of_ending

_ONGOING, _FINAL = Selection(rounds=5), Selection(rounds=1, limit=12)
_HOPE = 0.02  # How far a reward may exceed the best that was seen, as a share of their range.
_ENDING_RIDGE = 1e-3
# A blurred edge keeps a plan's distance from an ending that is a loss, but would fake a gain.
_BLURRED, _SHARP = 2.0, 0.25


@dataclass(frozen=True)
class Clipped:
    """A regression that is kept between `low` and `high`."""

    regression: Regression
    low: float
    high: float

    def __call__(self, inputs: FloatArray) -> FloatArray:
        """Return the (batch,) rewards."""
        return self.regression(inputs)[:, 0].clip(self.low, self.high)


@dataclass(frozen=True)
class Payoffs:
    """Regressions on the next state, the action, the state, the move and some distances.

    Attributes:
        gaps: the distances.
        ongoing: the reward of a step that does not end the episode.
        endings: the ways in which one may, each with its reward.
    """

    gaps: Distances
    ongoing: Clipped
    endings: list[tuple[Edge | Hazard, Clipped]]

    def __call__(
        self,
        rows: FloatArray,
        codes: FloatArray,
        next_rows: FloatArray,
        is_planning: bool,
        may_end: BoolArray,
    ) -> tuple[FloatArray, FloatArray]:
        """Return each step's expected reward, and its chance of ending."""
        inputs = _inputs(rows, codes, next_rows, self.gaps)
        rewards, onward = self.ongoing(inputs), np.ones(len(rows))
        for ending, final in self.endings:
            chances = may_end * ending.chances(inputs, is_planning)
            rewards += chances * (final(inputs) - rewards)
            onward *= 1 - chances
        return rewards, 1 - onward


def fit_payoffs(
    steps: Steps,
    codes: FloatArray,
    simulated: tuple[FloatArray, FloatArray],
    most: int,
    periods: FloatArray,
    gamma: float,
) -> Payoffs:
    """Fit the rewards at the ends of episodes apart, since they are often far larger.

    Args:
        steps: the experience.
        codes: its actions, as columns.
        simulated: the states before and after each step, as the model would give them.
        most: how many of the first steps to fit, besides a like number of endings.
        periods: those of the columns that wrap.
        gamma: the discount.
    """
    size, kinds = steps.rows.shape[1], kinds_of_ending(steps.rewards, steps.terminated)
    kept = np.union1d(np.arange(most), np.flatnonzero(steps.terminated)[:most])
    rows, _, rewards, next_rows, ended, *_ = steps.select(kept)
    usual = ~ended | ended.all()
    gaps = find_distances(
        rows[usual], next_rows[usual], codes[kept][usual], rewards[usual], periods
    )
    inputs = _inputs(rows, codes[kept], next_rows, gaps)
    factors = hinge_factors(inputs, periods=np.r_[periods, np.zeros(codes.shape[1]), periods])
    terms = np.r_[
        quadratic_terms(factors, size + codes.shape[1]), linear_terms(factors, inputs.shape[1])
    ]

    def reward(own: BoolArray, selection: Selection, below: float, above: float) -> Clipped:
        fit = regress(factors, inputs[own], rewards[own, None], terms, selection)
        return Clipped(fit, rewards[own].min() - below, rewards[own].max() + above)

    def ending(kind: BoolArray) -> Edge | Hazard:
        own, drawn = kind[kept], _inputs(simulated[0], codes, simulated[1], gaps)
        odds = classify(factors, inputs, own, quadratic_terms(factors, size), _ENDING_RIDGE)
        if is_edge(odds, inputs, drawn[kept], own):
            is_loss = (rewards[own] < rewards[usual].mean() / (1 - gamma)).any()
            return Edge(odds, _BLURRED if is_loss else _SHARP)
        # Only what is known before a step may count: a drawn impact may be a faster step's.
        return fit_hazard(drawn, size + np.arange(codes.shape[1] + size + len(gaps)), kind)

    spread = np.ptp(rewards[usual])
    endings = [
        (ending(kind), reward(kind[kept], _FINAL, 0, 0)) for kind in kinds if kind[kept].any()
    ]
    return Payoffs(gaps, reward(usual, _ONGOING, spread, _HOPE * spread), endings)


def _inputs(
    rows: FloatArray, codes: FloatArray, next_rows: FloatArray, gaps: Distances
) -> FloatArray:
    before, after = (gaps(each) for each in (rows, next_rows))
    return np.concatenate([next_rows, codes, rows, before, next_rows - rows, after], axis=1)
