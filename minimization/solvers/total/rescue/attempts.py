"""What to do with a component that the quick attempt could not prove, in order of cost."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spilu

from ...precision import WORST_ERROR, good_enough
from ...rows import LARGEST_VALUE, ROUNDOFF, Rows, too_large
from ..component import Component
from ..cycles import end_components
from ..elimination import factorize, substitute
from ..iteration import Effort, iterate
from ..problem import Problem, record
from ..reachability import prefer_ending
from ..room import Room, make_room
from ..start import start
from ..topological import LAST
from .decimals import decimal_optimum
from .task import Task, gains_for_ever, never_ends

CANCELLING = 1e-12
"""Rewards around a cycle that add up to less than this share of their size add up to nothing."""

# Limits, which trade the models that can be solved against the wait for a refusal.
_MAX_ENTRIES = 40_000_000
_MAX_PRODUCTS = 1e10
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
        _refuse_gains(task)
        task = _reordered(task)
        error = _iterate_thoroughly(task)
    if error == np.inf and task.n_rows == task.n_states:
        error = _eliminate(task)
    if problem.uncertainty == 0 and not good_enough(error, task.goal, _scale(task)):
        budget = _OPTIONAL_DECIMAL_PRODUCTS if error < np.inf else _DECIMAL_PRODUCTS
        error = min(error, _use_decimals(task, model, gamma, budget))
    if error == np.inf:
        raise ValueError(
            f"the value of state {task.members.min()} cannot be found in double precision: "
            f"episodes last too long among the {task.n_states:,} states that it can reach and "
            f"return from, which are too many for more digits; use a smaller gamma"
        )
    if not _scale(task) < LARGEST_VALUE:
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


def _scale(task: Task) -> float:
    return float(np.abs(task.values[:, 0]).max())


def _refuse_gains(task: Task) -> None:
    """Raise if the advantages show a cycle that gains. They do so whatever the values are."""
    gains, sizes = task.advantages()
    noise = CANCELLING * sizes + 64 * ROUNDOFF**2 * _scale(task)
    task.refuse_cycles(gains >= -noise, gains > 1e3 * noise)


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


def _iterate_thoroughly(task: Task) -> float:
    """Start afresh with elimination, and return the proven error."""
    component = task.component
    room = task.room
    n_outcomes = task.matrix.nnz
    sweeps = int(np.clip(_MAX_VISITS / n_outcomes, 100, 2000))
    effort = Effort(products=_MAX_PRODUCTS / n_outcomes, rounds=300, sweeps=sweeps)
    start(component, room.graph, room.estimate.policy, room.estimate.values)
    error, _ = iterate(component, room, effort, task.goal)
    if error < np.inf:
        return error
    _refuse_gains(task)
    gains, sizes = task.advantages()
    level = _cancelling_rows(task, gains, sizes)
    if not task.rewards[level].any():
        return np.inf
    # Shaped by the values, those rows pay nothing, and such cycles are no obstacle to a proof.
    potential = task.values[:, 0].copy()
    task.rewards[:] = np.where(level, 0, gains)
    task.sizes[:] = np.where(level, 0, sizes)
    task.values[:] = 0
    error, _ = iterate(component, room, effort, task.goal)
    task.values[:, 0] = potential + task.values.sum(axis=1)
    task.values[:, 1] = 0
    return float(error + task.n_states * np.abs(gains[level]).max() + 4 * ROUNDOFF * _scale(task))


def _cancelling_rows(task: Task, gains: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the rows on cycles whose rewards cancel, as those shaped by a potential do."""
    level = ~task.ends & (np.abs(gains) <= CANCELLING * np.abs(task.rewards).max())
    level, labels = end_components(task.matrix, task.owners, level)
    largest = np.zeros(task.n_states)
    np.maximum.at(largest, labels[task.owners[level]], np.abs(task.rewards[level]))
    noise = CANCELLING * largest[labels[task.owners]]
    level &= (np.abs(gains) <= noise) | (noise == 0)
    return end_components(task.matrix, task.owners, level)[0]


def _eliminate(task: Task) -> float:
    """Evaluate the only policy that there is, and bound the error in advance (O'Cinneide).

    A value is a ratio of sums over spanning forests, each term with one number from each row. So
    the shares by which rounding changes the rows can only add up, however slow the chain is.
    """
    n = task.n_states
    rows = task.component.rows
    room = task.room
    if factorize(rows, room.estimate.policy, room.factors, _MAX_PRODUCTS) < 0:
        return np.inf
    values = task.rewards.copy()
    magnitudes = task.sizes.copy()
    steps = np.ones(n)
    for rewards in values, magnitudes, steps:
        substitute(room.factors, n, rewards)
    share = 16 * ROUNDOFF * int(room.factors.starts[n]) + 4 * n * task.component.rounding
    # Products that underflow are lost, which matters only to the longest episodes.
    error = float((share + 1e-300 * steps.max()) * magnitudes.max())
    task.values[:] = np.c_[values, np.zeros(n)]
    room.graph.allowed[:n] = True
    prefer_ending(task.component, room.origins, room.graph, room.estimate.policy)
    return error if error <= WORST_ERROR * _scale(task) else np.inf


def _use_decimals(task: Task, model: Rows, gamma: float, budget: float) -> float:
    precise = decimal_optimum(task, model, gamma, budget)
    if precise is None:
        return np.inf
    if not np.abs(precise.values).max() < LARGEST_VALUE:
        raise too_large()
    origins, graph, estimate = task.room[:3]
    task.values[:] = precise.values
    estimate.policy[: task.n_states] = precise.policy
    graph.allowed[: task.n_rows] = precise.ties
    prefer_ending(task.component, origins, graph, estimate.policy)
    return precise.error
