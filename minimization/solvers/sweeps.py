"""Sweeps over all the actions of a model. A policy here holds one row number for each state."""

import numpy as np

from ...core.arrays import FloatArray
from ...envs.models.kernels import Indices, kernel, unsigned
from .precision import ROUNDOFF
from .rows import Rows


@kernel
def backup(
    rows: Rows,
    gamma: float,
    order: Indices,
    old: FloatArray,
    new: FloatArray,
    policy: Indices,
    margin: float,
) -> tuple[float, float, float, int]:
    """Apply the Bellman operator to `old`; if `new` is `old`, as a Gauss-Seidel sweep in `order`.

    A state changes its action only to gain more than `margin`. Return the least and the greatest
    change of a value, the greatest magnitude, and how many states changed their action.
    """
    starts, successors, probabilities, rewards, _, _, n_actions = rows
    low = np.inf
    high = -np.inf
    size = 0.0
    switches = 0
    for i in range(len(order)):
        state = order[i]
        current = policy[state]
        best = -np.inf
        choice = current
        for action in range(n_actions):
            row = unsigned(state * n_actions + action)
            total = 0.0
            for k in range(starts[row], starts[row + 1]):
                total += probabilities[k] * old[successors[k]]
            worth = rewards[row] + gamma * total + margin * (row == current)
            choice = row if worth > best else choice
            best = max(best, worth)
        best -= margin * (choice == current)
        low, high = min(low, best - old[state]), max(high, best - old[state])
        size = max(size, abs(best))
        switches += choice != current
        new[state] = best
        policy[state] = choice
    return low, high, size, switches


@kernel
def sweep_rounding(rows: Rows, uncertainty: float) -> float:
    """Bound the error of one `backup`, as a share of the largest value.

    It counts what the rows lack of summing to 1, and numbers that are wrong by `uncertainty`.
    """
    worst = 0.0
    for row in range(len(rows.rewards)):
        total = rows.terminations[row]
        for k in range(rows.starts[row], rows.starts[row + 1]):
            total += rows.probabilities[k]
        worst = max(
            worst, abs(total - 1) + 2 * ROUNDOFF * (rows.starts[row + 1] - rows.starts[row])
        )
    return worst + 4 * ROUNDOFF + 4 * uncertainty


@kernel
def repeat_values(rows: Rows, gamma: float, values: FloatArray, policy: Indices) -> None:
    """Give each state the value of repeating its best action as if it never moved."""
    for state in range(rows.n_states):
        best = -np.inf
        choice = policy[state]
        for action in range(rows.n_actions):
            row = unsigned(state * rows.n_actions + action)
            worth = rows.rewards[row] / (1 - gamma + gamma * rows.terminations[row])
            choice = row if worth > best else choice
            best = max(best, worth)
        values[state] = best
        policy[state] = choice


@kernel
def spread_values(rows: Rows, gamma: float, values: FloatArray, policy: Indices) -> None:
    """Value the states in turn, as if moves to later states stayed in place.

    With states in order of their distance from the rewards, this one pass carries the rewards
    all the way, and is exact where no move can go back.
    """
    starts, successors, probabilities, rewards, terminations, n_states, n_actions = rows
    for state in range(n_states):
        best = -np.inf
        choice = policy[state]
        values[state] = 0.0
        for action in range(n_actions):
            row = unsigned(state * n_actions + action)
            total = 0.0
            known = terminations[row]
            for k in range(starts[row], starts[row + 1]):
                mass = probabilities[k] * (successors[k] < state)
                total += mass * values[successors[k]]
                known += mass
            worth = (rewards[row] + gamma * total) / (1 - gamma + gamma * known)
            choice = row if worth > best else choice
            best = max(best, worth)
        values[state] = best
        policy[state] = choice
