"""The two kinds of action: a finite set, numbered from 0, and a box of numbers."""

import itertools
import math
from typing import Any, TypeAlias

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from ..bases.extensions.vertices import Lookup
from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.spaces import ObservationCodec
from ..envs.data.masks import choice_counts, mask_size

Chosen: TypeAlias = NDArray[Any]
"""Actions in an agent's own form: numbers from 0, or for a box rows of floats."""

MAX_ACTIONS = 1024
_MAX_FLAGS = 24  # A part with more choices is known to a model only by its number.


class FiniteActions:
    """Actions by number. A policy gives each a preference, and takes the best that is offered.

    Attributes:
        choices: the actions as the environment takes them.
        probes: the actions that planning on the graph tries: all of them.
        width: the number of a policy's outputs.
    """

    def __init__(self, space: Space[Any], choices: ArrayLike) -> None:
        self.space, self._codec = space, ObservationCodec(space, "action")
        rows = self._codec.rows(choices)
        self.choices = rows.astype(space.dtype).reshape(len(rows), *(space.shape or ()))
        self.probes: Chosen = np.arange(len(rows))
        self.width = len(rows)
        rows = self._codec.rows(self.choices)
        self._lookup = Lookup(self._codec, rows)
        levels = [np.unique(column, return_inverse=True)[1] for column in rows.T]
        flags = [np.eye(n)[level] for level in levels if 2 < (n := level.max() + 1) <= _MAX_FLAGS]
        self._codes = np.hstack([rows, *flags]) if self._codec.discrete else rows
        counts = choice_counts(space)
        first = np.ravel(getattr(space, "start", 0))
        self._mask_places = (rows - first).astype(int) + np.cumsum([0, *counts[:-1]])

    def encode(self, taken: ArrayLike) -> IntArray:
        """Return the numbers of a batch of the environment's actions."""
        rows = self._codec.rows(taken)
        numbers = self._lookup.vertices(rows.astype(self.space.dtype).astype(np.float64))
        if (numbers < 0).any():
            raise ValueError(
                f"the data holds the action {rows[numbers.argmin()].tolist()}, which is not among "
                "the agent's actions; leave out actions=, or keep only the steps that took them"
            )
        return numbers

    def decode(self, numbers: Any) -> Any:
        """Return the environment's action for a number, or a batch of them."""
        return self.choices.take(numbers, axis=0)

    def codes(self, numbers: IntArray) -> FloatArray:
        """Describe actions by columns, for a regression: their values, and a flag for each."""
        return self._codes.take(numbers, axis=0)

    def offered(self, masks: BoolArray) -> BoolArray:
        """Turn the environment's masks, one or a batch, into a flag for each action."""
        return np.asarray(masks[..., self._mask_places].all(axis=-1))

    def masks(self, offered: BoolArray) -> BoolArray:
        """Undo `offered` for a batch."""
        flags = np.eye(mask_size(self.space), dtype=bool)[self._mask_places].any(axis=1)
        return np.asarray(offered @ flags)

    def choose(self, outputs: FloatArray, offered: BoolArray | None = None) -> Chosen:
        """Return the actions of a policy that gave `outputs`."""
        preferences = outputs if offered is None else np.where(offered, outputs, -np.inf)
        return np.asarray(preferences.argmax(axis=-1))

    def random(self, rng: np.random.Generator, offered: BoolArray | None = None) -> int:
        """Draw one of the actions on offer uniformly."""
        numbers = self.probes if offered is None else np.flatnonzero(offered)
        return int(numbers[int(rng.random() * len(numbers))])

    def perturb(
        self, numbers: Any, noise: float, rng: np.random.Generator, offered: BoolArray | None = None
    ) -> Any:
        """Swap an action, or each of a batch, for a random one by half the chance `noise`."""
        shape = np.shape(numbers)
        drawn = self.choose(rng.random((*shape, len(self.probes))), offered)
        return np.where(rng.random(shape) < noise / 2, drawn, numbers)[()]

    def nearest_probes(self, numbers: IntArray) -> IntArray:
        """Return the place in `probes` of each action."""
        return numbers

    def outputs(self, q: FloatArray) -> FloatArray:
        """Return what a policy must give to be greedy in the values `q` of the probes."""
        return q


class BoxActions:
    """Actions as rows of numbers. A policy gives those numbers, which are clipped to the box.

    Attributes:
        probes: the actions that planning on the graph tries: a grid, or in many dimensions a star.
        width: the number of a policy's outputs.
    """

    def __init__(self, space: spaces.Box) -> None:
        self.space, self._codec = space, ObservationCodec(space, "action")
        self.low, self.high = self._codec.row(space.low), self._codec.row(space.high)
        self.radius = (self.high - self.low) / 2
        self.width = size = len(self.low)
        star = np.r_[np.zeros((1, size)), np.eye(size), -np.eye(size)]
        grid = itertools.product((0, -1, 1, -0.5, 0.5) if size == 1 else (0, -1, 1), repeat=size)
        self.probes = self.low + self.radius * (1 + (np.array(list(grid)) if size < 3 else star))

    def encode(self, taken: ArrayLike) -> FloatArray:
        """Return a batch of the environment's actions as rows."""
        return self._codec.rows(taken)

    def decode(self, rows: FloatArray) -> NDArray[Any]:
        """Return the environment's action for a row, or a batch of them."""
        whole = np.round(rows) if self._codec.integral.all() else rows
        return whole.astype(self.space.dtype).reshape(rows.shape[:-1] + self.space.shape)

    def codes(self, rows: FloatArray) -> FloatArray:
        """Describe actions by columns, for a regression."""
        return rows

    def choose(self, outputs: FloatArray, offered: BoolArray | None = None) -> Chosen:
        """Return the actions of a policy that gave `outputs`."""
        return np.minimum(np.maximum(outputs, self.low), self.high)

    def random(self, rng: np.random.Generator, offered: BoolArray | None = None) -> FloatArray:
        """Draw an action uniformly."""
        return self.low + 2 * self.radius * rng.random(len(self.low))

    def perturb(
        self,
        rows: FloatArray,
        noise: float,
        rng: np.random.Generator,
        offered: BoolArray | None = None,
    ) -> FloatArray:
        """Add normal noise of `noise` radii to an action, or to each of a batch."""
        return self.choose(rows + noise * self.radius * rng.standard_normal(rows.shape))

    def nearest_probes(self, rows: FloatArray) -> IntArray:
        """Return the place in `probes` of the one most like each action."""
        scale = 1 / np.where(self.radius > 0, self.radius, 1)
        return np.asarray(KDTree(self.probes * scale).query(rows * scale)[1])

    def outputs(self, q: FloatArray) -> FloatArray:
        """Return what a policy must give to be greedy in the values `q` of the probes."""
        return np.asarray(self.probes[q.argmax(axis=1)])


Actions: TypeAlias = FiniteActions | BoxActions


def actions_of(space: Space[Any], only: ArrayLike | None = None) -> Actions:
    """Return the actions of `space`, or `only` those that are listed."""
    if only is not None:
        listed = FiniteActions(space, only)
        _check_count(len(listed.choices), "actions")
        if len(np.unique(listed.choices, axis=0)) < len(listed.choices):
            raise ValueError("actions lists one action twice")
        for choice in listed.choices:
            if choice not in space:
                raise ValueError(f"actions lists {choice.tolist()}, which is outside {space}")
        return listed
    if isinstance(space, spaces.Box):
        if not space.is_bounded():
            raise ValueError(
                f"the action space {space} has no bounds to search within; give it some with "
                "gymnasium.wrappers.TransformAction, or list the actions to use as actions="
            )
        return BoxActions(space)
    if not (counts := choice_counts(space)):
        raise ValueError(
            f"the action space must be Discrete, Box, MultiDiscrete or MultiBinary, not {space}; "
            "map one of those onto it with gymnasium.wrappers.TransformAction"
        )
    _check_count(math.prod(counts), str(space))
    grid = np.indices(counts).reshape(len(counts), -1).T
    return FiniteActions(space, grid + np.ravel(getattr(space, "start", 0)))


def _check_count(count: int, source: str) -> None:
    if not 0 < count <= MAX_ACTIONS:
        raise ValueError(
            f"{source} has {count:,} actions, but an agent takes 1 to {MAX_ACTIONS:,}; list the "
            "useful ones as actions=, or offer a Box and round it"
        )
