"""What to do with a component that the quick attempt could not prove, in order of cost."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spilu

from ...precision import WORST_ERROR, good_enough
from ...rows import LARGEST_VALUE, ROUNDOFF, Rows, too_large
from ..component import Component
from ..evaluation import COARSE, LOCAL
from ..iteration import Effort, iterate
from ..problem import Problem, record
from ..reachability import prefer_ending
from ..room import Room, make_room
from ..start import start
from ..topological import LAST
from .cancelling import refuse_gains, solve_shaped
from .decimals import decimal_optimum
from .task import MAX_PRODUCTS, Task, gains_for_ever, never_ends

# Limits, which trade the models that can be solved against the wait for a refusal.
_MAX_ENTRIES = 40_000_000
_MAX_ROUNDS = 300
_MAX_VISITS = 2e8
_DECIMAL_PRODUCTS = 5e7
_OPTIONAL_DECIMAL_PRODUCTS = 3e5


def rescue(
    problem: Problem, place: int, blank: Component, room: Room, model: Rows, gamma: float
) -> None:
    """Solve the component at `place` and record its answers, or raise `ValueError`.

    `model` is the problem's own before it was discounted.
    """
    if problem.found.sizes[place] == 1:
        raise _lone_refusal(problem.model, int(problem.found.order[place]))
    error = float(problem.answers.errors[problem.found.order[place]])
    task = Task(problem, place, blank, room)
    if np.isnan(error):
        raise never_ends(task.members.min())
    if error == np.inf:
        task.refuse_cycles(task.rewards >= 0, task.rewards > 0)
        refuse_gains(task)
        task = _reordered(task)
        error = _iterate_shaped(task)
    if error == np.inf:
        task = Task(problem, place, task.component, task.room)
        error = _iterate(task, LOCAL)
    if error == np.inf and task.n_rows == task.n_states:
        error = _eliminate(task)
    if problem.uncertainty == 0 and not good_enough(error, task.goal, task.scale):
        budget = _OPTIONAL_DECIMAL_PRODUCTS if error < np.inf else _DECIMAL_PRODUCTS
        error = min(error, _use_decimals(task, model, gamma, budget))
    if error == np.inf:
        raise ValueError(
            f"the value of state {task.members.min()} cannot be found in double precision: "
            f"episodes last too long among the {task.n_states:,} states that it can reach and "
            f"return from, which are too many for more digits; use a smaller gamma"
        )
    if not task.scale < LARGEST_VALUE:
        raise too_large()
    origins, graph, estimate = task.room[:3]
    record(problem, place, origins, graph, estimate, task.inherited + error)


def _lone_refusal(model: Rows, state: int) -> ValueError:
    rows = slice(state * model.n_actions, (state + 1) * model.n_actions)
    moves = model.matrix()[rows].tocoo()
    rewards = model.rewards[rows]
    leaves = (model.terminations[rows] > 0) & (rewards > -np.inf)
    leaves[moves.row[moves.col != state]] = True
    if (rewards[~leaves] > 0).any():
        return gains_for_ever(state)
    return too_large() if leaves.any() else never_ends(state)


def _reordered(task: Task) -> Task:
    """Return the task with its states in order of least degree, and room to eliminate them."""
    n = task.n_states
    problem = task.problem
    moves = task.matrix.tocoo()
    links = sparse.csc_array((np.ones(moves.nnz), (task.owners[moves.row], moves.col)), (n, n))
    # SciPy gives SuperLU's ordering only with a factor, so ask for one that drops everything.
    dominant = sparse.csc_array(links + moves.nnz * sparse.eye_array(n))
    places = spilu(dominant, drop_tol=1, fill_factor=1, permc_spec="MMD_AT_PLUS_A").perm_c
    task.members[places] = task.members.copy()
    problem.found.marks[task.members] = LAST - task.place - np.arange(n)
    n_entries = min(n * (n + 1), _MAX_ENTRIES)
    room = make_room(n, problem.model.n_actions, moves.nnz, n_entries)
    return Task(problem, task.place, *room)


def _effort(task: Task, finest: int) -> Effort:
    n_outcomes = task.matrix.nnz
    sweeps = int(np.clip(_MAX_VISITS / n_outcomes, 100, 2000))
    return Effort(MAX_PRODUCTS / n_outcomes, _MAX_ROUNDS, sweeps, finest)


def _iterate(task: Task, finest: int) -> float:
    """Start afresh with elimination, and return the proven error."""
    start(task.component, task.room.graph, task.policy, task.values)
    error, _ = iterate(task.component, task.room, _effort(task, finest), task.goal)
    if error == np.inf:
        refuse_gains(task)
    return error


def _iterate_shaped(task: Task) -> float:
    """Look for rewards that cancel, before finer levels of detail can chase their rounding."""
    rewards = task.rewards[~task.ends]
    if task.n_rows == task.n_states or not rewards.min(initial=0) < 0 < rewards.max(initial=0):
        return np.inf
    error = _iterate(task, COARSE)
    return error if error < np.inf else solve_shaped(task, _effort(task, LOCAL))


def _eliminate(task: Task) -> float:
    """Evaluate the only policy that there is, and bound the error in advance (O'Cinneide).

    A value is a ratio of sums over spanning forests, each term with one number from each row. So
    the shares by which rounding changes the rows can only add up, however slow the chain is.
    """
    n = task.n_states
    room = task.room
    values, magnitudes, steps = task.rewards.copy(), task.sizes.copy(), np.ones(n)
    if not task.eliminate(values, magnitudes, steps):
        return np.inf
    share = 16 * ROUNDOFF * int(room.factors.starts[n]) + 4 * n * task.component.rounding
    # Products that underflow are lost, which matters only to the longest episodes.
    error = float((share + 1e-300 * steps.max()) * magnitudes.max())
    task.values[:] = np.c_[values, np.zeros(n)]
    room.graph.allowed[:n] = True
    prefer_ending(task.component, room.origins, room.graph, room.estimate.policy)
    return error if error <= WORST_ERROR * task.scale else np.inf


def _use_decimals(task: Task, model: Rows, gamma: float, budget: float) -> float:
    precise = decimal_optimum(task, model, gamma, budget)
    if precise is None:
        return np.inf
    if not np.abs(precise.values).max() < LARGEST_VALUE:
        raise too_large()
    origins, graph, estimate = task.room[:3]
    task.values[:] = precise.values
    task.policy[:] = precise.policy
    graph.allowed[: task.n_rows] = precise.ties
    prefer_ending(task.component, origins, graph, estimate.policy)
    return precise.error
