"""The features extractor behind `sb3.policy_kwargs`. Importing this module imports torch."""

from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from numpy.typing import NDArray
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from .kinds import as_fitted_basis
from .protocol import Basis


class BasisExtractor(BaseFeaturesExtractor):
    """Gives the features of a fixed basis. It has no weights to initialize or train."""

    def __init__(self, observation_space: Space[Any], basis: Basis) -> None:
        basis = as_fitted_basis(basis, observation_space)
        super().__init__(observation_space, int(basis.n_features))
        self.basis = basis

    def forward(self, observations: Any) -> torch.Tensor:
        """Return the features of a batch that Stable-Baselines3 has preprocessed."""
        space = self._observation_space
        if isinstance(space, spaces.Dict):
            parts = [_restore(observations[key], part) for key, part in space.spaces.items()]
            batch = np.hstack([part.reshape(len(part), -1) for part in parts])
            observations = next(iter(observations.values()))
        else:
            batch = _restore(observations, space)
        features = np.array(self.basis.transform(batch), dtype=np.float32)
        return torch.as_tensor(features, device=observations.device)


def _restore(tensor: torch.Tensor, space: Space[Any]) -> NDArray[Any]:
    """Undo the one-hot coding, whose shape differs between acting and training."""
    array = tensor.detach().cpu().numpy().reshape(len(tensor), -1)
    if isinstance(space, spaces.Discrete):
        return np.asarray(array.argmax(axis=1))
    if isinstance(space, spaces.MultiDiscrete):
        codes = np.split(array, space.nvec.cumsum()[:-1], axis=1)
        return np.column_stack([code.argmax(axis=1) for code in codes])
    return array.reshape(len(array), *(space.shape or ()))
