"""What an agent asks of its way of learning."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from ..bases.graphs.builders import StateGraph
from ..core.archive import State
from ..core.arrays import FloatArray
from ..core.spaces import ObservationCodec
from ..envs.data.transitions import Transitions
from .experience import Experience
from .values import LinearQ

Spectrum: TypeAlias = Callable[[StateGraph, int, Any], tuple[FloatArray, FloatArray]]
"""Gives `k` functions on a graph's vertices, as `laplacian_eigenpairs` does with `normalized`."""


@dataclass(frozen=True)
class Task:
    """What an agent and its recipe share."""

    codec: ObservationCodec
    action_space: spaces.Discrete[Any]
    gamma: float
    rng: np.random.Generator
    experience: Experience

    @property
    def n_actions(self) -> int:
        """The number of actions."""
        return int(self.action_space.n)

    def transitions(self) -> Transitions:
        """Return a copy of the experience."""
        steps = self.experience.steps
        steps = steps._replace(actions=steps.actions + self.action_space.start)
        return Transitions(*steps, self.codec.space, self.action_space)

    def random_action(self) -> int:
        """Draw an action uniformly."""
        return int(self.rng.random() * self.n_actions)


class Recipe(ABC):
    """Chooses the actions to try, and turns the experience into action values.

    A recipe can be rebuilt from the experience and its `to_state()`.
    """

    @abstractmethod
    def act(self, row: FloatArray, first: bool) -> int:
        """Choose an action; `first` marks the start of an episode."""

    def observe(self, reward: float, next_row: FloatArray, terminated: bool, cut: bool, /) -> bool:
        """Note the step just added to the experience, which a time limit may have `cut`.

        Return True to ask for a reset.
        """
        return False

    def settle(self, offline: bool) -> None:  # noqa: B027
        """Do the planning that is worth doing when learning pauses, or ends `offline`."""

    @abstractmethod
    def values(self) -> LinearQ | None:
        """Return the best action values so far, without changing what is tried next."""

    def to_state(self) -> State:
        """Return what cannot be worked out again from the experience."""
        return {}

    def restore(self, state: State) -> None:  # noqa: B027
        """Go on from `to_state`."""
