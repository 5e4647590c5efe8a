"""Features that blend others: weighted sums, cut off at zero, in layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...core.archive import State
from ...core.arrays import FloatArray
from ...core.checks import check_finite
from ...core.compiled import vectorized
from .distances import Distances
from .terms import Products


def rectify(layers: Sequence[NDArray[Any]], inputs: NDArray[Any]) -> list[NDArray[Any]]:
    """Return the inputs, and the values after each layer. The last row of a layer is its bias."""
    found = [inputs]
    for layer in layers:
        found.append(found[-1] @ layer[:-1])
        _shift_and_cut(found[-1], layer[-1])
    return found


@dataclass(frozen=True)
class Blends:
    """The last of some `layers` of rectifiers, which read `products` and `gaps` times `scale`."""

    products: Products
    gaps: Distances
    scale: FloatArray
    layers: Sequence[FloatArray] = ()

    def __len__(self) -> int:
        return len(self.layers[-1][0])

    def inputs(self, rows: FloatArray) -> FloatArray:
        """Return what the first layer reads."""
        found = self.products.features(rows)
        if len(self.gaps):
            found = np.concatenate([found, self.gaps.with_sides(rows)], axis=1)
        return found * self.scale

    def features(self, rows: FloatArray) -> FloatArray:
        """Return the (batch, blends) features."""
        return rectify(self.layers, self.inputs(rows))[-1]

    def to_state(self) -> State:
        """Return what `from_state` needs, besides the factors."""
        layers = {str(depth): layer for depth, layer in enumerate(self.layers)}
        return {
            **vars(self.gaps),
            "terms": self.products.terms,
            "scale": self.scale,
            "layers": layers,
        }

    @classmethod
    def from_state(cls, state: State, products: Products, size: int) -> Self:
        """Rebuild saved blends of rows with `size` columns, refusing any that are malformed."""
        gaps = Distances(state["sides"], check_finite("periods", state["periods"]))
        saved, scale = state["layers"], check_finite("scale", state["scale"])
        layers = [check_finite("layers", saved[str(depth)]) for depth in range(len(saved))]
        widths = [len(products) + 3 * len(gaps), *(layer.shape[-1] for layer in layers)]
        sound = (
            gaps.sides.shape[1:] == (4,)
            and gaps.sides.dtype.kind == "i"
            and np.isin(gaps.sides, range(-1, size)).all()
            and gaps.periods.shape == (size,)
            and scale.shape == (widths[0],)
            and len(layers) > 0
            and all(layer.shape[:-1] == (n + 1,) for layer, n in zip(layers, widths, strict=False))
        )
        if not sound:
            raise ValueError("its blends are malformed")
        return cls(products, gaps, scale, layers)


@vectorized
def _shift_and_cut(values: NDArray[Any], biases: NDArray[Any]) -> None:
    for i in range(len(values)):
        for j in range(len(biases)):
            values[i, j] = max(values[i, j] + biases[j], np.float32(0))
