"""Action values that are linear in a basis."""

from typing import Any, TypeGuard

import numpy as np

from ..bases.base import BaseBasis
from ..bases.protocol import Basis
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


def is_built_in(basis: Basis) -> TypeGuard[BaseBasis]:
    """Tell whether `basis` is of one of our classes. A user's subclass may have other features."""
    return isinstance(basis, BaseBasis) and type(basis).__module__.startswith("eigenrl.")


class LinearQ:
    """`basis.transform(s) @ weights`: the value of each action, or for a box the action itself."""

    def __init__(self, basis: Basis, weights: FloatArray, codec: ObservationCodec) -> None:
        self.basis = basis
        self.weights = np.ascontiguousarray(weights)
        self._codec = codec
        self._combined = None
        if is_built_in(basis) and basis.codec.order_from(codec.space) is None:
            self._combined = basis._combine(self.weights)

    def __call__(self, rows: FloatArray) -> FloatArray:
        """Return the (batch, outputs) values of checked rows."""
        if self._combined:
            return self._combined(rows)
        return features_of(self.basis, self._codec, rows) @ self.weights
