"""Howard's policy iteration on one component, among the policies that end.

From such a policy, strict improvement can lead to one that does not end only through a cycle that
gains on average, and then the values are infinite.
"""

from typing import NamedTuple

import numpy as np

from ..precision import WORST_ERROR, acceptable_error, add, advantage
from ..rows import Indices, kernel, signed, unsigned
from .certificate import enclose
from .component import NONE, Component
from .elimination import factorize
from .evaluation import COARSE, LOCAL, aim_widths, measure, solve_residuals, take_steps
from .reachability import Graph, can_circle, may_linger, prefer_ending, search
from .room import Estimate, Room

SMALL = 100
"""Components of up to this size are always eliminated."""
_MAX_STALLS = 5
_MAX_REFINEMENTS = 6
_ROUGH = 1e-3
_FINAL = 1e-5
"""How far BiCGSTAB shrinks a residual. Rougher values let noise switch to very slow policies."""
_SWEEPS = 3
"""Sweeps in a round. Each carries better actions further, at a third of an evaluation's cost."""


class Effort(NamedTuple):
    """How hard to try on a component."""

    products: float
    """What one elimination may cost for each outcome, before BiCGSTAB takes its place."""
    rounds: int
    sweeps: int
    """The most sweeps for each side of the certificate."""
    finest: int = LOCAL
    """The last level of detail to try."""


@kernel
def iterate(component: Component, room: Room, effort: Effort, goal: float) -> tuple[float, float]:
    """Improve the room's estimate until its error is proven acceptable, given the `goal`.

    Return the error, which is infinite if unproven, and the size of the values and rewards.
    """
    origins, graph, estimate, factors, krylov = room
    values, policy = estimate[:2]
    rows = component.rows
    n = rows.n_states
    budget = np.inf if n <= SMALL else effort.products * rows.starts[component.firsts[n]]
    factored = factorize(rows, policy, factors, budget) >= 0
    traps = n <= SMALL or can_circle(component, graph)
    switched = True
    level = signed(COARSE)
    stalls = 0
    scale = last_excess = np.inf
    for rounds in range(effort.rounds):
        # Elimination is accurate from nothing, and less so from the values of a slower policy.
        for state in range(n if factored and switched else 0):
            values[state, 0] = values[state, 1] = 0.0
        measure(component, estimate, level)
        stalls += not solve_residuals(component, room, factored, _ROUGH if switched else _FINAL)
        take_steps(estimate, n)
        residual, excess, scale = measure(component, estimate, level)
        stalls = stalls + (not switched and excess > 0.9 * last_excess) if excess > 1 else 0
        if stalls > _MAX_STALLS or not scale < np.inf:
            break
        noise = residual if excess > 1 else 0.0
        switched = False
        for sweep in range(_SWEEPS):
            backwards = sweep == 1 and rounds % 2 == 1
            if not _improve(component, estimate, krylov.order, factored, backwards, noise):
                break
            switched = True
        # Elimination fails on a policy that never ends, so only then is a search needed.
        if switched and not (factored and factorize(rows, policy, factors, budget) >= 0):
            trapped, switched = _undo_traps(component, graph, estimate) if traps else (False, True)
            factored = factored and trapped and factorize(rows, policy, factors, budget) >= 0
        last_excess = excess if excess > 1 else np.inf
        if switched or excess > 1:
            continue
        if may_linger(origins, graph, policy, n):
            _allow_ties(component, graph, estimate)
            if prefer_ending(component, origins, graph, policy):
                factored = factored and factorize(rows, policy, factors, budget) >= 0
        limit = acceptable_error(goal, scale) if level < LOCAL else WORST_ERROR * scale
        for refinement in range(_MAX_REFINEMENTS):
            if not aim_widths(component, estimate, refinement == 0, limit / (8 * scale)):
                break
            solve_residuals(component, room, factored, _ROUGH)
        error = enclose(component, estimate, limit, effort.sweeps)
        if error < np.inf or level == effort.finest:
            return error, scale
        level += 1
    return np.inf, scale


@kernel
def _improve(
    component: Component,
    estimate: Estimate,
    order: Indices,
    in_turn: bool,
    backwards: bool,
    noise: float,
) -> bool:
    """Switch to rows that gain more than `noise`, in a Gauss-Seidel sweep, and tell if any did.

    The states go `in_turn`, or else in `order`. Without a switch, no value changes.
    """
    rows, firsts, sizes, rounding = component
    values, policy, slacks = estimate[:3]
    n = rows.n_states
    switched = False
    for i in range(n):
        place = unsigned(n - 1 - i if backwards else i)
        state = place if in_turn else order[place]
        current = choice = policy[state]
        margin = slacks[state] + noise
        best = -np.inf
        rise = 0.0
        for row in range(firsts[state], firsts[state + 1]):
            gain, size = advantage(rows, values, state, row)
            score = gain + (margin if row == current else -rounding * (size + sizes[row]))
            if score > best:
                best = score
                rise = gain
                choice = row
        switched |= choice != current
        policy[state] = choice
        if switched:
            add(values, state, rise)
    return switched


@kernel
def _undo_traps(component: Component, graph: Graph, estimate: Estimate) -> tuple[bool, bool]:
    """If some states can no longer end, undo their switches and all changes of value.

    Tell whether there were any, and whether a switch remains.
    """
    values, policy, _, _, _, _, earlier_values, earlier_policy = estimate
    n = component.rows.n_states
    for row in range(component.firsts[n]):
        graph.allowed[row] = policy[graph.owners[row]] == row
    if search(component, graph) == n:
        return False, True
    switched = False
    for state in range(n):
        values[state, 0], values[state, 1] = earlier_values[state, 0], earlier_values[state, 1]
        if graph.ranks[state] == NONE:
            policy[state] = earlier_policy[state]
        switched |= policy[state] != earlier_policy[state]
    return True, switched


@kernel
def _allow_ties(component: Component, graph: Graph, estimate: Estimate) -> None:
    """Allow the rows that lose nothing that matters."""
    for row in range(component.firsts[component.rows.n_states]):
        state = graph.owners[row]
        gain, _ = advantage(component.rows, estimate.values, state, row)
        graph.allowed[row] = gain >= -2 * estimate.slacks[state]
