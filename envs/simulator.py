"""What the environments have in common, and what their vector versions need from them."""

from abc import abstractmethod
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from ..core.arrays import BoolArray, FloatArray, IntArray

States: TypeAlias = NDArray[Any]


class Simulator(gym.Env[Any, Any]):
    """An environment whose dynamics also apply to a batch of states, one in each row."""

    action_space: "Discrete[Any]"

    def __init__(self, render_mode: str | None) -> None:
        modes = self.metadata["render_modes"]
        if render_mode is not None and render_mode not in modes:
            raise ValueError(f"render_mode must be None or one of {modes}, not {render_mode!r}")
        self.render_mode = render_mode

    @abstractmethod
    def start_many(self, n: int, rng: np.random.Generator) -> States:
        """Draw `n` start states."""

    @abstractmethod
    def step_many(
        self, states: States, actions: IntArray, rng: np.random.Generator
    ) -> tuple[States, FloatArray, BoolArray]:
        """Return new arrays of next states, rewards and terminations.

        Args:
            states: a batch of states.
            actions: one for each, counted from 0.
            rng: the source of chance.
        """

    @abstractmethod
    def observe_many(self, states: States) -> NDArray[Any]:
        """Return a new array of the observations of `states`."""

    def picture(self, state: Any) -> Any:
        """Render `state` in `render_mode`."""
        return None
