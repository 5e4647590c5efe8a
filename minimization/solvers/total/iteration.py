"""Howard's policy iteration on one component, among the policies that end.

From such a policy, strict improvement can lead to one that does not end only through a cycle that
gains on average, and then the values are infinite. Each evaluation corrects the values from their
residuals, down to rounding.
"""

import numpy as np

from ....core.arrays import FloatArray
from ....envs.models.kernels import NONE, Indices, allocating, signed, subroutine, unsigned
from ..krylov import Krylov, improve_values
from ..precision import ROUNDOFF, TINY, WORST_ERROR, add, advantage
from ..rows import Rows
from .certificate import acceptable_error, aim_widths, enclose
from .component import Component, Estimate
from .elimination import Factors, factorize, substitute
from .ending import policy_ends, prefer_ending

COARSE, FINE, LOCAL = range(3)
"""Levels of detail: the rounding of the largest value, of the largest advantage, or of each one.

The finer ones prove slower chains, cost more rounds, and may chase ties into slow policies.
"""
_MAX_STALLS = 5
_MAX_REFINEMENTS = 6
_ROUGH = 1e-3
_FINAL = 1e-5
"""How far BiCGSTAB shrinks a residual. Rougher values let noise switch to very slow policies."""
_SWEEPS = 3
"""Sweeps in a round. Each carries better actions further, at a third of an evaluation's cost."""
_MAX_ROUNDS = 500


@allocating
def iterate(
    component: Component, estimate: Estimate, budget: float, finest: int, krylov: Krylov | None
) -> tuple[float, float]:
    """Improve the estimate by elimination, or by BiCGSTAB given room, until it is proven good.

    An elimination may cost `budget` products, and `finest` is the last level to try. Return the
    error, which is infinite if unproven, and the size of the values and rewards.
    """
    rows = component.rows
    values, policy, _ = estimate
    n = rows.n_states
    slacks = np.empty(n, np.float64)  # The gain that is too small to matter in each state.
    widths = np.empty((n, 2), np.float64)
    residuals = np.empty(len(rows.rewards), np.float64)
    system = Rows(rows.starts, rows.successors, rows.probabilities, residuals, *rows[4:])
    factors, work = factorize(rows, policy, budget)
    switched = True
    level = signed(COARSE)
    stalls = 0
    scale = last_excess = np.inf
    for rounds in range(_MAX_ROUNDS):
        if krylov is None and work < 0:
            break
        if krylov is None and switched:
            values[:] = 0.0  # Elimination is less accurate from the values of a slower policy.
        residual, excess, scale = _measure(component, estimate, level, residuals, slacks)
        if excess > 1 or krylov is None:
            reduction = _ROUGH if switched else _FINAL
            stalls += not _correct(system, policy, factors, krylov, reduction, values)
            residual, excess, scale = _measure(component, estimate, level, residuals, slacks)
        stalls = stalls + (not switched and excess > 0.9 * last_excess) if excess > 1 else 0
        if stalls > _MAX_STALLS or not scale < np.inf:
            break
        last_excess = excess if excess > 1 else np.inf
        noise = residual if excess > 1 else 0.0
        old_values, old_policy = values.copy(), policy.copy()
        switched = False
        for sweep in range(_SWEEPS):
            backwards = sweep == 1 and rounds % 2 == 1
            if not _improve(component, estimate, slacks, noise, backwards):
                break
            switched = True
        if switched:
            factors, work = factorize(rows, policy, budget)
        # Elimination fails on a policy that never ends, so only then is a search needed.
        if switched and work < 0 and not policy_ends(component, policy):
            switched = _undo_traps(component, estimate, old_values, old_policy)
            factors, work = factorize(rows, policy, budget)
        if switched or excess > 1:
            continue
        if prefer_ending(component, estimate):
            factors, work = factorize(rows, policy, budget)
            if krylov is None and work < 0:
                break
        limit = acceptable_error(component.goal, scale) if level < LOCAL else WORST_ERROR * scale
        widths[:] = 0.0
        for _ in range(_MAX_REFINEMENTS):
            if not aim_widths(component, system, policy, slacks, widths, limit / (8 * scale)):
                break
            _correct(system, policy, factors, krylov, 10 * _ROUGH, widths)
        error = enclose(component, estimate, slacks, widths, old_values, limit)
        if error < np.inf or level == finest:
            return error, scale
        level += 1
    return np.inf, scale


@allocating
def _correct(
    system: Rows,
    policy: Indices,
    factors: Factors,
    krylov: Krylov | None,
    reduction: float,
    values: FloatArray,
) -> bool:
    """Add to `values` those of the system's rewards, unless BiCGSTAB fails."""
    steps = np.empty(len(policy), np.float64)
    if krylov is None:
        for state in range(len(policy)):
            steps[state] = system.rewards[policy[state]]
        substitute(factors, steps)
    else:
        steps[:] = 0.0
        if not improve_values(krylov, system, 1.0, policy, steps, reduction):
            return False
    for state in range(len(policy)):
        add(values, state, steps[state])
    return True


@subroutine
def _measure(
    component: Component, estimate: Estimate, level: int, residuals: FloatArray, slacks: FloatArray
) -> tuple[float, float, float]:
    """Set the residuals of the policy's rows, and the states' slacks for that `level`.

    Return the largest residual, the largest in units of its slack, and the largest value or reward.
    """
    values, policy, _ = estimate
    largest = scale = widest = 0.0
    for state in range(len(policy)):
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
    for state in range(len(policy)):
        slacks[state] = max(slacks[state], least)
        excess = max(excess, abs(residuals[policy[state]]) / slacks[state])
    return largest, excess, scale


@subroutine
def _improve(
    component: Component,
    estimate: Estimate,
    slacks: FloatArray,
    noise: float,
    backwards: bool,
) -> bool:
    """Switch to rows that gain more than `noise`, in a Gauss-Seidel sweep, and tell if any did.

    Without a switch, no value changes, and the rows that lose nothing that matters are allowed.
    """
    values, policy, _ = estimate
    n = len(policy)
    switched = False
    for i in range(n):
        state = unsigned(n - 1 - i if backwards else i)
        current = choice = policy[state]
        margin = slacks[state] + noise
        best = -np.inf
        rise = 0.0
        for row in range(component.firsts[state], component.firsts[state + 1]):
            gain, size = advantage(component.rows, values, state, row)
            component.graph.allowed[row] = gain >= -2 * slacks[state]
            doubt = component.rounding * (size + component.sizes[row])
            score = gain + (margin if row == current else -doubt)
            if score > best:
                best = score
                rise = gain
                choice = row
        switched |= choice != current
        policy[state] = choice
        if switched:
            add(values, state, rise)
    return switched


@subroutine
def _undo_traps(component: Component, estimate: Estimate, values: FloatArray, old: Indices) -> bool:
    """Restore all `values`, and the `old` rows of trapped states; tell if a switch remains."""
    switched = False
    for state in range(len(old)):
        estimate.values[state, 0], estimate.values[state, 1] = values[state, 0], values[state, 1]
        if component.graph.ranks[state] == NONE:
            estimate.policy[state] = old[state]
        switched |= estimate.policy[state] != old[state]
    return switched
