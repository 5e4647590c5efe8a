"""A small neural network, and its training by backpropagation and AdamW."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ...bases.products.blends import rectify
from ...core.arrays import Float32Array
from ...core.compiled import vectorized

_MOMENTUM, _MEMORY = 0.9, 0.99
_DECAY = 0.02


class Network:
    """Layers of rectifiers and a linear `head`, which starts at 0. A layer's last row is its bias.

    Args:
        widths: the numbers of inputs, of units in each layer, and of outputs.
        rng: draws the first weights.
    """

    def __init__(self, widths: Sequence[int], rng: np.random.Generator) -> None:
        shapes = [(m + 1, n) for m, n in pairwise(widths)]
        ends = np.cumsum([m * n for m, n in shapes])
        self._flat = np.zeros((4, ends[-1]), np.float32)  # Weights, slopes, and their two moments.
        self._layers, self._slopes = (
            [part.reshape(shape) for part, shape in zip(np.split(flat, ends), shapes, strict=False)]
            for flat in self._flat[:2]
        )
        *self.hidden, self.head = self._layers
        for layer in self.hidden:
            layer[:] = rng.uniform(-1, 1, layer.shape) * np.sqrt(3 / len(layer))
        self._values: list[Float32Array] = []

    def __call__(self, inputs: Float32Array) -> Float32Array:
        """Return the (batch, outputs) values."""
        self._values = values = rectify(self.hidden, inputs)
        return np.asarray(values[-1] @ self.head[:-1] + self.head[-1])

    def descend(self, slopes: Float32Array, rate: float) -> None:
        """Take one step against the `slopes` of a loss in the outputs of the last call."""
        for depth in reversed(range(len(self._layers))):
            values, found = self._values[depth], self._slopes[depth]
            np.matmul(values.T, slopes, out=found[:-1])
            _sum_rows(slopes, found[-1])
            if depth:
                slopes = slopes @ np.ascontiguousarray(self._layers[depth][:-1].T)
                _cut_off(slopes, values)
        _adam(self._flat, rate)


def rates(peak: float, count: int) -> list[float]:
    """Return learning rates that rise quickly to `peak`, and then fall to next to nothing."""
    return list(np.interp(np.arange(count), [-1, count / 20, count], [0, peak, 0]))


@vectorized
def _sum_rows(rows: Float32Array, total: Float32Array) -> None:
    total[:] = 0
    for i in range(len(rows)):
        for j in range(len(total)):
            total[j] += rows[i, j]


@vectorized
def _cut_off(slopes: Float32Array, values: Float32Array) -> None:
    for i in range(len(slopes)):
        for j in range(slopes.shape[1]):
            slopes[i, j] *= values[i, j] > 0


@vectorized
def _adam(flat: Float32Array, rate: float) -> None:
    weights, slopes, mean, square = flat[0], flat[1], flat[2], flat[3]
    for i in range(len(weights)):
        slope = slopes[i] + 1e-12  # Or the moments of dead units become slow subnormals.
        mean[i] += (1 - _MOMENTUM) * (slope - mean[i])
        square[i] += (1 - _MEMORY) * (slope * slope - square[i])
        weights[i] -= rate * (mean[i] / (np.sqrt(square[i]) + 1e-8) + _DECAY * weights[i])
