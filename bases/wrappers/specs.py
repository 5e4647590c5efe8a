"""Wrappers whose `spec` holds their fitted basis, so that Minari and `gym.make` rebuild them."""

import base64
import io
import json
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from ...core.archive import FORMAT_VERSION
from ...envs.making import as_env
from ..pickling import portable_state, unpickle_basis
from ..protocol import Basis
from .reading import FeatureReader, check_raw


class BasisWrapper(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Wraps `env` with a fitted `basis`, and records both it and the other `settings`."""

    def __init__(self, env: gym.Env[Any, Any] | str, basis: Basis, **settings: Any) -> None:
        gym.Wrapper.__init__(self, as_env(env))
        self._reader = FeatureReader(_from_spec(basis), self.env.observation_space)
        self.basis = self._reader.basis
        self._settings = settings
        check_raw(self.basis, self.env.observation_space)

    @cached_property
    def _saved_kwargs(self) -> dict[str, Any]:  # type: ignore[override]
        """What Gymnasium puts in `spec`. It waits until then, since a basis can be large."""
        settings = json.loads(json.dumps(self._settings, default=lambda value: value.tolist()))
        return {"basis": _to_spec(self.basis), **settings}


class _OwnBasis:
    """Keeps a user's basis whole. Saving a spec would reduce a dataclass to its settings."""

    def __init__(self, basis: Basis) -> None:
        self.basis = basis


def _to_spec(basis: Basis) -> dict[str, Any] | _OwnBasis:
    if (state := portable_state(basis)) is None:
        return _OwnBasis(basis)
    return {"version": FORMAT_VERSION, "state": json.dumps(state, default=_encode_array)}


def _from_spec(entry: Any) -> Any:
    if isinstance(entry, dict) and entry.keys() == {"version", "state"}:
        state = json.loads(entry["state"], object_hook=_decode_array)
        return unpickle_basis(entry["version"], state)
    return entry.basis if isinstance(entry, _OwnBasis) else entry


def _encode_array(array: Any) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return {"$npy": base64.b64encode(file.getvalue()).decode()}


def _decode_array(value: dict[str, Any]) -> Any:
    return np.load(io.BytesIO(base64.b64decode(value["$npy"]))) if "$npy" in value else value
