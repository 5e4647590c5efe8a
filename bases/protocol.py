"""What a basis is."""

from typing import Any, Protocol, Self, runtime_checkable

from ..core.arrays import FloatArray


@runtime_checkable
class Basis(Protocol):
    """Features of observations. Any object with these three members is one."""

    @property
    def n_features(self) -> int:
        """The number of features."""

    def fit(self, data: Any) -> Any:
        """Adapt to `Transitions`, and return the basis."""

    def transform(self, observations: Any) -> FloatArray:
        """Map a batch of observations to an array of shape (batch, n_features)."""


class NotFittedError(ValueError, AttributeError, RuntimeError):
    """A basis was used before `fit`."""

    @classmethod
    def of(cls, basis: object) -> Self:
        """Return the error for `basis`."""
        return cls(f"this {type(basis).__name__} is not fitted; call fit(collect(env, n)) first")


def is_fitted(basis: Basis) -> bool:
    """Tell whether `basis` can transform. One that does not say is taken to be ready."""
    return bool(getattr(basis, "__sklearn_is_fitted__", lambda: True)())
