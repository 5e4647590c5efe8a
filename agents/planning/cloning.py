"""The behaviour behind a log, and how far from it the log's actions range."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...bases.products.factors import hinge_factors
from ...bases.products.terms import Products, single_factors
from ...core.arrays import FloatArray
from ..actions import Actions, BoxActions
from ..experience import Steps
from ..models.logistic import softmax_regression
from ..models.regression import Regression, Selection, quadratic_terms, regress
from .representation import Function, Representation
from .simulator import Policy

_MAX_SAMPLE = 8000
_TERMS = Selection(rounds=4, penalty=10.0)
_MAX_WEIGHTS = 600
_USUAL = 0.995  # The log's deviations are taken to range up to this quantile,
_LEEWAY = 1.5  # and the model is trusted this many times as far.


@dataclass(frozen=True)
class Behaviour:
    """A `clone` of the log's usual action, which a share `randomness` of its steps did not take."""

    clone: Function
    actions: Actions
    reach: float
    randomness: float

    def unsupported(self, policy: Policy, rows: FloatArray, offered: Any) -> float:
        """Return the share of `rows` where `policy` deviates further than the log ever does."""
        taken = self.actions.choose(policy(rows), offered)
        return float(
            np.mean(_deviations(self.actions, self.clone(rows), taken, offered) > self.reach)
        )


def clone_behaviour(steps: Steps, actions: Actions, representation: Representation) -> Behaviour:
    """Fit the logged actions on hinges, since people's rules have thresholds."""
    steps = steps.select(slice(None, None, -(-len(steps.rows) // _MAX_SAMPLE)))
    space = replace(
        representation, factors=hinge_factors(steps.rows, len(representation.eigenvalues))
    )
    box = isinstance(actions, BoxActions)
    fit = _robust_regression if box else _classifier
    clone = Function(space, fit(space, steps))
    deviations = _deviations(
        actions, clone(steps.rows), steps.actions, None if box else steps.offered
    )
    least = 0.05 if box else 2.0
    reach = max(_LEEWAY * float(np.quantile(deviations, _USUAL)), least)
    return Behaviour(clone, actions, reach, float(np.mean(deviations > (least if box else 0))))


def _deviations(
    actions: Actions, outputs: FloatArray, taken: NDArray[Any], offered: Any
) -> FloatArray:
    """Return how far each action is from the clone's: in radii of a box, or else in log-odds."""
    usual = actions.choose(outputs, offered)
    if isinstance(actions, BoxActions):
        return np.asarray((np.abs(taken - usual) / (actions.radius + 1e-300)).max(axis=1))
    every = np.arange(len(outputs))
    return np.asarray(outputs[every, usual] - outputs[every, taken])


def _robust_regression(space: Representation, steps: Steps) -> Regression:
    rows, taken, trust = steps.rows, steps.actions, np.ones(len(steps.rows))
    low, high = taken.min(axis=0), taken.max(axis=0)
    terms, targets = quadratic_terms(rows.shape[1]), taken
    for rounds in (0, 0, 1, 1, 2, _TERMS.rounds):
        fit = regress(
            space.factors, space.inputs(rows), targets, terms, _TERMS._replace(rounds=rounds), trust
        )
        outputs = fit(space.inputs(rows))
        # A saturated action only says that the rule asked for at least as much.
        beyond = ((taken == low) & (outputs < low)) | ((taken == high) & (outputs > high))
        targets = np.where(beyond, outputs, taken)
        errors = (np.abs(targets - outputs) / (high - low + 1e-300)).max(axis=1)
        trust = 1 / (1 + (errors / (3 * np.quantile(errors, 0.7) + 0.01)) ** 2)
    return fit


def _classifier(space: Representation, steps: Steps) -> Regression:
    """Return the linear rule, unless products of hinges fit the actions far better."""
    inputs, size = space.inputs(steps.rows), steps.rows.shape[1]
    labels = np.eye(steps.offered.shape[1])[steps.actions]
    chosen = regress(
        space.factors, inputs, labels, quadratic_terms(size), _TERMS._replace(limit=16)
    )
    linear = single_factors(1 + size)
    order = np.argsort(-np.abs(chosen.weights).max(axis=1))[: _MAX_WEIGHTS // labels.shape[1]]
    fits = []
    for terms in linear, np.unique(np.r_[linear, chosen.products.terms[order]], axis=0):
        products = Products(space.factors, terms)
        weights, loss = softmax_regression(products.features(inputs), steps.actions, steps.offered)
        fits.append(
            (
                loss + 2 * weights.size,
                Regression(
                    products,
                    weights.astype(np.float32),
                    np.zeros(labels.shape[1]),
                    np.ones(labels.shape[1]),
                ),
            )
        )
    return min(fits, key=lambda fit: fit[0])[1]
