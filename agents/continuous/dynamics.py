"""Fitting the model that the planner and the simulator use."""

import math
from itertools import combinations_with_replacement

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from ..experience import Steps
from .cells import cover, spacing, standardizer
from .circles import find_circles, turns
from .lattice import lattice_steps
from .regression import logistic_regression, ridge_regression
from .simulation import Bumps, Model, features_of

_LINEAR_PRIOR = 30.0  # Linear terms are this much freer than the others.
_WIDTH = 1.2
_CENTRES = 22
_MAX_PRODUCTS = 90
_ENDING_CENTRES = 16


def fit_model(steps: Steps, n_actions: int) -> Model:
    """Fit how each action changes the observation, what it pays, and where episodes end."""
    seen = np.concatenate([steps.rows, steps.next_rows])
    centre, scale = standardizer(seen)
    points, next_points = (steps.rows - centre) * scale, (steps.next_rows - centre) * scale
    motion = _motion_features(points)
    features, nearest = features_of(motion, points)

    ongoing = steps.rewards[~steps.terminated] if not steps.terminated.all() else np.zeros(1)
    outcomes = np.column_stack([steps.next_rows - steps.rows, steps.rewards])
    outcomes[steps.terminated, -1] = ongoing.mean()
    circles = find_circles(seen)
    for circle in circles:
        outcomes[:, int(circle[0])] = turns(circle, steps.rows, steps.next_rows)
        outcomes[:, int(circle[1])] = 0.0
    weights, residuals = _fit_outcomes(features, steps.actions, outcomes, n_actions)
    residuals[steps.terminated, -1] = 0.0
    groups = nearest * n_actions + steps.actions
    order = np.argsort(groups, kind="stable")

    axes = np.zeros((5, outcomes.shape[1]))
    axes[:, :-1] = centre, scale, *_bounds(seen), np.nan_to_num(lattice_steps(seen), posinf=0.0)
    for circle in circles:
        axes[2:4, circle[:2].astype(int)] = circle[2:4] - circle[4:], circle[2:4] + circle[4:]
    axes[2:4, -1] = ongoing.min(), ongoing.max()
    return Model(
        axes,
        circles,
        motion,
        weights,
        np.concatenate([residuals[order], np.zeros((1, outcomes.shape[1]))]),
        points[order],
        np.searchsorted(groups[order], np.arange(len(motion.sharpness) * n_actions + 1)),
        *_fit_ending(next_points, steps.terminated, steps.rewards),
    )


def _motion_features(points: FloatArray) -> Bumps:
    """Spread most bumps evenly, the first of them wide, and put the rest where the data are."""
    count = min(len(points) // 4 + 1, int(_CENTRES * len(points) ** 0.25))
    even = points[cover(points, count - count // 3).landmarks]
    centres = np.r_[even, points[np.linspace(0, len(points) - 1, count // 3).astype(int)]]
    widths = np.full(len(centres), max(_WIDTH * spacing(even), 0.5))
    widths[: len(even) // 2] *= 2
    return Bumps(_products(points.shape[1], 3), np.ascontiguousarray(centres.T), widths**-2)


def _fit_outcomes(
    features: FloatArray, actions: IntArray, outcomes: FloatArray, n_actions: int
) -> tuple[FloatArray, FloatArray]:
    """Fit one function that all actions share, then what sets each action apart."""
    mean, scale = standardizer(outcomes)
    targets = (outcomes - mean) * scale
    n, width, linear = *features.shape, outcomes.shape[1]
    prior = np.where(np.arange(width) < linear, _LINEAR_PRIOR, 1.0)
    features = features * prior
    own = min(linear, max(width // n_actions, 1))
    apart = np.eye(n_actions)[actions][:, :, None] * features[:, None, :own]
    design = np.hstack([features, apart.reshape(n, -1)])
    rough = np.r_[: min(width, linear * (linear + 1) // 2), width : design.shape[1]]
    trust = _trust(design[:, rough], targets)
    joint, _ = ridge_regression(design, targets, trust)
    weights = np.tile(joint[:width], (n_actions, 1, 1))
    weights[:, :own] += joint[width:].reshape(n_actions, own, -1)
    residuals = targets - design @ joint
    for action in np.flatnonzero(np.bincount(actions) > 8 * linear):
        taken = actions == action
        extra, _ = ridge_regression(features[taken], residuals[taken], trust[taken])
        weights[action] += extra
        residuals[taken] -= features[taken] @ extra
    units = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
    weights *= prior[:, None] * units
    weights[:, 0] += mean
    return np.ascontiguousarray(weights.transpose(0, 2, 1)), residuals * units


def _trust(features: FloatArray, targets: FloatArray) -> FloatArray:
    """Weigh down the steps that a rough fit misses by far: a bounce would bend the whole model."""
    trust = np.ones(len(targets))
    for _ in range(2):
        errors = np.abs(ridge_regression(features, targets, trust)[1][:, :-1])
        trust = 1 / (1 + (errors / (4 * np.quantile(errors, 0.9, axis=0) + 1e-3)).max(axis=1) ** 2)
    return trust


def _fit_ending(
    points: FloatArray, terminated: BoolArray, rewards: FloatArray
) -> tuple[Bumps, FloatArray, FloatArray]:
    """Classify by a quadratic, with wide and narrow bumps on some of the final states."""
    if not terminated.any():
        bumps = Bumps(_products(points.shape[1], 1), np.zeros((points.shape[1], 1)), np.ones(1))
        never = np.zeros(features_of(bumps, points[:0])[0].shape[1])
        never[0] = -1e3
        return bumps, never, np.zeros(1)
    finals = cover(points[terminated], _ENDING_CENTRES)
    centres, count = points[terminated][finals.landmarks], len(finals.landmarks)
    bumps = Bumps(
        _products(points.shape[1], 2),
        np.ascontiguousarray(np.tile(centres.T, 2)),
        np.repeat([1.0, 9.0], count),
    )
    features = features_of(bumps, points)[0]
    ridges = np.full(features.shape[1], 1e-3)
    ridges[0], ridges[-2 * count :] = 1e-6, np.repeat([1e-2, 1e-1], count)
    means = np.bincount(finals.cells, rewards[terminated], count) / np.maximum(finals.sizes(), 1)
    return bumps, logistic_regression(features, terminated, ridges), np.tile(means, 2)


def _products(size: int, degree: int) -> IntArray:
    """List the monomials of degree 2 up to `degree` while they are few, and at least squares."""
    places: dict[tuple[int, ...], int] = {(axis,): 1 + axis for axis in range(size)}
    products: list[tuple[int, int]] = []
    for order in range(2, degree + 1):
        if len(products) + math.comb(size + order - 1, order) > _MAX_PRODUCTS:
            products = products or [(place, place) for place in places.values()]
            break
        for axes in combinations_with_replacement(range(size), order):
            products.append((places[axes[:-1]], places[axes[-1:]]))
            places[axes] = 1 + len(places)
    return np.array(products, dtype=np.int64).reshape(-1, 2)


def _bounds(rows: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return how far rollouts may go: to an extreme that recurs, as a wall does, or beyond it."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    margin = (high - low) / 2
    return (
        low - margin * ((rows == low).sum(axis=0) < 4),
        high + margin * ((rows == high).sum(axis=0) < 4),
    )
