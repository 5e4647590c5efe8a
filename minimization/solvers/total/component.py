"""One strongly connected component as a model of its own, in which leaving ends the episode."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import BoolArray, FloatArray
from ..rows import LARGEST_VALUE, ROUNDOFF, Indices, Rows, kernel, signed, unsigned
from .topological import LAST, Answers, Components

NONE = 2**32 - 1
_CLIP = 1e10 * LARGEST_VALUE


class Component(NamedTuple):
    """The offered rows alone, solved for their self-loops, with what leaving earns as reward.

    Looping for ever at no reward is worth 0, so a state that can do so has a last row, "stop",
    that ends at no reward. The arrays have room to spare.
    """

    rows: Rows
    firsts: Indices
    """State `s` has the rows `firsts[s]:firsts[s + 1]`."""
    sizes: FloatArray
    """The summed magnitudes of the terms of each row's reward."""
    rounding: float
    """The share of its terms by which a row's advantage may be wrong."""


class Origins(NamedTuple):
    """What each row of a component stands for."""

    owners: Indices
    actions: Indices
    stops: BoolArray
    risky: BoolArray
    """It stops, or may leave for a state that lingers."""


def component_room(n_states: int, n_actions: int, n_outcomes: int) -> tuple[Component, Origins]:
    """Return room for a component of up to that size."""
    n_rows = n_states * (n_actions + 1)
    starts, owners, actions = np.empty((3, n_rows + 1), np.uint32)
    rewards, terminations, sizes = np.empty((3, n_rows))
    stops, risky = np.empty((2, n_rows), np.bool_)
    successors = np.empty(n_outcomes, np.uint32)
    rows = Rows(starts, successors, np.empty(n_outcomes), rewards, terminations, 0, 0)
    firsts = np.empty(n_states + 1, np.uint32)
    return Component(rows, firsts, sizes, 0.0), Origins(owners, actions, stops, risky)


@kernel
def extract(
    model: Rows,
    found: Components,
    answers: Answers,
    place: int,
    idle: Indices,
    room: Component,
    origins: Origins,
    uncertainty: float,
) -> tuple[float, float]:
    """Copy the component at `place` into `room`; return its rounding, and the errors beyond it.

    `idle` holds for each of its states an action that loops at no reward, or `NONE`.
    """
    starts, successors, probabilities, rewards, terminations, _, _ = room.rows
    n = signed(found.sizes[place])
    row = end = starts[0] = room.firsts[0] = unsigned(0)
    inherited = 0.0
    longest = 0
    for member in range(n):
        state = found.order[place + member]
        for action in range(model.n_actions):
            source = unsigned(state * model.n_actions + action)
            reward = model.rewards[source]
            if reward == -np.inf:
                continue
            size = abs(reward)
            leaving = model.terminations[source]
            inside = 0.0
            loops = risky = False
            for k in range(model.starts[source], model.starts[source + 1]):
                successor = model.successors[k]
                chance = model.probabilities[k]
                local = LAST - signed(found.marks[successor]) - place
                if successor == state:
                    loops = True
                elif local >= 0:
                    successors[end] = local
                    probabilities[end] = chance
                    inside += chance
                    end = unsigned(end + 1)
                else:
                    reward += chance * answers.values[successor]
                    size += chance * abs(answers.values[successor])
                    leaving += chance
                    inherited = max(inherited, answers.errors[successor])
                    risky |= answers.lingers[successor]
            moving = inside + leaving
            if moving == 0:
                successors[end] = member
                probabilities[end] = 1.0
                end = unsigned(end + 1)
            elif loops:
                reward = reward / moving
                size = size / moving
                leaving = leaving / moving
                for k in range(starts[row], end):
                    probabilities[k] /= moving
            rewards[row] = max(-_CLIP, min(reward, _CLIP))
            room.sizes[row] = min(size, _CLIP)
            terminations[row] = leaving
            origins.owners[row] = member
            origins.actions[row] = action
            origins.stops[row] = False
            origins.risky[row] = risky
            longest = max(longest, signed(model.starts[source + 1] - model.starts[source]))
            row = unsigned(row + 1)
            starts[row] = end
        if idle[member] != NONE:
            rewards[row] = room.sizes[row] = 0.0
            terminations[row] = 1.0
            origins.owners[row] = member
            origins.actions[row] = idle[member]
            origins.stops[row] = origins.risky[row] = True
            row = unsigned(row + 1)
            starts[row] = end
        room.firsts[member + 1] = row
    return uncertainty + (longest + 10) * ROUNDOFF, inherited
