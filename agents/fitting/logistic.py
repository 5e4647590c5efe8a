"""Logistic regression on the terms that a least-squares fit of the labels chooses."""

import numpy as np
from scipy.special import expit

from ...bases.products.terms import Factors, Products, single_factors
from ...core.arrays import BoolArray, FloatArray, IntArray
from .regression import Regression, Selection, regress

_SELECTION = Selection(rounds=2, penalty=4.0, limit=8)
_ATTEMPTS = 5
_CLEAR = 0.03  # Misses, for each example of the rarer label, at which no more terms are sought.
_NEWTON_STEPS = 25
_CERTAIN = 30.0  # The log-odds of something that always happened.


def classify(
    factors: Factors, rows: FloatArray, labels: BoolArray, terms: IntArray, ridge: float
) -> Regression:
    """Return the log-odds of `labels`, as a function of `terms` and of others that help."""
    if labels.all() or not labels.any():
        odds = np.full((1, 1), _CERTAIN if labels[0] else -_CERTAIN, np.float32)
        return Regression(Products(factors, single_factors(1)), odds, np.zeros(1), np.ones(1))
    products, weights = Products(factors, terms), np.zeros(0)
    for attempt in range(_ATTEMPTS):
        features = products.features(rows)
        ridges = ridge * np.square(features).mean(axis=0) + 1e-9
        ridges[0] = 1e-6
        weights = logistic_regression(features, labels, ridges)
        chances = expit(features @ weights)
        misses = labels - chances
        if attempt == _ATTEMPTS - 1 or np.abs(misses).sum() < _CLEAR * min(
            labels.sum(), (~labels).sum()
        ):
            break
        # New terms are those that explain the misses, among the rows that are still in doubt.
        doubts = np.maximum(chances * (1 - chances), np.abs(misses) / 4)
        near = doubts > 1e-3
        more = regress(
            factors,
            rows[near],
            (misses[near] / doubts[near])[:, None],
            terms,
            _SELECTION,
            doubts[near],
        )
        products = Products(factors, np.unique(np.r_[products.terms, more.products.terms], axis=0))
    return Regression(products, weights[:, None].astype(np.float32), np.zeros(1), np.ones(1))


def logistic_regression(features: FloatArray, labels: BoolArray, ridges: FloatArray) -> FloatArray:
    """Return the weights after Newton steps that each lower the penalized loss."""
    signed = features * np.where(labels, 1.0, -1.0)[:, None]

    def loss(weights: FloatArray) -> float:
        return float(np.logaddexp(0, -signed @ weights).sum() + ridges @ weights**2 / 2)

    weights = np.zeros(features.shape[1])
    lowest = loss(weights)
    for _ in range(_NEWTON_STEPS):
        misses = expit(-signed @ weights)
        doubtful, miss = signed[misses > 1e-7], misses[misses > 1e-7]
        curvature = (doubtful.T * (miss * (1 - miss))) @ doubtful + np.diag(ridges)
        step = np.linalg.solve(curvature, miss @ doubtful - ridges * weights)
        while (new := loss(weights + step)) > lowest and np.abs(step).max() > 1e-6:
            step /= 2
        weights = weights + step
        if lowest - new < 1e-3 * new:
            break
        lowest = new
    return weights
