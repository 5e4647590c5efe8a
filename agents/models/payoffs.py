"""What a step pays, and whether it ends the episode."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ...bases.products.factors import hinge_factors
from ...bases.products.terms import single_factors
from ...core.arrays import BoolArray, FloatArray, IntArray
from ..experience import Steps
from .distances import distances, find_distances
from .logistic import classify
from .regression import Regression, Selection, quadratic_terms, regress

_ONGOING, _FINAL = Selection(rounds=5), Selection(rounds=1, limit=12)
_HOPE = 0.02  # How far a reward may exceed the best that was seen, as a share of their range.
_SHARP = 0.25  # The softness that suits endings which the state mostly determines.
_ENDING_RIDGE = 1e-3


@dataclass(frozen=True)
class Payoffs:
    """Regressions on the next state, the action, the state, the move and some distances.

    Attributes:
        sides: the distances, as `distances` takes them.
        ending: the log-odds that a step ends the episode.
        sharpest: the least softness that the steps bear out.
        ongoing: the reward of a step that does not end it.
        final: the reward of one that does, or None if none did.
        ongoing_range: the least and greatest reward that `ongoing` may give.
        final_range: the same for `final`.
    """

    sides: IntArray
    ending: Regression
    sharpest: float
    ongoing: Regression
    final: Regression | None
    ongoing_range: tuple[float, float]
    final_range: tuple[float, float]

    def __call__(
        self,
        rows: FloatArray,
        codes: FloatArray,
        next_rows: FloatArray,
        softness: float,
        may_end: BoolArray,
    ) -> tuple[FloatArray, FloatArray]:
        """Return each step's expected reward, and its chance of ending."""
        inputs = _inputs(rows, codes, next_rows, self.sides)
        rewards = self.ongoing(inputs)[:, 0].clip(*self.ongoing_range)
        if self.final is None:
            return rewards, np.zeros(len(rows))
        endings = may_end * expit(self.ending(inputs)[:, 0] / softness)
        finals = self.final(inputs)[:, 0].clip(*self.final_range)
        return rewards + endings * (finals - rewards), endings


def fit_payoffs(steps: Steps, codes: FloatArray) -> Payoffs:
    """Fit the rewards at the ends of episodes apart, since they are often far larger."""
    rewards, ended, size = steps.rewards[:, None], steps.terminated, steps.rows.shape[1]
    ongoing = ~ended | ended.all()
    usual = steps.select(ongoing)
    sides = find_distances(usual.rows, usual.next_rows, codes[ongoing], usual.rewards)
    inputs = _inputs(steps.rows, codes, steps.next_rows, sides)
    factors = hinge_factors(inputs)
    terms = np.r_[quadratic_terms(size + codes.shape[1]), single_factors(inputs.shape[1] + 1)]
    ending = classify(factors, inputs, ended, quadratic_terms(size), _ENDING_RIDGE)
    is_determined = np.abs(expit(ending(inputs)[:, 0]) - ended).sum() < ended.sum()
    spread = np.ptp(usual.rewards)
    return Payoffs(
        sides,
        ending,
        _SHARP if is_determined else 1.0,
        regress(factors, inputs[ongoing], rewards[ongoing], terms, _ONGOING),
        regress(factors, inputs[ended], rewards[ended], terms, _FINAL) if ended.any() else None,
        (usual.rewards.min() - spread, usual.rewards.max() + _HOPE * spread),
        (rewards[ended].min(), rewards[ended].max()) if ended.any() else (0.0, 0.0),
    )


def _inputs(
    rows: FloatArray, codes: FloatArray, next_rows: FloatArray, sides: IntArray
) -> FloatArray:
    gaps = [distances(next_rows, sides), distances(rows, sides)] if len(sides) else []
    return np.concatenate([next_rows, codes, rows, next_rows - rows, *gaps], axis=1)
