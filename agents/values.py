"""Action values that are linear in a basis."""

from typing import Any, Self

import numpy as np

from ..bases.extensions.vertices import Lookup
from ..bases.laplacian_basis import LaplacianBasis
from ..bases.patches import PatchBasis
from ..bases.products.basis import ProductBasis
from ..bases.protocol import BaseBasis, Basis
from ..core.archive import State
from ..core.arrays import FloatArray
from ..core.checks import check_finite
from ..core.spaces import ObservationCodec


def as_observations(codec: ObservationCodec, rows: FloatArray) -> Any:
    """Return `rows` as `Transitions` stores observations."""
    observations = rows if codec.nested else rows.reshape(len(rows), *(codec.space.shape or ()))
    return observations.astype(np.int64) if codec.discrete and not codec.nested else observations


def features_of(basis: Basis, codec: ObservationCodec, rows: FloatArray) -> FloatArray:
    """Return the checked features of `rows`, matching a `Dict`'s columns to the basis's by key."""
    if codec.nested and isinstance(basis, BaseBasis):
        rows = basis.codec.reorder(rows, codec.space)
    observations = as_observations(codec, rows)
    features = check_finite("the basis's features", basis.transform(observations))
    if features.ndim != 2 or len(features) != len(rows):
        raise ValueError(
            f"the basis gave features of shape {features.shape} for {len(rows)} observations, "
            f"not ({len(rows)}, n_features)"
        )
    return features


class LinearQ:
    """`basis.transform(s) @ weights`: the value of each action, or for a box the action itself."""

    def __init__(self, basis: Basis, weights: FloatArray, codec: ObservationCodec) -> None:
        self.basis, self.weights, self._codec = basis, np.ascontiguousarray(weights), codec
        self._table: FloatArray | None = None
        self._seen: FloatArray | None = None
        self._is_direct = False
        if (
            codec.nested
            and isinstance(basis, BaseBasis)
            and basis.codec.order_from(codec.space) is not None
        ):
            return
        # An extension is linear, so the weights can be applied once, at the vertices.
        self._is_direct = type(basis) is ProductBasis
        if type(basis) is LaplacianBasis:
            self._extension, self._table = basis.graph_.extension, basis.features_ @ self.weights
        elif type(basis) is PatchBasis:
            self._extension, self._table = basis.lookup_, basis.combine(self.weights)
        elif type(basis) is ProductBasis and basis.has_table_:
            self._extension = basis.graph_.extension
            self._table = self.weights[basis.n_smooth_ :]
            if isinstance(self._extension, Lookup):
                self._seen = self(self._extension.states)

    def __call__(self, rows: FloatArray) -> FloatArray:
        """Return the (batch, outputs) values of checked rows."""
        if self._seen is not None and isinstance(self._extension, Lookup):
            vertices = self._extension.vertices(rows)
            values = self._seen.take(vertices, axis=0)
            if (unseen := vertices < 0).any():
                values[unseen] = self._sum(rows[unseen])
            return values
        return self._sum(rows)

    def _sum(self, rows: FloatArray) -> FloatArray:
        basis, table = self.basis, self._table
        if self._is_direct:
            assert isinstance(basis, ProductBasis)
            smooth = basis.smooth_features(rows) @ self.weights[: basis.n_smooth_]
            return smooth if table is None else smooth + self._extension.interpolate(table, rows)
        if table is None:
            return features_of(basis, self._codec, rows) @ self.weights
        return self._extension.interpolate(table, rows)

    @classmethod
    def from_state(cls, state: State, basis: Basis, codec: ObservationCodec, width: int) -> Self:
        """Rebuild saved values of `width` actions."""
        weights = check_finite("weights", state["weights"])
        if weights.shape != (getattr(basis, "n_features", len(weights)), width):
            raise ValueError(f"its weights have shape {weights.shape}, which fits no basis in it")
        return cls(basis, weights, codec)
