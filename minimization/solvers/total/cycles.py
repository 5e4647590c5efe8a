"""End components: the sets of states among which some policy can circle for ever."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ....core.arrays import BoolArray, IntArray
from ....envs.models.canonical import Matrix
from ..rows import indices
from .reachability import Graph, trim


def end_components(
    matrix: Matrix, owners: IntArray, allowed: BoolArray
) -> tuple[BoolArray, IntArray]:
    """Return the `allowed` rows that stay in a maximal end component, and labels for the states.

    With one allowed row in each state, these are the closed classes of that policy.

    Args:
        matrix: the transitions.
        owners: the state of each row.
        allowed: rows that never end the episode.
    """
    n_rows, n = matrix.shape
    sources = np.repeat(np.arange(n_rows), np.diff(matrix.indptr))
    tails, heads = owners[sources], matrix.indices
    # Left in, a row that only loops would stop `trim` at its state, and cost a round.
    loops = allowed & (np.bincount(sources, tails != heads, n_rows) == 0)
    kept = allowed & ~loops
    reverse = matrix.tocsc()
    lists = (x.astype(np.uint32) for x in (reverse.indptr, reverse.indices, owners))
    graph = Graph(next(lists), next(lists), next(lists), kept, indices(n), indices(n + 1))
    while True:
        trim(graph, n, n_rows)
        used = kept[sources]
        moves = sparse.csr_array((np.ones(used.sum()), (tails[used], heads[used])), (n, n))
        labels = csgraph.connected_components(moves, connection="strong")[1].astype(np.int64)
        leaving = sources[used & (labels[tails] != labels[heads])]
        if leaving.size == 0:
            return kept | loops, labels
        kept[leaving] = False
