"""Running Stable-Baselines3's callback objects. Importing this module imports torch."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import HumanOutputFormat, Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

_EPISODES_LOGGED = 100  # Stable-Baselines3's `stats_window_size`.


@contextmanager
def running(
    callback: BaseCallback, agent: Any, variables: dict[str, Any]
) -> Iterator[Callable[[], bool]]:
    """Give the function that calls `callback` after a step, once `variables` describe that step.

    Each episode is one rollout, as with `train_freq=(1, "episode")`.
    """
    model: Any = _AsModel(agent)
    variables.update(env=model.env, callback=callback)
    callback.init_callback(model)
    callback.on_training_start(variables, {})
    in_rollout = False

    def after_step() -> bool:
        nonlocal in_rollout
        callback.update_locals(variables)
        in_rollout = bool(callback.on_step())
        if not in_rollout:  # As there, a rollout that a callback stops gets no end.
            return False
        if variables["dones"][0]:
            model.count_episode(variables["infos"][0])
            callback.on_rollout_end()
            in_rollout = agent.num_timesteps < variables["total_timesteps"]
            if in_rollout:
                callback.on_rollout_start()
        return True

    try:
        if in_rollout := agent.num_timesteps < variables["total_timesteps"]:
            callback.on_rollout_start()
        yield after_step
        if in_rollout:
            callback.on_rollout_end()
    finally:
        callback.on_training_end()


class _AsModel:
    """The agent, with the members that callbacks expect of a Stable-Baselines3 model."""

    n_envs = 1

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self.env = _EnvView(agent.env)
        self.logger = Logger(None, [])
        self.ep_info_buffer: deque[dict[str, float]] = deque(maxlen=_EPISODES_LOGGED)
        self._episode_num = 0
        self._started = time.monotonic()

    def get_env(self) -> VecEnv:
        return self.env

    def get_vec_normalize_env(self) -> None:
        return None

    def set_logger(self, logger: Logger) -> None:
        self.logger = logger

    def count_episode(self, info: dict[str, Any]) -> None:
        self._episode_num += 1
        if "episode" in info:
            self.ep_info_buffer.append(info["episode"])

    def dump_logs(self) -> None:
        """Write the logger's values; to the screen, unless it has been given somewhere else."""
        logger = self.logger
        if episodes := self.ep_info_buffer:
            logger.record("rollout/ep_rew_mean", np.mean([each["r"] for each in episodes]))
            logger.record("rollout/ep_len_mean", np.mean([each["l"] for each in episodes]))
        logger.record("time/episodes", self._episode_num)
        logger.record("time/time_elapsed", int(time.monotonic() - self._started))
        logger.record("time/total_timesteps", self.num_timesteps)
        if not logger.output_formats:
            HumanOutputFormat(sys.stdout).write(logger.name_to_value, logger.name_to_excluded)
        logger.dump(self.num_timesteps)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)


class _EnvView(DummyVecEnv):
    """The environment as a vector of one, to ask and not to step.

    It leaves out the parent's buffers, which cannot hold nested observations.
    """

    def __init__(self, env: Any) -> None:
        self.envs = [env]
        VecEnv.__init__(self, 1, env.observation_space, env.action_space)

    def reset(self) -> Any:
        raise RuntimeError(
            "a callback cannot run the environment in which the agent is learning; give it one of "
            "its own"
        )

    def step_wait(self) -> Any:
        return self.reset()
