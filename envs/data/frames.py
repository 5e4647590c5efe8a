"""The columns of `Transitions`, read from a pandas or Polars frame without importing either."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from ...core.arrays import BoolArray, IntArray

Names: TypeAlias = str | Sequence[str]
"""One column, which gives a scalar, or a list of them, which gives a vector."""

_MOST_CHOICES = 1024  # Whole numbers that span more than this are a quantity, and no list.


class ColumnRoles(NamedTuple):
    """Which columns of a frame hold what; see `Transitions.from_frame`."""

    observations: Names
    action: Names
    reward: str
    episode: Names | None
    terminated: str | None
    time: str | None


def frame_columns(frame: Any, roles: ColumnRoles, labels: Sequence[Any] | None) -> dict[str, Any]:
    """Return the arguments of `Transitions` for the steps in `frame`."""
    table = _Table(frame)
    order, last = _episodes(table, roles)
    # A last row with neither action nor reward only gives the episode's final observation.
    blank = last & table.blank([*_listed(roles.action), roles.reward], order)
    terminated = np.zeros(len(order), dtype=bool)
    if roles.terminated is not None:
        terminated[~blank] = table.flags(roles.terminated, order[~blank])
    acted = np.flatnonzero(~blank)
    actions, space, labels = _actions(table, roles.action, order[acted], labels)
    rewards = table.numbers(roles.reward, order[acted])
    observations = table.numbers(roles.observations, order)

    whole = (~last | terminated)[acted]
    steps = acted[whole]
    if not len(steps):
        raise ValueError(
            "the frame holds no whole step: each needs a later row of its episode, or a true value "
            "in the column that `terminated` names"
        )
    # After a termination the next row is another episode's, and nothing depends on what was seen.
    after = np.minimum(steps + 1, len(order) - 1)
    after = np.where(terminated[steps] & (last[steps] | ~blank[after]), steps, after)
    return {
        "observations": observations[steps],
        "actions": actions[whole],
        "rewards": rewards[whole],
        "next_observations": observations[after],
        "terminated": terminated[steps],
        "truncated": last[after] & ~terminated[after] & ~terminated[steps],
        "observation_space": _vector_space(observations) if observations.ndim == 2 else None,
        "action_space": space,
        "action_labels": labels,
    }


class _Table:
    """Checked columns of a frame, at chosen rows."""

    def __init__(self, frame: Any) -> None:
        if not hasattr(frame, "columns"):
            raise TypeError(f"expected a pandas or Polars DataFrame, not {type(frame).__name__}")
        self._frame = frame
        self.n_rows = len(frame)

    def values(self, name: str, rows: IntArray) -> NDArray[Any]:
        values = self._column(name)[rows]
        self.refuse(name, rows, _missing(values), "has no value; fill it in, or cut the episode")
        return values

    def numbers(self, names: Names, rows: IntArray) -> NDArray[Any]:
        if _is_list(names):
            return np.column_stack([self.numbers(name, rows) for name in _listed(names)])
        (name,) = _listed(names)
        values = self.values(name, rows)
        self.refuse(name, rows, ~_numeric(values), "must be a number, not {!r}")
        values = np.array(values.tolist()) if values.dtype == object else values
        self.refuse(name, rows, np.isinf(values), "must be finite, not {!r}")
        return values if values.dtype.kind == "f" else values.astype(np.int64)

    def flags(self, name: str, rows: IntArray) -> BoolArray:
        values = self.numbers(name, rows)
        self.refuse(name, rows, ~np.isin(values, (0, 1)), "must be true or false, not {!r}")
        return values.astype(bool)

    def blank(self, names: list[str], rows: IntArray) -> BoolArray:
        return np.all([_missing(self._column(name)[rows]) for name in names], axis=0)  # type: ignore[no-any-return]

    def refuse(self, name: str, rows: IntArray, wrong: BoolArray, problem: str) -> None:
        """Raise for the first of the `wrong` rows, with its value put into `problem`."""
        if wrong.any():
            row = int(rows[wrong].min())
            label = self._frame.index[row] if hasattr(self._frame, "index") else row
            place = f"row {row}" if str(label) == str(row) else f"row {row} (index {label})"
            (value,) = self._column(name)[row : row + 1].tolist()
            raise ValueError(f"column {name!r} in {place} {problem.format(value)}")

    def _column(self, name: str) -> NDArray[Any]:
        columns = list(self._frame.columns)
        if columns.count(name) != 1:
            count = "more than one" if name in columns else "no"
            raise ValueError(f"the frame has {count} column {name!r}; its columns are {columns}")
        return np.asarray(self._frame[name].to_numpy())


def _episodes(table: _Table, roles: ColumnRoles) -> tuple[IntArray, BoolArray]:
    """Return the rows episode by episode, and which of those is the last of its episode."""
    rows = np.arange(table.n_rows)
    episode = np.zeros(table.n_rows, dtype=np.int64)
    if roles.episode is not None:
        ids = zip(*(table.values(n, rows).tolist() for n in _listed(roles.episode)), strict=True)
        numbers: dict[Any, int] = {}
        episode[:] = [numbers.setdefault(each, len(numbers)) for each in ids]
    time = rows if roles.time is None else table.values(roles.time, rows)
    order = np.lexsort((time, episode))
    last = np.diff(episode[order], append=-1) != 0
    if roles.time is not None:
        if time.dtype == object:
            words = np.array([isinstance(value, str) for value in time], dtype=bool)
            table.refuse(roles.time, rows, words, "must be a number or a date, not the text {!r}")
        repeated = ~last[:-1] & (time[order[1:]] == time[order[:-1]])
        table.refuse(roles.time, order[1:], repeated, "repeats a time of its episode")
    return order, last


def _actions(
    table: _Table, names: Names, rows: IntArray, labels: Sequence[Any] | None
) -> tuple[NDArray[Any], Space[Any], Sequence[Any] | None]:
    """Return the actions, their space, and the labels that they number if they are words."""
    if _is_list(names) and labels is not None:
        raise ValueError("action_labels goes with a single action column, not with a list")
    if not _is_list(names):
        (name,) = _listed(names)
        values = table.values(name, rows)
        if labels is None and not (numeric := _numeric(values)).all():
            table.refuse(name, rows, numeric, "holds the number {!r} among words")
            labels = sorted(set(values.tolist()))
        if labels is not None:
            number = {label: index for index, label in enumerate(labels)}
            actions = np.array([number.get(value, -1) for value in values.tolist()])
            table.refuse(name, rows, actions < 0, "holds {!r}, which is not in action_labels")
            return actions, spaces.Discrete(len(labels)), labels
    actions = table.numbers(names, rows)
    if not len(actions):
        raise ValueError("the frame holds no action")
    low, high = actions.min(axis=0), actions.max(axis=0)
    if (actions != actions.round()).any() or np.max(high - low) >= _MOST_CHOICES:
        low, high = np.atleast_1d(low, high)
        return actions.reshape(len(rows), -1), spaces.Box(low, high, dtype=np.float64), None
    first, count = low.astype(np.int64), (high - low).astype(np.int64) + 1
    if _is_list(names):
        return actions, spaces.MultiDiscrete(count, start=first), None
    return actions, spaces.Discrete(count, start=first), None


def _vector_space(observations: NDArray[Any]) -> spaces.Box:
    dtype = np.float64 if observations.dtype.kind == "f" else np.int64
    return spaces.Box(-np.inf, np.inf, observations.shape[1:], dtype=dtype)


def _missing(values: NDArray[Any]) -> BoolArray:
    if values.dtype != object:
        return values != values  # type: ignore[no-any-return]
    # NaN and NaT differ from themselves, and pandas's NA answers neither true nor false.
    known = [
        value is not None and isinstance(same := value == value, bool | np.bool_) and same
        for value in values
    ]
    blank = [isinstance(value, str) and not value.strip() for value in values]
    return np.where(np.array(known, dtype=bool), np.array(blank, dtype=bool), True)


def _numeric(values: NDArray[Any]) -> BoolArray:
    if values.dtype != object:
        return np.full(len(values), values.dtype.kind in "biuf")
    return np.array([isinstance(value, Real | np.bool_) for value in values], dtype=bool)


def _is_list(names: Names) -> bool:
    return np.ndim(names) > 0


def _listed(names: Names) -> list[str]:
    if _is_list(names) and not len(names):
        raise ValueError("a list of columns must name at least one")
    return list(names) if _is_list(names) else [names]  # type: ignore[list-item]
