"""Action values that are linear in a basis."""

from typing import Any, Self

import numpy as np

from ..bases.kinds import basis_from_state
from ..bases.laplacian_basis import LaplacianBasis
from ..bases.patches import PatchBasis
from ..bases.protocol import BaseBasis, Basis
from ..core.archive import State
from ..core.arrays import FloatArray
from ..core.checks import check_finite
from ..core.spaces import ObservationCodec


def features_of(basis: Basis, codec: ObservationCodec, rows: FloatArray) -> FloatArray:
    """Return the checked features of `rows`, which the basis gets as `Transitions` stores them."""
    observations: Any = rows
    if not codec.nested:
        observations = rows.reshape(len(rows), *(codec.space.shape or ()))
        observations = observations.astype(np.int64) if codec.discrete else observations
    features = check_finite("the basis's features", basis.transform(observations))
    if features.ndim != 2 or len(features) != len(rows):
        raise ValueError(
            f"the basis gave features of shape {features.shape} for {len(rows)} observations, "
            f"not ({len(rows)}, n_features)"
        )
    return features


class LinearQ:
    """Q(s, ·) = `basis.transform(s) @ weights`, for `weights` of shape (n_features, n_actions)."""

    def __init__(self, basis: Basis, weights: FloatArray, codec: ObservationCodec) -> None:
        self.basis, self.weights, self._codec = basis, np.ascontiguousarray(weights), codec
        self._table: FloatArray | None = None
        # An extension is linear, so the weights can be applied once, at the vertices.
        if type(basis) is LaplacianBasis:
            self._extension, self._table = basis.graph_.extension, basis.features_ @ self.weights
        elif type(basis) is PatchBasis:
            self._extension, self._table = basis.lookup_, basis.combine(self.weights)

    def __call__(self, rows: FloatArray) -> FloatArray:
        """Return the (batch, n_actions) values of checked rows."""
        if self._table is None:
            return features_of(self.basis, self._codec, rows) @ self.weights
        return self._extension.interpolate(self._table, rows)

    @classmethod
    def from_state(cls, state: State, basis: Basis, codec: ObservationCodec, width: int) -> Self:
        """Rebuild saved values of `width` actions."""
        weights = check_finite("weights", state["weights"])
        if weights.shape != (getattr(basis, "n_features", len(weights)), width):
            raise ValueError(f"its weights have shape {weights.shape}, which fits no basis in it")
        return cls(basis, weights, codec)


def basis_to_state(basis: Basis) -> State | None:
    """Describe a built-in basis. Any other would need pickle, and is left out."""
    if isinstance(basis, BaseBasis) and type(basis).__module__.startswith("eigenrl."):
        return basis.to_state()
    return None


def restore_basis(state: State | None, own: Basis | None) -> Basis:
    """Rebuild the basis of `basis_to_state`, or take the user's `own` where it was left out."""
    if state is not None:
        return basis_from_state(state)
    if own is None:
        raise ValueError("its basis is of your own class; pass that basis, fitted, as basis=")
    return own
