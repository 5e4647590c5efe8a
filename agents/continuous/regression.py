"""Regularized regressions that choose their own strength, or need no choice."""

import numpy as np

from ...core.arrays import BoolArray, FloatArray

_STRENGTHS = 10.0 ** np.arange(-8, 3)
_FOLDS, _STRETCHES = 3, 4
_NEWTON_STEPS = 30


def ridge_regression(
    features: FloatArray, targets: FloatArray, trust: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return weights for each column of `targets`, and their errors on steps that were held out.

    Each column gets the ridge with the least absolute error. Whole stretches of steps are held
    out, since neighbouring steps are alike, and would reward a fit that cannot extrapolate.
    """
    n = len(features)
    folds = [np.arange(n) * _FOLDS * _STRETCHES // n % _FOLDS == k for k in range(_FOLDS)]
    weighted = [features[fold] * trust[fold, None] for fold in folds]
    grams = [part.T @ part for part in weighted]
    moments = [
        part.T @ (targets[f] * trust[f, None]) for part, f in zip(weighted, folds, strict=True)
    ]
    gram, moment = np.sum(grams, axis=0), np.sum(moments, axis=0)
    errors = np.empty((n, len(_STRENGTHS), targets.shape[1]))
    for fold, own_gram, own_moment in zip(folds, grams, moments, strict=True):
        path = _ridge_path(gram - own_gram, moment - own_moment, n)
        errors[fold] = targets[fold, None] - np.tensordot(features[fold], path, 1)
    best, columns = (
        np.tensordot(trust, np.abs(errors), 1).argmin(axis=0),
        np.arange(targets.shape[1]),
    )
    return _ridge_path(gram, moment, n)[:, best, columns], errors[:, best, columns]


def _ridge_path(gram: FloatArray, moment: FloatArray, n: int) -> FloatArray:
    """Return the (features, strengths, targets) weights."""
    squares, axes = np.linalg.eigh(gram)
    shrunk = 1 / (np.maximum(squares, 0.0)[:, None] + n * _STRENGTHS)
    return np.tensordot(axes, shrunk[:, :, None] * (axes.T @ moment)[:, None], 1)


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
