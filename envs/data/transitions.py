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
from .frames import ColumnRoles, Names, frame_columns
from .masks import mask_size

_COLUMNS = ("observations", "actions", "rewards", "next_observations", "terminated", "truncated")
_MASKS = ("action_masks", "next_action_masks")


class Transitions:
    """Checked copies of n steps, one array for each argument.

    `len(data)`, `a + b` and `data[slice_or_indices]` work.

    Args:
        observations: what was seen before each step. `Tuple` and `Dict` values are stored flat,
            as (n, size) rows in the order of the space's own keys.
        actions: what was done.
        rewards: what each step paid.
        next_observations: what was seen after it; where an episode ends, its final observation.
        terminated: whether nothing follows the step.
        truncated: whether a time limit cut the episode, so that the next state still has a value.
        observation_space: by default `Discrete` for a vector of integers, else an unbounded `Box`.
        action_space: by default inferred in the same way.
        action_masks: (n, n_actions) flags of the actions that were on offer, or None for all.
        next_action_masks: the same for the next observations.
        action_labels: what `Discrete` actions 0, 1, ... stand for, if the log had words.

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
        *,
        action_masks: ArrayLike | None = None,
        next_action_masks: ArrayLike | None = None,
        action_labels: Sequence[Any] | None = None,
    ) -> None:
        if observation_space is None:
            observation_space = _infer_space("observation", observations, next_observations)
        if action_space is None and action_masks is not None and np.ndim(actions) == 1:
            action_space = spaces.Discrete(np.atleast_2d(action_masks).shape[1])
        if action_space is None:
            action_space = _infer_space("action", actions)
        self.observation_space: Space[Any] = observation_space
        self.action_space: Space[Any] = action_space
        self.observations = _store(observations, observation_space, "observation")
        self.actions = _store(actions, action_space, "action")
        self.rewards: FloatArray = check_finite("rewards", _vector("rewards", rewards)).copy()
        self.next_observations = _store(next_observations, observation_space, "next_observation")
        self.terminated = _flags("terminated", _vector("terminated", terminated))
        self.truncated = _flags("truncated", _vector("truncated", truncated))
        self.action_masks = _masks("action_masks", action_masks, action_space)
        self.next_action_masks = _masks("next_action_masks", next_action_masks, action_space)
        self.action_labels = None if action_labels is None else tuple(action_labels)
        for name, column in self._columns().items():
            if (length := len(column)) != len(self.observations):
                raise ValueError(
                    f"{name} has length {length}, but observations has {len(self.observations)}"
                )

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        observations: Names,
        action: Names,
        reward: str,
        episode: Names | None = None,
        terminated: str | None = None,
        *,
        time: str | None = None,
        action_labels: Sequence[Any] | None = None,
        action_space: Space[Any] | None = None,
    ) -> "Transitions":
        """Read a pandas or Polars frame with a row for each step.

        A step leads to the next row of its episode. So an episode's last row, unless it terminates,
        only gives the final observation, and the step before it is truncated.

        Args:
            frame: the log. A missing or unusable value is an error that names its column and row.
            observations: the columns of what was seen. A list gives vectors; one name, scalars.
            action: the column, or columns, of what was then done. Words and whole numbers are
                discrete choices, and other numbers are a `Box` of the logged range.
            reward: the column of what that step paid.
            episode: the column, or columns, that tell episodes apart. Episodes may come in any
                order, and be interleaved. By default the rows are one run.
            terminated: a column that is true where nothing follows the step; by default, nowhere.
            time: a column by which to sort each episode; by default its rows are in order.
            action_labels: the values that become actions 0, 1, ...; by default the words, sorted.
                The result's `action_labels` maps an action back.
            action_space: the real one, in place of the range that the log shows.
        """
        roles = ColumnRoles(observations, action, reward, episode, terminated, time)
        columns = frame_columns(frame, roles, action_labels)
        if action_space is not None:
            columns["action_space"] = action_space
        return cls(**columns)

    @classmethod
    def from_replay_buffer(cls, buffer: Any, scaled_actions: bool | None = None) -> "Transitions":
        """Read the filled part of a Stable-Baselines3 replay buffer, oldest step first.

        Args:
            buffer: an off-policy model, or a buffer by itself.
            scaled_actions: whether `Box` actions are stored rescaled to [-1, 1], as models do.
                A buffer does not record this, so it must be given where both readings fit.
        """
        if hasattr(buffer, "replay_buffer"):
            buffer = buffer.replay_buffer
            scaled_actions = True
        columns = replay_buffer_columns(buffer, scaled_actions)
        return cls(*columns, buffer.observation_space, buffer.action_space)

    @classmethod
    def from_minari(cls, dataset: Any) -> "Transitions":
        """Read every episode of a Minari dataset."""
        return cls(*minari_columns(dataset), dataset.observation_space, dataset.action_space)

    @classmethod
    def concatenate(cls, parts: Sequence["Transitions"]) -> "Transitions":
        """Join batches that have equal spaces. Columns are matched by key, in the first's order."""
        if not parts:
            raise ValueError("there are no transitions to join")
        first = parts[0]
        for part in parts:
            for name in ("observation_space", "action_space"):
                ours, theirs = getattr(first, name), getattr(part, name)
                if ours is not theirs and ours != theirs:
                    raise ValueError(f"cannot join transitions with {name} {ours} and {theirs}")
            if part.action_labels != first.action_labels:
                raise ValueError(
                    f"cannot join actions that stand for {first.action_labels} and for "
                    f"{part.action_labels}; read both logs with the same action_labels"
                )
        parts = [part.in_spaces(first.observation_space, first.action_space) for part in parts]
        columns = {name: np.concatenate([getattr(p, name) for p in parts]) for name in _COLUMNS}
        for name in _MASKS:
            if any(getattr(part, name) is not None for part in parts):
                columns[name] = np.concatenate([part._offered(name) for part in parts])
        return first._with(columns)

    def in_spaces(
        self, observation_space: Space[Any], action_space: Space[Any] | None = None
    ) -> "Transitions":
        """Return these steps as values of the given spaces, or refuse them if they do not fit.

        `Dict` columns are matched by key. So call this before reading the flat rows with the codec
        of any other space, even an equal one: `as_transitions(data).in_spaces(codec.space)`.
        """
        action_space = self.action_space if action_space is None else action_space
        if observation_space is self.observation_space and action_space is self.action_space:
            return self
        columns: dict[str, Any] = {**self._columns(), "action_labels": self.action_labels}
        codec = ObservationCodec(observation_space)
        for name in "observations", "next_observations":
            columns[name] = codec.reorder(columns[name], self.observation_space)
        action_codec = ObservationCodec(action_space, "action")
        columns["actions"] = action_codec.reorder(self.actions, self.action_space)
        return type(self)(**columns, observation_space=observation_space, action_space=action_space)

    def __len__(self) -> int:
        return len(self.rewards)

    def __add__(self, other: "Transitions") -> "Transitions":
        if not isinstance(other, Transitions):
            return NotImplemented
        return self.concatenate([self, other])

    def __getitem__(self, index: slice | list[int] | NDArray[Any]) -> "Transitions":
        if not isinstance(index, slice) and np.ndim(index) != 1:
            raise TypeError("index transitions with a slice, a mask or a list of positions")
        return self._with({name: column[index] for name, column in self._columns().items()})

    def __repr__(self) -> str:
        return f"Transitions({len(self)} steps, {self.observation_space}, {self.action_space})"

    def _columns(self) -> dict[str, NDArray[Any]]:
        columns = {name: getattr(self, name) for name in _COLUMNS + _MASKS}
        return {name: column for name, column in columns.items() if column is not None}

    def _offered(self, name: str) -> BoolArray:
        masks = getattr(self, name)
        return np.ones((len(self), mask_size(self.action_space)), bool) if masks is None else masks

    def _with(self, columns: dict[str, NDArray[Any]]) -> "Transitions":
        """Return transitions of the same spaces from columns that need no check."""
        new = object.__new__(type(self))
        vars(new).update(vars(self), **columns)
        return new


def holds_steps(data: object) -> bool:
    """Tell whether `data` is of a kind that `as_transitions` takes."""
    stores = ("iterate_episodes", "buffer_size")
    return isinstance(data, Transitions) or any(hasattr(data, name) for name in stores)


def as_transitions(data: Any, scaled_actions: bool | None = None) -> Transitions:
    """Return `data`, a Minari dataset, a replay buffer or an off-policy model, as `Transitions`.

    Follow it with `in_spaces` to read the rows with your own codec. A caller that ignores the
    actions passes `scaled_actions=False`, so that no one is asked how a buffer stores them.
    """
    if isinstance(data, Transitions):
        return data
    if hasattr(data, "iterate_episodes"):
        return Transitions.from_minari(data)
    if holds_steps(data):
        return Transitions.from_replay_buffer(data, scaled_actions)
    raise TypeError(
        "data must be Transitions, a Minari dataset or a Stable-Baselines3 replay buffer, not "
        f"{type(data).__name__}; see collect, and Transitions.from_frame for a data frame"
    )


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
    array = np.asarray(values)
    flags = array.astype(bool)
    if (wrong := flags != array).any():
        index = np.argwhere(wrong)[0].tolist()
        raise ValueError(f"{name}{index} is {array[*index]}, but must be True or False")
    return flags


def _masks(name: str, values: ArrayLike | None, space: Space[Any]) -> BoolArray | None:
    if values is None:
        return None
    masks = _flags(name, values)
    if not (size := mask_size(space)):
        raise ValueError(f"{name} needs discrete actions, not {space}")
    if masks.shape[1:] != (size,):
        raise ValueError(f"{name} must have shape (n, {size}) for {space}, not {masks.shape}")
    return masks


def _infer_space(name: str, *batches: Any) -> Space[Any]:
    arrays = [np.asarray(batch) for batch in batches]
    if any(a.dtype.kind not in "biuf" or a.ndim == 0 or a.size == 0 for a in arrays):
        raise ValueError(f"cannot infer a space from empty or non-numeric data; pass {name}_space")
    if all(a.dtype.kind != "f" and a.ndim == 1 for a in arrays):
        start = min(0, *(int(a.min()) for a in arrays))
        return spaces.Discrete(max(int(a.max()) for a in arrays) + 1 - start, start=start)
    return spaces.Box(-np.inf, np.inf, arrays[0].shape[1:], dtype=np.float64)
