"""A small evolution strategy."""

from collections.abc import Callable

import numpy as np

from ...core.arrays import FloatArray

POPULATION, GENERATIONS = 10, 7
_PARENTS = np.array([0.6, 0.27, 0.13])


def evolve(
    judge: Callable[[FloatArray], tuple[FloatArray, float]],
    shape: tuple[int, int],
    size: float,
    budget: float,
    rng: np.random.Generator,
) -> tuple[FloatArray, FloatArray]:
    """Search from zero among tables whose columns add up to zero, by steps of about `size`.

    `judge` gives the scores of a stack of tables, and their cost. Once `budget` is spent, return
    the last generation's best table, and the mean of its best few, which owes less to luck.
    """
    best = mean = np.zeros(shape)
    for _ in range(4 * GENERATIONS):
        moves = rng.normal(size=(POPULATION // 2, *shape))
        moves = np.r_[moves, -moves] * rng.lognormal(0, 0.7, (POPULATION, 1, 1))
        trials = np.r_[best[None], mean + size * (moves - moves.mean(axis=1, keepdims=True))]
        scores, cost = judge(trials)
        parents = trials[np.argsort(-scores, kind="stable")[: len(_PARENTS)]]
        best, mean = parents[0], np.tensordot(_PARENTS, parents, 1)
        budget -= cost
        if budget <= 0 or not np.ptp(scores):
            break
    return best, mean
