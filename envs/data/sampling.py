"""Actions drawn uniformly from those on offer."""

import copy
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import batch_space

from ...core.arrays import BoolArray, IntArray
from .masks import choice_counts

_BLOCK = 1024  # Numbers drawn at once, since a call of the generator costs more than a step may.


class RandomActions:
    """The uniform policy on `space`, for one environment or for `n_envs` of them."""

    def __init__(self, space: Space[Any], seed: int, n_envs: int | None = None) -> None:
        self._space = space
        self._n_envs = n_envs
        self._discrete = isinstance(space, spaces.Discrete)
        self._counts = choice_counts(space)
        self._first = np.ravel(getattr(space, "start", 0))
        self._rng = np.random.default_rng(seed)
        self._sampler = copy.deepcopy(space) if n_envs is None else batch_space(space, n_envs)
        self._sampler.seed(seed)
        self._drawn: list[int] = []

    def step(self, observation: Any, start: bool, mask: BoolArray | None) -> Any:
        """Return one action."""
        if mask is None and self._discrete:
            self._drawn = self._drawn or self._integers(_BLOCK)[::-1].tolist()
            return self._drawn.pop()
        if mask is None:
            return self._sampler.sample()
        if not self._discrete:
            return self._among(mask[None])[0]
        offered = mask.nonzero()[0]
        if not len(offered):
            raise _nothing_offered()
        return int(offered[int(self._rng.random() * len(offered))]) + int(self._first[0])

    def step_all(self, masks: BoolArray | None) -> Any:
        """Return an action for each environment."""
        if masks is not None:
            return self._among(masks)
        return self._integers(self._n_envs or 1) if self._discrete else self._sampler.sample()

    def _integers(self, size: int) -> IntArray:
        return self._rng.integers(self._first[0], self._first[0] + self._counts[0], size)

    def _among(self, masks: BoolArray) -> Any:
        # The largest of independent uniform scores is equally likely to be any of them.
        scores = np.where(masks, self._rng.random(masks.shape), -1)
        parts = np.split(scores, np.cumsum(self._counts)[:-1], axis=1)
        if any(part.max(axis=1).min() < 0 for part in parts):
            raise _nothing_offered()
        actions = np.column_stack([part.argmax(axis=1) for part in parts]) + self._first
        return actions.astype(self._space.dtype).reshape(len(masks), *(self._space.shape or ()))


def _nothing_offered() -> ValueError:
    return ValueError("the environment's action mask offers no action, yet the episode goes on")
