"""The answer of `estimate_value`."""

import math
from dataclasses import dataclass

from scipy import special

from ...core.arrays import FloatArray

NEGLIGIBLE = 1e-3
"""The share of a policy's steps that may be of a kind that nothing bounds."""


@dataclass(frozen=True)
class ValueEstimate:
    """A policy's expected discounted return, with a 95% interval from `low` to `high`.

    `coverage` is the share of the policy's steps, weighed by the discount, that the log supports.
    Where the log cannot bound the return, the interval is infinite and `value` is only a guess.
    """

    value: float
    low: float
    high: float
    coverage: float

    @property
    def width(self) -> float:
        """The length of the interval."""
        return self.high - self.low


def unbounded(value: float, coverage: float) -> ValueEstimate:
    """Return the estimate of a policy that does things whose outcome the log cannot tell."""
    return ValueEstimate(value, -math.inf, math.inf, coverage)


def margin(samples: FloatArray, freedom: int) -> float:
    """Return the deviation of `samples` times Student's 97.5% point, or 0 without any freedom."""
    return float(special.stdtrit(freedom, 0.975) * samples.std(ddof=1)) if freedom else 0.0
