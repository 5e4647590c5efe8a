"""Which actions an environment offers, by Gymnasium's convention or by sb3-contrib's."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from ...core.arrays import BoolArray

_BOOL = np.dtype(bool)


class MaskReader:
    """Reads the action masks of a single environment. Make one, and call it at each step.

    A mask is `info["action_mask"]`, or else the result of an `action_masks()` method anywhere in
    the stack of wrappers. It has an entry for each `Discrete` action, counted from the space's
    start. For `MultiDiscrete` and `MultiBinary` actions, each part's entries follow the last's.

    >>> env = gym.make("Taxi-v4")
    >>> MaskReader(env)(env.reset(seed=0)[1]).tolist()
    [True, True, False, False, False, False]
    """

    def __init__(self, env: Any) -> None:
        self._space = env.action_space
        self._size = mask_size(self._space)
        wrapped = isinstance(env, gym.Env) and env.has_wrapper_attr("action_masks")
        method = env.get_wrapper_attr("action_masks") if wrapped else None
        self._method = method or getattr(env, "action_masks", None)
        self._inner_size = mask_size(getattr(env, "unwrapped", env).action_space)

    def __call__(self, info: Mapping[str, Any]) -> BoolArray | None:
        """Return a new mask for the state that `reset` or `step` just gave `info` for, or None."""
        if not self._size:
            return None
        if (given := info.get("action_mask")) is not None:
            mask = _flatten(given)
            if len(mask) == self._size or self._applies(mask):
                return mask
        if self._method and self._applies(mask := _flatten(self._method())):
            return mask
        return None

    def _applies(self, mask: BoolArray) -> bool:
        """Under a wrapper that changes the actions, the mask of the old ones says nothing."""
        if len(mask) not in (self._size, self._inner_size):
            raise _wrong_size(len(mask), self._space)
        return len(mask) == self._size


def choice_counts(space: Space[Any]) -> list[int]:
    """Return the number of choices in each part of an action, or [] if it cannot be masked."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return [int(count) for count in space.nvec.ravel()]
    if isinstance(space, spaces.MultiBinary):
        return [2] * math.prod(space.shape)
    return []


def mask_size(space: Space[Any]) -> int:
    """Return the length of a mask for the actions of `space`, or 0 if they cannot be masked."""
    return sum(choice_counts(space))


def as_masks(given: Sequence[Any] | NDArray[Any], space: Space[Any]) -> BoolArray | None:
    """Return checked rows from the mask, or None, of each copy in a vector environment."""
    if isinstance(given, np.ndarray) and given.dtype != object:
        masks: BoolArray | None = given.astype(bool).reshape(len(given), -1)
    else:
        masks = stack_masks([each if each is None else _flatten(each) for each in given])
    if masks is not None and masks.shape[1] != mask_size(space):
        raise _wrong_size(masks.shape[1], space)
    return masks


def stack_masks(masks: list[BoolArray | None]) -> BoolArray | None:
    """Return the masks as rows, with every action offered where there is None; None if all are."""
    known = next((mask for mask in masks if mask is not None), None)
    if known is None:
        return None
    everything = b"\1" * len(known)
    rows = [everything if mask is None else mask.tobytes() for mask in masks]
    return np.frombuffer(bytearray().join(rows), _BOOL).reshape(len(masks), len(known))


def _flatten(given: Any) -> BoolArray:
    if type(given) is np.ndarray and given.ndim == 1:
        return given.astype(_BOOL)
    # A tuple is Gymnasium's form for MultiDiscrete, whose parts may be ragged.
    return np.array(np.hstack(given) if isinstance(given, tuple) else given, _BOOL).ravel()


def _wrong_size(size: int, space: Space[Any]) -> ValueError:
    return ValueError(
        f"the environment's action mask has {size} entries, but {space} needs {mask_size(space)}; "
        "a wrapper that changes the actions must change or remove the mask too"
    )
