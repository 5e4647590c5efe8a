"""Which states can finish, and how: the graph questions behind undiscounted values."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ...core.arrays import BoolArray, IntArray
from .rows import Indices, Rows, indices, kernel


def ranks_towards(rows: Rows, allowed: BoolArray, targets: BoolArray) -> IntArray:
    """Rank the states by how few `allowed` rows may lead them to `targets`; `n` if none do."""
    n = rows.n_states
    kept = np.repeat(allowed, np.diff(rows.starts))
    owners = np.repeat(np.arange(n), np.diff(rows.starts[:: rows.n_actions]))
    heads = np.concatenate([rows.successors[kept], np.full(np.count_nonzero(targets), n)])
    tails = np.concatenate([owners[kept], np.flatnonzero(targets)])
    reverse = sparse.csr_array((np.ones(len(heads)), (heads, tails)), shape=(n + 1, n + 1))
    found = csgraph.breadth_first_order(reverse, n, return_predecessors=False)[1:]
    ranks = np.full(n, n)
    ranks[found] = np.arange(len(found))
    return ranks


def finishing_rows(rows: Rows, allowed: BoolArray) -> tuple[BoolArray, Indices]:
    """Return the states that may terminate through `allowed` rows, and a row that nears the end."""
    shape = n, n_actions = rows.n_states, rows.n_actions
    ending = allowed & (rows.terminations > 0)
    ranks = ranks_towards(rows, allowed, ending.reshape(shape).sum(axis=1) > 0)
    owners = np.repeat(np.arange(len(allowed)), np.diff(rows.starts))
    nearer = ranks[rows.successors] < ranks[owners // n_actions]
    progress = rows.terminations + np.bincount(owners, rows.probabilities * nearer, len(allowed))
    return ranks < n, rows.numbers(np.where(allowed, progress, -1).reshape(shape).argmax(axis=1))


def surely_finishing_rows(rows: Rows, allowed: BoolArray) -> tuple[BoolArray, Indices]:
    """Do the same for the states that can terminate with probability 1."""
    while True:
        allowed = closed_rows(rows, allowed)
        able, choices = finishing_rows(rows, allowed)
        kept = allowed & np.repeat(able, rows.n_actions)
        if np.array_equal(kept, allowed):
            return able, choices
        allowed = kept


def closed_rows(rows: Rows, allowed: BoolArray) -> BoolArray:
    """Return the most `allowed` rows such that each leads only to states that keep one."""
    kept, reverse = allowed.copy(), rows.matrix().tocsc()
    counts = kept.reshape(rows.n_states, rows.n_actions).sum(axis=1)
    firsts, sources = reverse.indptr.astype(np.uint32), reverse.indices.astype(np.uint32)
    _trim(firsts, sources, rows.n_actions, kept, counts, indices(rows.n_states))
    return kept


def trapped_states(rows: Rows, policy: Indices) -> BoolArray:
    """Return the states in the recurrent classes that `policy` never leaves or ends."""
    chain = rows.matrix()[policy]
    n_classes, labels = csgraph.connected_components(chain, connection="strong")
    sources = np.repeat(labels, np.diff(chain.indptr))
    closed = np.ones(n_classes, np.bool_)
    closed[sources[sources != labels[chain.indices]]] = False
    closed[labels[rows.terminations[policy] > 0]] = False
    return closed[labels]


def rows_mask(rows: Rows, policy: Indices) -> BoolArray:
    """Mark the rows that `policy` takes."""
    mask = np.zeros(len(rows.rewards), np.bool_)
    mask[policy] = True
    return mask


@kernel
def _trim(
    firsts: Indices,
    sources: Indices,
    n_actions: int,
    kept: BoolArray,
    counts: IntArray,
    stack: Indices,
) -> None:
    size = 0
    for state in range(len(counts)):
        if counts[state] == 0:
            stack[size] = state
            size += 1
    while size > 0:
        size -= 1
        lost = stack[size]
        for k in range(firsts[lost], firsts[lost + 1]):
            if kept[sources[k]]:
                kept[sources[k]] = False
                owner = sources[k] // n_actions
                counts[owner] -= 1
                if counts[owner] == 0:
                    stack[size] = owner
                    size += 1
