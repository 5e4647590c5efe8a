"""The extension of agents with continuous states, in files of format 1."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...core.archive import State
from ...core.arrays import FloatArray
from ...core.checks import check_finite
from ...core.compiled import vectorized
from ...core.spaces import ObservationCodec
from .vertices import rows_like

_FAR = 1e9


class Frame(NamedTuple):
    """A row's coordinates are `metric @ (row - centre)`; `columns` holds the landmarks'."""

    centre: FloatArray
    metric: FloatArray
    columns: NDArray[np.float32]


class SmoothKernel:
    """A table's linear trend, plus a kernel mean of what the trend leaves at the landmarks.

    A kernel mean alone is flat beyond the landmarks, and so forgets which way is down.

    Args:
        states: (vertices, size) rows of the landmarks.
        metric: a (size, size) matrix that maps differences of rows to kernel widths.

    >>> line = SmoothKernel(np.array([[0.0], [1.0], [2.0]]), np.eye(1))
    >>> line.interpolate(np.array([[0.0], [2.0], [4.0]]), np.array([[5.0]])).round(1).tolist()
    [[10.0]]
    """

    def __init__(self, states: FloatArray, metric: FloatArray) -> None:
        n, size = states.shape
        if not n or metric.shape != (size, size):
            raise ValueError(f"a metric of shape {metric.shape} does not fit {states.shape} states")
        self.states, centre = states, states.mean(axis=0)
        self._points = points = (states - centre) @ metric.T
        columns = np.ascontiguousarray(points.T, dtype=np.float32)
        self.frame = Frame(centre, np.ascontiguousarray(metric), columns)
        gram = points.T @ points
        gram += (1e-3 * np.trace(gram) / size or 1.0) * np.eye(size)
        self._slopes = np.linalg.solve(gram, points.T)

    def interpolate(self, table: FloatArray, rows: FloatArray) -> FloatArray:
        """Carry a (vertices, m) `table` over to `rows`."""
        slopes = self._slopes @ table
        coefficients = np.ascontiguousarray(np.r_[table - self._points @ slopes, slopes].T)
        return _combine(*self.frame, rows_like(self.states, rows), coefficients)

    def to_state(self) -> State:
        """Return what `from_state` needs."""
        return {"states": self.states, "metric": self.frame.metric}

    @classmethod
    def from_state(cls, state: State, codec: ObservationCodec) -> Self:
        """Rebuild a saved extension."""
        states = check_finite("states", state["states"]).reshape(-1, codec.size)
        return cls(states, check_finite("metric", state["metric"]))


@vectorized
def _bump(square: Any) -> Any:
    """Return (1 + `square` / 16)⁻⁸, which is like exp(−`square` / 2) but suits SIMD."""
    value = max(np.float32(16) / (np.float32(16) + square), np.float32(1e-4))  # No underflow.
    value *= value
    value *= value
    return value * value


@vectorized
def _fill_design(centre: Any, metric: Any, columns: Any, row: Any, out: Any) -> None:
    """Fill `out` with the kernel weights of `row`, followed by its coordinates."""
    size, n = columns.shape
    for j in range(n):
        out[j] = 0
    for axis in range(size):
        total = 0.0
        for other in range(size):
            total += metric[axis, other] * min(max(row[other] - centre[other], -1e100), 1e100)
        out[n + axis] = coordinate = np.float32(min(max(total, -_FAR), _FAR))
        for j in range(n):
            out[j] += (columns[axis, j] - coordinate) * (columns[axis, j] - coordinate)
    density = np.float32(0)
    for j in range(n):
        out[j] = _bump(out[j])
        density += out[j]
    share = np.float32(1) / density
    for j in range(n):
        out[j] *= share


@vectorized
def _combine(centre: Any, metric: Any, columns: Any, rows: Any, coefficients: Any) -> FloatArray:
    values = np.empty((len(rows), len(coefficients)))
    design = np.empty(coefficients.shape[1], dtype=np.float32)
    for i in range(len(rows)):
        _fill_design(centre, metric, columns, rows[i], design)
        for column in range(len(coefficients)):
            total = 0.0
            for j in range(len(design)):
                total += coefficients[column, j] * design[j]
            values[i, column] = total
    return values
