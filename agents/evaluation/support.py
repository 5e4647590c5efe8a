"""The logged steps that are nearest to a state and an action, and whether they are near enough."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ...core.arrays import BoolArray, FloatArray, IntArray
from .logs import Log, number_rows
from .regression import Hinges, ridge

_OUTLYING = 0.02  # The share of a log's own steps that are too far. Less trusts the models more.
_APART = 1e3  # The distance between unlike discrete actions, beyond that between any two states.
_LEAST_SCATTER = 0.02  # Of an action's spread: a smaller change to a fixed rule counts as none.
_LEAST_VARIANCE = 0.05  # Of a direction, so that whitening does not blow up mere rounding.
_FOLDS = 5
_SLACK = 0.5  # A neighbour may be this much further than the true one, which speeds the search.


class Neighbors(NamedTuple):
    """For each query: the k nearest logged steps, nearest first, and how near they are."""

    steps: IntArray
    distance: FloatArray
    """To the nearest step, in units of the most that counts as support."""
    untried: BoolArray
    """Whether the action is a discrete one that the log never took."""


class Support:
    """Finds neighbours among the steps of `log`, which lie in the independent `blocks`.

    A step is supported if the log has one as near to it as its own blocks are to each other.
    Distances are Mahalanobis's, so a state is far if it breaks a tie between the log's columns.
    """

    def __init__(
        self, log: Log, blocks: IntArray, discrete_actions: bool, rng: np.random.Generator
    ) -> None:
        self._mean = log.states.mean(axis=0)
        self._whitening = _whitening(log.states)
        self._discrete_actions = discrete_actions
        if not discrete_actions:
            # A controller ties its action to the state, and the log shows only what follows near
            # that tie. So an action counts by how far it is from the usual one in its state.
            self._hinges = Hinges(self._whiten(log.states), 1, rng)
            features = self._hinges(self._whiten(log.states)[None])[0]
            self._usual = ridge(features, log.actions, blocks)
            scatter = (log.actions - features @ self._usual).std(axis=0)
            self._scatter = np.maximum(scatter, _LEAST_SCATTER * _spread(log.actions))
        points = self._points(log.states, log.actions)
        self._tree = KDTree(points)
        self._rng = rng
        self._twins = number_rows(np.hstack([log.states, log.actions]))[1]
        self._by_twins = np.argsort(self._twins)
        self._bounds = np.append(0, np.cumsum(np.bincount(self._twins)))
        folds = [blocks % _FOLDS == fold for fold in range(_FOLDS)]
        gaps = np.concatenate([KDTree(points[~f]).query(points[f], eps=_SLACK)[0] for f in folds])
        alike = np.append(gaps[gaps < _APART], 0)
        self._radius = np.quantile(alike, 1 - _OUTLYING) + 1e-4

    def neighbors(self, states: FloatArray, actions: FloatArray, k: int) -> Neighbors:
        """Answer for (..., size) states and actions."""
        gaps, steps = self._tree.query(self._points(states, actions), k, eps=_SLACK)
        nearest = np.asarray(gaps)[..., 0]
        untried = (nearest >= _APART) & self._discrete_actions
        # The tree would always give the same few of the steps that share a state and an action.
        twins = self._twins[steps]
        drawn = self._by_twins[self._rng.integers(self._bounds[twins], self._bounds[twins + 1])]
        return Neighbors(drawn, nearest / self._radius, untried)

    def _whiten(self, states: FloatArray) -> FloatArray:
        return np.asarray((states - self._mean) @ self._whitening)

    def _points(self, states: FloatArray, actions: FloatArray) -> FloatArray:
        white = self._whiten(states)
        if self._discrete_actions:
            return np.concatenate([white, _APART * actions], axis=-1)
        usual = self._hinges(white.reshape(1, -1, white.shape[-1])) @ self._usual
        unusual = (actions - usual.reshape(actions.shape)) / self._scatter
        return np.concatenate([white, unusual], axis=-1)


def _spread(rows: FloatArray) -> FloatArray:
    """Return each column's deviation. Where one never varies, any other value is far away."""
    return np.asarray(np.maximum(rows.std(axis=0), 1e-6 * np.abs(rows.mean(axis=0)) + 1e-12))


def _whitening(rows: FloatArray) -> FloatArray:
    """Return the matrix that gives centred `rows` unit variance in every direction."""
    spread = _spread(rows)
    standard = (rows - rows.mean(axis=0)) / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(rows))
    return np.asarray(axes / np.sqrt(np.maximum(variances, _LEAST_VARIANCE)) / spread[:, None])
