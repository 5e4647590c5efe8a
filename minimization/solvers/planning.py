"""The discounted solver for agents, which replan often and on arrays of their own making."""

import numpy as np

from ...core.arrays import FloatArray
from ...envs.models.canonical import Matrix
from .discounted import optimum
from .rows import matrix_rows


def optimal_q_values(
    transitions: Matrix,
    rewards: FloatArray,
    gamma: float,
    tolerance: float,
    values: FloatArray | None = None,
) -> FloatArray:
    """Return the `(n, A)` optimal action values of a model, which is trusted and not checked.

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
