"""Reward shaping by spectral distance to a goal."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from ..envs.arrays import FloatArray
from ..envs.checks import check_finite, check_fraction
from ..envs.making import as_env
from ..envs.spaces import ObservationCodec
from .extensions import Lookup
from .kinds import as_fitted_basis, transform_one
from .laplacian_basis import LaplacianBasis
from .laplacians import graph_laplacian
from .protocol import Basis


class LaplacianShaping(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Adds γΦ(s′) − Φ(s) to each reward, where −Φ is the spectral distance to `goal`.

    Φ counts as 0 after a termination, so the optimal policies for the discount `gamma` stay as
    they were. `info["unshaped_reward"]` holds the environment's own reward.

    With a `LaplacianBasis` the distance is the commute distance within its eigenvectors, and the
    farthest vertex has Φ = −`scale`. With another basis it is `scale` times the Euclidean distance
    between features.
    """

    def __init__(
        self, env: gym.Env[Any, Any] | str, basis: Basis, goal: Any, gamma: float, scale: float = 10
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, basis=basis, goal=goal, gamma=gamma, scale=scale, _disable_deepcopy=True
        )
        gym.Wrapper.__init__(self, as_env(env))
        self.gamma = check_fraction("gamma", gamma)
        if check_finite("scale", scale) <= 0:
            raise ValueError(f"scale must be above 0, not {scale}")
        self.basis = as_fitted_basis(basis, self.observation_space)
        self._codec = ObservationCodec(self.observation_space)
        row = ObservationCodec(self.observation_space, "goal").row(goal)
        self._goal = transform_one(self.basis, self._codec, goal)
        self._weights = np.full(len(self._goal), float(scale) ** 2)
        if isinstance(self.basis, LaplacianBasis):
            extension = self.basis.graph_.extension
            if isinstance(extension, Lookup) and extension.vertices(row[None])[0] < 0:
                raise ValueError(f"the basis never saw the goal {goal}; fit it on more data")
            self._weights *= _commute_weights(self.basis, self._goal)
        self._potential = 0.0

    def potential(self, observation: Any) -> float:
        """Return Φ of one observation."""
        difference = transform_one(self.basis, self._codec, observation) - self._goal
        return -float(np.sqrt(difference**2 @ self._weights))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._potential = self.potential(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Take a step, and shape its reward."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        before = self._potential
        self._potential = 0.0 if terminated else self.potential(observation)
        shaped = float(reward) + self.gamma * self._potential - before
        return observation, shaped, terminated, truncated, {**info, "unshaped_reward": reward}


def _commute_weights(basis: LaplacianBasis, goal: FloatArray) -> FloatArray:
    """Return the weight of each feature's squared difference, for a largest distance of 1."""
    # Teleporting lifts the eigenvalues to nearly one level, so measure roughness on the edges.
    features = basis.features_
    laplacian = graph_laplacian(basis.graph_.weights, "average")
    roughness = np.einsum("ij,ij->j", features, laplacian @ features)
    varying = roughness[roughness > 1e-12 * laplacian.degrees.sum()]
    weights = 1 / np.maximum(roughness, varying.min() if len(varying) else 1.0)
    farthest = ((features - goal) ** 2 @ weights).max()
    return np.asarray(weights / farthest if farthest > 1e-20 * weights.max() else 0 * weights)
