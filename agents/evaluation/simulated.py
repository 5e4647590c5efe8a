"""A policy's value by simulation in models of a log, for states that seldom repeat."""

import math
from typing import NamedTuple

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from .ensemble import N_MODELS, Ensemble, halves
from .intervals import NEGLIGIBLE, ValueEstimate, margin, unbounded
from .logs import Log, RowPolicy

_STEPS = 4_000  # Simulated in each model. More lower the noise, and ask the policy more often.
_LEAST_RUNS = 2  # In each model, however little a late step counts.
_TAIL = 0.02  # The discount's weight that is left when the runs stop, and is extrapolated.
_LONGEST = 5_000  # Steps after which the runs stop, whatever weight is left.
_LEAST_COVERAGE = 0.5  # Higher bounds fewer policies; lower trusts the models further.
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
    if coverage < _LEAST_COVERAGE or sums.untried.sum() > NEGLIGIBLE * sums.steps.sum():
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
) -> tuple[FloatArray, int]:
    """Run from (models, runs) logged steps; return the rows of `_Sums`, and each model's steps."""
    states = log.states[starts]
    masks = None if log.masks is None else log.masks[starts]
    alive: BoolArray = np.ones(starts.shape, dtype=bool)
    sums = np.zeros((len(_Sums._fields), N_MODELS))
    weight = 1.0
    cost = 0
    for _ in range(_LONGEST):
        # Later steps count for less, so fewer runs are spent on them.
        runs = slice(None), slice(max(math.ceil(starts.shape[1] * weight), _LEAST_RUNS))
        alive = alive[runs]
        states = states[runs]
        actions = np.tile(log.actions[0], (*alive.shape, 1))
        actions[alive] = policy(states[alive], None if masks is None else masks[runs][alive])
        step = ensemble.step(states, actions)
        beyond = np.clip(step.near.distance - 1, 0, 1)
        terms = _Sums(
            rewards=step.rewards,
            steps=np.ones(alive.shape),
            extrapolated=step.rewards - log.rewards[step.borrowed],
            unsupported=np.ceil(beyond),
            strays=beyond,
            untried=step.near.untried.astype(np.float64),
        )
        means = (np.array(terms) * alive).mean(axis=2)
        sums += weight * means
        weight *= gamma
        cost += len(alive[0])
        alive = alive & ~log.terminated[step.borrowed]
        states = np.where(alive[:, :, None], step.next_states, states)
        masks = None if log.next_masks is None else log.next_masks[step.borrowed]
        if not alive.any():
            return sums, cost
        if weight < _TAIL:
            break
    return sums + weight / (1 - gamma) * means, cost
