"""A policy's value from the logged steps that are exactly its own, for states that repeat."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.arrays import FloatArray
from .chains import Evaluation, evaluate
from .counts import Counts, avoided, count, missing_mass
from .intervals import NEGLIGIBLE, ValueEstimate, unbounded
from .logs import Log, RowPolicy

_LEAST_COVERAGE = 0.9  # Higher bounds fewer policies; lower leans more on the log's extremes.
_TIE_WIDTH = 2.0  # In standard errors. Wider removes more luck, and more of the real differences.
_SUSPICION = 4  # A power: higher spares a good policy that was not fitted, lower catches more.
_FEW_TRIES = 3  # Up to here, a fitted policy may like a pair for an outcome that has not shown.
_ROUNDING = 1e-9


class _Ties(NamedTuple):
    """A policy that shares each choice among the actions that the log cannot tell from it."""

    chance: FloatArray
    fitted: float
    """From 0 to 1: how steadily the real policy takes the action that was luckiest in a tie."""


def counted_estimate(log: Log, policy: RowPolicy, gamma: float) -> ValueEstimate:
    """Widen the sampling error for the winner's curse, and for the steps that the log lacks."""
    counts = count(log, policy)
    plain = evaluate(log, counts, gamma)
    uses, targets = plain.uses, plain.targets
    untried = float(uses[counts.tries == 0].sum())
    coverage = float(max(1 - untried / uses.sum(), 0))
    rounding = _ROUNDING * np.abs(targets).max()
    # If every logged step is worth the same, their range says nothing about any other step.
    uniform = np.ptp(targets) <= rounding
    novelty = missing_mass(counts)
    unknown = untried + uses @ novelty if uniform else uses @ avoided(counts)
    if coverage < _LEAST_COVERAGE or unknown > NEGLIGIBLE * uses.sum():
        return unbounded(plain.value, coverage)

    ties = _share_ties(counts, plain, rounding)
    shared = evaluate(log, counts._replace(chance=ties.chance), gamma)
    luck = ties.fitted * max(plain.value - shared.value, 0)
    doubtful = ties.fitted * float(uses @ (novelty * (counts.tries <= _FEW_TRIES)))
    returns = np.where(log.terminated, log.rewards, log.rewards / (1 - gamma))
    # An unknown step may also get nowhere, and so be taken again and again at the usual reward.
    stuck = 0.0 if log.terminated.all() else returns[~log.terminated].mean()
    steps = np.append(targets, stuck)
    low = plain.value - plain.error - luck - _at_stake(untried + doubtful, -steps, -returns)
    high = plain.value + plain.error + _at_stake(untried, steps, returns)
    return ValueEstimate(
        plain.value - luck, float(low - rounding), float(high + rounding), coverage
    )


def _at_stake(n_unknown: float, targets: FloatArray, returns: FloatArray) -> float:
    """Return what `n_unknown` discounted steps may gain over steps drawn from the log.

    A rare one is at most as good as the log's best. The more there are, the likelier it is that
    one leads to another, and that the policy stays for good where it earns the best `returns`.
    """
    one_step = targets.max() - targets.mean()
    for_good = max(returns.max() - targets.max(), 0)
    return float(min(n_unknown * one_step + n_unknown**2 * for_good, one_step + for_good))


def _share_ties(counts: Counts, plain: Evaluation, rounding: float) -> _Ties:
    """Find the winner's curse, without knowing where the policy came from.

    A policy that was fitted on the log wins nearly every tie, and owes that to luck. Any other
    loses its share of them.
    """
    noisy = np.flatnonzero(plain.variances > rounding**2)
    chosen = noisy[counts.chance[noisy] > 0]
    shape = len(counts.tries), counts.n_states
    places = sparse.csr_array((np.ones(len(noisy)), (noisy, counts.pair_state[noisy])), shape)
    row, rival = (places[chosen] @ places.T).nonzero()
    own = chosen[row]
    errors = np.sqrt(plain.variances[own] + plain.variances[rival])
    leads = (plain.q_values[own] - plain.q_values[rival]) / errors
    closeness = np.exp(-((leads / _TIE_WIDTH) ** 2) / 2) * counts.tries[rival]
    shares = counts.chance[own] * closeness / np.bincount(row, closeness)[row]
    chance = counts.chance.copy()
    chance[chosen] = 0
    chance += np.bincount(rival, shares, len(chance))
    wins = plain.uses[own] * shares * leads
    steadiness = max(wins.sum(), 0) / np.abs(wins).sum() if wins.any() else 0
    return _Ties(chance, float(steadiness**_SUSPICION))
