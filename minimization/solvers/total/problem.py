"""Taking a component out of a model, and putting its answers back."""

from typing import NamedTuple

from ....core.compiled import compiled
from ..rows import Indices, Rows, inlined, kernel, signed
from .component import NONE, Component, Origins, extract
from .reachability import Graph, find_idle, reverse
from .room import Estimate
from .topological import Answers, Components


class Problem(NamedTuple):
    """A model, and how far it has been solved."""

    model: Rows
    found: Components
    answers: Answers
    tolerance: float
    uncertainty: float


@inlined
def local_goal(tolerance: float, inherited: float) -> float:
    """Return the error that a component may add to the one that it inherits."""
    return max((tolerance / 4 - inherited) / 4, inherited / 1024)


@compiled
def prepare(
    problem: Problem, place: int, blank: Component, origins: Origins, graph: Graph, idle: Indices
) -> tuple[Component, float]:
    """Return the component at `place`, indexed in `graph`, and the error that it inherits."""
    model, found, answers, _, uncertainty = problem
    starts, successors, probabilities, rewards, terminations, _, _ = blank.rows
    rows = Rows(
        starts, successors, probabilities, rewards, terminations, signed(found.sizes[place]), 0
    )
    for state in range(rows.n_states):
        idle[state] = NONE
    with_stops = False
    while True:
        rounding, error = extract(model, found, answers, place, idle, blank, origins, uncertainty)
        component = Component(rows, blank.firsts, blank.sizes, rounding)
        reverse(component, graph)
        if with_stops or not find_idle(component, origins, graph, idle):
            return component, error
        with_stops = True


@kernel
def record(
    problem: Problem, place: int, origins: Origins, graph: Graph, estimate: Estimate, error: float
) -> None:
    """Enter the answers of the component at `place`, after `prefer_ending`."""
    values, remainders, errors, actions, lingers = problem.answers
    for member in range(problem.found.sizes[place]):
        state = problem.found.order[place + member]
        values[state] = estimate.values[member, 0]
        remainders[state] = estimate.values[member, 1]
        errors[state] = error
        actions[state] = origins.actions[estimate.policy[member]]
        lingers[state] = graph.ranks[member] == NONE
