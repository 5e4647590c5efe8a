"""The values of a component's policy, corrected from their residuals down to rounding."""

from typing import NamedTuple

import numpy as np

from ..krylov import improve_values
from ..precision import TINY, add, advantage
from ..rows import ROUNDOFF, Rows, inlined, kernel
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


@inlined
def residual_rows(component: Component, estimate: Estimate) -> Rows:
    """Return the component's rows with the estimate's residuals as their rewards."""
    starts, successors, probabilities, _, terminations, n, _ = component.rows
    return Rows(starts, successors, probabilities, estimate.residuals, terminations, n, 0)


@kernel
def solve_residuals(component: Component, room: Room, factored: bool, reduction: float) -> bool:
    """Set the estimate's steps to the values of its residuals; to 0 if BiCGSTAB fails."""
    system = residual_rows(component, room.estimate)
    policy = room.estimate.policy
    steps = room.estimate.steps
    for state in range(system.n_states):
        steps[state] = system.rewards[policy[state]] if factored else 0.0
    if factored:
        substitute(room.factors, system.n_states, steps)
        return True
    return improve_values(room.krylov, system, 1.0, policy, steps, reduction)


@kernel
def aim_widths(component: Component, estimate: Estimate, afresh: bool, most: float) -> bool:
    """Add the steps to the widths, set the residuals to what those lack, and tell if it matters.

    The widths are to be what the slacks would add up to, twice over, if they were rewards. Tied
    actions share their values but not their numbers of steps, so where it can the margin is also
    a share of the rewards, up to `most`. Otherwise the proof would take hundreds of sweeps.
    """
    system = residual_rows(component, estimate)
    _, policy, slacks, residuals, steps, widths, _, _ = estimate
    for state in range(system.n_states):
        if afresh:
            widths[state, 0] = widths[state, 1] = 0.0
        else:
            add(widths, state, steps[state])
    share, floor = _reward_share(component, estimate)
    share = min(share, most)
    lacking = False
    for state in range(system.n_states):
        row = policy[state]
        size = component.sizes[row] - floor * system.terminations[row]
        residuals[row] = max(2 * slacks[state], share * size)
        residuals[row], _ = advantage(system, widths, state, row)
        lacking |= residuals[row] > slacks[state]
    return lacking


@inlined
def _reward_share(component: Component, estimate: Estimate) -> tuple[float, float]:
    """Return twice the slack as a share of a typical reward, and the least size of an ending."""
    slack = floor = np.inf
    total = 0.0
    count = 0
    for state in range(component.rows.n_states):
        row = estimate.policy[state]
        slack = min(slack, estimate.slacks[state])
        if component.rows.terminations[row] > 0:
            floor = min(floor, component.sizes[row] / component.rows.terminations[row])
        elif component.sizes[row] > 0:
            total += component.sizes[row]
            count += 1
    return (2 * slack * count / total, floor) if count > 0 and floor < np.inf else (0.0, 0.0)


@kernel
def take_steps(estimate: Estimate, n_states: int) -> None:
    """Add the steps to the values, and keep a spare copy of those and of the policy."""
    values, policy, _, _, steps, _, spare_values, spare_policy = estimate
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
    least = 16 * ROUNDOFF * scale * (1 if level == COARSE else ROUNDOFF) + TINY
    if level < LOCAL:
        least = max(least, widest)
    excess = 0.0
    for state in range(n):
        slacks[state] = max(slacks[state], least)
        excess = max(excess, abs(residuals[policy[state]]) / slacks[state])
    return Fit(largest, excess, scale)
