"""Behaviour cloning: the rule behind a log, and how the log's actions deviate from it."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ...bases.graphs.neighbor_graphs import unit_scale
from ...bases.products.factors import hinge_factors
from ...bases.products.terms import Factors, Products, single_factors, with_switches
from ...core.arrays import BoolArray, FloatArray, IntArray
from ..actions import Actions, BoxActions, Chosen
from ..experience import Steps
from ..models.logistic import softmax_regression
from ..models.regression import Regression, Selection, quadratic_terms, regress
from ..states.walls import nearest
from .representation import Function, Representation
from .simulator import Policy

_MAX_SAMPLE, _MAX_OUTPUTS = 8000, 200_000  # Steps, and steps times actions.
# More rounds fit a classifier closer to the log, but its products then run wild just beyond it.
_TERMS = Selection(rounds=1, penalty=10.0, limit=16)
_BOX_TERMS = Selection(limit=120, precision=0.005)
_MAX_WEIGHTS = 600
# Rounds of growing terms in each refit. Outliers are found before the fit can bend to them.
_ROUNDS = [0, 0, 1, 1] + [2] * 6
_RECURRING = 0.05  # An action that this share of the steps took exactly is a mode of the rule.
_NEIGHBORS = 6
_USUAL = 0.995  # The log's deviations are taken to range up to this quantile,
_LEEWAY = 1.5  # and the model is trusted this many times as far.
_LEAST_RADII, _LEAST_LOG_ODDS = 0.05, 2.0  # It is always trusted this far.
RULED = 0.6  # A log has a rule if this share of its actions are the clone's,
_ALIKE_RADII = 0.4  # or in a box this near to it.


@dataclass(frozen=True)
class Behaviour:
    """What a log shows of the policy that made it.

    Attributes:
        clone: gives its usual action.
        actions: the kind of action.
        residuals: each logged action minus the clone's.
        reach: the deviation from the clone up to which the log has something to say.
        has_rule: whether the clone is most of the behaviour, and so a policy to fall back on.
    """

    clone: Function
    actions: Actions
    residuals: Chosen
    reach: float
    has_rule: bool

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
    most = min(_MAX_SAMPLE, _MAX_OUTPUTS // actions.width)
    steps = steps.select(slice(None, None, -(-len(steps.rows) // most)))
    factors = hinge_factors(steps.rows, len(representation.eigenvalues))
    inputs = representation.inputs(steps.rows)
    if isinstance(actions, BoxActions):
        points = (steps.rows - steps.rows.mean(axis=0)) * unit_scale(steps.rows)
        neighbors = nearest(points, points, _NEIGHBORS)[1]
        factors = _with_jumps(factors, steps, actions, neighbors)
        least, alike = _LEAST_RADII, _ALIKE_RADII
        regression = _robust_regression(factors, inputs, steps, actions, neighbors)
    else:
        regression = _classifier(factors, inputs, steps)
        least, alike = _LEAST_LOG_ODDS, 0.0
    outputs = regression(inputs)
    deviations = _deviations(actions, outputs, steps.actions, steps.offered)
    return Behaviour(
        Function(replace(representation, factors=factors), regression),
        actions,
        steps.actions - actions.choose(outputs, steps.offered),
        max(_LEEWAY * float(np.quantile(deviations, _USUAL)), least),
        np.mean(deviations <= alike).item() > RULED,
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


def _with_jumps(
    factors: Factors, steps: Steps, actions: BoxActions, neighbors: IntArray
) -> Factors:
    """Add switches at the planes where the rule may jump, which hinges could only blur."""
    size = steps.rows.shape[1]
    centre, scale = factors.centre[:size], factors.scale[:size]
    points = (steps.rows - centre) * scale
    features = np.column_stack([np.ones(len(points)), points])
    planes = np.array(
        [
            *(plane for taken in steps.actions.T for plane in _between_modes(features, taken)),
            *_across_columns(points, steps.actions / (actions.radius + 1e-300), neighbors),
        ]
    )
    planes /= (features @ planes.T).std(axis=0)[:, None] + 1e-12
    normals = planes[:, 1:] * scale
    return with_switches(factors, normals, normals @ centre - planes[:, 0])


def _between_modes(features: FloatArray, taken: FloatArray) -> list[FloatArray]:
    """Return the weights of the planes that part a rule's modes, such as off, on and in between."""
    _, kinds, counts = np.unique(taken, return_inverse=True, return_counts=True)
    recurs = counts[kinds] > _RECURRING * len(taken)
    modes, labels = np.unique(np.where(recurs, kinds, -1), return_inverse=True)
    weights, _ = softmax_regression(features, labels, np.ones((1, len(modes)), bool))
    return [one - other for one, other in combinations(weights.T, 2)]


def _across_columns(points: FloatArray, taken: FloatArray, others: IntArray) -> FloatArray:
    """Return a plane across each column, at the level where neighbours' actions differ most."""
    changes = np.abs(taken[others] - taken[:, None]).max(axis=2).ravel()
    levels = []
    for column in points.T:
        pairs = np.sort([column.repeat(others.shape[1]), column[others].ravel()], axis=0)
        order = np.argsort(pairs, axis=None, kind="stable")
        # A sweep along the column, in which a pair counts from its lower end to its upper one.
        signs = np.where(order < len(changes), 1, -1)
        excess = np.cumsum(signs * (changes - changes.mean())[order % len(changes)])
        ends = pairs.ravel()[order]
        scores = np.where(np.diff(ends) > 0, (excess / np.sqrt(np.cumsum(signs) + 1))[:-1], -np.inf)
        levels.append(ends[scores.argmax() :][:2].mean())
    return np.column_stack([np.negative(levels), np.eye(len(levels))])


def _robust_regression(
    factors: Factors, inputs: FloatArray, steps: Steps, actions: BoxActions, neighbors: IntArray
) -> Regression:
    """Fit by iteratively reweighted least squares, so that random actions do not bend the rule."""
    taken, width = steps.actions, 2 * actions.radius + 1e-300
    switches = single_factors(len(factors.columns))[factors.columns >= inputs.shape[1]]
    terms = np.r_[quadratic_terms(steps.rows.shape[1]), switches]
    # An action that is like its neighbours' is no outlier, however poorly it is fitted so far.
    around = np.median(taken[neighbors[:, 1 - _NEIGHBORS :]], axis=1)
    oddness = (np.abs(taken - around) / width).max(axis=1)
    targets, trust = taken, None
    for rounds in _ROUNDS:
        fit = regress(factors, inputs, targets, terms, _BOX_TERMS._replace(rounds=rounds), trust)
        outputs, terms = fit(inputs), np.r_[terms, fit.products.terms]
        errors = (np.abs(taken - actions.choose(outputs)) / width).max(axis=1)
        usual = np.quantile(errors, 0.7)
        trust = 1 / (1 + (np.minimum(errors, oddness) / (3 * usual + 0.01)) ** 2)
        # A saturated action only says that the rule asked for at least as much. Aiming past the
        # bound keeps off exactly off.
        margin = (usual + 1e-3) * width
        targets = np.where(taken <= actions.low, np.minimum(outputs, taken - margin), taken)
        targets = np.where(taken >= actions.high, np.maximum(outputs, taken + margin), targets)
    return fit


def _classifier(factors: Factors, inputs: FloatArray, steps: Steps) -> Regression:
    """Return the linear rule, unless products of hinges fit the actions far better."""
    size, width = steps.rows.shape[1], steps.offered.shape[1]
    tried, labels = np.unique(steps.actions, return_inverse=True)
    flags = np.eye(len(tried))[labels]
    chosen = regress(factors, inputs, flags, quadratic_terms(size), _TERMS)
    order = np.argsort(-np.abs(chosen.weights).max(axis=1))[: _MAX_WEIGHTS // len(tried)]
    linear, fits = single_factors(1 + size), []
    for terms in linear, np.unique(np.r_[linear, chosen.products.terms[order]], axis=0):
        products = Products(factors, terms)
        found, loss = softmax_regression(products.features(inputs), labels, steps.offered[:, tried])
        fits.append((loss + 2 * found.size, products, found))  # Akaike's criterion, doubled.
    _, products, found = min(fits, key=lambda fit: fit[0])
    # An untried action stays below the mean of the others, and so is never the best.
    weights = np.zeros((len(products), width), np.float32)
    weights[:, tried] = found - found.mean(axis=1, keepdims=True)
    offset = np.where(np.isin(range(width), tried), 0.0, -2 * _LEAST_LOG_ODDS)
    return Regression(products, weights, offset, np.ones(width))
