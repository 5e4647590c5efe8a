"""Stable-Baselines3's agents as contenders. Importing this module imports torch."""

import copy
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import stable_baselines3
import torch
from gymnasium import Env, Space, spaces, wrappers
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from ..evaluation import EnvMaker, Policy
from .curves import Meter


@dataclass(frozen=True)
class Peer:
    """One of Stable-Baselines3's algorithms, as an agent of `compare`.

    It trains in a single call of `learn`, so that its schedules are undisturbed. It is measured
    after the first update at or past each checkpoint, with the steps that it really took. Spaces
    that it would refuse or misread are flattened, or shifted to start at 0.

    Args:
        algorithm: the class's name, such as "PPO".
        settings: keywords for its constructor; each run gets its own copy.
        n_envs: copies of the environment to train on.
        normalize: whether to train under `VecNormalize`.
    """

    algorithm: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    n_envs: int = 1
    normalize: bool = False

    def __post_init__(self) -> None:
        if not isinstance(getattr(stable_baselines3, str(self.algorithm), None), type):
            raise ValueError(
                f"algorithm must name a class of Stable-Baselines3, such as 'PPO', not "
                f"{self.algorithm!r}"
            )

    def __call__(self, make_env: EnvMaker, seed: int, total_steps: int, meter: Meter) -> None:
        """Train a model for as long as `meter` is due."""
        envs = [make_env() for _ in range(self.n_envs)]
        observations, actions = envs[0].observation_space, envs[0].action_space
        venv: VecEnv = DummyVecEnv([lambda env=env: _adapted(env) for env in envs])  # type: ignore[misc]
        if self.normalize:
            venv = VecNormalize(venv, gamma=self.settings.get("gamma", 0.99))
        # A model writes into its `policy_kwargs`, which another peer may share.
        settings = {"policy": "MlpPolicy", "device": "cpu", **copy.deepcopy(dict(self.settings))}
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with closing(venv):
                model = getattr(stable_baselines3, self.algorithm)(env=venv, seed=seed, **settings)
                model.learn(total_steps, _Measure(meter, _policy(model, observations, actions)))
        finally:
            torch.set_num_threads(threads)


class _Measure(BaseCallback):
    def __init__(self, meter: Meter, policy: Policy) -> None:
        super().__init__()
        self._meter = meter
        self._policy = policy

    def _on_step(self) -> bool:
        return self._meter.due is not None

    def _on_rollout_start(self) -> None:
        if self._meter.due is not None and self.model.num_timesteps >= self._meter.due:
            self._meter.measure(self.model.num_timesteps, self._policy)

    def _on_training_end(self) -> None:
        self._on_rollout_start()


def _policy(model: Any, observation_space: Space[Any], action_space: Space[Any]) -> Policy:
    normalizer = model.get_vec_normalize_env()
    first_action = _first(action_space)

    def policy(observations: list[Any]) -> Any:
        if not _is_native(observation_space):
            observations = [spaces.flatten(observation_space, item) for item in observations]
        batch = np.array(observations)
        batch = normalizer.normalize_obs(batch) if normalizer else batch
        return model.predict(batch, deterministic=True)[0] + first_action

    return policy


def _adapted(env: Env[Any, Any]) -> Env[Any, Any]:
    if not _is_native(env.observation_space):
        env = wrappers.FlattenObservation(env)
    space: Any = env.action_space
    if np.any(first := _first(space)):
        single = isinstance(space, spaces.Discrete)
        from_zero = spaces.Discrete(space.n) if single else spaces.MultiDiscrete(space.nvec)
        env = wrappers.TransformAction(env, lambda action: action + first, from_zero)
    return env


def _is_native(space: Space[Any]) -> bool:
    if isinstance(space, spaces.Discrete):
        return not _first(space)
    return isinstance(space, spaces.Box) and len(space.shape) == 1


def _first(space: Space[Any]) -> Any:
    return space.start.tolist() if isinstance(space, spaces.Discrete | spaces.MultiDiscrete) else 0
