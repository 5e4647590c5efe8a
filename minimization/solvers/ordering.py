"""Renumbering a model's states by their distance from its rewards.

In that order a sweep carries values the whole way, and reads memory in sequence.
"""

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...envs.models.kernels import Indices, allocating, signed, unsigned
from ...envs.models.searches import breadth_first, reversed_graph, visit
from .rows import Rows


def reward_ranks(rows: Rows, promise: FloatArray) -> Indices:
    """Return each state's place in a backward search from the states of greatest `promise`."""
    sample = np.sort(promise[:: 1 + rows.n_states // 64])
    goals = promise > sample[len(sample) // 2]
    if not 0 < np.count_nonzero(goals) <= rows.n_states // 8:
        goals = promise == promise.max()
    return _search(rows, goals, np.arange(rows.n_states, dtype=np.uint32))


@allocating
def _search(rows: Rows, goals: BoolArray, states: Indices) -> Indices:
    """Search along the likely moves: from all `goals` at once, then from each state left."""
    starts, successors, probabilities, _, _, n_states, n_actions = rows
    targets = np.empty(len(successors), np.uint32)
    firsts = np.empty(n_states + 1, np.uint32)
    size = firsts[0] = 0
    for state in range(n_states):
        for action in range(n_actions):
            row = unsigned(state * n_actions + action)
            before = size
            least = 0.5 / (starts[row + 1] - starts[row])
            for _ in range(2):
                for k in range(starts[row], starts[row + 1]):
                    targets[unsigned(size)] = successors[k]
                    size += (probabilities[k] > least) & (successors[k] != state)
                if size > before:
                    break
                least *= 0.1
        firsts[state + 1] = size
    graph = reversed_graph(firsts, targets[:size], states, n_states)
    done = found = signed(0)
    for state in states:
        if goals[state]:
            found = visit(graph, state, found)
    for state in states:
        if done < found:
            done = breadth_first(graph, done, found)
        found = visit(graph, state, done)
    return graph.ranks
