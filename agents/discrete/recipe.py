"""Explore by optimism, solve the counted model, and hold the answer in a Laplacian basis."""

import math
import warnings

import numpy as np

from ...bases.extensions.vertices import Lookup
from ...bases.graphs.builders import TransitionGraph
from ...bases.graphs.samples import Samples
from ...bases.laplacian_basis import LaplacianBasis
from ...bases.patches import PatchBasis
from ...core.arrays import FloatArray
from ..recipe import Recipe, Spectrum, Task
from ..values import LinearQ
from .backups import Model, sweep
from .beliefs import Beliefs
from .explorer import Explorer
from .smoothing import smooth_advantages

MAX_DENSE_STATES = 1024
_PRECISION = 1e-13
_MAX_WORK = 10**9
_SHORT = 0.25  # Episodes are short if this share of steps terminates.
_VALUE_ERROR = 1e-6


class DiscreteRecipe(Recipe):
    """The basis has as many eigenvectors as the values and their greedy policy need."""

    def __init__(self, task: Task, spectrum: Spectrum) -> None:
        self._task, self._spectrum, self._explorer = task, spectrum, Explorer(task)

    def act(self, row: FloatArray, first: bool) -> int:
        """Head for the least tried actions."""
        return self._explorer.act(row, first)

    def observe(self, reward: float, next_row: FloatArray, terminated: bool, _: bool) -> bool:
        """Count the outcome."""
        return self._explorer.observe(reward, next_row, terminated)

    def values(self) -> LinearQ:
        """Return the optimal values of the counted model."""
        self._explorer.catch_up()
        counts, codec, steps = self._explorer.counts, self._task.codec, self._task.experience.steps
        beliefs = Beliefs(counts.tallies(), self._task.gamma)
        q, lookup = cautious_values(beliefs), Lookup(codec, counts.states())
        # In long episodes, small changes to many choices add up to detours and loops.
        if codec.size > 1 and steps.terminated.mean() > _SHORT and not beliefs.certain:
            variances = beliefs.variances(q.max(axis=1))
            known = np.asarray(beliefs.tried.all(axis=1))
            q = smooth_advantages(q, variances, known, lookup.states)
        samples = Samples(codec, steps.rows, steps.next_rows)
        if counts.n_states > MAX_DENSE_STATES:
            patches = PatchBasis().fit(samples)
            table = q[lookup.vertices(patches.lookup_.states)]
            return LinearQ(patches, patches.coefficients(table), codec)
        graph = TransitionGraph().build(samples)
        table = q[lookup.vertices(graph.extension.states)]
        values, vectors = self._spectrum(graph, len(table), False)
        weights = vectors.T @ table
        k = smallest_basis(vectors, weights, table)
        basis = LaplacianBasis.from_graph(graph, values[:k], vectors[:, :k], codec.space)
        return LinearQ(basis, weights[:k] / math.sqrt(len(table)), codec)


def cautious_values(beliefs: Beliefs) -> FloatArray:
    """Return Q* of the likeliest model, rating the untried a little below the worst known state."""
    model, scale = beliefs.mean(), beliefs.reward_scale or 1.0
    values, unknown = np.zeros(len(beliefs.tried)), ~beliefs.tried.any(axis=1)
    q = _converge(model, values, scale)
    if unknown.any():
        values[unknown] = values[~unknown].min()
        q = _converge(model, values, scale)
    return np.where(beliefs.tried, q, values.min() - 1e-3 * scale)


def _converge(model: Model, values: FloatArray, scale: float) -> FloatArray:
    # Sweeps contract by gamma, so this many bring any start within the precision.
    enough = math.ceil(math.log(_PRECISION * (1 - model.gamma)) / math.log(max(model.gamma, 0.5)))
    limit = min(enough, max(_MAX_WORK // model.weights.size, 4000))
    q, sweeps = sweep(model, values, _PRECISION * scale, limit)
    if sweeps == limit < enough:
        message = f"the values did not converge in {limit:,} sweeps; use a lower gamma"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return q


def smallest_basis(vectors: FloatArray, weights: FloatArray, table: FloatArray) -> int:
    """Return how many leading orthonormal `vectors` give `table` and its greedy actions."""
    tails = np.cumsum(np.square(weights).sum(axis=1)[::-1])[::-1]
    k = max(int(np.sum(tails > (_VALUE_ERROR * np.abs(table).max()) ** 2)), 1)
    chosen = (vectors[:, :k] @ weights[:k]).argmax(axis=1)
    return k if np.array_equal(table[np.arange(len(table)), chosen], table.max(1)) else len(table)
