"""Expected rewards until a goal, as model checkers define them.

To a model checker, a policy that may miss the goal is worth infinity. To `solve` it is worth what
it earns on the way. These functions reshape a model so that the two agree.
"""

import numpy as np

from ...core.arrays import BoolArray
from .kernels import NONE
from .pairs import Pairs, numbered_in_order, sure_moves
from .searches import end_components, matrix_graph, may_end, stays_put, surely_end, trim

_REMEDY = "pass surely=False (or --no-surely) to count the rewards of runs that never arrive"


def surely_ending(pairs: Pairs, initial: BoolArray, objective: str) -> tuple[Pairs, BoolArray]:
    """Return the model on the states whose expected reward is finite, and which those are."""
    graph = matrix_graph(pairs.transitions, pairs.states, pairs.terminations == 0)
    if trim(graph) == 0:
        return pairs, np.ones(pairs.n_states, bool)
    if objective == "min":
        graph.allowed[:] = (pairs.terminations > 0) | ~stays_put(pairs.transitions, pairs.states)
        surely_end(graph, pairs.terminations)
        finite = graph.ranks != NONE
    else:
        endless = graph.allowed.astype(float)
        graph.allowed[:] = True
        may_end(graph, endless)
        finite = graph.ranks == NONE
    if (infinite_starts := initial & ~finite).any():
        if objective == "max" and trim(graph._replace(allowed=_is_free(pairs))) == 0:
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


def _without_free_loops(pairs: Pairs) -> Pairs:
    """Collapse each end component without reward: one state takes its exits, the rest go there.

    The actions that this adds are numbered after all the others.
    """
    first_added = int(pairs.actions.max()) + 1
    inside, labels = end_components(pairs.transitions, pairs.states, _is_free(pairs))
    leaders = np.unique(labels, return_index=True)[1][labels]
    others = np.flatnonzero(leaders != np.arange(pairs.n_states))
    exits = pairs.select(~inside)
    moved = leaders[exits.states] != exits.states
    exits.states[:] = leaders[exits.states]
    exits.actions[moved] = first_added + numbered_in_order(exits.states[moved])
    return exits.extended(sure_moves(others, leaders[others], pairs.n_states, first_added))
