"""One way to step Gymnasium's vector environments, in any autoreset mode, and SB3's."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from ...core.arrays import BoolArray, FloatArray
from ...core.spaces import ObservationCodec


class Step(NamedTuple):
    """One step of every copy. Where `real` is False a copy was only reset."""

    rewards: FloatArray
    next_rows: FloatArray
    terminated: BoolArray
    truncated: BoolArray
    real: BoolArray


class Stepper:
    """Steps a vector environment, and finds the true final observation of each episode.

    `observations` is what a policy should act on, `rows` the same flattened, and `starts` marks
    the copies that are at the start of an episode.
    """

    def __init__(self, env: Any, seed: int) -> None:
        self.env = env
        self.n_envs = int(env.num_envs)
        if isinstance(env, VectorEnv):
            self._mode: AutoresetMode | None = AutoresetMode(
                env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
            )
            self.action_space = env.single_action_space
            self.codec = ObservationCodec(env.single_observation_space)
            self._see(env.reset(seed=seed)[0])
        else:
            self._mode = None
            self.action_space = env.action_space
            self.codec = ObservationCodec(env.observation_space)
            env.seed(seed)
            self._see(env.reset())
        self.starts = np.ones(self.n_envs, dtype=bool)
        self._resetting = np.zeros(self.n_envs, dtype=bool)

    def step(self, actions: Any) -> Step:
        """Take one action in each copy."""
        if self._mode is None:
            observations, rewards, ended, infos = self.env.step(actions)
            truncated = ended & np.array([i.get("TimeLimit.truncated", False) for i in infos])
            terminated = ended & ~truncated
            finals = [info.get("terminal_observation") for info in infos]
        else:
            observations, rewards, terminated, truncated, info = self.env.step(actions)
            finals = info.get("final_obs")
        terminated, truncated = np.array(terminated, dtype=bool), np.array(truncated, dtype=bool)
        ended = self.starts = terminated | truncated
        self._see(observations)
        next_rows, real = self.rows, ~self._resetting
        if self._mode == AutoresetMode.NEXT_STEP:
            self.starts, self._resetting = self._resetting, ended
        elif self._mode == AutoresetMode.DISABLED and ended.any():
            self._see(self.env.reset(options={"reset_mask": ended.copy()})[0])
        elif ended.any():
            next_rows = next_rows.copy()
            next_rows[ended] = self.codec.rows([finals[i] for i in np.flatnonzero(ended)])
        return Step(np.array(rewards, dtype=np.float64), next_rows, terminated, truncated, real)

    def _see(self, observations: Any) -> None:
        self.observations = observations
        self.rows = self.codec.rows(observations).copy()  # The env may reuse its buffer.
