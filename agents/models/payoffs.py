"""What a step pays, and whether it ends the episode."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...bases.products.distances import Distances
from ...bases.products.factors import hinge_factors
from ...core.arrays import BoolArray, FloatArray
from ..experience import Steps
from ..fitting.corrections import Corrected, correct
from ..fitting.logistic import classify
from ..fitting.regression import Regression, Selection, linear_terms, quadratic_terms, regress
from .endings import Edge, Hazard, fit_hazard, is_edge, kinds_of_ending, where_seen

_ONGOING, _FINAL = Selection(rounds=5), Selection(rounds=1, limit=12)
_HOPE = 0.02  # How far a reward may exceed the best that was seen, as a share of their range.
_ENDING_RIDGE = 1e-3
# A blurred edge keeps a plan's distance from an ending that is a loss, but would fake a gain.
_BLURRED, _SHARP = 2.0, 0.25


@dataclass(frozen=True)
class Clipped:
    """A regression that is kept between `low` and `high`."""

    regression: Regression | Corrected
    low: float
    high: float

    def __call__(self, inputs: FloatArray) -> FloatArray:
        """Return the (batch,) rewards."""
        return np.minimum(np.maximum(self.regression(inputs)[:, 0], self.low), self.high)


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
    gaps: Distances,
    simulate: Callable[[], tuple[FloatArray, FloatArray]],
    most: int,
    gamma: float,
    rng: np.random.Generator,
) -> Payoffs:
    """Fit the rewards at the ends of episodes apart, since they are often far larger.

    Args:
        steps: the experience.
        codes: its actions, as columns.
        gaps: distances between columns.
        simulate: gives the states before and after each step, as the model would have them.
        most: how many of the first steps to regress on, besides a like number of endings.
        gamma: the discount.
        rng: draws the correction's batches.
    """
    size, ended, rewards = steps.rows.shape[1], steps.terminated, steps.rewards
    kept = np.union1d(np.arange(most), np.flatnonzero(ended)[:most])
    usual, inputs = ~ended | ended[kept].all(), _inputs(steps.rows, codes, steps.next_rows, gaps)
    periods = np.r_[gaps.periods, np.zeros(codes.shape[1]), gaps.periods]
    factors = hinge_factors(inputs[kept], periods=periods)
    terms = np.r_[
        quadratic_terms(factors, size + codes.shape[1]), linear_terms(factors, inputs.shape[1])
    ]

    def reward(kind: BoolArray, selection: Selection) -> Regression:
        own = kept[kind[kept]]
        return regress(factors, inputs[own], rewards[own, None], terms, selection)

    def ending(kind: BoolArray, drawn: FloatArray) -> Edge | Hazard:
        real, own = inputs[kept], kind[kept]
        odds = classify(factors, real, own, quadratic_terms(factors, size), _ENDING_RIDGE)
        if is_edge(odds, real, drawn[kept], own):
            is_loss = (rewards[kind] < rewards[usual].mean() / (1 - gamma)).any()
            box = where_seen(steps.next_rows, kind)
            return Edge(odds, _BLURRED) if is_loss else Edge(odds, _SHARP, box)
        # Only what is known before a step may count: a drawn impact may be a faster step's.
        return fit_hazard(drawn, size + np.arange(codes.shape[1] + size + len(gaps)), kind)

    endings = []
    if kinds := [kind for kind in kinds_of_ending(rewards, ended) if kind[kept].any()]:
        before, after = simulate()
        drawn = _inputs(before, codes, after, gaps)
        for kind in kinds:
            final = Clipped(reward(kind, _FINAL), rewards[kind].min(), rewards[kind].max())
            endings.append((ending(kind, drawn), final))
    ongoing = correct(reward(usual, _ONGOING), inputs[usual], rewards[usual, None], rng)
    low, high = rewards[usual].min(), rewards[usual].max()
    return Payoffs(gaps, Clipped(ongoing, 2 * low - high, high + _HOPE * (high - low)), endings)


def _inputs(
    rows: FloatArray, codes: FloatArray, next_rows: FloatArray, gaps: Distances
) -> FloatArray:
    before, after = (gaps(each) for each in (rows, next_rows))
    return np.concatenate([next_rows, codes, rows, before, next_rows - rows, after], axis=1)
