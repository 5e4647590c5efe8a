"""The extension of agents with continuous states, in files of format 1."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...core.archive import State
from ...core.arrays import FloatArray
from ...core.checks import check_finite
from ...core.compiled import vectorized
from ...core.spaces import ObservationCodec
from .vertices import rows_like

_FAR = 1e9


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
        self.states = states
        self._metric = np.ascontiguousarray(metric)
        self._centre = states.mean(axis=0)
        self._points = points = (states - self._centre) @ metric.T
        self._columns = np.ascontiguousarray(points.T, dtype=np.float32)
        gram = points.T @ points
        gram += (1e-3 * np.trace(gram) / size or 1.0) * np.eye(size)
        self._slopes = np.linalg.solve(gram, points.T)

    def interpolate(self, table: FloatArray, rows: FloatArray) -> FloatArray:
        """Carry a (vertices, m) `table` over to `rows`."""
        slopes = self._slopes @ table
        coefficients = np.ascontiguousarray(np.r_[table - self._points @ slopes, slopes].T)
        offsets = (rows_like(self.states, rows) - self._centre).clip(-1e100, 1e100)
        places = (offsets @ self._metric.T).clip(-_FAR, _FAR).astype(np.float32)
        return _combine(self._columns, places, coefficients)

    def to_state(self) -> State:
        """Return what `from_state` needs."""
        return {"states": self.states, "metric": self._metric}

    @classmethod
    def from_state(cls, state: State, codec: ObservationCodec) -> Self:
        """Rebuild a saved extension."""
        states = check_finite("states", state["states"]).reshape(-1, codec.size)
        return cls(states, check_finite("metric", state["metric"]))


@vectorized
def _combine(
    columns: NDArray[np.float32], places: NDArray[np.float32], coefficients: FloatArray
) -> FloatArray:
    """Multiply each place's kernel weights, followed by its coordinates, by the coefficients."""
    size, n = columns.shape
    values = np.zeros((len(places), len(coefficients)))
    design = np.empty(n + size, dtype=np.float32)
    for i, place in enumerate(places):
        design[:n] = 0
        for axis in range(size):
            design[n + axis] = coordinate = place[axis]
            for j in range(n):
                design[j] += (columns[axis, j] - coordinate) * (columns[axis, j] - coordinate)
        density = np.float32(0)
        for j in range(n):  # (1 + d² / 16)⁻⁸ is like exp(−d² / 2), but suits SIMD.
            bump = max(np.float32(16) / (np.float32(16) + design[j]), np.float32(1e-4))
            bump *= bump
            bump *= bump
            design[j] = bump * bump
            density += design[j]
        design[:n] *= np.float32(1) / density
        for column in range(len(coefficients)):
            total = 0.0
            for j in range(n + size):
                total += coefficients[column, j] * design[j]
            values[i, column] = total
    return values
