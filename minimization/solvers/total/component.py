"""One strongly connected component as a model of its own, in which leaving ends the episode."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import BoolArray, FloatArray
from ....envs.models.kernels import NONE, Indices, allocating, kernel, signed, subroutine, unsigned
from ....envs.models.searches import Graph, reversed_graph, trim
from ..precision import LARGEST_VALUE, ROUNDOFF
from ..rows import Rows
from .topological import Answers, Problem

_CLIP = 1e10 * LARGEST_VALUE


class Component(NamedTuple):
    """The offered rows alone, solved for their self-loops, with what leaving earns as reward.

    Looping for ever at no reward is worth 0, so a state that can do so has a last row, "stop",
    that ends at no reward.
    """

    rows: Rows
    firsts: Indices
    """State `s` has the rows `firsts[s]:firsts[s + 1]`, so `rows.n_actions` is of no use."""
    sizes: FloatArray
    """The summed magnitudes of the terms of each row's reward."""
    rounding: float
    """The share of its terms by which a row's advantage may be wrong."""
    inherited: float
    """The error of the values beyond the component."""
    goal: float
    """The error that it may add to that."""
    members: Indices
    """The model's number for each state."""
    actions: Indices
    stops: BoolArray
    risky: BoolArray
    """The row stops, or may leave for a state that lingers."""
    graph: Graph


@allocating
def extract(problem: Problem, place: int) -> Component:
    """Return the component at `place`, once all that it leads to is solved."""
    idle = np.empty(signed(problem.found.sizes[place]), np.uint32)
    idle[:] = NONE
    component = _copy(problem, place, idle)
    return _copy(problem, place, idle) if _find_idle(component, idle) else component


@subroutine
def _find_idle(component: Component, idle: Indices) -> bool:
    """Note in `idle` the actions that loop for ever at no reward, and tell whether any matter."""
    rows = component.rows
    graph = component.graph
    costs = ends = idles = False
    for row in range(len(rows.rewards)):
        graph.allowed[row] = rows.rewards[row] == 0 and rows.terminations[row] == 0
        idles |= graph.allowed[row]
        costs |= rows.rewards[row] < 0
        ends |= rows.terminations[row] > 0
    if not idles or (ends and not costs) or trim(graph) == 0:
        return False
    for row in range(len(rows.rewards)):
        if graph.allowed[row]:
            idle[graph.owners[row]] = component.actions[row]
    return True


@allocating
def _copy(problem: Problem, place: int, idle: Indices) -> Component:
    model, found, answers, tolerance, uncertainty = problem
    n = len(idle)
    members = found.order[place : place + n]
    n_rows = n * (model.n_actions + 1)
    size = 0
    for state in members:
        first = state * model.n_actions
        size += signed(model.starts[first + model.n_actions] - model.starts[first])
    firsts = np.empty(n + 1, np.uint32)
    starts, successors = np.empty(n_rows + 1, np.uint32), np.empty(size, np.uint32)
    owners, actions = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    probabilities, rewards = np.empty(size, np.float64), np.empty(n_rows, np.float64)
    ends, sizes = np.empty(n_rows, np.float64), np.empty(n_rows, np.float64)
    stops, risky = np.empty(n_rows, np.bool_), np.empty(n_rows, np.bool_)
    stops[:] = False
    risky[:] = False
    row = end = starts[0] = firsts[0] = unsigned(0)
    inherited = 0.0
    longest = 0
    for member in range(n):
        state = members[member]
        for action in range(model.n_actions):
            source = unsigned(state * model.n_actions + action)
            reward = model.rewards[source]
            if reward == -np.inf:
                continue
            magnitude = abs(reward)
            leaving = model.terminations[source]
            inside = 0.0
            loops = False
            for k in range(model.starts[source], model.starts[source + 1]):
                successor = model.successors[k]
                chance = model.probabilities[k]
                if successor == state:
                    loops = True
                elif found.places[successor] >= place:
                    successors[end] = found.places[successor] - place
                    probabilities[end] = chance
                    inside += chance
                    end = unsigned(end + 1)
                else:
                    reward += chance * answers.values[successor, 0]
                    magnitude += chance * abs(answers.values[successor, 0])
                    leaving += chance
                    inherited = max(inherited, answers.errors[successor])
                    risky[row] |= answers.lingers[successor]
            moving = inside + leaving
            if moving == 0:
                successors[end] = member
                probabilities[end] = 1.0
                end = unsigned(end + 1)
            elif loops:
                reward = reward / moving
                magnitude = magnitude / moving
                leaving = leaving / moving
                for k in range(starts[row], end):
                    probabilities[k] /= moving
            rewards[row] = max(-_CLIP, min(reward, _CLIP))
            sizes[row] = min(magnitude, _CLIP)
            ends[row] = leaving
            owners[row] = member
            actions[row] = action
            longest = max(longest, signed(model.starts[source + 1] - model.starts[source]))
            row = unsigned(row + 1)
            starts[row] = end
        if idle[member] != NONE:
            rewards[row] = sizes[row] = 0.0
            ends[row] = 1.0
            owners[row] = member
            actions[row] = idle[member]
            stops[row] = risky[row] = True
            row = unsigned(row + 1)
            starts[row] = end
        firsts[member + 1] = row
    moves = starts[: row + 1], successors[:end], probabilities[:end]
    rows = Rows(*moves, rewards[:row], ends[:row], n, 0)
    graph = reversed_graph(rows.starts, rows.successors, owners[:row], n)
    rounding = uncertainty + (longest + 10) * ROUNDOFF
    goal = max((tolerance / 4 - inherited) / 4, inherited / 1024)
    origins = members, actions[:row], stops[:row], risky[:row]
    return Component(rows, firsts, sizes[:row], rounding, inherited, goal, *origins, graph)


class Estimate(NamedTuple):
    """The answers for a component so far. A policy holds a row for each state."""

    values: FloatArray
    policy: Indices
    lingers: BoolArray

    @property
    def scale(self) -> float:
        """The largest magnitude of a value."""
        return float(np.abs(self.values[:, 0]).max())


@allocating
def blank_estimate(n_states: int) -> Estimate:
    """Return room for an estimate."""
    values = np.empty((n_states, 2), np.float64)
    return Estimate(values, np.empty(n_states, np.uint32), np.empty(n_states, np.bool_))


@kernel
def record(answers: Answers, component: Component, estimate: Estimate, error: float) -> None:
    """Enter a component's answers among the model's."""
    for member in range(len(component.members)):
        state = component.members[member]
        answers.values[state, 0] = estimate.values[member, 0]
        answers.values[state, 1] = estimate.values[member, 1]
        answers.errors[state] = component.inherited + error
        answers.actions[state] = component.actions[estimate.policy[member]]
        answers.lingers[state] = estimate.lingers[member]
