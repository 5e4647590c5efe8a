"""Renumbering a model's states by their distance from its rewards.

In that order a sweep carries values the whole way, and reads memory in sequence.
"""

import numpy as np

from ...core.arrays import FloatArray, IntArray
from .rows import Indices, Rows, frozen_rows, indices, kernel, unsigned


def reward_ranks(rows: Rows, promise: FloatArray) -> Indices:
    """Return each state's place in a backward search from the states of greatest `promise`."""
    n = rows.n_states
    targets = np.empty(len(rows.successors), np.uint32)
    ends = indices(n)
    firsts = indices(n + 2)
    predecessors = np.empty(_likely_moves(rows, targets, ends, firsts), np.uint32)
    _reverse(targets, ends, firsts, predecessors)
    sample = np.sort(promise[:: 1 + n // 64])
    goals = promise > sample[len(sample) // 2]
    if not 0 < np.count_nonzero(goals) <= n // 8:
        goals = promise == promise.max()
    queue = ends
    ranks = np.full(n, n, np.uint32)
    done = _search(firsts, predecessors, np.flatnonzero(goals), 0, queue, ranks)
    if done < n:
        rest = np.flatnonzero(ranks == n)
        _search(firsts, predecessors, rest[np.argsort(-promise[rest])], done, queue, ranks)
    return ranks


def renumbered(rows: Rows, ranks: Indices) -> Rows:
    """Return a copy of the model in which state `s` is called `ranks[s]`."""
    starts = np.empty_like(rows.starts)
    successors = np.empty_like(rows.successors)
    probabilities, rewards, terminations = map(np.empty_like, rows[2:5])
    copy = Rows(starts, successors, probabilities, rewards, terminations, *rows[5:])
    _renumber(rows, ranks, indices(rows.n_states + 1), copy)
    return frozen_rows(copy[:5], rows.n_states, rows.n_actions)


@kernel
def _likely_moves(rows: Rows, targets: Indices, ends: Indices, firsts: Indices) -> int:
    """List where each state is likely to go, and count the moves into each in `firsts[2:]`."""
    starts, successors, probabilities, _, _, n_states, n_actions = rows
    size = 0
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
        ends[state] = size
    for move in range(size):
        firsts[targets[move] + 2] += 1
    return size


@kernel
def _reverse(targets: Indices, ends: Indices, firsts: Indices, predecessors: Indices) -> None:
    """Leave the states that lead to `s` in `predecessors[firsts[s]:firsts[s + 1]]`."""
    for i in range(1, len(firsts)):
        firsts[i] += firsts[i - 1]
    begin = unsigned(0)
    for state in range(len(ends)):
        for move in range(begin, ends[state]):
            slot = targets[move] + 1
            predecessors[firsts[slot]] = state
            firsts[slot] += 1
        begin = ends[state]


@kernel
def _search(
    firsts: Indices,
    predecessors: Indices,
    seeds: IntArray,
    done: int,
    queue: Indices,
    ranks: Indices,
) -> int:
    """Rank all that leads to `seeds`: the first call starts from all at once, others in turn."""
    n = len(ranks)
    tail = done
    together = done == 0
    for i in range(len(seeds)):
        if ranks[seeds[i]] == n:
            queue[tail] = seeds[i]
            ranks[seeds[i]] = tail
            tail += 1
        while done < tail and not (together and i + 1 < len(seeds)):
            state = queue[done]
            done += 1
            for move in range(firsts[state], firsts[state + 1]):
                source = predecessors[move]
                if ranks[source] == n:
                    queue[tail] = source
                    ranks[source] = tail
                    tail += 1
    return done


@kernel
def _renumber(
    rows: Rows,
    ranks: Indices,
    offsets: Indices,
    copy: Rows,
) -> None:
    """Read in sequence and scatter the writes, which the processor need not wait for."""
    starts, successors, probabilities, rewards, terminations, n_states, n_actions = copy
    for state in range(n_states):
        size = rows.starts[(state + 1) * n_actions] - rows.starts[state * n_actions]
        offsets[ranks[state] + 1] = size
    for rank in range(n_states):
        offsets[rank + 1] += offsets[rank]
    starts[n_states * n_actions] = offsets[n_states]
    for state in range(n_states):
        first, end = rows.starts[state * n_actions], offsets[ranks[state]]
        for action in range(n_actions):
            old = unsigned(state * n_actions + action)
            new = ranks[state] * n_actions + action
            starts[new] = end + rows.starts[old] - first
            rewards[new] = rows.rewards[old]
            terminations[new] = rows.terminations[old]
        for k in range(first, rows.starts[(state + 1) * n_actions]):
            successors[end] = ranks[rows.successors[k]]
            probabilities[end] = rows.probabilities[k]
            end = unsigned(end + 1)
