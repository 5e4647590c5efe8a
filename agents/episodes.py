"""Stepping one environment across calls of `learn`."""

import math
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..envs.data.masks import MaskReader
from .actions import FiniteActions
from .callbacks.hooks import StepReport
from .task import Task

_SMALL = 256  # The most numbers in an attribute that may be an environment's state.


class Actor(Protocol):
    """Chooses the actions while learning."""

    def act(self, row: FloatArray, offered: BoolArray | None, first: bool) -> Any:
        """Choose an action; `first` marks the start of an episode."""

    def wants_reset(self) -> bool:
        """Tell whether to cut the episode after the step just taken."""


class RandomActor:
    """Draws every action uniformly, as in the paper."""

    def __init__(self, task: Task) -> None:
        self._task = task

    def act(self, row: FloatArray, offered: BoolArray | None, first: bool) -> Any:
        """Draw an action."""
        return self._task.actions.random(self._task.rng, offered)

    def wants_reset(self) -> bool:
        """Never ask for a reset."""
        return False


class Player:
    """Takes an actor's actions in an environment, and stores what happens."""

    def __init__(self, env: Any, task: Task) -> None:
        self._env, self._task = env, task
        self._masks = MaskReader(env)
        self._seeded = self._shows_its_state = False
        self._row: FloatArray | None = None
        self._offered: BoolArray | None = None
        self._fingerprint: list[Any] = []

    def step(self, actor: Actor) -> StepReport:
        """Take one step, after a reset if one is due."""
        task, row, offered = self._task, self._row, self._offered
        self._row = None  # If this step fails, the next begins a new episode.
        first = row is None
        if row is None:
            seed = None if self._seeded else int(task.rng.integers(2**31))
            observation, info = self._env.reset(seed=seed)
            self._seeded = True
            row, offered = task.codec.row(observation), self._read_mask(info)
        action = actor.act(task.hide_goal(row), offered, first)
        taken = task.actions.decode(action)
        if not isinstance(task.actions, FiniteActions):
            action = np.ravel(taken).astype(np.float64)
        observation, reward, terminated, truncated, info = self._env.step(taken)
        next_row, reward = task.codec.row(observation), float(reward)
        self._offered = self._read_mask(info)
        if not math.isfinite(reward):
            raise ValueError(f"the environment gave a reward of {reward}, which is not finite")
        flags = [True if mask is None else mask for mask in (offered, self._offered)]
        task.experience.append(row, action, reward, next_row, terminated, truncated, *flags)
        if not (actor.wants_reset() or terminated or truncated):
            self._row = next_row
        return StepReport(taken, observation, reward, terminated, truncated, info, first)

    def pause(self) -> None:
        """Note where the episode stands, before other code gets to run."""
        before, self._fingerprint = self._fingerprint, _fingerprint(self._env)
        self._shows_its_state |= before != self._fingerprint

    def resume(self, trusting: bool) -> None:
        """Go on with the episode, unless the environment was used since `pause`.

        Where that cannot be told, since no step has shown in it, only a `trusting` call goes on.
        """
        before, self._fingerprint = self._fingerprint, _fingerprint(self._env)
        if before != self._fingerprint or not (self._shows_its_state or trusting):
            self.abandon()

    def abandon(self) -> None:
        """Make the next step begin a new episode."""
        self._row = None

    def _read_mask(self, info: dict[str, Any]) -> BoolArray | None:
        mask, actions = self._masks(info), self._task.actions
        if mask is None or not isinstance(actions, FiniteActions):
            return None
        offered = actions.offered(mask)
        return offered if offered.any() else None  # As is usual where an episode has ended.


def _fingerprint(env: Any) -> list[Any]:
    """Return the plain attributes of each layer of `env`, which a reset or a step would change."""
    own = [_plain(value) for value in getattr(env, "__dict__", {}).values()]
    return own + _fingerprint(env.env) if isinstance(env, gym.Wrapper) else own


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tobytes() if value.size <= _SMALL else None
    if isinstance(value, tuple | list):
        return [_plain(part) for part in value] if len(value) <= _SMALL else None
    if isinstance(value, np.random.Generator):
        return str(value.bit_generator.state["state"])
    return repr(value) if isinstance(value, int | float | str | np.generic) else None
