"""Bellman backups on the counted model, with a value put on what has not been tried."""

from typing import Any

import numpy as np

from ...envs.arrays import FloatArray
from ...envs.compiled import compiled
from .counts import COUNT, FIRST_EDGE, NEXT_EDGE, REWARD, TARGET, VISITS


@compiled
def back_up(
    pairs: Any,
    edges: Any,
    values: Any,
    state: int,
    gamma: float,
    unknown: float,
    doubt: float,
    q: Any,
) -> float:
    """Fill `q` for one state, store its largest entry in `values`, and return the change.

    An untried action is worth `unknown`. So, with weight `doubt` / visits², is a tried one: its
    rarer outcomes may not have been seen yet. An `unknown` of -inf rules untried actions out, and
    a state with no other keeps its value.
    """
    best = -np.inf
    for action in range(len(q)):
        visits, value = pairs[state, action, VISITS], unknown
        if visits:
            onward, loops, edge = 0.0, 0.0, int(pairs[state, action, FIRST_EDGE])
            while edge:
                if edges[edge, TARGET] == state:
                    loops = edges[edge, COUNT]
                else:
                    onward += edges[edge, COUNT] * values[edges[edge, TARGET]]
                edge = edges[edge, NEXT_EDGE]
            total, unseen = pairs[state, action, REWARD] + gamma * onward, doubt / visits
            if unseen:
                total += unseen * unknown
            # A loop is solved outright, as if the action were repeated until it leaves.
            value = total / (visits + unseen - gamma * loops)
        q[action], best = value, max(best, value)
    if best == -np.inf:
        return 0.0
    change, values[state] = abs(best - values[state]), best
    return float(change)


@compiled
def sweep(
    pairs: Any,
    edges: Any,
    values: Any,
    gamma: float,
    unknown: float,
    doubt: float,
    tolerance: float,
    limit: int,
) -> int:
    """Sweep to and fro until no value moves by `tolerance`, or `limit` times. Return the count."""
    q, n = np.empty(pairs.shape[1]), len(values)
    for count in range(limit):
        largest = 0.0
        for index in range(n):
            state = index if count % 2 else n - 1 - index
            largest = max(largest, back_up(pairs, edges, values, state, gamma, unknown, doubt, q))
        if largest <= tolerance:
            return count + 1
    return limit


@compiled
def hopeful_action(
    pairs: Any,
    edges: Any,
    values: Any,
    state: int,
    gamma: float,
    unknown: float,
    doubt: float,
    draw: float,
) -> int:
    """Back up `state` and return its best action; the uniform `draw` breaks ties."""
    q = np.empty(pairs.shape[1])
    back_up(pairs, edges, values, state, gamma, unknown, doubt, q)
    best = np.flatnonzero(q == values[state])
    return int(best[int(draw * len(best))])


@compiled
def action_values(pairs: Any, edges: Any, values: Any, gamma: float) -> FloatArray:
    """Return Q of every tried action, one backup from `values`."""
    q = np.zeros((len(values), pairs.shape[1]))
    for state in range(len(values)):
        for action in range(pairs.shape[1]):
            if pairs[state, action, VISITS]:
                onward, edge = 0.0, int(pairs[state, action, FIRST_EDGE])
                while edge:
                    onward += edges[edge, COUNT] * values[edges[edge, TARGET]]
                    edge = edges[edge, NEXT_EDGE]
                total = pairs[state, action, REWARD] + gamma * onward
                q[state, action] = total / pairs[state, action, VISITS]
    return q
