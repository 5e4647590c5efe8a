"""Environments whose observations are the features of a basis."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ...core.spaces import ObservationCodec
from ...envs.making import as_env
from ..kinds import as_fitted_basis, transform_one
from ..protocol import Basis


class FeatureObservation(gym.ObservationWrapper[Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Replaces each observation by its features under a fitted `basis`, as float32."""

    def __init__(self, env: gym.Env[Any, Any] | str, basis: Basis) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, basis=basis, _disable_deepcopy=True)
        gym.ObservationWrapper.__init__(self, as_env(env))
        self.basis = as_fitted_basis(basis, self.env.observation_space)
        self._codec = ObservationCodec(self.env.observation_space)
        self.observation_space = _feature_space(self.basis)

    def observation(self, observation: Any) -> NDArray[np.float32]:
        """Return the features of one observation."""
        return transform_one(self.basis, self._codec, observation).astype(np.float32)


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
        self.basis = as_fitted_basis(basis, env.single_observation_space)
        self._codec = ObservationCodec(env.single_observation_space)
        self.single_observation_space = _feature_space(self.basis)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """Reset the copies, and return their features."""
        observations, info = self.env.reset(seed=seed, options=options)
        return self._features(observations), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Step the copies, and return their features."""
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        if "final_obs" in info:
            ended = np.flatnonzero(info["_final_obs"])
            final = np.full(self.num_envs, None, dtype=object)
            features = self._features([info["final_obs"][index] for index in ended])
            for index, row in zip(ended, features, strict=True):
                final[index] = row
            info = {**info, "final_obs": final}
        return self._features(observations), rewards, terminated, truncated, info

    def _features(self, observations: Any) -> NDArray[np.float32]:
        batch = self._codec.rows(observations) if self._codec.nested else np.asarray(observations)
        return np.array(self.basis.transform(batch), dtype=np.float32)


def _feature_space(basis: Basis) -> gym.spaces.Box:
    return gym.spaces.Box(-np.inf, np.inf, (int(basis.n_features),), dtype=np.float32)
