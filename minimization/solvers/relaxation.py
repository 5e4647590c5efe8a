"""Policy evaluation for models that mix quickly, where only the mean value converges slowly."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import FloatArray
from .rows import Indices, Rows, kernel, signed, unsigned

_NONE = 2**32 - 1
_REWARD, _LEAK, _LAG = range(3)
_MOST_SOLVED = 0.75
"""Solving for all of a near-certain loop would let that one state sway the mean."""


class _Copy(NamedTuple):
    """One row for each state, in a slot that its longest would fit."""

    held: Indices
    """The model's number for it."""
    spans: Indices
    successors: Indices
    weights: FloatArray
    terms: FloatArray
    """Its _REWARD, its _LEAK of value, and the _LAG by which a sweep reads old values."""


class Relaxation:
    """Gauss-Seidel sweeps over a compact copy of a policy's rows, with the mean extrapolated."""

    def __init__(self, rows: Rows) -> None:
        n = rows.n_states
        moves = np.empty_like(rows.successors), np.empty_like(rows.probabilities)
        held = np.full(n, _NONE, np.uint32)
        self._copy = _Copy(held, np.empty((n, 2), np.uint32), *moves, np.empty((n, 3)))

    def improve(
        self,
        rows: Rows,
        gamma: float,
        policy: Indices,
        values: FloatArray,
        goal: float,
        rate: float,
    ) -> bool:
        """Move `values` towards the policy's until a sweep changes them by less than `goal`.

        Return False, with `values` spoilt, once the changes shrink more slowly than by `rate`.
        """
        leverage = _gather(rows, gamma, policy, self._copy)
        return _relax(self._copy, leverage, values, goal, rate)


@kernel
def _gather(
    rows: Rows,
    gamma: float,
    policy: Indices,
    copy: _Copy,
) -> float:
    """Copy the rows that have changed, solved for their self-loops.

    Return by how much the mean value is short, per unit that a sweep raises it.
    """
    held, spans, successors, weights, terms = copy
    size = 0
    leaks = 0.0
    lags = 0.0
    for state in range(rows.n_states):
        if held[state] == _NONE:
            spans[state, 0] = size
            longest = 0
            for other in range(state * rows.n_actions, (state + 1) * rows.n_actions):
                longest = max(longest, signed(rows.starts[other + 1] - rows.starts[other]))
            size += longest
        if held[state] != policy[state]:
            row = held[state] = policy[state]
            stay = 0.0
            earlier = 0.0
            end = spans[state, 0]
            for k in range(rows.starts[row], rows.starts[row + 1]):
                stay += rows.probabilities[k] * (rows.successors[k] == state)
                earlier += rows.probabilities[k] * (rows.successors[k] < state)
            solved = min(stay, _MOST_SOLVED)
            unsolved = 1 - solved / stay if stay > solved else 0.0
            scale = 1 / (1 - gamma * solved)
            for k in range(rows.starts[row], rows.starts[row + 1]):
                successors[end] = rows.successors[k]
                mass = rows.probabilities[k] * (unsolved if rows.successors[k] == state else 1.0)
                weights[end] = gamma * scale * mass
                end = unsigned(end + 1)
            spans[state, 1] = end
            terms[state, _REWARD] = scale * rows.rewards[row]
            terms[state, _LEAK] = scale * (1 - gamma + gamma * rows.terminations[row])
            terms[state, _LAG] = 1 - gamma * scale * earlier
        leaks += terms[state, _LEAK]
        lags += terms[state, _LAG]
    return lags / leaks


@kernel
def _relax(
    copy: _Copy,
    leverage: float,
    values: FloatArray,
    goal: float,
    rate: float,
) -> bool:
    """Sweep with `values + shift` as the estimate, so that moving all values at once is free."""
    _, spans, successors, weights, terms = copy
    shift = 0.0
    change = np.inf
    allowed = np.inf
    while change > goal:
        change = 0.0
        drift = 0.0
        for state in range(len(values)):
            total = terms[state, _REWARD] - shift * terms[state, _LEAK]
            for k in range(spans[state, 0], spans[state, 1]):
                total += weights[k] * values[successors[k]]
            drift += total - values[state]
            change = max(change, abs(total - values[state]))
            values[state] = total
        shift += leverage * drift / len(values)
        if not change < allowed:
            return False
        allowed = rate * min(allowed, 16 * change)
    for state in range(len(values)):
        values[state] += shift
    return True
