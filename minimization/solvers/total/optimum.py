"""Optimal total reward, one strongly connected component at a time."""

import numpy as np

from ....envs.models.kernels import allocating, signed
from ..precision import LARGEST_VALUE, ROUNDOFF, WORST_ERROR
from ..rows import Rows
from ..solution import Optimum
from .attempts import SMALL, quick_budget, solve_component
from .certificate import good_enough
from .component import blank_estimate, extract, record
from .ending import start
from .iteration import LOCAL, iterate
from .topological import Answers, Problem, solve_lone_states, strong_components

_LARGE = 500
"""Beside a component of this many states, the calls from Python take no time."""
_MAX_POLISHED = 200
"""After so many small components have resisted, the precision of a first attempt will do."""


def total_optimum(rows: Rows, gamma: float, tolerance: float, uncertainty: float = 0.0) -> Optimum:
    """Solve up to rounding. The policy ends its episodes wherever an optimal policy can.

    The bound also holds for any model whose numbers are within the share `uncertainty` of these.
    """
    answers = total_answers(rows, gamma, tolerance, uncertainty)
    values = answers.values[:, 0].copy()
    sizes = np.abs(values)
    error = 2 * float((answers.errors + 2 * ROUNDOFF * sizes).max())
    if not (error <= tolerance or error <= 2 * WORST_ERROR * sizes.max()):
        raise ValueError(
            f"the rewards cancel so closely that double precision gives the values only to within "
            f"{error:.3g}; scale the rewards down, or raise tolerance"
        )
    return Optimum(values, answers.actions, error)


def total_answers(rows: Rows, gamma: float, tolerance: float, uncertainty: float = 0.0) -> Answers:
    """Do the same, and return all that is known of each state."""
    n = rows.n_states
    found = strong_components(rows)
    answers = Answers(np.empty((n, 2)), np.empty(n), np.empty(n, np.int64), np.empty(n, np.bool_))
    problem = Problem(rows.discounted(gamma), found, answers, tolerance, uncertainty)
    place = resisted = 0
    while (place := _solve_easy_components(problem, place)) < n:
        solve_component(problem, place, rows, gamma)
        resisted += found.sizes[place] <= SMALL
        place += int(found.sizes[place])
        if resisted == _MAX_POLISHED:
            problem = problem._replace(tolerance=0.0)
    return answers


@allocating
def _solve_easy_components(problem: Problem, place: int) -> int:
    """Solve from `place` on, and return the place of a component that is large or resists."""
    while place < problem.model.n_states:
        place = solve_lone_states(problem, place)
        if place == problem.model.n_states:
            break
        size = signed(problem.found.sizes[place])
        if size >= _LARGE:
            break
        component = extract(problem, place)
        estimate = blank_estimate(size)
        error = start(component, estimate)
        scale = abs(estimate.values[0, 0])
        if error == np.inf:
            budget = quick_budget(component.rows)
            error, scale = iterate(component, estimate, budget, signed(LOCAL), None)
        if not (good_enough(error, component.goal, scale) and scale < LARGEST_VALUE):
            break
        record(problem.answers, component, estimate, error)
        place += size
    return place
