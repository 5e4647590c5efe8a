"""From what users and files give to a basis."""

from typing import Any

import numpy as np
from gymnasium import Space

from ..core.archive import State
from ..core.arrays import FloatArray
from ..core.spaces import ObservationCodec
from .handmade import FourierBasis, RadialBasis, TableBasis
from .laplacian_basis import LaplacianBasis
from .patches import PatchBasis
from .products.basis import ProductBasis
from .protocol import BaseBasis, Basis, NotFittedError, is_fitted

_KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (FourierBasis, LaplacianBasis, PatchBasis, ProductBasis, RadialBasis, TableBasis)
}


def basis_from_state(state: State) -> Basis:
    """Rebuild any built-in basis from its `to_state()`."""
    basis: Basis = _KINDS[state["kind"]].from_state(state)
    return basis


def as_basis(basis: Any, space: Space[Any]) -> Basis:
    """Return `basis`, or the basis of an (n_states, k) table, checked against `space`."""
    if isinstance(basis, np.ndarray | list | tuple):
        basis = TableBasis(basis)
    if isinstance(basis, TableBasis):
        return basis.for_space(space)
    if not hasattr(basis, "transform"):
        raise TypeError(
            "basis must have n_features, fit and transform, or be an (n_states, k) array, not "
            f"{type(basis).__name__}"
        )
    if isinstance(basis, BaseBasis) and basis.__sklearn_is_fitted__():
        basis.check_space(space)
    checked: Basis = basis
    return checked


def as_fitted_basis(basis: Any, space: Space[Any]) -> Basis:
    """Return `as_basis(basis, space)`, refusing one that is not fitted."""
    checked = as_basis(basis, space)
    if not is_fitted(checked):
        raise NotFittedError.of(checked)
    return checked


def transform_one(basis: Basis, codec: ObservationCodec, observation: Any) -> FloatArray:
    """Return the features of one observation, from a basis that may take only batches."""
    if isinstance(basis, BaseBasis):
        return basis.transform(observation)
    batch = codec.row(observation) if codec.nested else np.asarray(observation)
    return np.asarray(basis.transform(batch[None])[0])
