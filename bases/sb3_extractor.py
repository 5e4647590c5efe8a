"""The features extractor behind `sb3.policy_kwargs`. Importing this module imports torch.

Saved models name `eigenrl.bases.sb3_extractor.BasisExtractor`, so that name must never change.
"""

import traceback
import weakref
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from numpy.typing import NDArray
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from .base import BaseBasis
from .protocol import Basis
from .wrappers.reading import FeatureReader, check_raw

# Each extractor's model. As an attribute, it would be copied and pickled along with the policy.
_MODELS: "weakref.WeakKeyDictionary[BasisExtractor, weakref.ref[BaseAlgorithm]]"
_MODELS = weakref.WeakKeyDictionary()


class BasisExtractor(BaseFeaturesExtractor):
    """Gives the features of a fixed basis. It has no weights to initialize or train.

    Args:
        observation_space: the model's.
        basis: a fitted basis.
        raw_only: whether to refuse a model that normalizes its observations.
    """

    def __init__(self, observation_space: Space[Any], basis: Basis, raw_only: bool = False) -> None:
        reader = FeatureReader(basis, observation_space)
        super().__init__(observation_space, int(reader.basis.n_features))
        self.basis = reader.basis
        self._reader = reader
        if raw_only:
            check_raw(self.basis, observation_space)
            # Stable-Baselines3 tells an extractor nothing of its model, and `VecNormalize` leaves
            # no mark on the space, so only the caller can show that observations are normalized.
            for frame, _ in traceback.walk_stack(None):
                if frame.f_code.co_name == "_setup_model":
                    _MODELS[self] = weakref.ref(frame.f_locals["self"])
                    break
            self._refuse_normalized()

    def forward(self, observations: Any) -> torch.Tensor:
        """Return the features of a batch that Stable-Baselines3 has preprocessed."""
        self._refuse_normalized()  # `set_env` can bring normalization in at any time.
        space = self._observation_space
        fitted = self.basis.codec.space if isinstance(self.basis, BaseBasis) else space
        batch: Any
        if isinstance(space, spaces.Dict):
            parts = fitted if isinstance(fitted, spaces.Dict) else space
            batch = {key: _restore(observations[key], space[key], parts[key]) for key in space}
            observations = next(iter(observations.values()))
        else:
            batch = _restore(observations, space, fitted)
        return torch.as_tensor(self._reader.batch(batch), device=observations.device)

    def _refuse_normalized(self) -> None:
        model = _MODELS[self]() if self in _MODELS else None
        normalizer = None if model is None else model.get_vec_normalize_env()
        if normalizer is not None and normalizer.norm_obs:
            raise ValueError(
                "VecNormalize would give the basis normalized observations in place of raw ones; "
                "pass it norm_obs=False, since features need no normalizing"
            )


def _restore(tensor: torch.Tensor, space: Space[Any], fitted: Space[Any]) -> NDArray[Any]:
    """Undo the one-hot coding, whose shape differs between acting and training, or a transposal."""
    array = tensor.detach().cpu().numpy().reshape(len(tensor), -1)
    if isinstance(space, spaces.Discrete):
        return np.asarray(array.argmax(axis=1))
    if isinstance(space, spaces.MultiDiscrete):
        codes = np.split(array, space.nvec.cumsum()[:-1], axis=1)
        return np.column_stack([code.argmax(axis=1) for code in codes])
    array = array.reshape(len(array), *(space.shape or ()))
    # A grid of bytes is taken for an image, and gets its channels moved to the front.
    moved = space.shape != fitted.shape and is_image_space(space)
    return np.moveaxis(array, 1, -1) if moved else array
