"""The methods for a component that is large or resists, in order of cost."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spilu

from ....envs.models.kernels import inlined
from ..discounted import Search
from ..krylov import krylov_room
from ..precision import LARGEST_VALUE, ROUNDOFF, WORST_ERROR, too_large
from ..rows import Rows
from .cancelling import not_finite, refuse_cycles, refuse_gains, solve_shaped
from .certificate import good_enough
from .component import Component, Estimate, blank_estimate, extract, record
from .decimals import solve_in_decimals
from .elimination import MAX_PRODUCTS, factorize, substitute
from .ending import policy_ends, start
from .iteration import COARSE, LOCAL, iterate
from .topological import Problem

SMALL = 100
"""Components of up to this size are always eliminated."""
_CHEAP_PRODUCTS = 8.0
"""What an elimination may cost for each outcome, before BiCGSTAB is the quicker."""
_SLIGHT_GAMMA = 1 - 1e-15
_SLIGHT_ROUNDS = 20
"""More seldom help: by then the discounted search has settled, or it cycles."""
_DECIMAL_PRODUCTS = 5e7
_OPTIONAL_DECIMAL_PRODUCTS = 3e5
"""The waits for more digits: in place of a refusal, and to meet the tolerance."""


@inlined
def quick_budget(rows: Rows) -> float:
    """Return what an elimination may cost in the first attempt."""
    return MAX_PRODUCTS if rows.n_states <= SMALL else _CHEAP_PRODUCTS * len(rows.successors)


def solve_component(problem: Problem, place: int, model: Rows, gamma: float) -> None:
    """Solve the component at `place` and record its answers, or raise `ValueError`.

    `model` is the problem's own before it was discounted.
    """
    component = extract(problem, place)
    n = component.rows.n_states
    estimate = blank_estimate(n)
    error = start(component, estimate)
    if error == np.inf:
        error, _ = iterate(component, estimate, quick_budget(component.rows), LOCAL, None)
    if error == np.inf and n > SMALL:
        error = _by_bicgstab(component, estimate)
    if not error < np.inf:
        refuse_cycles(component, component.rows.rewards >= 0, component.rows.rewards > 0)
        if np.isnan(error):
            reason = "its episode can neither end nor stop collecting reward"
            raise not_finite(component.members.min(), reason)
        refuse_gains(component, estimate)
        _reorder(problem, place, component)
        component = extract(problem, place)
        error = _by_elimination(component, estimate)
    if problem.uncertainty == 0 and not good_enough(error, component.goal, estimate.scale):
        budget = _OPTIONAL_DECIMAL_PRODUCTS if error < np.inf else _DECIMAL_PRODUCTS
        error = min(error, solve_in_decimals(problem, component, estimate, model, gamma, budget))
    if error == np.inf:
        raise ValueError(
            f"the value of state {component.members.min()} cannot be found in double precision: "
            f"episodes last too long among the {n:,} states that it can reach and return from, "
            f"which are too many for more digits; use a smaller gamma"
        )
    if not estimate.scale < LARGEST_VALUE:
        raise too_large()
    record(problem.answers, component, estimate, error)


def _by_bicgstab(component: Component, estimate: Estimate) -> float:
    """Go on with BiCGSTAB in place of elimination, and return the proven error."""
    rows = component.rows
    # Moves that scatter leave many close calls, and so many rounds. A slight discount gets through
    # them sooner, in plain doubles, but would chase ties into slow policies if lingering were free.
    scatters = len(rows.successors) > 2 * len(rows.rewards)
    if scatters and (rows.rewards[rows.terminations == 0] < 0).all():
        _guess_by_discounting(component, estimate)
    if not policy_ends(component, estimate.policy):
        start(component, estimate)
    nearest_first = component.graph.queue[:-1].copy()
    room = krylov_room(nearest_first, len(rows.successors))
    return iterate(component, estimate, 0.0, LOCAL, room)[0]


def _guess_by_discounting(component: Component, estimate: Estimate) -> None:
    rows = component.rows
    firsts = component.firsts.astype(np.int64)
    n_actions = int(np.diff(firsts).max())
    shifts = np.arange(rows.n_states) * n_actions - firsts[:-1]
    slots = np.arange(len(rows.rewards)) + shifts.take(component.graph.owners)
    search = Search(rows.padded(slots, n_actions), _SLIGHT_GAMMA, 0.0, 0.0)
    search.noise = 16 * ROUNDOFF
    values, actions, _ = search.run(None, _SLIGHT_ROUNDS)
    if np.isfinite(values).all():
        estimate.values[:, 0] = values
        estimate.policy[:] = firsts[:-1] + actions


def _reorder(problem: Problem, place: int, component: Component) -> None:
    """Put the component's states in order of least degree."""
    n = component.rows.n_states
    moves = component.rows.matrix().tocoo()
    tails = component.graph.owners[moves.row]
    links = sparse.csc_array((np.ones(moves.nnz), (tails, moves.col)), (n, n))
    # SciPy gives SuperLU's ordering only with a factor, so ask for one that drops everything.
    dominant = sparse.csc_array(links + (moves.nnz + 1) * sparse.eye_array(n))
    places = place + spilu(dominant, drop_tol=1, fill_factor=1, permc_spec="MMD_AT_PLUS_A").perm_c
    problem.found.places[component.members] = places
    problem.found.order[places] = component.members.copy()


def _by_elimination(component: Component, estimate: Estimate) -> float:
    """Start afresh with elimination at any bearable cost, and return the proven error."""
    rows = component.rows
    is_chain = len(rows.rewards) == rows.n_states
    inner = rows.rewards[rows.terminations == 0]
    # Rewards that may cancel are looked into before finer levels can chase their rounding.
    may_cancel = not is_chain and inner.min(initial=0) < 0 < inner.max(initial=0)
    for finest in (COARSE, LOCAL) if may_cancel else (LOCAL,):
        start(component, estimate)
        error, _ = iterate(component, estimate, MAX_PRODUCTS, finest, None)
        if error == np.inf:
            refuse_gains(component, estimate)
        if error == np.inf and finest == COARSE:
            error = solve_shaped(component, estimate)
        if error < np.inf:
            return error
    return _evaluate_chain(component, estimate) if is_chain else np.inf


def _evaluate_chain(component: Component, estimate: Estimate) -> float:
    """Evaluate the only policy that there is, and bound the error in advance (O'Cinneide).

    A value is a ratio of sums over spanning forests, each term with one number from each row. So
    the shares by which rounding changes the rows can only add up, however slow the chain is.
    """
    n = component.rows.n_states
    factors, work = factorize(component.rows, estimate.policy, MAX_PRODUCTS)
    if work < 0:
        return np.inf
    values, magnitudes, steps = component.rows.rewards.copy(), component.sizes.copy(), np.ones(n)
    for rewards in values, magnitudes, steps:
        substitute(factors, rewards)
    share = 16 * ROUNDOFF * int(factors.starts[n]) + 4 * n * component.rounding
    # Products that underflow are lost, which matters only to the longest episodes.
    error = float((share + 1e-300 * steps.max()) * magnitudes.max())
    estimate.values[:] = np.c_[values, np.zeros(n)]
    estimate.lingers[:] = component.risky.any()
    return error if error <= WORST_ERROR * estimate.scale else np.inf
