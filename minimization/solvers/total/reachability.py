"""Which states of a component can end the episode or avoid doing so, and by which rows."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import BoolArray
from ..rows import Indices, kernel, signed, unsigned
from .component import NONE, Component, Origins


class Graph(NamedTuple):
    """A component's moves in reverse, and room for searching through the `allowed` rows."""

    firsts: Indices
    sources: Indices
    """The rows that lead to state `s` are `sources[firsts[s]:firsts[s + 1]]`."""
    owners: Indices
    allowed: BoolArray
    ranks: Indices
    """After `search`, the order in which states were found, or `NONE`."""
    queue: Indices


def graph_room(room: Component, origins: Origins) -> Graph:
    """Return room for searching any component that fits in `room`."""
    firsts, ranks, queue = np.empty((3, len(room.firsts) + 1), np.uint32)
    sources = np.empty_like(room.rows.successors)
    allowed = np.empty_like(origins.stops)
    return Graph(firsts, sources, origins.owners, allowed, ranks, queue)


@kernel
def reverse(component: Component, graph: Graph) -> None:
    """Index the component's rows by successor."""
    rows = component.rows
    firsts = graph.firsts
    n_rows = component.firsts[rows.n_states]
    for state in range(rows.n_states + 2):
        firsts[state] = 0
    for k in range(rows.starts[n_rows]):
        firsts[rows.successors[k] + 2] += 1
    for state in range(rows.n_states):
        firsts[state + 2] += firsts[state + 1]
    for row in range(n_rows):
        for k in range(rows.starts[row], rows.starts[row + 1]):
            slot = unsigned(rows.successors[k] + 1)
            graph.sources[firsts[slot]] = row
            firsts[slot] += 1


@kernel
def search(component: Component, graph: Graph) -> int:
    """Rank the states that may end through allowed rows, breadth first, and count them."""
    firsts, sources, owners, allowed, ranks, queue = graph
    n = component.rows.n_states
    for state in range(n):
        ranks[state] = NONE
    found = done = 0
    for row in range(component.firsts[n]):
        if component.rows.terminations[row] > 0 and allowed[row] and ranks[owners[row]] == NONE:
            queue[found] = owners[row]
            ranks[owners[row]] = found
            found += 1
    while done < found < n:
        state = queue[done]
        done += 1
        for k in range(firsts[state], firsts[state + 1]):
            if allowed[sources[k]] and ranks[owners[sources[k]]] == NONE:
                queue[found] = owners[sources[k]]
                ranks[owners[sources[k]]] = found
                found += 1
    return found


@kernel
def head_for_the_end(component: Component, graph: Graph, policy: Indices) -> None:
    """Give each state that `search` found the allowed row most likely to near the end."""
    rows = component.rows
    ranks = graph.ranks
    for state in range(rows.n_states):
        if ranks[state] == NONE:
            continue
        most = 0.0
        for row in range(component.firsts[state], component.firsts[state + 1]):
            progress = rows.terminations[row]
            for k in range(rows.starts[row], rows.starts[row + 1]):
                progress += rows.probabilities[k] * (ranks[rows.successors[k]] < ranks[state])
            if graph.allowed[row] and progress > most:
                most = progress
                policy[state] = row


@kernel
def trim(graph: Graph, n: int, n_rows: int) -> int:
    """Forbid rows until each leads only to states that keep one, and count those states."""
    firsts, sources, owners, allowed, counts, stack = graph
    lost = done = 0
    for state in range(n):
        counts[state] = 0
    for row in range(n_rows):
        counts[owners[row]] += allowed[row]
    for state in range(n):
        stack[lost] = state
        lost += counts[state] == 0
    while done < lost < n:
        state = stack[done]
        done += 1
        for k in range(firsts[state], firsts[state + 1]):
            if allowed[sources[k]]:
                allowed[sources[k]] = False
                owner = stack[lost] = owners[sources[k]]
                counts[owner] -= 1
                lost += counts[owner] == 0
    return n - lost


@kernel
def can_circle(component: Component, graph: Graph) -> bool:
    """Tell whether some policy never ends."""
    n = component.rows.n_states
    n_rows = signed(component.firsts[n])
    for row in range(n_rows):
        graph.allowed[row] = component.rows.terminations[row] == 0
    return trim(graph, n, n_rows) > 0


@kernel
def find_idle(component: Component, origins: Origins, graph: Graph, idle: Indices) -> bool:
    """Note in `idle` the actions that loop for ever at no reward, and tell whether any matter."""
    rows = component.rows
    n_rows = signed(component.firsts[rows.n_states])
    costs = ends = idles = False
    for row in range(n_rows):
        graph.allowed[row] = rows.rewards[row] == 0 and rows.terminations[row] == 0
        idles |= graph.allowed[row]
        costs |= rows.rewards[row] < 0
        ends |= rows.terminations[row] > 0
    if not idles or (ends and not costs) or trim(graph, rows.n_states, n_rows) == 0:
        return False
    for row in range(n_rows):
        if graph.allowed[row]:
            idle[graph.owners[row]] = origins.actions[row]
    return True


@kernel
def may_linger(origins: Origins, graph: Graph, policy: Indices, n_states: int) -> bool:
    """Tell whether the policy takes a risky row, and give every state a rank."""
    risks = False
    for state in range(n_states):
        risks |= origins.risky[policy[state]]
        graph.ranks[state] = state
    return risks


@kernel
def prefer_ending(component: Component, origins: Origins, graph: Graph, policy: Indices) -> bool:
    """Switch to allowed rows that end the episode, surely where they can; tell if any did.

    The states that may still linger are left with the rank `NONE`.
    """
    n = component.rows.n_states
    allowed = graph.allowed
    n_rows = signed(component.firsts[n])
    if not may_linger(origins, graph, policy, n):
        return False
    stops = False
    for state in range(n):
        stops |= origins.stops[policy[state]]
    for row in range(n_rows):
        # A state that stops may move on to others that could, and none of them should then roam.
        if stops and origins.stops[row] and allowed[row]:
            policy[graph.owners[row]] = row
        allowed[row] &= not origins.stops[row]
    if stops:
        search(component, graph)
        head_for_the_end(component, graph, policy)
    for row in range(n_rows):
        allowed[row] &= not origins.risky[row]
    while True:
        kept = trim(graph, n, n_rows)
        if search(component, graph) == kept:
            break
        for row in range(n_rows):
            allowed[row] &= graph.ranks[graph.owners[row]] != NONE
    head_for_the_end(component, graph, policy)
    return stops or kept > 0
