"""Learning by LSPI on a basis that the user gave."""

import copy
from typing import Any

from ..bases.protocol import Basis, is_fitted
from ..core.arrays import FloatArray
from .discrete.explorer import Explorer
from .lspi import distinct_edges, lspi_weights
from .recipe import Recipe, Task
from .values import LinearQ, features_of

_FIRST_POLICY = 512  # Steps of random actions before a policy is worth following.
_EPSILON = 0.1


class RandomSampling(Recipe):
    """The paper's procedure: random actions, then the basis, then LSPI.

    With `refit`, a copy of the basis is fitted to all the experience each time; otherwise only
    a basis that is not fitted yet.
    """

    def __init__(self, task: Task, basis: Basis, refit: bool, ridge: float | None) -> None:
        self._task, self._basis, self._refit, self._ridge = task, basis, refit, ridge

    def act(self, row: FloatArray, first: bool) -> int:
        """Draw an action uniformly."""
        return self._task.random_action()

    def values(self) -> LinearQ:
        """Run LSPI on all the experience."""
        task, basis = self._task, self._basis
        if self._refit or not is_fitted(basis):
            basis = copy.deepcopy(basis)
            basis.fit(task.transitions())
        states, edges = distinct_edges(task.experience.steps, task.codec)
        features = features_of(basis, task.codec, states)
        weights = lspi_weights(features, edges, task.n_actions, task.gamma, self._ridge)
        return LinearQ(basis, weights, task.codec)


class OptimisticSampling(RandomSampling):
    """For discrete states: head for the least tried actions."""

    def __init__(self, task: Task, *settings: Any) -> None:
        super().__init__(task, *settings)
        self._explorer = Explorer(task)

    def act(self, row: FloatArray, first: bool) -> int:
        """Head for the least tried actions."""
        return self._explorer.act(row, first)

    def observe(self, reward: float, next_row: FloatArray, terminated: bool, _: bool) -> bool:
        """Count the outcome."""
        return self._explorer.observe(reward, next_row, terminated)


class MixedSampling(RandomSampling):
    """For continuous states: half the steps at random, and half near the greedy policy."""

    def __init__(self, task: Task, *settings: Any) -> None:
        super().__init__(task, *settings)
        self._guide: LinearQ | None = None
        self._due, self._allowance, self._guided = _FIRST_POLICY, 0, False

    def act(self, row: FloatArray, first: bool) -> int:
        """Follow the last policy in episodes that begin while random steps are in the lead."""
        if first and len(self._task.experience) >= self._due:
            self._due = 2 * len(self._task.experience)
            self._guide = self.values()
        self._guided = self._allowance > 0 and (first or self._guided)
        self._allowance += -1 if self._guided else 1
        if self._guided and self._guide and self._task.rng.random() > _EPSILON:
            return int(self._guide(row[None]).argmax())
        return self._task.random_action()
