"""Choosing policies that end the episode, from a component's graph alone."""

import numpy as np

from ....envs.models.kernels import NONE, Indices, kernel, subroutine
from ....envs.models.searches import may_end, surely_end
from ..precision import LARGEST_VALUE, TIE
from .component import Component, Estimate


@kernel
def start(component: Component, estimate: Estimate) -> float:
    """Choose a policy that ends, and return the error of the values; NaN if no policy ends.

    Where only ending pays and every state can end in the best way, all are worth that much, however
    long it takes. Otherwise the values are 0, and their error is infinite.
    """
    rewards = component.rows.rewards
    ends = component.rows.terminations
    graph = component.graph
    values, policy, _ = estimate
    doubt = 2 * component.rounding
    best = highest = -np.inf
    for row in range(len(rewards)):
        if ends[row] > 0:
            best = max(best, rewards[row] / ends[row])
            highest = max(highest, (rewards[row] + doubt * component.sizes[row]) / ends[row])
        elif rewards[row] > 0:
            highest = np.inf
    lowest = best
    found = 0
    if abs(highest) < LARGEST_VALUE:
        for row in range(len(rewards)):
            graph.allowed[row] = rewards[row] >= ends[row] * (best - TIE * abs(best))
            if graph.allowed[row] and ends[row] > 0:
                lowest = min(lowest, (rewards[row] - doubt * component.sizes[row]) / ends[row])
        found = may_end(graph, ends)
        _head_for_the_end(component, policy)
    for state in range(len(policy)):
        values[state, 0] = best if found == len(policy) else 0.0
        values[state, 1] = 0.0
    if found == len(policy):
        prefer_ending(component, estimate)
        return max(highest - best, best - lowest)
    # The states that have a row so far keep it: it heads for the best ending.
    for row in range(len(rewards)):
        owner = graph.owners[row]
        graph.allowed[row] = found == 0 or graph.ranks[owner] == NONE or row == policy[owner]
    if may_end(graph, ends) < len(policy):
        return np.nan
    _head_for_the_end(component, policy)
    return np.inf


@kernel
def prefer_ending(component: Component, estimate: Estimate) -> bool:
    """Switch to allowed rows that end the episode, surely where they can; tell if any did."""
    _, policy, lingers = estimate
    graph = component.graph
    allowed = graph.allowed
    stops = risks = False
    for state in range(len(policy)):
        stops |= component.stops[policy[state]]
        risks |= component.risky[policy[state]]
        lingers[state] = False
    if not risks:
        return False
    for row in range(len(allowed)):
        # A state that stops may move on to others that could, and none of them should then roam.
        if stops and component.stops[row] and allowed[row]:
            policy[graph.owners[row]] = row
        allowed[row] &= not component.stops[row]
    if stops:
        may_end(graph, component.rows.terminations)
        _head_for_the_end(component, policy)
    for row in range(len(allowed)):
        allowed[row] &= not component.risky[row]
    sure = surely_end(graph, component.rows.terminations)
    _head_for_the_end(component, policy)
    for state in range(len(policy)):
        lingers[state] = graph.ranks[state] == NONE
    return stops or sure > 0


@kernel
def policy_ends(component: Component, policy: Indices) -> bool:
    """Tell whether every state ends, and rank those that may."""
    component.graph.allowed[:] = False
    for row in policy:
        component.graph.allowed[row] = True
    return may_end(component.graph, component.rows.terminations) == len(policy)


@subroutine
def _head_for_the_end(component: Component, policy: Indices) -> None:
    """Give each state that the last search found the allowed row most likely to near the end."""
    rows = component.rows
    ranks = component.graph.ranks
    for state in range(rows.n_states):
        if ranks[state] == NONE:
            continue
        most = 0.0
        for row in range(component.firsts[state], component.firsts[state + 1]):
            progress = rows.terminations[row]
            for k in range(rows.starts[row], rows.starts[row + 1]):
                progress += rows.probabilities[k] * (ranks[rows.successors[k]] < ranks[state])
            if component.graph.allowed[row] and progress > most:
                most = progress
                policy[state] = row
