"""Stepping one environment across calls of `learn`."""

import math
from typing import Any

import gymnasium as gym

from ..core.arrays import FloatArray
from .callbacks import StepReport
from .recipe import Recipe, Task


class Player:
    """Takes a recipe's actions in an environment, and stores what happens."""

    def __init__(self, env: Any, task: Task) -> None:
        self._env, self._task = env, task
        self._first_action = int(task.action_space.start)
        self._seeded = False
        self._row: FloatArray | None = None
        self._left_at: Any = None

    def step(self, recipe: Recipe) -> StepReport:
        """Take one step, after a reset if one is due."""
        task, row, self._row = self._task, self._row, None
        first = row is None
        if row is None:
            seed = None if self._seeded else int(task.rng.integers(2**31))
            row, self._seeded = task.codec.row(self._env.reset(seed=seed)[0]), True
        action = recipe.act(row, first)
        taken = action + self._first_action
        observation, reward, terminated, truncated, info = self._env.step(taken)
        next_row, reward = task.codec.row(observation), float(reward)
        if not math.isfinite(reward):
            raise ValueError(f"the environment gave a reward of {reward}, which is not finite")
        task.experience.append(row, action, reward, next_row, terminated, truncated)
        restart = recipe.observe(reward, next_row, bool(terminated), bool(truncated))
        if not (restart or terminated or truncated):
            self._row = next_row
        return StepReport(taken, observation, reward, terminated, truncated, info, first)

    def pause(self) -> None:
        """Note where the episode stands, before other code gets to run."""
        self._left_at = _fingerprint(self._env)

    def resume(self, trusting: bool = False) -> None:
        """Go on with the episode, unless the environment was used since `pause`.

        Where that cannot be told, only a `trusting` call goes on.
        """
        if self._left_at != _fingerprint(self._env) or not (self._left_at or trusting):
            self.abandon()

    def abandon(self) -> None:
        """Make the next step begin a new episode."""
        self._row = None


def _fingerprint(env: Any) -> Any:
    """Return something that any reset or step changes, or None without a `TimeLimit` to ask."""
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            return env._elapsed_steps, str(env.np_random.bit_generator.state["state"])
        env = env.env
    return None
