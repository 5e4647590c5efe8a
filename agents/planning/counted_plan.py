"""Planning on states that recur: solve the counted model exactly."""

from dataclasses import replace

import numpy as np

from ...bases.graphs.builders import StateGraph, balance_loops
from ...bases.graphs.weights import edge_weights, with_entries
from ...core.arrays import FloatArray
from ..experience import Steps
from ..models.counted import Counts
from ..models.dynamics import Reward
from ..models.graph_model import GraphModel
from ..models.maps import Map
from ..models.regression import Selection
from ..states.seen import Seen, number_states
from ..task import Task
from ..values import LinearQ
from .plan import Guide, Plan, shows_a_preference
from .representation import Function, linear_values, represent
from .simulator import Policy

_EXACT, _ROUGH = 1e-10, 1e-4
_LEAST_PERIOD, _PERIODS = 24, 50  # The explorer counts again after this many steps, or this share.
_CONFIDENCE = 1.5  # Standard errors by which an action must beat a log's usual one.
_SMOOTH = Selection(rounds=2, penalty=8.0)
_MAX_SAMPLE = 4000


class CountedPlan(Plan):
    """Values are exact at the seen states, and reach the others through products over columns.

    A `cautious` plan is safe policy improvement: it keeps to the action that the data took most,
    unless another is better by more than the error of their counts.
    """

    states = "counted"

    def __init__(self, task: Task, steps: Steps, seen: Seen, cautious: bool) -> None:
        self._task, self._seen, self._cautious = task, seen, cautious
        links = edge_weights(seen.sources, seen.targets, len(seen.lookup.states))
        graph = StateGraph(balance_loops(with_entries(links, np.ones(links.nnz))), seen.lookup)
        self.representation = space = represent(graph, steps, task.spectrum)
        # In these coordinates, squared distances are commute times.
        places = (space.eigenvectors / np.sqrt(space.eigenvalues + 1e-9))[:, 1:]
        self._counts = Counts(steps, seen, places)
        self._model = self._counts.mean()
        self._q = self._action_values(self._model, task.gamma, cautious)
        self.policy = Function(space, table=self._q)
        self.expected_return = float(self._q.max(axis=1)[seen.sources[steps.firsts()]].mean())
        self.basis_size = len(space.eigenvalues)

    def guide(self, steps: Steps, rng: np.random.Generator) -> Guide:
        """Count again, and sample a policy from the posterior if the counts leave any doubt."""
        seen = number_states(steps, self._task.codec)
        counts, policy = Counts(steps, seen), None
        if counts.is_random and shows_a_preference(steps):
            q = counts.draw(rng).solve(self._task.gamma, _ROUGH)
            policy = lambda rows: q[seen.lookup.vertices(rows)]  # noqa: E731
        tries = np.where(counts.offered, counts.visits, np.inf)
        return Guide(counts.mean(), tries, max(_LEAST_PERIOD, len(steps.rows) // _PERIODS), policy)

    def model_error(self, steps: Steps) -> float:
        """Return the chance that the model draws another next state than a step's own."""
        lookup, model = self._seen.lookup, self._model
        sources, targets = lookup.vertices(steps.rows), lookup.vertices(steps.next_rows)
        known = (sources >= 0) & (targets >= 0)
        pairs = sources * model.rewards.shape[1] + steps.actions
        return float(
            1 - (model.transitions + model.endings)[pairs[known], targets[known]].sum() / len(known)
        )

    def values(self) -> LinearQ:
        """Return the optimal values of the counted model."""
        return self._in_basis(self._q)

    def for_reward(self, reward: Reward, gamma: float) -> LinearQ:
        """Return the optimal values when arriving at a state pays `reward`."""
        model = self._model
        rewards = model.on_arrival(reward(self._seen.lookup.states))
        return self._in_basis(self._action_values(replace(model, rewards=rewards), gamma, False))

    @property
    def map(self) -> Map:
        """Return the counted model."""
        return Map(self._model)

    def vouches_for(self, policy: Policy) -> bool:
        """Compare the two in the counted model, where an untried action is as bad as can be."""
        model, visits, gamma = self._model, self._counts.visits, self._task.gamma
        chosen = self._task.actions.choose(policy(self._seen.lookup.states), self._counts.offered)
        rewards = np.where(visits > 0, model.rewards, self._q.min())
        odds = visits + ~visits.any(axis=1, keepdims=True)
        ours, theirs = (
            replace(model, rewards=rewards)
            .evaluate(choice, gamma, _ROUGH)[self._seen.sources]
            .mean()
            for choice in (np.eye(visits.shape[1])[chosen], odds / odds.sum(axis=1, keepdims=True))
        )
        return bool(ours >= theirs - 10 * _ROUGH * np.abs(rewards).max())

    def _action_values(self, model: GraphModel, gamma: float, cautious: bool) -> FloatArray:
        """Return Q, with a state that was never left worth the worst that was."""
        visits = self._counts.visits
        unknown = visits.sum(axis=1) == 0
        q = model.solve(gamma, _EXACT)
        if unknown.any():
            worst = q[~unknown].max(axis=1).min()
            model = replace(model, rewards=np.where(unknown[:, None], worst, model.rewards))
            q = model.solve(gamma, _EXACT, q.max(axis=1))
        margin = 1e-3 * (np.abs(model.rewards[visits > 0]).max() or 1.0)
        if cautious and self._counts.is_random:
            tries, most = np.maximum(visits, 1), np.maximum(visits.max(axis=1, keepdims=True), 1)
            variances = self._counts.variances(gamma * q.max(axis=1))
            doubts = _CONFIDENCE * np.sqrt(variances * (1 / tries + 1 / most)) * (1 - tries / most)
            chosen = (
                replace(model, rewards=model.rewards - doubts).solve(gamma, _ROUGH).argmax(axis=1)
            )
            taken = np.eye(visits.shape[1])[chosen]
            values = model.evaluate(taken, gamma, _EXACT)
            q = model.rewards + gamma * model.onward(values)
            # An action that only looks better is given its lower confidence bound.
            bounds = np.minimum(q - doubts, values[:, None] - margin)
            q = np.where((q < values[:, None] - margin) | (taken > 0), q, bounds)
        return np.where(visits > 0, q, q.max(axis=1).min() - margin)

    def _in_basis(self, q: FloatArray) -> LinearQ:
        """Fit the smooth features to `q`, and let the table make up the difference where known."""
        space, states, visits = self.representation, self._seen.lookup.states, self._counts.visits
        known = visits.sum(axis=1) > 0
        sample = np.flatnonzero(known)[:: -(-known.sum() // _MAX_SAMPLE)]
        values = q.max(axis=1, keepdims=True)
        # An untried action is no worse than the worst that was tried there, for all that we know.
        floors = np.where(visits > 0, q, values).min(axis=1, keepdims=True) - 0.1 * (
            values - q.min(axis=1, keepdims=True)
        )
        gaps = np.where(visits > 0, q, floors) - values
        trust = np.sqrt(visits.sum(axis=1)[sample])
        parts = [
            space.fit(states[sample], target[sample], _SMOOTH, trust=trust)
            for target in (values, gaps)
        ]
        smooth = linear_values(parts, self._task.codec)(states)
        table = np.where(known[:, None], q - smooth, 0.0)
        return linear_values([*parts, Function(space, table=table)], self._task.codec)
