"""Expected rewards until a goal, as model checkers define them.

To a model checker, a policy that may miss the goal is worth infinity. To `solve` it is worth what
it earns on the way. These functions reshape a model so that the two agree.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ...core.arrays import BoolArray, IntArray
from ...core.compiled import compiled
from .pairs import Pairs, numbered_in_order, sure_moves

_REMEDY = "pass surely=False (or --no-surely) to count the rewards of runs that never arrive"


def surely_ending(pairs: Pairs, initial: BoolArray, objective: str) -> tuple[Pairs, BoolArray]:
    """Return the model on the states whose expected reward is finite, and which those are."""
    endless = _closed(pairs, pairs.terminations == 0)
    if not endless.any():
        return pairs, np.ones(pairs.n_states, bool)
    if objective == "min":
        finite = _can_end_surely(pairs)
    else:
        finite = ~_can_reach(pairs, np.ones(len(endless), bool), endless)
    if (infinite_starts := initial & ~finite).any():
        if objective == "max" and not _closed(pairs, _is_free(pairs)).any():
            # Every way to miss the goal keeps paying, which `solve` reports where it matters.
            return pairs, np.ones(pairs.n_states, bool)
        raise ValueError(
            f"from state {infinite_starts.argmax()}, {'every' if objective == 'min' else 'some'} "
            f"policy may miss the goal, so the expected reward until then is infinite; {_REMEDY}"
        )
    kept = pairs.select(finite[pairs.states] & (pairs.transitions @ ~finite == 0))
    numbers = np.cumsum(finite) - 1
    kept = kept._replace(states=numbers[kept.states], transitions=kept.transitions[:, finite])
    return _without_free_loops(kept), finite


def _is_free(pairs: Pairs) -> BoolArray:
    return np.asarray((pairs.terminations == 0) & (pairs.rewards == 0))


def _only_waits(pairs: Pairs) -> BoolArray:
    """Mark the pairs that surely stay put. Left in a search, each may cost it a whole round."""
    entries = pairs.transitions.tocoo()
    moves = np.bincount(entries.row, pairs.states[entries.row] != entries.col, len(pairs.states))
    return np.asarray((moves == 0) & (pairs.terminations == 0))


def _can_end_surely(pairs: Pairs) -> BoolArray:
    """Return the states from which some policy ends with probability 1."""
    allowed = _closed(pairs, ~_only_waits(pairs))
    while True:
        able = _can_reach(pairs, allowed, allowed & (pairs.terminations > 0))
        if able[pairs.states[allowed]].all():
            return able
        allowed = _closed(pairs, allowed & able[pairs.states])


def _can_reach(pairs: Pairs, allowed: BoolArray, targets: BoolArray) -> BoolArray:
    """Return the states from which `allowed` pairs may lead to one of the pairs `targets`."""
    backwards = _graph(pairs, allowed).T
    sources = np.unique(pairs.states[targets])
    steps = csgraph.dijkstra(backwards, indices=sources, unweighted=True, min_only=True)
    return np.isfinite(steps)


def _without_free_loops(pairs: Pairs) -> Pairs:
    """Collapse each end component without reward: one state takes its exits, the rest go there.

    The actions that this adds are numbered after all the others.
    """
    first_added = int(pairs.actions.max()) + 1
    pairs = pairs.select(~(_is_free(pairs) & _only_waits(pairs)))
    inside = _is_free(pairs)
    entries = pairs.transitions.tocoo()
    while True:
        inside = _closed(pairs, inside)
        labels = csgraph.connected_components(_graph(pairs, inside), connection="strong")[1]
        leaving = entries.row[labels[pairs.states[entries.row]] != labels[entries.col]]
        if not inside[leaving].any():
            break
        inside[leaving] = False
    leaders = np.unique(labels, return_index=True)[1][labels]
    others = np.flatnonzero(leaders != np.arange(pairs.n_states))
    exits = pairs.select(~inside)
    moved = leaders[exits.states] != exits.states
    exits.states[:] = leaders[exits.states]
    exits.actions[moved] = first_added + numbered_in_order(exits.states[moved])
    return exits.extended(sure_moves(others, leaders[others], pairs.n_states, first_added))


def _graph(pairs: Pairs, allowed: BoolArray) -> "sparse.csr_array[np.float64]":
    entries = pairs.transitions[allowed].tocoo()
    edges = pairs.states[allowed][entries.row].astype(entries.col.dtype), entries.col
    return sparse.csr_array((entries.data, edges), shape=(pairs.n_states, pairs.n_states))


def _closed(pairs: Pairs, allowed: BoolArray) -> BoolArray:
    """Return the most `allowed` pairs such that each leads only to states that keep one."""
    kept = allowed.copy()
    entering = pairs.transitions.tocsc()
    counts = np.bincount(pairs.states[kept], minlength=pairs.n_states)
    bounds = entering.indptr.astype(np.int64)
    sources = entering.indices.astype(np.int64)
    _trim(bounds, sources, pairs.states, counts, kept)
    return kept


@compiled
def _trim(
    bounds: IntArray, sources: IntArray, states: IntArray, counts: IntArray, kept: BoolArray
) -> None:
    emptied = [state for state in range(len(counts)) if counts[state] == 0]
    while emptied:
        state = emptied.pop()
        for pair in sources[bounds[state] : bounds[state + 1]]:
            if kept[pair]:
                kept[pair] = False
                counts[states[pair]] -= 1
                if counts[states[pair]] == 0:
                    emptied.append(states[pair])
