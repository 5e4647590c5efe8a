"""The values of a component's policy, corrected from their residuals down to rounding."""

from typing import NamedTuple

import numpy as np

from ..krylov import improve_values
from ..precision import add, advantage
from ..rows import ROUNDOFF, Rows, kernel
from .component import Component
from .elimination import substitute
from .room import Estimate, Room

COARSE, FINE, LOCAL = range(3)
"""Levels of detail: the rounding of the largest value, of the largest advantage, or of each one.

The finer ones prove slower chains, cost more rounds, and may chase ties into slow policies.
"""


class Fit(NamedTuple):
    """How well values fit their policy."""

    residual: float
    """The largest."""
    excess: float
    """The largest in units of its state's slack."""
    scale: float
    """The largest value or reward."""


@kernel
def solve_residuals(component: Component, room: Room, factored: bool, reduction: float) -> bool:
    """Set the estimate's steps to the values of its residuals; to 0 if BiCGSTAB fails."""
    starts, successors, probabilities, _, terminations, n, _ = component.rows
    _, policy, _, residuals, steps, _, _ = room.estimate
    for state in range(n):
        steps[state] = residuals[policy[state]] if factored else 0.0
    if factored:
        substitute(room.factors, n, steps)
        return True
    system = Rows(starts, successors, probabilities, residuals, terminations, n, 0)
    return improve_values(room.krylov, system, 1.0, policy, steps, reduction)


@kernel
def take_steps(estimate: Estimate, n_states: int) -> None:
    """Add the steps to the values, and keep a spare copy of those and of the policy."""
    values, policy, _, _, steps, spare_values, spare_policy = estimate
    for state in range(n_states):
        add(values, state, steps[state])
        spare_values[state, 0], spare_values[state, 1] = values[state, 0], values[state, 1]
        spare_policy[state] = policy[state]


@kernel
def measure(component: Component, estimate: Estimate, level: int) -> Fit:
    """Set the estimate's residuals, and its slacks for that `level`."""
    values, policy, slacks, residuals = estimate[:4]
    n = component.rows.n_states
    largest = scale = widest = 0.0
    for state in range(n):
        row = policy[state]
        residuals[row], size = advantage(component.rows, values, state, row)
        slacks[state] = 2 * component.rounding * (size + component.sizes[row])
        widest = max(widest, slacks[state])
        largest = max(largest, abs(residuals[row]))
        magnitude = max(abs(values[state, 0]), component.sizes[row])
        scale = max(scale, magnitude) if abs(residuals[row]) < np.inf else np.inf
    least = 16 * ROUNDOFF * scale * (1 if level == COARSE else ROUNDOFF) + 1e-300
    if level < LOCAL:
        least = max(least, widest)
    excess = 0.0
    for state in range(n):
        slacks[state] = max(slacks[state], least)
        excess = max(excess, abs(residuals[policy[state]]) / slacks[state])
    return Fit(largest, excess, scale)
