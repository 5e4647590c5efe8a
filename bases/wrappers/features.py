"""Environments whose observations are the features of a basis."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ..protocol import Basis
from .reading import FeatureReader, check_raw
from .specs import BasisWrapper


class FeatureObservation(BasisWrapper, gym.ObservationWrapper[Any, Any, Any]):
    """Replaces each observation by its features under a fitted `basis`, as float32."""

    def __init__(self, env: gym.Env[Any, Any] | str, basis: Basis) -> None:
        super().__init__(env, basis)
        self.observation_space = _feature_space(self.basis)

    def observation(self, observation: Any) -> NDArray[np.float32]:
        """Return the features of one observation."""
        return self._reader.one(observation).astype(np.float32)


class VectorFeatureObservation(gym.vector.VectorWrapper):
    """`FeatureObservation` for a Gymnasium vector environment, in any autoreset mode.

    It transforms all copies at once, and `info["final_obs"]` too.
    """

    def __init__(self, env: gym.vector.VectorEnv | str, basis: Basis) -> None:
        env = gym.make_vec(env) if isinstance(env, str) else env
        if not isinstance(env, gym.vector.VectorEnv):
            raise TypeError(
                f"expected a Gymnasium vector environment, not {type(env).__name__}; use "
                "FeatureObservation for a single one"
            )
        super().__init__(env)
        self._reader = FeatureReader(basis, env.single_observation_space)
        self.basis = self._reader.basis
        check_raw(self.basis, env.single_observation_space)
        self.single_observation_space = _feature_space(self.basis)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """Reset the copies, and return their features."""
        observations, info = self.env.reset(seed=seed, options=options)
        return self._reader.batch(observations), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Step the copies, and return their features."""
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        if "final_obs" in info:
            ended = np.flatnonzero(info["_final_obs"])
            final = np.full(self.num_envs, None, dtype=object)
            features = self._reader.batch([info["final_obs"][index] for index in ended])
            for index, row in zip(ended, features, strict=True):
                final[index] = row
            info = {**info, "final_obs": final}
        return self._reader.batch(observations), rewards, terminated, truncated, info


def _feature_space(basis: Basis) -> gym.spaces.Box:
    return gym.spaces.Box(-np.inf, np.inf, (int(basis.n_features),), dtype=np.float32)
