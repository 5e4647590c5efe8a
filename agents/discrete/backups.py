"""Bellman backups on a model whose edges are those of `Tallies`."""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compiled import compiled
from .counts import NEXT, TARGET


class Model(NamedTuple):
    """Q(s, a) = (`gains`[s, a] + γ Σ `weights`[edge, a] V(target)) / `totals`[s, a].

    An action whose total is 0 is not offered, and a state with no other keeps its value. `ending`
    is the value of terminating.
    """

    first: IntArray
    links: IntArray
    weights: FloatArray
    gains: FloatArray
    totals: FloatArray
    gamma: float
    ending: float = 0.0


@compiled
def _back_up(model: Any, values: Any, state: int, q: Any) -> float:
    """Fill `q` for one state, store its largest entry in `values`, and return the change."""
    first, links, weights, gains, totals, gamma, ending = model
    for action in range(len(q)):
        q[action] = gains[state, action]
    edge, loop = first[state], 0
    while edge:
        target = links[edge, TARGET]
        if target == state:
            loop = edge
        else:
            onward = gamma * (values[target] if target >= 0 else ending)
            for action in range(len(q)):
                q[action] += weights[edge, action] * onward
        edge = links[edge, NEXT]
    # A loop is solved outright, as if each action were repeated until it leaves.
    best = -np.inf
    for action in range(len(q)):
        if totals[state, action]:
            best = max(best, q[action] / (totals[state, action] - gamma * weights[loop, action]))
    change = 0.0
    if best > -np.inf:
        change, values[state] = abs(best - values[state]), best
    for action in range(len(q)):
        total, stay = totals[state, action], gamma * weights[loop, action] * values[state]
        q[action] = (q[action] + stay) / total if total else -np.inf
    return change


@compiled
def _sweep(model: Any, values: Any, q: Any, tolerance: float, limit: int) -> int:
    n = len(values)
    for count in range(limit):
        largest = 0.0
        for index in range(n):
            state = index if count % 2 else n - 1 - index
            largest = max(largest, _back_up(model, values, state, q[state]))
        if largest <= tolerance:
            return count + 1
    return limit


def sweep(model: Model, values: FloatArray, tolerance: float, limit: int) -> tuple[FloatArray, int]:
    """Update `values` to and fro until none moves by `tolerance`, or `limit` times.

    Return Q, which is -inf where an action is not offered, and the number of sweeps.
    """
    q = np.empty((len(values), model.gains.shape[1]))
    return q, _sweep(tuple(model), values, q, tolerance, limit)


@compiled
def best_action(model: Any, values: Any, state: int, draw: float) -> int:
    """Back up one state of `tuple(model)`, and return its best action; `draw` breaks ties."""
    q = np.empty(model[3].shape[1])
    _back_up(model, values, state, q)
    best, start = 0, int(draw * len(q))
    for offset in range(len(q)):
        action = (start + offset) % len(q)
        if offset == 0 or q[action] > q[best]:
            best = action
    return best
