"""Which actions an environment offers, by Gymnasium's convention or by sb3-contrib's."""

import math
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import Space, spaces

from ...core.arrays import BoolArray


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
        given = info.get("action_mask")
        # Under a wrapper that changes the actions, the mask of the old ones says nothing.
        if given is not None and not self._is_inner(mask := _flatten(given)):
            return _checked(mask, self._size, self._space)
        if self._method and not self._is_inner(mask := _flatten(self._method())):
            return _checked(mask, self._size, self._space)
        return None

    def _is_inner(self, mask: BoolArray) -> bool:
        return len(mask) == self._inner_size != self._size


def action_mask(env: Any, info: Mapping[str, Any]) -> BoolArray | None:
    """Return the mask of the state that `env` is in, or None. In a loop, use a `MaskReader`."""
    return MaskReader(env)(info)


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


def as_mask(given: Any, space: Space[Any]) -> BoolArray:
    """Return a checked copy of one mask, in Gymnasium's form or in sb3-contrib's."""
    return _checked(_flatten(given), mask_size(space), space)


def stack_masks(masks: list[BoolArray | None]) -> BoolArray | None:
    """Return the masks as rows, with every action offered where there is None; None if all are."""
    known = next((mask for mask in masks if mask is not None), None)
    if known is None:
        return None
    everything = np.ones_like(known)
    return np.array([everything if mask is None else mask for mask in masks])


def _flatten(given: Any) -> BoolArray:
    if isinstance(given, tuple):  # Gymnasium's form for MultiDiscrete, whose parts may be ragged.
        given = np.hstack(given)
    return np.array(given, dtype=bool).ravel()


def _checked(mask: BoolArray, size: int, space: Space[Any]) -> BoolArray:
    if len(mask) != size:
        raise ValueError(
            f"the environment's action mask has {len(mask)} entries, but {space} needs {size}"
        )
    return mask
