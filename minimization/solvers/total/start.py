"""The first policy of a component, which its graph alone often proves optimal."""

import numpy as np

from ....core.arrays import FloatArray
from ..precision import TIE
from ..rows import LARGEST_VALUE, Indices, kernel
from .component import Component
from .reachability import Graph, head_for_the_end, search


@kernel
def start(component: Component, graph: Graph, policy: Indices, values: FloatArray) -> float:
    """Choose a policy that ends, and return the error of `values`; NaN if no policy ends.

    Where only ending pays and every state can end in the best way, all are worth that much, however
    long it takes, and the optimal rows are left allowed. Otherwise the error is infinite.
    """
    rows, firsts, sizes, rounding = component
    rewards = rows.rewards
    terminations = rows.terminations
    n = rows.n_states
    best = highest = -np.inf
    for row in range(firsts[n]):
        if terminations[row] > 0:
            best = max(best, rewards[row] / terminations[row])
            highest = max(highest, (rewards[row] + 2 * rounding * sizes[row]) / terminations[row])
        elif rewards[row] > 0:
            highest = np.inf
    lowest = best
    found = 0
    if abs(highest) < LARGEST_VALUE:
        for row in range(firsts[n]):
            graph.allowed[row] = rewards[row] >= terminations[row] * (best - TIE * abs(best))
            if graph.allowed[row] and terminations[row] > 0:
                lowest = min(lowest, (rewards[row] - 2 * rounding * sizes[row]) / terminations[row])
        found = search(component, graph)
        head_for_the_end(component, graph, policy)
    for state in range(n):
        values[state, 0] = best if found == n else 0.0
        values[state, 1] = 0.0
    if found == n:
        return max(highest - best, best - lowest)
    # The states that have a row so far keep it: it heads for the best ending.
    for row in range(firsts[n]):
        owner = graph.owners[row]
        graph.allowed[row] = found == 0 or graph.ranks[owner] >= n or row == policy[owner]
    if search(component, graph) < n:
        return np.nan
    head_for_the_end(component, graph, policy)
    return np.inf
