"""Every step that an agent has seen."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import BoolArray, FloatArray, IntArray


class Steps(NamedTuple):
    """Transitions with observations as (n, size) rows, and actions as `Actions.encode` gives them.

    `offered` and `next_offered` flag each of a finite set of actions; for a box they are (n, 0).
    """

    rows: FloatArray
    actions: NDArray[Any]
    rewards: FloatArray
    next_rows: FloatArray
    terminated: BoolArray
    truncated: BoolArray
    offered: BoolArray
    next_offered: BoolArray

    def select(self, index: Any) -> "Steps":
        """Return the steps at a slice, a mask or an array of positions."""
        return Steps._make(column[index] for column in self)

    def firsts(self) -> IntArray:
        """Return the positions of the steps that do not go on from the step before."""
        jumps = (self.rows[1:] != self.next_rows[:-1]).any(axis=1)
        return np.flatnonzero(np.r_[True, jumps | self.terminated[:-1] | self.truncated[:-1]])

    def longest(self) -> int:
        """Return the most steps that go on from each other."""
        return int(np.diff(np.r_[self.firsts(), len(self.rows)]).max())


def with_room(array: NDArray[Any], length: int, fill: float = 0) -> NDArray[Any]:
    """Return `array`, or a longer copy if it has fewer than `length` rows."""
    if length <= len(array):
        return array
    grown = np.full((max(length, 3 * len(array) // 2), *array.shape[1:]), fill, dtype=array.dtype)
    grown[: len(array)] = array
    return grown


class Experience:
    """A growing list of steps. A step counts only once it is whole, so an interrupt is harmless."""

    def __init__(self, size: int, probes: NDArray[Any]) -> None:
        rows, flags = np.empty((0, size)), np.empty(0, dtype=bool)
        offered = np.empty((0, len(probes) if probes.ndim == 1 else 0), dtype=bool)
        self._columns = Steps(rows, probes[:0], np.empty(0), rows, flags, flags, offered, offered)
        self._length = 0

    def __len__(self) -> int:
        return self._length

    @property
    def steps(self) -> Steps:
        """A view of the steps so far."""
        return self._columns.select(slice(self._length))

    def append(self, *step: Any) -> None:
        """Add one step, given as the fields of `Steps`."""
        self._write(self._length, self._length + 1, step)

    def extend(self, steps: Steps) -> None:
        """Add many steps."""
        end = self._length + len(steps.rows)
        self._write(slice(self._length, end), end, steps)

    def truncate(self, length: int) -> None:
        """Forget all but the first `length` steps."""
        self._length = min(self._length, length)

    def _write(self, place: int | slice, end: int, values: tuple[Any, ...]) -> None:
        if end > len(self._columns.rows):
            self._columns = Steps._make(with_room(column, end) for column in self._columns)
        for column, value in zip(self._columns, values, strict=True):
            column[place] = value
        self._length = end
