"""Regularized regressions that choose their own strength, or need no choice."""

import numpy as np

from ...envs.arrays import BoolArray, FloatArray

_STRENGTHS = 10.0 ** np.arange(-8, 3)
_NEWTON_STEPS = 30


def ridge_regression(features: FloatArray, targets: FloatArray) -> FloatArray:
    """Return weights for each column of `targets`, with its ridge set by cross-validation."""
    n = len(features)
    squares, axes = np.linalg.eigh(features.T @ features)
    squares, moments = np.maximum(squares, 0.0), axes.T @ (features.T @ targets)
    shrunk = 1 / (squares + n * _STRENGTHS[:, None])
    totals = np.square(targets).sum(axis=0)
    errors = totals - ((2 - squares * shrunk) * shrunk) @ np.square(moments)
    # Neighbouring steps are alike, so each degree of freedom is charged more than in plain GCV.
    spare = np.maximum(n - 1.4 * (squares * shrunk).sum(axis=1), 1e-3)
    best = (np.maximum(errors, 1e-12 * totals) / spare[:, None] ** 2).argmin(axis=0)
    return np.asarray(axes @ (moments * shrunk[best].T))


def logistic_regression(features: FloatArray, labels: BoolArray, ridges: FloatArray) -> FloatArray:
    """Return the weights after Newton steps that each lower the penalized loss."""
    signed = features * np.where(labels, 1.0, -1.0)[:, None]

    def loss(weights: FloatArray) -> float:
        return float(np.logaddexp(0, -signed @ weights).sum() + ridges @ weights**2 / 2)

    weights = np.zeros(features.shape[1])
    lowest = loss(weights)
    for _ in range(_NEWTON_STEPS):
        misses = 1 / (1 + np.exp(np.minimum(signed @ weights, 50)))
        doubtful, miss = signed[misses > 1e-7], misses[misses > 1e-7]
        curvature = (doubtful.T * (miss * (1 - miss))) @ doubtful + np.diag(ridges)
        step = np.linalg.solve(curvature, miss @ doubtful - ridges * weights)
        while (new := loss(weights + step)) > lowest and np.abs(step).max() > 1e-6:
            step /= 2
        weights, gain, lowest = weights + step, lowest - new, new
        if gain < 1e-3 * lowest:
            break
    return weights
