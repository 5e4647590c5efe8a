"""Value iteration in the Laplacian basis, with backups through the model."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...bases.extensions.kernel import bump_distances
from ...core.arrays import FloatArray
from ..recipe import Task
from .representation import KERNEL_WIDTH, Representation
from .simulation import Model, hold_actions

_Narrow: TypeAlias = NDArray[np.floating[Any]]  # Single precision halves the time of a sweep.

_SMOOTHING = 3e-3
_WARINESS = 0.3
_CURIOUS_GAMMA = 0.9
_MAX_SWEEPS = 100
_TOLERANCE = 1e-3


class Plan(NamedTuple):
    """How to back up.

    Attributes:
        strides: how long each action is held, in units of `Representation.stride`.
        softness: blurs the edge of termination, which leaves a margin or points the way there.
        wary: whether leaving the known states counts as a loss.
    """

    strides: float = 1.0
    softness: float = 2.0
    wary: bool = True


class _Backup(NamedTuple):
    """Where holding each action leads from each point; the actions vary slowest."""

    rewards: FloatArray
    discounts: FloatArray
    features: _Narrow
    closeness: FloatArray
    kernel: _Narrow


class Planner:
    """Solves for Q in one basis. Rough eigenvectors are damped by their eigenvalues."""

    def __init__(self, task: Task, model: Model, space: Representation) -> None:
        self._task, self._model, self._space = task, model, space
        self._coefficients = space.kernel.coefficients(space.basis.features_).astype(np.float32)
        features = space.kernel.design(space.points)[0] @ self._coefficients
        gram = (features.T @ features).astype(np.float64) / len(features)
        gram += np.diag(_SMOOTHING * space.basis.eigenvalues_**2 + 1e-5)
        self._projection = features @ (np.linalg.inv(gram) / len(features)).astype(np.float32)
        self._backups: dict[tuple[int, float], _Backup] = {}

    def for_reward(self, plan: Plan, loss: float) -> FloatArray:
        """Return the weights of Q*; to a wary plan, leaving the known states is worth `loss`."""
        rewards, discounts, features, closeness, _ = self._backup(plan)
        if plan.wary:
            distances = KERNEL_WIDTH * bump_distances(closeness)
            kept = np.exp(-_WARINESS * np.maximum(distances - 1.5, 0) ** 2)
            rewards, discounts = rewards + discounts * (1 - kept) * loss, discounts * kept
        ongoing, final = self._model.axes[2:4, -1], self._model.final_rewards
        extremes = [0.0, *ongoing / (1 - self._task.gamma), final.min(), final.max()]
        return self._solve(rewards, discounts, features, (min(extremes), max(extremes)), loss)

    def for_novelty(self, visits: FloatArray) -> FloatArray:
        """Return weights whose greedy policy heads for the states with the fewest `visits`."""
        backup = self._backup(Plan())
        nearby = backup.kernel @ visits.astype(np.float32) * np.minimum(3 * backup.closeness, 1)
        rarity = -np.log(nearby + 1e-3)
        rarity = (rarity - rarity.min()) / (np.ptp(rarity) or 1.0)
        alive = backup.discounts / (backup.discounts.max() or 1.0)
        # Where nobody has been, that episodes end is only a guess, and no reason to stay away.
        alive += (1 - alive) * np.exp(-10 * nearby)
        bounds = 0.0, 1 / (1 - _CURIOUS_GAMMA)
        return self._solve(alive * rarity**2, alive * _CURIOUS_GAMMA, backup.features, bounds, 0.0)

    def _backup(self, plan: Plan) -> _Backup:
        repeat, softness = key = max(round(plan.strides * self._space.stride), 1), plan.softness
        if key not in self._backups:
            task, space = self._task, self._space
            rows = np.tile(space.points, (task.n_actions, 1))
            actions = np.repeat(np.arange(task.n_actions), len(space.points))
            # The actions share their noise, which then cancels between them.
            draws = np.tile(task.rng.random((len(space.points), repeat)), (task.n_actions, 1))
            ends, rewards, discounts = hold_actions(
                self._model, rows, actions, draws, task.gamma, softness
            )
            design, densities = space.kernel.design(ends)
            weights = design[:, : len(space.visits)]
            self._backups[key] = _Backup(
                rewards,
                discounts,
                self._coefficients.T @ design.T,
                weights.max(axis=1) * densities,
                weights,
            )
        return self._backups[key]

    def _solve(
        self,
        rewards: FloatArray,
        discounts: FloatArray,
        features: _Narrow,
        bounds: tuple[float, float],
        start: float,
    ) -> FloatArray:
        """Back up and project for a fixed horizon. The bounds stop a projection from diverging."""
        unit = (bounds[1] - bounds[0]) or 1.0
        gains, kept = (rewards / unit).astype(np.float32), discounts.astype(np.float32)
        values = np.full(len(gains), start / unit, dtype=np.float32)
        for _ in range(_MAX_SWEEPS):
            weights = (gains + kept * values).reshape(self._task.n_actions, -1) @ self._projection
            before, values = values, (weights @ features).max(axis=0)
            values.clip(bounds[0] / unit, bounds[1] / unit, out=values)
            if np.abs(values - before).max() < _TOLERANCE:
                break
        return np.asarray(weights.T.astype(np.float64) * unit)
