"""Ridge regression on random hinge features, with its penalty chosen by cross-validation."""

import numpy as np

from ...core.arrays import FloatArray, IntArray

_N_HINGES = 200  # More fit finer shapes, at a cost that grows with their square.
_PENALTIES = np.geomspace(1e-7, 1e2, 10)  # For each step; the largest leaves a linear model.
_PILOTS = 8  # Each sharpens the directions, and costs a regression.
_LEAST_BEND = 0.05  # Of an output's spread; an output that bends less needs no hinges of its own.


class Hinges:
    """For each of `n_models`: a constant, the inputs, and hinges max(0, w (x - knot)).

    The knots are rows of `inputs`. Each w is random in a few columns, since most quantities of a
    plant depend on few others. Given some rows of `directions`, half of the w are drawn from them.
    """

    def __init__(
        self,
        inputs: FloatArray,
        n_models: int,
        rng: np.random.Generator,
        directions: FloatArray | None = None,
    ) -> None:
        size = inputs.shape[1]
        shape = n_models, _N_HINGES, size
        n_used = rng.choice([1, 2, 2, 3, size], (n_models, _N_HINGES, 1))
        slopes = rng.normal(size=shape) * (rng.random(shape).argsort(axis=2) < n_used)
        if directions is not None and len(directions):
            slopes[:, ::2] = rng.choice(directions, slopes[:, ::2].shape[:2])
        slopes /= np.linalg.norm(slopes, axis=2, keepdims=True)
        knots = rng.choice(inputs, shape[:2])
        self._slopes = slopes.transpose(0, 2, 1).copy()
        self._offsets = (knots * slopes).sum(axis=2)[:, None]

    def bends(
        self, inputs: FloatArray, weights: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        """Return changes of the first model's gradients between rows of `inputs`, for each output.

        They point where the fitted function curves, which is where hinges are of use.
        """
        active = self(rng.choice(inputs, (1, 2 * _N_HINGES)), slice(1))[0, :, -_N_HINGES:] > 0
        changes = active[::2].astype(float) - active[1::2]
        bends = np.einsum("nh,ho,dh->ond", changes, weights[-_N_HINGES:], self._slopes[0])
        return np.asarray(bends)

    def __call__(self, inputs: FloatArray, models: slice = slice(None)) -> FloatArray:
        """Map (models, n, size) inputs to (models, n, features)."""
        hinges = np.maximum(inputs @ self._slopes[models] - self._offsets[models], 0)
        return np.concatenate([np.ones((*inputs.shape[:2], 1)), inputs, hinges], axis=2)


def ridge(features: FloatArray, targets: FloatArray, blocks: IntArray) -> FloatArray:
    """Return (features, outputs) weights for the features of `Hinges`.

    Each output's hinges get the penalty with which the odd `blocks` and the even ones predict each
    other best. The linear part gets the least.
    """
    diagonals = np.full((len(_PENALTIES), features.shape[1]), _PENALTIES[0])
    diagonals[:, -_N_HINGES:] = _PENALTIES[:, None]
    penalties = max(len(features), 1) * diagonals[:, :, None] * np.eye(features.shape[1])
    odd = np.unique(blocks, return_inverse=True)[1] % 2 == 1
    sides = [(features[side], targets[side]) for side in (odd, ~odd)]
    grams = [x.T @ x for x, _ in sides]
    moments = [x.T @ y for x, y in sides]
    errors = np.zeros((len(_PENALTIES), targets.shape[1]))
    for fitted, tested in (0, 1), (1, 0):
        weights = np.linalg.solve(grams[fitted] + penalties, moments[fitted][None])
        errors += (weights * (grams[tested] @ weights - 2 * moments[tested])).sum(axis=1)
    weights = np.linalg.solve(sum(grams) + penalties, (moments[0] + moments[1])[None])
    return np.asarray(weights[errors.argmin(axis=0), :, np.arange(targets.shape[1])].T)


def adapted_hinges(
    inputs: FloatArray,
    targets: FloatArray,
    blocks: IntArray,
    n_models: int,
    rng: np.random.Generator,
) -> Hinges:
    """Return hinges along directions in which the targets bend.

    Random directions alone would seldom find the few that matter, such as a distance to a goal. So
    pilot fits look for them, each with the directions of the one before.
    """
    directions = None
    for _ in range(_PILOTS):
        hinges = Hinges(inputs, 1, rng, directions)
        weights = ridge(hinges(inputs[None])[0], targets, blocks)
        bends = hinges.bends(inputs, weights, rng)
        sizes = np.linalg.norm(bends, axis=2)
        directions = bends[sizes > _LEAST_BEND * targets.std(axis=0)[:, None] + 1e-9]
    return Hinges(inputs, n_models, rng, directions)
