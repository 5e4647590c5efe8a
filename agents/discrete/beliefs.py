"""What the counts say about the environment: its likeliest model, and plausible others.

An action's outcomes have a Dirichlet prior, centred on the random walk of the state graph. The
prior's strength is estimated from the counts, and is zero for a deterministic environment.
"""

from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from .backups import Model
from .counts import SOURCE, TARGET, Tallies

_MAX_STRENGTH = 3.0
_TEMPER = 2.0  # Draws count each sample for less: the aim is to find the best policy, not to earn.


class Beliefs:
    """The posterior over models, given `tallies`."""

    def __init__(self, tallies: Tallies, gamma: float) -> None:
        self._tallies, self._gamma, self._sources = tallies, gamma, tallies.links[:, SOURCE]
        counts, visits = tallies.counts, tallies.visits
        self.tried = visits > 0
        shares = counts / np.maximum(visits, 1)[self._sources]
        walk = shares.sum(axis=1) / np.maximum(self.tried.sum(axis=1), 1)[self._sources]
        self.strength = self._prior_strength(walk)
        self._weights = (counts + self.strength * walk[:, None]) * self.tried[self._sources]
        pooled = tallies.sums.sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
        self._rewards = np.where(counts > 0, tallies.sums / np.maximum(counts, 1), pooled[:, None])
        self.reward_scale = float(np.abs(self._rewards).max())
        self._variance = float(np.mean((tallies.squares / np.maximum(visits - 1, 1))[self.tried]))

    @property
    def certain(self) -> bool:
        """Whether every action has always had the same outcome, or no outcome pays anything."""
        noiseless = self._variance <= (1e-9 * self.reward_scale) ** 2
        return not self.reward_scale or (noiseless and not self.strength)

    def mean(self) -> Model:
        """Return the posterior mean. It offers only the actions that were tried."""
        return self._model(self._weights, 0.0)

    def draw(self, rng: np.random.Generator) -> Model:
        """Return a plausible model."""
        visits = np.maximum(self._tallies.visits, 1)
        spread = np.sqrt(_TEMPER * (self._tallies.squares + self._variance)) / visits
        weights = rng.standard_gamma(self._weights / _TEMPER) + 1e-9 * self._weights
        return self._model(weights, spread * rng.standard_normal(visits.shape))

    def variances(self, values: FloatArray) -> FloatArray:
        """Return the variance of each action's backup from `values`."""
        targets, visits = self._tallies.links[:, TARGET], np.maximum(self._tallies.visits, 1)
        onward = self._gamma * np.where(targets >= 0, values[np.maximum(targets, 0)], 0.0)
        returns = self._rewards + onward[:, None]
        totals = visits + self.strength
        deviations = returns - (self._by_state(self._weights * returns) / totals)[self._sources]
        spread = self._by_state(self._weights * deviations**2) / totals
        return (spread + (self._tallies.squares + self._variance) / visits) / visits

    def _model(self, weights: FloatArray, noise: Any) -> Model:
        totals = self._by_state(weights)
        gains = self._by_state(weights * self._rewards) + noise * totals
        return Model(*self._tallies[:2], weights, gains, totals, self._gamma)

    def _prior_strength(self, walk: FloatArray) -> float:
        """Match how often two outcomes of one action differ, against two steps of the walk."""
        counts, visits = self._tallies.counts, self._tallies.visits
        repeated = visits > 1
        pairs = (visits * (visits - 1))[repeated]
        within = np.sum(1 - self._by_state(counts * (counts - 1))[repeated] / pairs)
        across = np.sum((1 - self._by_state(walk[:, None] ** 2)) * repeated)
        return float(within / max(across - within, within / _MAX_STRENGTH)) if within else 0.0

    def _by_state(self, table: FloatArray) -> FloatArray:
        """Add up the rows of a table of edges, state by state."""
        n, width = len(self.tried), table.shape[1]
        cells = self._sources[:, None] * width + np.arange(width)
        return np.asarray(np.bincount(cells.ravel(), table.ravel(), n * width).reshape(n, width))
