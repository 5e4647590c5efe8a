"""Direct search among linear policies, by an evolution strategy (Hansen's rank-mu CMA-ES).

Policy iteration looks only a few steps ahead, and has terms enough to exploit a model's flaws. This
search judges whole episodes, and has few weights to fit.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ...core.arrays import FloatArray
from ..actions import BoxActions
from .representation import Representation
from .trials import Judge, Trial

_POPULATION, _PARENTS = 96, 32
_EPISODES = 4  # For each member. All meet the same starts and noise, so a few can rank them.
_ADAPTATION = 0.2  # Faster finds narrow valleys sooner, but may shrink before the best of them.
_SPREAD, _LEAST_SPREAD = 0.3, 0.22  # A share of the weights that a search begins with, and a floor.
_PREFERENCES = 5.0  # Their size at the start, since only their order matters.
_OFF_PATH = 200  # Landmarks among the states by which weights are scaled.
_SHORTEST = 20  # From nothing, episodes begin this short: a poor policy soon ends any.


def evolve(judge: Judge, space: Representation, first: Trial, generations: int) -> Trial:
    """Return the linear policy that the search comes to, from the one that is nearest `first`.

    Args:
        judge: has the simulator, and scores the result.
        space: has the features.
        first: any policy.
        generations: how long to search.
    """
    simulator, rng, actions = judge.simulator, judge.rng, judge.simulator.dynamics.actions
    rows = np.r_[first.states, rng.choice(space.graph.extension.states, _OFF_PATH)]
    features, outputs = space.plain.features(rows), first.policy(rows)
    # The weights are of whitened features, so that each matters alike.
    _, spreads, axes = np.linalg.svd(features / np.sqrt(len(rows)), full_matrices=False)
    whiten = axes[spreads > 1e-3].T / spreads[spreads > 1e-3]
    if isinstance(actions, BoxActions):
        centre, unit = actions.low + actions.radius, actions.radius
        outputs = (outputs - centre) / np.where(unit > 0, unit, np.inf)
    else:
        centre, unit = np.zeros(actions.width), np.ones(actions.width)
        outputs = outputs - outputs.mean(axis=1, keepdims=True)
        outputs *= _PREFERENCES / (outputs.std() or 1.0)
    start = (features @ whiten).T @ outputs / len(rows)

    def scores(population: FloatArray, horizon: int) -> FloatArray:
        weights = whiten @ population.reshape(-1, *start.shape) * unit

        def policies(rows: FloatArray) -> FloatArray:
            own = space.plain.features(rows).reshape(_POPULATION, _EPISODES, -1)
            return np.asarray((own @ weights).reshape(len(rows), -1) + centre)

        starts = np.tile(rng.choice(judge.starts, _EPISODES), (_POPULATION, 1))
        ends = simulator.run(starts, simulator.follow(policies), rng.random((horizon, _EPISODES)))
        return np.asarray(ends.returns.reshape(_POPULATION, _EPISODES).mean(axis=1))

    size = np.sqrt(np.square(start).mean())
    spread, shortest = np.hypot(_SPREAD * size, _LEAST_SPREAD), judge.horizon
    if size < _LEAST_SPREAD / 10:
        spread, shortest = 1.0, min(_SHORTEST, judge.horizon)
    horizons = np.geomspace(shortest, judge.horizon, generations).astype(int).tolist()
    best = maximize(scores, start.ravel(), spread, horizons, rng)
    return judge.trial(space.linear(whiten @ best.reshape(start.shape) * unit, centre))


def maximize(
    scores: Callable[[FloatArray, int], FloatArray],
    mean: FloatArray,
    spread: float,
    stages: Sequence[int],
    rng: np.random.Generator,
) -> FloatArray:
    """Move a normal distribution towards its best draws, and return its last mean.

    Args:
        scores: rates each row of a population, given the generation's entry of `stages`.
        mean: the first mean.
        spread: the first deviation.
        stages: a number for each generation.
        rng: draws the populations, in mirrored pairs.
    """
    covariance = spread**2 * np.eye(len(mean))
    shares = np.log((_PARENTS + 0.5) / (1 + np.arange(_PARENTS)))
    shares /= shares.sum()
    for stage in stages:
        steps = rng.standard_normal((_POPULATION // 2, len(mean)))
        steps = np.r_[steps, -steps] @ np.linalg.cholesky(covariance).T
        best = steps[np.argsort(-scores(mean + steps, stage))[:_PARENTS]]
        covariance += _ADAPTATION * ((best.T * shares) @ best - covariance)
        mean = mean + shares @ best
    return mean
