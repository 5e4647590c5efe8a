"""Functions of a Laplacian that turn its smallest eigenvalues into well separated largest ones."""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dgemm

from ...core.arrays import BoolArray, FloatArray, Int32Array, UInt32Array
from ...core.compiled import compiled
from ..graphs.laplacians import Laplacian
from .blocks import overlaps, subtract, u64
from .factor import Factor, factor_pattern, factorize, solve
from .ordering import minimum_degree
from .symbolic import panel_order

_MAX_FILL = 1.6e8  # Entries of a factor: 1.2 GiB.
_GAIN = 30.0  # A polynomial lifts the lowest eigenvalue this far over the unwanted ones.


class Window(NamedTuple):
    """Where the missing eigenvalues seem to lie: from `low`, less `error`, up to `high`."""

    low: float
    error: float
    high: float


def inverse_order(order: Int32Array) -> Int32Array:
    """Return the place of each vertex in `order`."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


def reordered(laplacian: Laplacian, order: Int32Array) -> Laplacian:
    """Return the Laplacian whose vertex i is `order[i]`."""
    matrix = laplacian.sparse[order]
    parts = matrix.data, inverse_order(order).take(matrix.indices), matrix.indptr
    jumps = None if laplacian.jumps is None else laplacian.jumps.take(order, axis=1)
    return replace(laplacian, sparse=sparse.csr_array(parts, shape=matrix.shape), jumps=jumps)


class Inverse:
    """Shift and invert: (L − shift)⁻¹, by a factor of the sparse part and Woodbury's identity."""

    def __init__(self, laplacian: Laplacian, places: Int32Array, is_first: BoolArray) -> None:
        self.order = inverse_order(places)
        ordered = reordered(laplacian, self.order)
        self._matrix = ordered.sparse
        self._jumps = ordered.jumps
        self._pattern = factor_pattern(self._matrix, is_first)
        self._move(laplacian.floor * (1 - 1e-8) - 1e-12)

    @classmethod
    def within(cls, laplacian: Laplacian, max_work: float) -> Self | None:
        """Return the inverse, unless its factor takes over `max_work` operations or is huge."""
        matrix = laplacian.sparse
        n = matrix.shape[0]
        hub = max(64, int(8 * math.sqrt(n)))
        max_fill = _MAX_FILL - n * int(np.count_nonzero(np.diff(matrix.indptr) > hub))
        pivots, owners = minimum_degree(matrix.indptr, matrix.indices, hub, max_work, max_fill)
        return cls(laplacian, *panel_order(pivots, owners)) if len(pivots) else None

    def _factorize(self) -> FloatArray:
        """Factorize at `shift`, and return the pivots."""
        self._factor = Factor(np.empty(0), np.empty(0))  # Frees the old factor first.
        self._factor = factorize(self._matrix, self.shift, self._pattern)
        return self._factor.pivots

    def _solve(self, block: FloatArray) -> None:
        solve(self._pattern, self._factor, block)

    def _move(self, shift: float) -> int:
        """Factorize at `shift`, and count the eigenvalues below it by the factor's inertia."""
        self.shift = shift
        pivots = self._factorize()
        if not np.abs(pivots).min() > 0:  # Within rounding, the shift is an eigenvalue.
            return len(pivots)
        below = np.count_nonzero(pivots < 0)
        if (jumps := self._jumps) is None:
            return int(below)
        images = np.vstack([jumps, np.zeros_like(jumps)])
        self._solve(images)
        self._images = images[:2].copy()
        capacitance = np.array([[0.0, 1.0], [1.0, 0.0]]) - jumps @ self._images.T
        self._correction = np.linalg.inv((capacitance + capacitance.T) / 2)
        return int(below + np.count_nonzero(np.linalg.eigvalsh(self._correction) < 0) - 1)

    def apply(self, block: FloatArray, locked: FloatArray) -> None:
        """Overwrite the rows of `block` with their images."""
        self._solve(block)
        if (jumps := self._jumps) is not None:
            subtract(block, overlaps(block, jumps) @ -self._correction, self._images)

    def eigenvalues(self, images: FloatArray) -> FloatArray:
        """Return the eigenvalues of L that have these images."""
        return self.shift + 1 / np.maximum(images, 1e-30)

    def is_poorly_aimed(self, window: Window, slack: float) -> bool:
        """Tell whether the shift is too far below `window` to separate its eigenvalues."""
        width = window.high - window.low + window.error
        return window.low - self.shift > 3 * slack * width + 1e-11

    def aim(self, window: Window, found: FloatArray) -> None:
        """Move the shift up to `window`, as far as no eigenvalue but those `found` is passed."""
        safe = self.shift
        gap = 2 * window.error + (window.high - window.low) / 10
        gap = min(max(gap, (window.low - safe) / 1e3), (window.low - safe) / 2)
        while (shift := window.low - gap) > safe:
            if self._move(shift) <= np.count_nonzero(found < shift):
                return
            gap *= 3
        self._move(safe)


class Polynomial:
    """A Chebyshev polynomial of L, which stays within ±1 on the eigenvalues above `cut`."""

    def __init__(self, laplacian: Laplacian, order: Int32Array) -> None:
        self.order = order
        self._laplacian = reordered(laplacian, order)
        matrix = self._laplacian.sparse
        self._parts = matrix.indptr, matrix.indices.view(np.uint32), matrix.data
        # L is at most twice its diagonal, as any Laplacian is, scaled or not.
        self._top = 2 * float(matrix.diagonal().max())
        self._cut = self._top / 2
        self.degree = 1

    def _angle(self, value: float, cut: float) -> float:
        return math.acosh(1 + 2 * max(cut - value, 1e-16) / (self._top - cut))

    def apply(self, block: FloatArray, locked: FloatArray) -> None:
        """Overwrite the rows of `block` with their images."""
        centre = (self._top + self._cut) / 2
        radius = (self._top - self._cut) / 2
        # Rounding lets the locked vectors back in, and they grow fastest.
        stride = math.ceil(12 / self._angle(0.0, self._cut))
        jumps = self._laplacian.jumps
        current = block.T.copy()
        previous = np.zeros(block.shape[::-1])
        for degree in range(1, self.degree + 1):
            gain = (1 if degree == 1 else 2) / radius
            _recur(*self._parts, centre, gain, current, previous)
            if jumps is not None:
                dgemm(gain, (jumps @ current)[::-1].T, jumps.T, 1.0, previous.T, 0, 1, True)
            current, previous = previous, current
            if degree % stride == 0:
                current -= locked.T @ (locked @ current)
                previous -= locked.T @ (locked @ previous)
        block[:] = current.T

    def eigenvalues(self, images: FloatArray) -> FloatArray:
        """Return the eigenvalues of L that have these images; past `cut` they cannot be told."""
        centre = (self._top + self._cut) / 2
        radius = (self._top - self._cut) / 2
        if self.degree == 1:
            return centre - radius * images
        values = centre - radius * np.cosh(np.arccosh(np.maximum(images, 1.0)) / self.degree)
        return np.where(images > 1 + 1e-6, values, 1e30)

    def _design(self, window: Window) -> tuple[float, int]:
        """Return the cut and the degree that suit `window`."""
        low = max(min(window.low, self._top) - window.error, self._laplacian.floor)
        high = window.high
        if high > self._top:  # Too few eigenvalues lie below the present cut.
            low = min(low, self._cut)
            high = self._cut + 2 * (self._cut - low) + self._cut / 20
        if high > 0.9 * self._top:
            return self._top / 2, 1
        cut = max(high + (high - low) / 5, low + (self._top - low) / (10 * self.degree) ** 2 / 4)
        return cut, math.ceil(math.acosh(_GAIN) / self._angle(low, cut))

    def is_poorly_aimed(self, window: Window, slack: float) -> bool:
        """Tell whether a much higher degree would suit `window`, or it reaches past the cut."""
        return window.low > self._top or self._design(window)[1] > 2 * self.degree * slack**0.5 + 2

    def aim(self, window: Window, found: FloatArray) -> None:
        """Fit the polynomial to `window`."""
        self._cut, self.degree = self._design(window)


@compiled
def _recur(
    starts: Int32Array,
    targets: UInt32Array,
    values: FloatArray,
    centre: float,
    gain: float,
    current: FloatArray,
    previous: FloatArray,
) -> None:
    """Overwrite the four columns of `previous` with gain (centre − S) current − previous."""
    now = current.ravel()
    before = previous.ravel()
    for row in range(len(starts) - 1):
        i = u64(4 * row)
        a, b = centre * now[i], centre * now[i + u64(1)]
        c, d = centre * now[i + u64(2)], centre * now[i + u64(3)]
        for entry in range(u64(starts[row]), u64(starts[row + 1])):
            value = values[entry]
            j = u64(4) * targets[entry]
            a, b = a - value * now[j], b - value * now[j + u64(1)]
            c, d = c - value * now[j + u64(2)], d - value * now[j + u64(3)]
        before[i], before[i + u64(1)] = gain * a - before[i], gain * b - before[i + u64(1)]
        before[i + u64(2)] = gain * c - before[i + u64(2)]
        before[i + u64(3)] = gain * d - before[i + u64(3)]
