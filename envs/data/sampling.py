"""Actions drawn uniformly from those on offer."""

import copy
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from ...core.arrays import BoolArray, IntArray
from .masks import choice_counts

_BLOCK = 1024  # Numbers drawn at once, since a call of the generator costs more than a step may.


class RandomActions:
    """The uniform policy on `space`, for one environment or for `n_envs` of them."""

    def __init__(self, space: Space[Any], seed: int, n_envs: int | None = None) -> None:
        self._space = space
        self._seed = seed
        self._n_envs = n_envs
        self._discrete = isinstance(space, spaces.Discrete)
        self._bounds = [0, *accumulate(choice_counts(space))]
        self._first = np.ravel(getattr(space, "start", 0)).tolist()
        self._rng = np.random.default_rng(seed)
        self._actions = _one_by_one(self._integers)
        self._fractions = _one_by_one(self._rng.random)

    def step(self, observation: Any, start: bool, mask: BoolArray | None) -> Any:
        """Return one action."""
        if mask is None:
            return next(self._actions) if self._discrete else self._sampler.sample()
        if not self._discrete:
            return self._among(mask[None])[0]
        offered = _offered(mask.tobytes())
        return offered[int(next(self._fractions) * len(offered))] + self._first[0]

    def step_all(self, masks: BoolArray | None) -> Any:
        """Return an action for each environment."""
        if masks is not None:
            return self._among(masks)
        return self._integers(self._n_envs or 1) if self._discrete else self._sampler.sample()

    @cached_property
    def _sampler(self) -> Space[Any]:
        space = self._space
        own = copy.deepcopy(space) if self._n_envs is None else batch_space(space, self._n_envs)
        own.seed(self._seed)
        return own

    def _integers(self, size: int) -> IntArray:
        return self._rng.integers(self._first[0], self._first[0] + self._bounds[1], size)

    def _among(self, masks: BoolArray) -> NDArray[np.integer[Any]]:
        # The largest of independent uniform scores is equally likely to be any of them.
        scores = self._rng.random(masks.shape) - ~masks
        if np.maximum.reduceat(scores, self._bounds[:-1], axis=1).min() < 0:
            raise _nothing_offered()
        best = [scores[:, low:high].argmax(axis=1) for low, high in pairwise(self._bounds)]
        actions = (np.array(best).T + self._first).reshape(len(masks), *(self._space.shape or ()))
        return np.asarray(actions, self._space.dtype)


def _one_by_one(draw: Callable[[int], NDArray[Any]]) -> Iterator[Any]:
    while True:
        yield from draw(_BLOCK).tolist()


@lru_cache(256)
def _offered(mask: bytes) -> list[int]:
    if not (offered := np.frombuffer(mask, bool).nonzero()[0].tolist()):
        raise _nothing_offered()
    return list(offered)


def _nothing_offered() -> ValueError:
    return ValueError("the environment's action mask offers no action, yet the episode goes on")
