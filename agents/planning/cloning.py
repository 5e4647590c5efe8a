"""Behaviour cloning: the rule behind a log, and how the log's actions deviate from it."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ...bases.products.factors import hinge_factors
from ...bases.products.terms import Factors, Products, single_factors, with_switches
from ...core.arrays import BoolArray, FloatArray
from ..actions import Actions, BoxActions, Chosen
from ..experience import Steps
from ..models.logistic import softmax_regression
from ..models.regression import Regression, Selection, quadratic_terms, regress
from .representation import Function, Representation
from .simulator import Policy

_MAX_SAMPLE = 8000
_TERMS = Selection(rounds=4, penalty=10.0, limit=60)
_MAX_WEIGHTS = 600
_ROUNDS = (
    0,
    0,
    1,
    1,
    2,
    2,
    3,
)  # Of growing terms in each refit: outliers go before the fit can bend.
_RECURRING = 0.05  # An action that this share of the steps took exactly is a mode of the rule.
_USUAL = 0.995  # The log's deviations are taken to range up to this quantile,
_LEEWAY = 1.5  # and the model is trusted this many times as far.
_LEAST_RADII, _LEAST_LOG_ODDS = 0.05, 2.0  # It is always trusted this far.


@dataclass(frozen=True)
class Behaviour:
    """What a log shows of the policy that made it.

    Attributes:
        clone: gives its usual action.
        actions: the kind of action.
        residuals: each logged action minus the clone's.
        reach: the deviation from the clone up to which the log has something to say.
    """

    clone: Function
    actions: Actions
    residuals: Chosen
    reach: float

    def imitate(
        self, rows: FloatArray, offered: BoolArray | None, rng: np.random.Generator
    ) -> Chosen:
        """Act as the clone does, and stray from it as the log did."""
        usual = self.actions.choose(self.clone(rows), offered)
        taken = usual + rng.choice(self.residuals, len(rows))
        if isinstance(self.actions, BoxActions):
            return self.actions.choose(taken)
        taken %= self.actions.width
        if offered is None:
            return np.asarray(taken)
        others = self.actions.choose(rng.random(offered.shape), offered)
        return np.where(offered[np.arange(len(rows)), taken], taken, others)

    def unsupported(self, policy: Policy, rows: FloatArray, offered: BoolArray | None) -> float:
        """Return the share of `rows` where `policy` deviates further than the log ever does."""
        taken = self.actions.choose(policy(rows), offered)
        deviations = _deviations(self.actions, self.clone(rows), taken, offered)
        return float(np.mean(deviations > self.reach))


def clone_behaviour(steps: Steps, actions: Actions, representation: Representation) -> Behaviour:
    """Fit the logged actions on hinges and switches, since people's rules have thresholds."""
    steps = steps.select(slice(None, None, -(-len(steps.rows) // _MAX_SAMPLE)))
    factors = hinge_factors(steps.rows, len(representation.eigenvalues))
    inputs = representation.inputs(steps.rows)
    if isinstance(actions, BoxActions):
        factors, least = _with_modes(factors, steps), _LEAST_RADII
        regression = _robust_regression(factors, inputs, steps, actions)
    else:
        regression, least = _classifier(factors, inputs, steps), _LEAST_LOG_ODDS
    outputs = regression(inputs)
    deviations = _deviations(actions, outputs, steps.actions, steps.offered)
    return Behaviour(
        Function(replace(representation, factors=factors), regression),
        actions,
        steps.actions - actions.choose(outputs, steps.offered),
        max(_LEEWAY * float(np.quantile(deviations, _USUAL)), least),
    )


def _deviations(
    actions: Actions, outputs: FloatArray, taken: Chosen, offered: BoolArray | None
) -> FloatArray:
    """Return how far each action is from the clone's: in radii of a box, or else in log-odds."""
    usual = actions.choose(outputs, offered)
    if isinstance(actions, BoxActions):
        return np.asarray((np.abs(taken - usual) / (actions.radius + 1e-300)).max(axis=1))
    every = np.arange(len(outputs))
    return np.asarray(outputs[every, usual] - outputs[every, taken])


def _with_modes(factors: Factors, steps: Steps) -> Factors:
    """Add switches at the planes that part a rule's modes, such as off, full and in between."""
    size = steps.rows.shape[1]
    centre, planes = factors.centre[:size], []
    features = np.column_stack([np.ones(len(steps.rows)), steps.rows - centre])
    for taken in steps.actions.T:
        _, kinds, counts = np.unique(taken, return_inverse=True, return_counts=True)
        recurs = counts[kinds] > _RECURRING * len(taken)
        modes, labels = np.unique(np.where(recurs, kinds, -1), return_inverse=True)
        if len(modes) > 1:
            weights, _ = softmax_regression(features, labels, np.ones((1, len(modes)), bool))
            planes += [one - other for one, other in combinations(weights.T, 2)]
    if not planes:
        return factors
    scaled = np.array(planes) / ((features @ np.transpose(planes)).std(axis=0)[:, None] + 1e-12)
    return with_switches(factors, scaled[:, 1:], scaled[:, 1:] @ centre - scaled[:, 0])


def _robust_regression(
    factors: Factors, inputs: FloatArray, steps: Steps, actions: BoxActions
) -> Regression:
    """Fit by iteratively reweighted least squares, so that random actions do not bend the rule."""
    taken, width = steps.actions, 2 * actions.radius + 1e-300
    switches = single_factors(len(factors.columns))[factors.columns >= inputs.shape[1]]
    terms = np.r_[quadratic_terms(steps.rows.shape[1]), switches]
    targets, trust = taken, None
    for rounds in _ROUNDS:
        fit = regress(factors, inputs, targets, terms, _TERMS._replace(rounds=rounds), trust)
        outputs, terms = fit(inputs), np.r_[terms, fit.products.terms]
        errors = (np.abs(taken - actions.choose(outputs)) / width).max(axis=1)
        usual = np.quantile(errors, 0.7)
        trust = 1 / (1 + (errors / (3 * usual + 0.01)) ** 2)
        # A saturated action only says that the rule asked for at least as much. Aiming past the
        # bound keeps off exactly off.
        margin = (usual + 1e-3) * width
        targets = np.where(taken <= actions.low, np.minimum(outputs, taken - margin), taken)
        targets = np.where(taken >= actions.high, np.maximum(outputs, taken + margin), targets)
    return fit


def _classifier(factors: Factors, inputs: FloatArray, steps: Steps) -> Regression:
    """Return the linear rule, unless products of hinges fit the actions far better."""
    size, width = steps.rows.shape[1], steps.offered.shape[1]
    labels = np.eye(width)[steps.actions]
    chosen = regress(factors, inputs, labels, quadratic_terms(size), _TERMS._replace(limit=16))
    order = np.argsort(-np.abs(chosen.weights).max(axis=1))[: _MAX_WEIGHTS // width]
    linear, fits = single_factors(1 + size), []
    for terms in linear, np.unique(np.r_[linear, chosen.products.terms[order]], axis=0):
        products = Products(factors, terms)
        weights, loss = softmax_regression(products.features(inputs), steps.actions, steps.offered)
        fit = Regression(products, weights.astype(np.float32), np.zeros(width), np.ones(width))
        fits.append((loss + 2 * weights.size, fit))
    return min(fits, key=lambda pair: pair[0])[1]
