"""The states, and the steps between them, that a basis is fitted on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from ...core.arrays import FloatArray
from ...core.spaces import MAX_DISCRETE, ObservationCodec
from ...envs.data.transitions import Transitions, as_transitions, holds_steps
from ...envs.models.mdp import TabularMDP
from .weights import entry_rows


@dataclass(frozen=True, eq=False)
class Samples:
    """What a graph builder gets, whatever the basis was fitted on.

    Attributes:
        codec: describes the observation space.
        observations: (n, size) rows.
        next_observations: the row that followed each, or None for a cloud of points.
        actions: the action of each step, or None if unknown.
    """

    codec: ObservationCodec
    observations: FloatArray
    next_observations: FloatArray | None = None
    actions: NDArray[Any] | None = None

    def __post_init__(self) -> None:
        if not len(self.observations):
            raise ValueError("cannot fit a basis on empty data; collect some transitions first")

    def __len__(self) -> int:
        return len(self.observations)

    def points(self) -> FloatArray:
        """Return every row, in the order in which they were met."""
        if self.next_observations is None:
            return self.observations
        return np.hstack([self.observations, self.next_observations]).reshape(-1, self.codec.size)


def as_samples(data: Any, next_observations: Any = None) -> Samples:
    """Read transitions, a model, a replay buffer, a Minari dataset or an array of observations."""
    if holds_steps(data):
        data = as_transitions(data, scaled_actions=False)
    if not isinstance(data, Samples | Transitions | TabularMDP):
        return _from_arrays(data, next_observations)
    if next_observations is not None:
        raise TypeError(f"next_observations goes with an array, not with {type(data).__name__}")
    if isinstance(data, Samples):
        return data
    codec = ObservationCodec(data.observation_space)
    if isinstance(data, TabularMDP):
        return _from_model(data, codec)
    rows = codec.rows(data.observations), codec.rows(data.next_observations)
    return Samples(codec, *rows, data.actions)


def column_ranges(space: Space[Any]) -> tuple[FloatArray, FloatArray]:
    """Return the lowest and highest value that `space` allows in each column of its rows."""
    low: Any
    high: Any
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
        low, high = np.hstack([column_ranges(part) for part in parts])
    elif isinstance(space, spaces.Box):
        low, high = space.low, space.high
    elif isinstance(space, spaces.Discrete):
        low, high = space.start, int(space.start) + int(space.n) - 1
    elif isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + (space.nvec - 1)
    else:
        low, high = np.zeros(space.shape or ()), np.ones(space.shape or ())
    return np.ravel(low).astype(np.float64), np.ravel(high).astype(np.float64)


def all_states(codec: ObservationCodec) -> FloatArray:
    """Return the row of every state of a discrete space, in the order of their keys."""
    low, high = column_ranges(codec.space)
    counts = [int(count) for count in high - low + 1]
    return np.asarray(np.indices(counts).reshape(codec.size, -1).T + low)


def _from_model(mdp: TabularMDP, codec: ObservationCodec) -> Samples:
    """Return one step for each outcome that goes on, and keep the states that have none.

    A model does not say where its terminations lead. If only one state is a dead end, they lead
    there; otherwise each dead end stays in the graph by a loop.
    """
    pairs, targets = entry_rows(mdp.transitions), mdp.transitions.indices
    final = np.flatnonzero(np.bincount(pairs // mdp.n_actions, minlength=mdp.n_states) == 0)
    ending = final * mdp.n_actions
    entering = np.flatnonzero(mdp.terminations * (mdp.rewards > -np.inf))
    entering = entering[~np.isin(entering // mdp.n_actions, final)]
    if len(final) == 1 and len(entering):
        ending = entering
    sources, actions = np.divmod(np.concatenate([pairs, ending]), mdp.n_actions)
    targets = np.concatenate([targets, np.broadcast_to(final, ending.shape)])
    states = all_states(codec)
    return Samples(codec, states[sources], states[targets], actions)


def _from_arrays(observations: Any, next_observations: Any) -> Samples:
    pair = isinstance(observations, tuple) and len(observations) == 2 and np.ndim(observations[0])
    if pair and next_observations is None:
        observations, next_observations = observations
    array = np.asarray(observations)
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise TypeError(
            "a basis is fitted on Transitions, a TabularMDP, a replay buffer, a Minari dataset or "
            f"an array of observations, not on {type(observations).__name__}"
        )
    space: Space[Any] = spaces.Box(-np.inf, np.inf, array.shape[1:], dtype=np.float64)
    if array.dtype.kind != "f" and array.shape[1:] in ((), (1,)):
        space = spaces.Discrete(MAX_DISCRETE // 2, start=-MAX_DISCRETE // 4)
    codec = ObservationCodec(space)
    rows = codec.rows(array)
    if next_observations is not None:
        next_rows = codec.rows(next_observations)
        if len(next_rows) != len(rows):
            raise ValueError(
                f"there are {len(next_rows)} next_observations for {len(rows)} observations"
            )
        return Samples(codec, rows, next_rows)
    # State numbers have no geometry, so their order is all there is: they are one trajectory.
    return Samples(codec, rows[:-1], rows[1:]) if codec.discrete else Samples(codec, rows)
