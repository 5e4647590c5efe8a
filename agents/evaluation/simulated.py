"""A policy's value by simulation in models of a log, for states that seldom repeat."""

import math
from typing import NamedTuple

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from .ensemble import N_MODELS, Ensemble, Step, halves
from .intervals import NEGLIGIBLE, ValueEstimate, margin, unbounded
from .logs import Log, RowPolicy

_STEPS = 4_000  # Simulated in each model. More lower the noise, and ask the policy more often.
_LEAST_RUNS = 2  # In each model, however little a late step counts.
_TAIL = 0.004  # The discount's weight that is left when the runs stop, and is extrapolated.
_LONGEST = 5_000  # Steps after which the runs stop, whatever weight is left.
_LEAST_COVERAGE = 0.5  # Higher bounds fewer policies; lower trusts the models further.
_MARGIN = 0.2  # Of a column's logged range: how far past it a run may go by ordinary chance.
_MOST_ESCAPED = 0.25  # The share of the runs that may go further; lower bounds fewer policies.
_DISTRUST = 0.3  # Of what the regression extrapolates. Every model blunts a peak in the same way.
_RIDGE_BIAS = 1e-6  # Of a reward: the least penalty keeps even an exact fit from being exact.


class _Sums(NamedTuple):
    """For each model, a run's mean discounted sums."""

    rewards: FloatArray
    steps: FloatArray
    extrapolated: FloatArray
    """What the regression adds to the rewards of the logged steps that it borrows from."""
    unsupported: FloatArray
    strays: FloatArray
    """Unsupported steps, of which those just beyond the support count only in part."""
    untried: FloatArray
    """Steps with a discrete action that the log never took."""
    escaped: FloatArray
    """No sum, but the share of the runs that ever left the logged range of a column."""


def simulated_estimate(
    log: Log, ensemble: Ensemble, policy: RowPolicy, gamma: float, rng: np.random.Generator
) -> ValueEstimate:
    """Take the interval from the spread of the models, and widen it for what they all may miss."""
    starts = np.flatnonzero(log.first)
    seen = halves(len(starts), rng) if len(starts) > 1 else np.ones((N_MODELS, 1), dtype=bool)
    n_runs = max(math.ceil(_STEPS * (1 - gamma)), _LEAST_RUNS)
    rounds = []
    spent = 0
    while spent < _STEPS / 2:  # Episodes that end early leave steps for further rounds.
        chosen = np.array([np.resize(rng.permutation(starts[own]), n_runs) for own in seen])
        means, cost = _run(log, ensemble, policy, gamma, chosen)
        rounds.append(means)
        spent += cost
    sums = _Sums(*np.mean(rounds, axis=0))
    value = float(sums.rewards.mean())
    coverage = float(1 - sums.unsupported.sum() / sums.steps.sum())
    untried = sums.untried.sum() > NEGLIGIBLE * sums.steps.sum()
    # Goals and limits lie at the extremes, so past those of the log anything may be paid.
    if coverage < _LEAST_COVERAGE or untried or sums.escaped.mean() > _MOST_ESCAPED:
        return unbounded(value, coverage)
    # Opposite halves come in pairs, so only half of the models are independent.
    error = margin(sums.rewards, N_MODELS // 2)
    error += _DISTRUST * abs(sums.extrapolated.mean())
    # A stray step may pay anything that the log did, or end the episode and pay nothing.
    error += sums.strays.mean() * np.ptp(np.append(log.rewards, 0))
    error += _RIDGE_BIAS * np.abs(log.rewards).max() * sums.steps.mean()
    return ValueEstimate(value, float(value - error), float(value + error), coverage)


def _run(
    log: Log, ensemble: Ensemble, policy: RowPolicy, gamma: float, starts: IntArray
) -> tuple[_Sums, int]:
    """Run from (models, runs) logged steps. Return the sums, and the steps that each model took."""
    states = log.states[starts]
    masks = None if log.masks is None else log.masks[starts]
    lowest, highest = log.states.min(axis=0), log.states.max(axis=0)
    slack = _MARGIN * (highest - lowest)
    alive: BoolArray = np.ones(starts.shape, dtype=bool)
    escaped: BoolArray = np.zeros(starts.shape, dtype=bool)
    sums = np.zeros((len(_Sums._fields) - 1, N_MODELS))
    lately = np.zeros_like(sums)
    weight = 1.0
    cost = 0
    for time in range(_LONGEST):
        # Later steps count for less, so fewer runs are spent on them.
        n_runs = max(math.ceil(starts.shape[1] * weight), _LEAST_RUNS)
        alive, escaped, states = alive[:, :n_runs], escaped[:, :n_runs], states[:, :n_runs]
        escaped |= ((states < lowest - slack) | (states > highest + slack)).any(axis=2)
        actions = np.tile(log.actions[0], (*alive.shape, 1))
        actions[alive] = policy(states[alive], None if masks is None else masks[:, :n_runs][alive])
        step = ensemble.step(states, actions)
        means = (_terms(log, step) * alive).mean(axis=2)
        sums += weight * means
        lately += (means - lately) * max(1 - gamma, 1 / (time + 1))
        weight *= gamma
        cost += n_runs
        alive = alive & ~log.terminated[step.borrowed]
        states = np.where(alive[:, :, None], step.next_states, states)
        masks = None if log.next_masks is None else log.next_masks[step.borrowed]
        if weight < _TAIL or not alive.any():
            break
    if alive.any():
        sums += weight / (1 - gamma) * lately
    return _Sums._make([*sums, escaped.mean(axis=1)]), cost


def _terms(log: Log, step: Step) -> FloatArray:
    """Return what `step` adds to each of the sums, in the order of `_Sums`."""
    beyond = np.clip(step.near.distance - 1, 0, 1)
    extrapolated = step.rewards - log.rewards[step.borrowed]
    ones = np.ones_like(beyond)
    return np.array([step.rewards, ones, extrapolated, beyond > 0, beyond, step.near.untried])
