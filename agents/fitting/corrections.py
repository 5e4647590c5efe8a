"""What a regression on products misses: kinks and folds that lie along no single column."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...core.arrays import Float32Array, FloatArray, IntArray
from ...core.compiled import vectorized
from .network import Network, rates
from .regression import Regression

_WIDTH, _BATCH, _RATE = 48, 128, 0.01
_MAX_UPDATES = 4000
_LEAST_ROWS = 1000  # Fewer seldom show more than a regression has found.
_TESTED = 8  # One row in this many is held out.
_GAIN = 0.03  # The share of their variance, or of their usual error, that must be removed.
_NEGLIGIBLE = 0.01  # Of a target's deviation.
_CARE = 0.3  # Medians are fitted more closely where errors are small: by this power of their size.


@dataclass(frozen=True)
class Correction:
    """A network, with the scales of its inputs and outputs."""

    centre: FloatArray
    scale: FloatArray
    network: Network
    unit: FloatArray

    def __call__(self, rows: FloatArray) -> tuple[FloatArray, Float32Array]:
        """Return the (batch, outputs) values to add, and the logarithms of their usual errors."""
        found, width = self.network(_squash(rows, self.centre, self.scale)), len(self.unit)
        return found[:, :width] * self.unit, found[:, width:]


@dataclass(frozen=True)
class Corrected:
    """A regression, and its correction if it has one."""

    regression: Regression
    correction: Correction | None = None

    def __call__(self, rows: FloatArray) -> FloatArray:
        """Return the (batch, outputs) predictions."""
        values = self.regression(rows)
        return values + self.correction(rows)[0] if self.correction else values


def correct(
    regression: Regression, rows: FloatArray, targets: FloatArray, rng: np.random.Generator
) -> Corrected:
    """Bring a regression nearer to the mean of its targets.

    Args:
        regression: a fit of some or all of the rows.
        rows: (n, size) inputs.
        targets: (n, outputs) values.
        rng: draws the batches.
    """
    misses, negligible = targets - regression(rows), _NEGLIGIBLE * targets.std(axis=0)
    return Corrected(regression, fit_correction(rows, misses, negligible, "mean", rng))


def fit_correction(
    rows: FloatArray,
    misses: FloatArray,
    negligible: FloatArray,
    average: Literal["mean", "median"],
    rng: np.random.Generator,
) -> Correction | None:
    """Fit a network, and keep those of its outputs that held-out rows bear out, if any.

    Args:
        rows: (n, size) inputs.
        misses: (n, outputs) values to fit.
        negligible: (outputs,) misses that are too small to matter.
        average: which to fit. A median leaves rare jumps to a model of the noise.
        rng: draws the batches.
    """
    if len(rows) < _LEAST_ROWS or (np.abs(misses).mean(axis=0) <= negligible / 10).all():
        return None
    unit = np.abs(misses).mean(axis=0) + negligible + 1e-300
    goals, least = ((each / unit).astype(np.float32) for each in (misses, negligible + unit / 30))
    # Rows that were badly missed set the inputs' scale and are drawn more often, at less weight.
    sizes = np.minimum(np.abs(misses / unit).mean(axis=1), 10)
    odds = 1 + sizes / sizes.mean()
    centre, scale = _standard(rows, odds)
    inputs, weights = _squash(rows, centre, scale), (1 / odds).astype(np.float32)
    odds[::_TESTED] = 0

    network = Network([len(centre), _WIDTH, _WIDTH, 2 * len(unit)], rng)
    updates, is_mean = min(len(rows) // 2, _MAX_UPDATES), average == "mean"
    batches = rng.choice(len(rows), (updates, _BATCH), p=odds / odds.sum())
    for batch, rate in zip(batches, rates(_RATE, updates), strict=True):
        found = network(inputs.take(batch, axis=0))
        network.descend(_slopes(found, goals, weights, batch, least, is_mean), rate)

    before = goals[::_TESTED] - np.median(goals, axis=0)
    after = goals[::_TESTED] - network(inputs[::_TESTED])[:, : len(unit)]
    # The median of lumpy noise may be nearer to most outcomes, but bias the mean.
    helps = after.var(axis=0) < (1 - _GAIN) * before.var(axis=0)
    if not is_mean:
        usual, was = (np.log(np.abs(errors) + least).mean(axis=0) for errors in (after, before))
        helps |= (usual < was - _GAIN) & (after.var(axis=0) < before.var(axis=0))
    return Correction(centre, scale, network, unit * helps) if helps.any() else None


def _standard(rows: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each column's median, and one over the spread of most rows about it."""
    low, centre, high = np.quantile(
        rows, [0.15, 0.5, 0.85], axis=0, weights=weights, method="inverted_cdf"
    )
    deviations = (rows - centre).std(axis=0)
    spreads = np.where(high - low > deviations / 10, (high - low) / 2, deviations)
    return centre, np.divide(1, spreads, out=np.zeros(len(spreads)), where=spreads > 0)


@vectorized
def _squash(rows: FloatArray, centre: FloatArray, scale: FloatArray) -> Float32Array:
    """Standardize, and level off beyond two deviations, where a network would only guess."""
    inputs = np.empty(rows.shape, np.float32)
    for i in range(len(rows)):
        for j in range(len(centre)):
            z = (rows[i, j] - centre[j]) * scale[j]
            inputs[i, j] = z if abs(z) < 2 else np.sign(z) * 4 - 4 / z
    return inputs


@vectorized
def _slopes(
    found: Float32Array,
    goals: Float32Array,
    weights: Float32Array,
    batch: IntArray,
    least: Float32Array,
    is_mean: bool,
) -> Float32Array:
    """Return those of a squared or a smoothed absolute error, and of Laplace's scale for it."""
    slopes, width = np.zeros_like(found), len(least)
    for i, row in enumerate(batch):
        for j in range(width):
            error, doubt = found[i, j] - goals[row, j], min(max(found[i, width + j], -6), 6)
            if is_mean:
                slopes[i, j] = weights[row] * error
            else:
                usual = np.exp(doubt)
                slopes[i, j] = (
                    weights[row] * min(max(2 * error / usual, -1), 1) * np.exp(-_CARE * doubt)
                )
                excess = min((abs(error) + least[j] / 3) / usual - 1, 10)
                slopes[i, width + j] = weights[row] * -_CARE * excess
    return slopes
