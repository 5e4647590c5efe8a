"""The model on the seen states: counts, under a Dirichlet prior that the state graph supplies.

A pair's outcomes may be any of those of the state's other actions, leaning the way that
the same action goes elsewhere. Directions are those of the graph's eigenvectors, so they need no
coordinates. The prior's strength is chosen by likelihood, and is zero if nothing is random.
"""

import numpy as np
from scipy import sparse

from ...bases.products.factors import hinge_factors
from ...bases.products.terms import single_factors
from ...core.arrays import BoolArray, FloatArray, IntArray
from ...envs.models.canonical import Matrix, compact_matrix
from ...envs.models.counting import count_model
from ..experience import Steps
from ..fitting.regression import Selection, regress
from ..states.seen import Seen
from .graph_model import GraphModel

_STRENGTHS = np.geomspace(0.01, 30, 15)  # In steps.
_SHARINGS = 1e-6, 0.03, 0.3, 1.0
_DIRECTIONS = 16
_LEANING = Selection(rounds=2, penalty=8.0)
_MAX_SAMPLE = 20_000
_TEMPER = 2.0  # Draws count each step for less: the aim is to find the best policy, not to earn.


class Counts:
    """The posterior over models. Outcome j is going on at state j, and n + j is ending there.

    Args:
        steps: the experience, with a finite set of actions.
        seen: its states.
        places: (n, k) eigenvectors, scaled to be coordinates; with None the prior does not lean.
    """

    def __init__(self, steps: Steps, seen: Seen, places: FloatArray | None = None) -> None:
        self._lookup, n, width = seen.lookup, len(seen.lookup.states), steps.offered.shape[1]
        outcomes = seen.targets + n * steps.terminated
        never = np.zeros(len(outcomes), dtype=bool)
        counted = count_model(
            seen.sources, steps.actions, steps.rewards, outcomes, never, 2 * n, width
        )
        self.visits, self._rewards = counted.counts[:n], counted.rewards[:n]
        self.offered = np.ones((n, width), dtype=bool)
        self.offered[seen.targets], self.offered[seen.sources] = steps.next_offered, steps.offered

        # An edge is a state with one of its outcomes. An entry is a tried pair with an edge.
        keys, edges, totals = np.unique(
            seen.sources * 2 * n + outcomes, return_inverse=True, return_counts=True
        )
        sources, ends = np.divmod(keys, 2 * n)
        tried = np.flatnonzero(self.visits)
        lengths = np.bincount(sources, minlength=n)[tried // width]
        self._pairs = np.repeat(tried, lengths)
        self._starts = np.searchsorted(self._pairs, np.arange(n * width + 1))
        entries = (
            np.searchsorted(sources, self._pairs // width)
            + np.arange(len(self._pairs))
            - self._starts[self._pairs]
        )
        self._outcomes = ends[entries]
        self._shares: FloatArray = counted.transitions[self._pairs, self._outcomes]
        self._payoffs = (np.bincount(edges, steps.rewards) / totals)[entries]

        prior = np.ones(len(entries))
        counts = self._shares * self.visits.flat[self._pairs]
        self.is_random = bool((self._shares[self._shares > 0] < 1).any())
        if self.is_random and places is not None:
            moves = places[ends % n] - places[sources]
            prior *= _leaning(steps, edges, moves, places[sources])[entries, self._pairs % width]
        self._weights = counts + self._prior(counts, prior, totals[entries])
        errors = steps.rewards - self._rewards[seen.sources, steps.actions]
        self._reward_variance = float(errors @ errors / max(len(errors) - len(tried), 1))
        # A draw of the outcomes already varies the rewards that follow from them.
        groups = np.unique(edges * width + steps.actions, return_inverse=True)[1]
        means = np.bincount(groups, steps.rewards) / np.bincount(groups)
        self._reward_noise = np.square(steps.rewards - means[groups]).sum() / max(
            len(groups) - len(means), 1
        )
        self.is_random |= self._reward_variance > 1e-18 * np.square(steps.rewards).max()

    def mean(self) -> GraphModel:
        """Return the posterior mean."""
        return self._model(self._normal(self._weights), self._rewards)

    def draw(self, rng: np.random.Generator) -> GraphModel:
        """Return a plausible model, for posterior sampling."""
        weights = rng.standard_gamma(self._weights / _TEMPER) + 1e-9 * self._weights
        errors = np.sqrt(_TEMPER * self._reward_noise) / np.maximum(self.visits, 1) ** 0.5
        noise = errors * rng.standard_normal(errors.shape) / np.maximum(self.visits, 1) ** 0.25
        return self._model(self._normal(weights), self._rewards + noise)

    def variances(self, onward: FloatArray) -> FloatArray:
        """Return the variance of one step's return for each pair, given the next state's value."""
        chances = self._normal(self._weights)
        values = np.r_[onward, np.zeros(len(onward))][self._outcomes]
        deviations = values - self._by_pair(chances * values).flat[self._pairs]
        own = self._by_pair(chances * deviations**2)
        repeats = np.maximum(self.visits - 1, 0)
        pooled = (own * self.visits).sum() / max(repeats.sum(), 1)
        return np.asarray((own * self.visits + 2 * pooled) / (repeats + 2) + self._reward_variance)

    def _model(self, chances: FloatArray, rewards: FloatArray) -> GraphModel:
        n, tried = len(self.visits), self.visits > 0
        rewards = rewards + self._by_pair((chances - self._shares) * self._payoffs)
        # Where nothing was tried, the plan puts its own guess of the state's value.
        rewards[~tried & tried.any(axis=1, keepdims=True)] = -np.inf

        def part(kept: BoolArray) -> Matrix:
            kept = kept & (chances > 0)
            starts = np.r_[0, np.cumsum(kept)][self._starts]
            return compact_matrix(chances[kept], self._outcomes[kept] % n, starts, n)

        return GraphModel(
            self._lookup, part(self._outcomes < n), part(self._outcomes >= n), rewards
        )

    def _prior(self, counts: FloatArray, odds: FloatArray, totals: IntArray) -> FloatArray:
        """Return the prior's weights, under which each step is likeliest given all the others.

        Both its strength and its `sharing` are chosen so: the odds of an outcome that only other
        actions had. Where each action has outcomes of its own, a plan would exploit any sharing.
        """
        others = self.visits.flat[self._pairs] - 1
        tests = (counts > 0) & (others > 0) & (totals > 1)
        if not self.is_random or not tests.any():
            return np.zeros(len(counts))
        fits = []
        for sharing in _SHARINGS:
            weights = odds * np.where(counts > 0, 1, sharing)
            left_out = odds * np.where(counts > 1.5, 1, sharing)
            sums = self._by_pair(weights).flat[self._pairs] - weights + left_out
            guesses = (left_out / sums)[tests] * _STRENGTHS[:, None]
            chances = (counts[tests] - 1 + guesses + 1e-9) / (others[tests] + _STRENGTHS[:, None])
            scores = np.log(chances) @ counts[tests]
            fits.append((scores.max(), _STRENGTHS[scores.argmax()] * self._normal(weights)))
        return np.asarray(max(fits, key=lambda fit: fit[0])[1])

    def _normal(self, weights: FloatArray) -> FloatArray:
        return np.asarray(weights / self._by_pair(weights).flat[self._pairs])

    def _by_pair(self, values: FloatArray) -> FloatArray:
        return np.asarray(np.bincount(self._pairs, values, self.visits.size), float).reshape(
            self.visits.shape
        )


def _leaning(steps: Steps, edges: IntArray, moves: FloatArray, origins: FloatArray) -> FloatArray:
    """Return how likely each action is to be the one behind each edge, by the edge's direction."""
    width = steps.offered.shape[1]
    lengths = np.linalg.norm(moves[:, :_DIRECTIONS], axis=1, keepdims=True)
    directions = moves[:, :_DIRECTIONS] / np.where(lengths > 0, lengths, 1)
    inputs = np.hstack([directions, origins[:, : _DIRECTIONS // 2]])
    counts = np.bincount(edges * width + steps.actions, minlength=len(moves) * width).reshape(
        -1, width
    )
    # Dividing by each state's own tries of an action takes the policy that was followed out.
    _, states = np.unique(origins, axis=0, return_inverse=True)
    tries = sparse.csr_array((np.ones(len(states)), (states, np.arange(len(states))))) @ counts
    shares = counts / np.maximum(tries, 1)[states]
    totals = shares.sum(axis=1)
    some = slice(None, None, -(-len(moves) // _MAX_SAMPLE))
    terms = single_factors(1 + directions.shape[1])
    labels = shares / totals[:, None]
    fit = regress(
        hinge_factors(inputs[some]),
        inputs[some],
        labels[some],
        terms,
        _LEANING,
        counts.sum(axis=1)[some] ** 0.5,
    )
    return np.asarray(np.maximum(fit(inputs), 0.2 / width))
