"""Optimal total reward, one strongly connected component at a time."""

import numpy as np

from ....core.compiled import compiled
from ..precision import WORST_ERROR, good_enough
from ..rows import LARGEST_VALUE, ROUNDOFF, Optimum, Rows, kernel, signed
from .component import Component
from .iteration import SMALL, Effort, iterate
from .problem import Problem, local_goal, prepare, record
from .reachability import prefer_ending
from .room import Room, make_room
from .start import start
from .topological import Answers, no_answers, solve_lone_states, strong_components

_QUICK = Effort(products=8.0, rounds=500, sweeps=500)
_MAX_POLISHED = 200
"""After so many slow rescues, components are taken at the precision of their first attempt."""


def total_optimum(rows: Rows, gamma: float, tolerance: float, uncertainty: float = 0.0) -> Optimum:
    """Solve up to rounding. The policy ends its episodes wherever an optimal policy can.

    The bound also holds for any model whose numbers are within the share `uncertainty` of these.
    """
    answers = total_answers(rows, gamma, tolerance, uncertainty)
    error = _largest_error(answers)
    if not (error <= tolerance or error <= 2 * WORST_ERROR * np.abs(answers.values).max()):
        raise ValueError(
            f"the rewards cancel so closely that double precision gives the values only to within "
            f"{error:.3g}; scale the rewards down, or raise tolerance"
        )
    return Optimum(answers.values, answers.actions, error)


def total_answers(rows: Rows, gamma: float, tolerance: float, uncertainty: float = 0.0) -> Answers:
    """Do the same, and return all that is known of each state."""
    found, n_states, n_outcomes = strong_components(rows)
    answers = no_answers(rows.n_states)
    problem = Problem(rows.discounted(gamma), found, answers, tolerance, uncertainty)
    n_entries = int(_QUICK.products * n_outcomes) + min(n_states + 1, SMALL + 1) ** 2
    blank, room = make_room(n_states, rows.n_actions, n_outcomes, n_entries)
    place = rescues = 0
    while (place := _solve_components(problem, place, blank, room, _QUICK)) < rows.n_states:
        from .rescue.attempts import rescue

        rescue(problem, place, blank, room, rows, gamma)
        place += int(found.sizes[place])
        rescues += 1
        if rescues == _MAX_POLISHED:
            problem = problem._replace(tolerance=0.0)
    return answers


@compiled
def _solve_components(
    problem: Problem, place: int, blank: Component, room: Room, effort: Effort
) -> int:
    """Solve from `place` on, and return the place of the first component that resists.

    Its first state's error is then what was proven: infinite if nothing, NaN if no policy ends.
    """
    model, found, answers, tolerance, uncertainty = problem
    origins, graph, estimate = room[:3]
    while True:
        place = solve_lone_states(model, found, answers, place, uncertainty)
        if place == model.n_states or found.sizes[place] == 1:
            return place
        component, inherited = prepare(problem, place, blank, origins, graph, estimate.spare_policy)
        goal = local_goal(tolerance, inherited)
        error = start(component, graph, estimate.policy, estimate.values)
        scale = abs(estimate.values[0, 0])
        if error < np.inf:
            prefer_ending(component, origins, graph, estimate.policy)
        elif error == np.inf:
            error, scale = iterate(component, room, effort, goal)
        if not (good_enough(error, goal, scale) and scale < LARGEST_VALUE):
            answers.errors[found.order[place]] = error
            return place
        record(problem, place, origins, graph, estimate, inherited + error)
        place += signed(found.sizes[place])


@kernel
def _largest_error(answers: Answers) -> float:
    """Bound both the values' error and the policy's loss."""
    error = 0.0
    for state in range(len(answers.values)):
        error = max(error, 2 * answers.errors[state] + 4 * ROUNDOFF * abs(answers.values[state]))
    return error
