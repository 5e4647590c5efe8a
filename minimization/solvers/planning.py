"""Optimal values of a model that is trusted and not checked, as agents and other solvers make."""

import numpy as np

from ...core.arrays import FloatArray
from ...envs.models.canonical import Matrix
from .discounted import discounted_optimum
from .rows import Rows, matrix_rows
from .solution import Optimum
from .total.optimum import total_optimum


def optimum(
    rows: Rows,
    gamma: float,
    tolerance: float,
    uncertainty: float = 0.0,
    start: FloatArray | None = None,
) -> Optimum:
    """Solve to `tolerance`, or as far as rounding allows.

    Args:
        rows: the model.
        gamma: the discount, up to 1.
        tolerance: the error to reach.
        uncertainty: the bound also holds for models whose numbers differ by this share.
        start: values to start from.
    """
    if gamma < 1:
        found = discounted_optimum(rows, gamma, tolerance, uncertainty, start)
        if found.error <= tolerance:
            return found
    return total_optimum(rows, gamma, tolerance, uncertainty)


def optimal_q_values(
    transitions: Matrix,
    rewards: FloatArray,
    gamma: float,
    tolerance: float,
    values: FloatArray | None = None,
) -> FloatArray:
    """Return the `(n, A)` optimal action values of a model.

    Args:
        transitions: `(n * A, n)` with 32-bit indices, in any order and perhaps repeated. What a
            row lacks of 1 is its chance of ending the episode.
        rewards: `(n, A)`, with `-inf` for an action that is not offered. Each state offers one.
        gamma: the discount, below 1.
        tolerance: the greatest error allowed in any value.
        values: `(n,)` finite values to start from, such as those of the last plan.
    """
    terminations = np.maximum(1 - np.asarray(transitions @ np.ones(len(rewards))), 0)
    rows = matrix_rows(transitions, rewards, terminations)
    found = optimum(rows, float(gamma), float(tolerance), start=values)
    return np.asarray(rewards + gamma * (transitions @ found.values).reshape(rewards.shape))
