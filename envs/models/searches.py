"""Searches of a model's graph: which states can end the episode, and which can circle for ever.

A row is one action of one state, its owner.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ...core.arrays import BoolArray, FloatArray, IntArray
from .canonical import Matrix
from .kernels import NONE, Indices, allocating, kernel, signed, subroutine, unsigned


class Graph(NamedTuple):
    """A model's moves in reverse, and room for searching through the `allowed` rows."""

    firsts: Indices
    sources: Indices
    """The rows that lead to state `s` are `sources[firsts[s]:firsts[s + 1]]`."""
    owners: Indices
    allowed: BoolArray
    ranks: Indices
    """After a search, each state's place in `queue`, or `NONE`."""
    queue: Indices


@allocating
def reversed_graph(starts: Indices, successors: Indices, owners: Indices, n_states: int) -> Graph:
    """Index sparse rows by successor. All rows are allowed, and no state is ranked."""
    firsts = np.empty(n_states + 2, np.uint32)
    sources = np.empty(len(successors), np.uint32)
    allowed = np.empty(len(owners), np.bool_)
    ranks = np.empty(n_states, np.uint32)
    firsts[:] = 0
    allowed[:] = True
    ranks[:] = NONE
    for k in range(starts[len(owners)]):
        firsts[successors[k] + 2] += 1
    for state in range(n_states):
        firsts[state + 2] += firsts[state + 1]
    for row in range(len(owners)):
        for k in range(starts[row], starts[row + 1]):
            slot = unsigned(successors[k] + 1)
            sources[firsts[slot]] = row
            firsts[slot] += 1
    return Graph(firsts, sources, owners, allowed, ranks, np.empty(n_states + 1, np.uint32))


def matrix_graph(matrix: Matrix, owners: IntArray | Indices, allowed: BoolArray) -> Graph:
    """Return the graph of a SciPy matrix, with a copy of `allowed`."""
    starts, successors, states = (
        array.astype(np.uint32) for array in (matrix.indptr, matrix.indices, owners)
    )
    graph = reversed_graph(starts, successors, states, matrix.shape[1])
    return graph._replace(allowed=allowed.copy())


@subroutine
def visit(graph: Graph, state: int, found: int) -> int:
    """Give a state the rank `found` unless it has one, and return how many states are ranked."""
    if graph.ranks[state] != NONE:
        return found
    graph.ranks[state] = found
    graph.queue[found] = state
    return found + 1


@subroutine
def breadth_first(graph: Graph, done: int, found: int) -> int:
    """Rank all that leads through allowed rows to `queue[done:found]`; return the new count."""
    while done < found < len(graph.ranks):
        state = graph.queue[done]
        done += 1
        for k in range(graph.firsts[state], graph.firsts[state + 1]):
            if graph.allowed[graph.sources[k]]:
                found = visit(graph, graph.owners[graph.sources[k]], found)
    return found


@kernel
def may_end(graph: Graph, terminations: FloatArray) -> int:
    """Rank the states that may end through allowed rows, nearest first, and count them."""
    graph.ranks[:] = NONE
    done = found = signed(0)
    for row in range(len(terminations)):
        if terminations[row] > 0 and graph.allowed[row]:
            found = visit(graph, graph.owners[row], found)
    return breadth_first(graph, done, found)


@kernel
def surely_end(graph: Graph, terminations: FloatArray) -> int:
    """Do the same for ending with probability 1, and forbid the rows that put that at risk."""
    while True:
        kept = trim(graph)
        if may_end(graph, terminations) == kept:
            return kept
        for row in range(len(terminations)):
            graph.allowed[row] &= graph.ranks[graph.owners[row]] != NONE


@kernel
def trim(graph: Graph) -> int:
    """Forbid rows until each leads only to states that keep one, and count those states."""
    firsts, sources, owners, allowed, counts, stack = graph
    n = len(counts)
    lost = done = 0
    counts[:] = 0
    for row in range(len(owners)):
        counts[owners[row]] += allowed[row]
    for state in range(n):
        stack[lost] = state
        lost += counts[state] == 0
    while done < lost < n:
        state = stack[done]
        done += 1
        for k in range(firsts[state], firsts[state + 1]):
            if allowed[sources[k]]:
                allowed[sources[k]] = False
                owner = stack[lost] = owners[sources[k]]
                counts[owner] -= 1
                lost += counts[owner] == 0
    return n - lost


def stays_put(matrix: Matrix, owners: IntArray | Indices) -> BoolArray:
    """Mark the rows that lead to no other state. Left in `trim`, each may cost a whole round."""
    entries = matrix.tocoo()
    moves = np.bincount(entries.row, owners[entries.row] != entries.col, len(owners))
    return np.asarray(moves == 0)


def end_components(
    matrix: Matrix, owners: IntArray | Indices, allowed: BoolArray
) -> tuple[BoolArray, IntArray]:
    """Return the `allowed` rows that stay in a maximal end component, and labels for the states.

    With one allowed row in each state, these are the closed classes of that policy.

    Args:
        matrix: the transitions.
        owners: the state of each row.
        allowed: rows that never end the episode.
    """
    n = matrix.shape[1]
    entries = matrix.tocoo()
    tails, heads = owners[entries.row], entries.col
    loops = allowed & stays_put(matrix, owners)
    graph = matrix_graph(matrix, owners, allowed & ~loops)
    while True:
        trim(graph)
        used = graph.allowed[entries.row]
        moves = sparse.csr_array((np.ones(used.sum()), (tails[used], heads[used])), (n, n))
        labels = csgraph.connected_components(moves, connection="strong")[1].astype(np.int64)
        leaving = entries.row[used & (labels[tails] != labels[heads])]
        if leaving.size == 0:
            return graph.allowed | loops, labels
        graph.allowed[leaving] = False
