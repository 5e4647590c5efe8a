"""Bases that are designed by hand: the baselines for the learnt ones."""

import heapq
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from ..core.archive import State
from ..core.arrays import FloatArray
from ..core.checks import check_count, check_finite, check_memory, check_positive
from ..core.spaces import ObservationCodec
from .base import BaseBasis
from .graphs.samples import Samples, spread_states

_MAX_FEATURES = 2**16


@dataclass(eq=False)
class _UnitCubeBasis(BaseBasis):
    """A basis on the box from `low` to `high`, which by default bounds the data."""

    _needs_steps: ClassVar[bool] = False

    n_features: int = 32
    low: ArrayLike | None = None
    high: ArrayLike | None = None

    def _check_settings(self) -> None:
        if check_count("n_features", self.n_features) > _MAX_FEATURES:
            raise ValueError(f"n_features is {self.n_features}, above {_MAX_FEATURES:,}")

    @abstractmethod
    def _lay_out(self, varying: FloatArray) -> FloatArray:
        """Return one row of parameters for each feature, given 1 for each column that varies."""

    def _fit(self, data: Samples) -> None:
        points = data.points()
        check_memory("the basis", 32 * self.n_features * data.codec.size, "ask for fewer features")
        low = points.min(axis=0) if self.low is None else check_finite("low", self.low).ravel()
        high = points.max(axis=0) if self.high is None else check_finite("high", self.high).ravel()
        if {len(low), len(high)} - {1, data.codec.size} or (high < low).any():
            raise ValueError(f"low {low} and high {high} do not bound {data.codec.size} columns")
        self._place(*np.broadcast_arrays(low, high, points[0])[:2])

    def _place(self, low: FloatArray, high: FloatArray) -> None:
        self.low_ = low.copy()
        self.high_ = high.copy()
        self._span = np.where(high > low, high - low, np.inf)
        self._layout = self._lay_out((high > low).astype(np.float64))

    def _unit(self, rows: FloatArray) -> FloatArray:
        return (rows - self.low_) / self._span

    def _sample_states(self) -> FloatArray:
        return spread_states(self.codec, self.low_, self.high_)

    def _fitted_state(self) -> State:
        return {"low": self.low_, "high": self.high_}

    def _restore(self, state: State, codec: ObservationCodec) -> None:
        check_memory("the basis", 32 * self.n_features * codec.size, "eigenrl writes no such file")
        self._place(*(check_finite(end, state[end]).reshape(codec.size) for end in ("low", "high")))


@dataclass(eq=False)
class RadialBasis(_UnitCubeBasis):
    """A constant, and Gaussian bumps spread over the box from `low` to `high`.

    The bumps form a grid when their number is a power of the dimension, as with the usual 1 + 3²
    functions for the pendulum, and a Halton sequence otherwise.

    Args:
        n_features: the number of bumps, plus one.
        low: the box's lower corner, or one number for all columns; by default that of the data.
        high: its upper corner, likewise.
        width: a bump's standard deviation, in grid spacings.

    >>> RadialBasis(3).fit([[0.0], [2.0]]).transform([[0.0]]).round(4).tolist()
    [[1.0, 1.0, 0.6065]]
    """

    width: float = 1.0

    def _check_settings(self) -> None:
        super()._check_settings()
        check_positive("width", self.width)

    def _lay_out(self, varying: FloatArray) -> FloatArray:
        count = int(self.n_features) - 1
        axes = np.flatnonzero(varying)
        side = count ** (1 / max(len(axes), 1))
        self._deviation = self.width / max(side - 1, 1)
        centres = np.zeros((count + 1, len(varying)))
        if len(axes) and count > 1 and round(side) ** len(axes) == count:
            grid = np.indices([round(side)] * len(axes)).reshape(len(axes), count)
            centres[1:, axes] = grid.T / (round(side) - 1)
        elif len(axes):
            from scipy.stats.qmc import Halton

            centres[:, axes] = Halton(len(axes), scramble=False).random(count + 1)
        return centres

    def _features(self, rows: FloatArray) -> FloatArray:
        features: FloatArray = cdist(self._unit(rows), self._layout, "sqeuclidean")
        features *= -0.5 / self._deviation**2
        features[:, 0] = 0.0
        return np.exp(features, out=features)


@dataclass(eq=False)
class FourierBasis(_UnitCubeBasis):
    """The cosines cos(π c·x) of the lowest frequencies c, for x scaled into the unit cube.

    Args:
        n_features: the number of cosines.
        low: the lower corner of the box to which observations are clipped, or one number for all
            columns; by default that of the data.
        high: its upper corner, likewise.

    >>> FourierBasis(3).fit([[0.0], [2.0]]).transform([[2.0]]).round(6).tolist()
    [[1.0, -1.0, 1.0]]
    """

    def _lay_out(self, varying: FloatArray) -> FloatArray:
        lowest: list[tuple[int, ...]] = []
        frontier: list[tuple[int, tuple[int, ...], int]] = [(0, (0,) * len(varying), 0)]
        axes = np.flatnonzero(varying).tolist() or [0]
        while len(lowest) < self.n_features:
            square, frequency, last = heapq.heappop(frontier)
            lowest.append(frequency)
            for axis in axes:
                if axis >= last:  # Raising the axes in order reaches each frequency once.
                    higher = (*frequency[:axis], frequency[axis] + 1, *frequency[axis + 1 :])
                    heapq.heappush(frontier, (square + 2 * frequency[axis] + 1, higher, axis))
        return np.pi * np.array(lowest, dtype=np.float64)

    def _features(self, rows: FloatArray) -> FloatArray:
        angles: FloatArray = self._unit(rows).clip(0.0, 1.0) @ self._layout.T
        return np.cos(angles, out=angles)


@dataclass(eq=False)
class TableBasis(BaseBasis):
    """Features given outright: row s of the (n_states, n_features) `table` belongs to state s.

    It needs no `fit` for states numbered from 0. `fit` and `for_space` adapt it to any discrete
    space of the right size.

    >>> TableBasis([[1.0, 0.0], [0.0, 2.0]]).transform([1]).tolist()
    [[0.0, 2.0]]
    """

    _needs_steps: ClassVar[bool] = False

    table: ArrayLike

    def __post_init__(self) -> None:
        self._check_settings()
        self.codec_ = ObservationCodec(spaces.Discrete(len(self._table)))

    def _check_settings(self) -> None:
        table = check_finite("table", self.table)
        if table.ndim != 2 or not table.size:
            raise ValueError(f"table must have shape (n_states, n_features), not {table.shape}")
        self._table = table.copy()

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return int(self._table.shape[1])

    def for_space(self, space: Space[Any]) -> "TableBasis":
        """Return a copy whose rows stand for the states of `space`.

        If the rows already stand for a `Dict` with the same keys, they keep their meaning.
        """
        basis = TableBasis(self._table)
        basis.codec_ = ObservationCodec(space)
        if self.codec.order_from(space) is not None:
            self.check_space(space)
            basis.codec_ = self.codec
        self._restore({}, basis.codec_)
        return basis

    def _fit(self, data: Samples) -> None:
        self._restore({}, data.codec)

    def _features(self, rows: FloatArray) -> FloatArray:
        return self._table.take(self.codec_.keys(rows), axis=0)

    def _fitted_state(self) -> State:
        return {}

    def _restore(self, state: State, codec: ObservationCodec) -> None:
        if codec.n_states != len(self._table):
            raise ValueError(
                f"the table has {len(self._table)} rows, but {codec.space} has "
                f"{codec.n_states or 'infinitely many'} states; give one row for each state, not "
                "for each state and action"
            )
