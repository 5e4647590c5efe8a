"""A policy's value in the Markov chain that a log's counts give, and its sampling error.

This is the certainty-equivalence estimate, with its variance by the delta method.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lgmres, splu

from ...core.arrays import FloatArray
from .counts import Counts
from .intervals import margin
from .logs import Log

_NORMAL_POINT = 1.96
_PRIOR_STEPS = 2  # The weight of a pooled variance in each pair's; without it one step has none.
_LARGEST_FACTORED = 5_000  # States; the factors of a larger chain may fill the memory.


class Evaluation(NamedTuple):
    """One policy in the counted model."""

    value: float
    error: float
    """Half of the 95% interval that sampling alone gives."""
    targets: FloatArray
    """Each logged step's reward plus the discounted value of where it led."""
    uses: FloatArray
    """Each pair's discounted visits from the log's starts."""
    q_values: FloatArray
    """Each pair's mean target; 0 if it is untried."""
    variances: FloatArray
    """The variance of that mean."""


def evaluate(log: Log, counts: Counts, gamma: float) -> Evaluation:
    """Evaluate the policy that takes each pair with its `counts.chance`."""
    values, visits = _values_and_visits(log, counts, gamma)
    uses = visits[counts.pair_state] * counts.chance
    targets = log.rewards + gamma * ~log.terminated * values[counts.next_state]
    q_values, variances = _pair_statistics(counts, targets)
    # A random policy's chances are a sample too.
    advantages = (q_values - values[counts.pair_state]) * (counts.tries > 0)
    by_answers = (uses * visits[counts.pair_state]) @ advantages**2 / counts.n_answers
    step_error = _NORMAL_POINT * np.sqrt(uses**2 @ variances + by_answers)
    starts = values[counts.state[log.first]]
    start_error = margin(starts, len(starts) - 1) / np.sqrt(len(starts))
    error = float(np.hypot(step_error, start_error))
    return Evaluation(float(starts.mean()), error, targets, uses, q_values, variances)


def _values_and_visits(log: Log, counts: Counts, gamma: float) -> tuple[FloatArray, FloatArray]:
    """Return each state's value, and its discounted visits from the log's starts.

    An untried pair goes on as a step drawn from the whole log, by way of an extra, last state.
    """
    n_steps, size = len(log.rewards), counts.n_states + 1
    steps = np.arange(n_steps)
    weights = counts.chance[counts.pair] / counts.tries[counts.pair]
    own = sparse.csr_array((weights, (counts.state, steps)), shape=(size - 1, n_steps))
    draws = sparse.vstack([own, sparse.csr_array(np.full((1, n_steps), 1 / n_steps))], format="csr")
    arrivals = gamma * ~log.terminated, (steps, counts.next_state)
    moves = draws @ sparse.csr_array(arrivals, shape=(n_steps, size - 1))
    untried = np.bincount(counts.pair_state, counts.chance * (counts.tries == 0), size)
    system = sparse.eye_array(size) - sparse.hstack([moves, sparse.csr_array(untried[:, None])])
    start = np.bincount(counts.state[log.first], minlength=size) / log.first.sum()
    return _solve(system.tocsc(), draws @ log.rewards), np.maximum(
        _solve(system.T.tocsc(), start), 0
    )


def _solve(system: sparse.csc_array, right: FloatArray) -> FloatArray:
    if len(right) <= _LARGEST_FACTORED:
        return np.asarray(splu(system).solve(right), dtype=np.float64)
    solution, failed = lgmres(system, right, rtol=1e-9)
    if failed:
        raise RuntimeError("the values of the logged states did not converge; lower gamma")
    return np.asarray(solution, dtype=np.float64)


def _pair_statistics(counts: Counts, targets: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the pairs' means and their variances, moderated by their state's and the log's."""
    tries = np.maximum(counts.tries, 1)
    means = np.bincount(counts.pair, targets, len(tries)) / tries
    squares = np.bincount(counts.pair, (targets - means[counts.pair]) ** 2, len(tries))
    repeats = tries - 1
    overall = squares.sum() / repeats.sum() if repeats.any() else targets.var()
    by_state = np.bincount(counts.pair_state, squares) + _PRIOR_STEPS * overall
    by_state /= np.bincount(counts.pair_state, repeats) + _PRIOR_STEPS
    variances = (squares + _PRIOR_STEPS * by_state[counts.pair_state]) / (repeats + _PRIOR_STEPS)
    return means, variances / tries * (counts.tries > 0)
