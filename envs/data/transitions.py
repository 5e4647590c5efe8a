"""A batch of experience, from which bases, agents and models are fitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike, NDArray

from ...core.arrays import BoolArray, FloatArray
from ...core.checks import check_finite
from ...core.spaces import ObservationCodec
from .foreign import minari_columns, replay_buffer_columns

_COLUMNS = ("observations", "actions", "rewards", "next_observations", "terminated", "truncated")


class Transitions:
    """Checked copies of n steps, one array for each argument.

    `next_observations` holds the true final observation where an episode ends. `terminated` means
    that nothing follows; `truncated` that a time limit cut the episode, so that the next state
    still has a value. `Tuple` and `Dict` observations are stored flat, as (n, size) rows.

    A space that is left out is inferred: `Discrete` from a vector of integers, otherwise an
    unbounded `Box`. `len(data)`, `a + b` and `data[slice_or_indices]` work.

    >>> data = Transitions([0, 1], [0, 0], [0.0, 1.0], [1, 2], [False, True], [False, False])
    >>> len(data + data), data.observation_space
    (4, Discrete(3))
    """

    def __init__(
        self,
        observations: Any,
        actions: Any,
        rewards: ArrayLike,
        next_observations: Any,
        terminated: ArrayLike,
        truncated: ArrayLike,
        observation_space: Space[Any] | None = None,
        action_space: Space[Any] | None = None,
    ) -> None:
        if observation_space is None:
            observation_space = _infer_space("observation", observations, next_observations)
        if action_space is None:
            action_space = _infer_space("action", actions)
        self.observation_space: Space[Any] = observation_space
        self.action_space: Space[Any] = action_space
        self.observations = _store(observations, observation_space, "observation")
        self.actions = _store(actions, action_space, "action")
        self.rewards: FloatArray = check_finite("rewards", _vector("rewards", rewards)).copy()
        self.next_observations = _store(next_observations, observation_space, "next_observation")
        self.terminated = _flags("terminated", terminated)
        self.truncated = _flags("truncated", truncated)
        for name in _COLUMNS:
            if (length := len(getattr(self, name))) != len(self.observations):
                raise ValueError(
                    f"{name} has length {length}, but observations has {len(self.observations)}"
                )

    @classmethod
    def from_replay_buffer(cls, buffer: Any) -> "Transitions":
        """Read the filled part of a Stable-Baselines3 replay buffer, oldest step first."""
        return cls(*replay_buffer_columns(buffer), buffer.observation_space, buffer.action_space)

    @classmethod
    def from_minari(cls, dataset: Any) -> "Transitions":
        """Read every episode of a Minari dataset."""
        return cls(*minari_columns(dataset), dataset.observation_space, dataset.action_space)

    @classmethod
    def concatenate(cls, parts: Sequence["Transitions"]) -> "Transitions":
        """Join batches that have the same spaces."""
        if not parts:
            raise ValueError("there are no transitions to join")
        first = parts[0]
        for part in parts:
            for name in ("observation_space", "action_space"):
                ours, theirs = getattr(first, name), getattr(part, name)
                if ours is not theirs and ours != theirs:
                    raise ValueError(f"cannot join transitions with {name} {ours} and {theirs}")
        return first._with([np.concatenate([getattr(p, name) for p in parts]) for name in _COLUMNS])

    def __len__(self) -> int:
        return len(self.rewards)

    def __add__(self, other: "Transitions") -> "Transitions":
        if not isinstance(other, Transitions):
            return NotImplemented
        return self.concatenate([self, other])

    def __getitem__(self, index: slice | ArrayLike) -> "Transitions":
        if not isinstance(index, slice) and np.ndim(index) != 1:
            raise TypeError("index transitions with a slice, a mask or a list of positions")
        return self._with([getattr(self, name)[index] for name in _COLUMNS])

    def __repr__(self) -> str:
        return f"Transitions({len(self)} steps, {self.observation_space}, {self.action_space})"

    def _with(self, columns: list[NDArray[Any]]) -> "Transitions":
        """Return transitions of the same spaces from columns that need no check."""
        new = object.__new__(type(self))
        vars(new).update(vars(self), **dict(zip(_COLUMNS, columns, strict=True)))
        return new


def _store(values: Any, space: Space[Any], name: str) -> NDArray[Any]:
    codec = ObservationCodec(space, name)
    if codec.nested:
        return codec.rows(values).copy()
    array = np.asarray(values)
    rows = codec.rows(array)
    dtype = np.int64 if codec.discrete else np.float32 if array.dtype == np.float32 else np.float64
    return rows.astype(dtype).reshape(len(rows), *(space.shape or ()))


def _vector(name: str, values: ArrayLike) -> NDArray[Any]:
    array = np.asarray(values)
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must have shape (n,), not {array.shape}")
    return array.ravel()


def _flags(name: str, values: ArrayLike) -> BoolArray:
    array = _vector(name, values)
    flags = array.astype(bool)
    if (wrong := flags != array).any():
        index = int(wrong.argmax())
        raise ValueError(f"{name}[{index}] is {array[index]}, but must be True or False")
    return flags


def _infer_space(name: str, *batches: Any) -> Space[Any]:
    arrays = [np.asarray(batch) for batch in batches]
    if any(a.dtype.kind not in "biuf" or a.ndim == 0 or a.size == 0 for a in arrays):
        raise ValueError(f"cannot infer a space from empty or non-numeric data; pass {name}_space")
    if all(a.dtype.kind != "f" and a.ndim == 1 for a in arrays):
        start = min(0, *(int(a.min()) for a in arrays))
        return spaces.Discrete(max(int(a.max()) for a in arrays) + 1 - start, start=start)
    return spaces.Box(-np.inf, np.inf, arrays[0].shape[1:], dtype=np.float64)
