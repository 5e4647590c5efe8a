"""Planning on states that recur: solve the counted model exactly."""

from dataclasses import replace

import numpy as np
from gymnasium.spaces import Discrete

from ...bases.graphs.builders import StateGraph, balance_loops
from ...bases.graphs.weights import edge_weights, with_entries
from ...core.arrays import FloatArray, IntArray
from ..experience import Steps
from ..models.counted import Counts
from ..models.dynamics import Reward
from ..models.graph_model import GraphModel
from ..models.maps import Map
from ..models.regression import Selection
from ..states.seen import Seen, number_states
from ..task import Task
from ..values import LinearQ
from .cloning import clone_behaviour
from .plan import Guide, Plan, shows_a_preference
from .representation import Function, linear_values, represent
from .simulator import Policy

_EXACT, _ROUGH = 1e-10, 1e-4
_LEAST_PERIOD, _PERIODS = 24, 50  # The explorer counts again after this many steps, or this share.
_CONFIDENCE = 2.0  # Standard errors by which an action must beat a log's usual one.
_LUCK = 0.85  # The best of k normal draws is about this times sqrt(log k) standard errors too high.
_TIE = 1e-3  # Of the margin. It gives equal actions to the log's usual one.
_CLONE_VOTES = 2.5  # The steps that a clone's word counts for.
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
        self._clone = self._rule(steps) if cautious else None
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
        return self._in_basis(self._q, self._clone)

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
        if cautious:
            return self._safe_values(model, q.max(axis=1), margin)
        return np.where(visits > 0, q, q.max(axis=1).min() - margin)

    def _safe_values(self, model: GraphModel, best: FloatArray, margin: float) -> FloatArray:
        """Return Q of the policy that is best once each change of action has paid for its error."""
        gamma, visits = self._task.gamma, self._counts.visits
        states, votes = np.arange(len(best)), visits.astype(float)
        if self._clone:
            outputs = self._clone(self._seen.lookup.states)
            votes[states, self._task.actions.choose(outputs, self._counts.offered)] += _CLONE_VOTES
        usual = votes.argmax(axis=1)
        rarity = 1 - votes / np.maximum(votes.max(axis=1, keepdims=True), 1)
        errors = self._counts.variances(gamma * best) / np.maximum(visits, 1)
        # The more of the log is chance, the less its usual action is worth keeping.
        confidence = _CONFIDENCE * _consistency(visits)
        doubts = rarity * (
            confidence * np.sqrt(errors + errors[states, usual, None]) + _TIE * margin
        )
        bounds = replace(model, rewards=model.rewards - doubts).solve(gamma, _EXACT)
        chosen = bounds.argmax(axis=1)
        # The best of several close estimates was lucky, by about as much as that of normal draws.
        gaps = (bounds - bounds.max(axis=1, keepdims=True)) ** 2
        spread = errors[states, chosen, None]
        rivals = np.exp(-gaps / (4 * spread + (_TIE * margin) ** 2)).sum(axis=1, keepdims=True)
        model = replace(model, rewards=model.rewards - _LUCK * np.sqrt(spread * np.log(rivals)))
        values = model.evaluate(np.eye(visits.shape[1])[chosen], gamma, _EXACT)
        q = model.rewards + gamma * model.onward(values)
        q = np.minimum(
            np.where(visits > 0, q, values.min() - margin), values[:, None] - _TIE * margin
        )
        # The rule's own action is kept even where the log happened never to take it.
        q[states, np.where((visits[states, usual] == 0) & votes.any(axis=1), usual, chosen)] = (
            values
        )
        return q

    def _rule(self, steps: Steps) -> Function | None:
        """Return a clone of the log, if it foretells the actions as well as the counts do."""
        task, visits = self._task, self._counts.visits
        if isinstance(task.codec.space, Discrete):  # Its numbers are only names.
            return None
        behaviour = clone_behaviour(steps, task.actions, self.representation)
        is_faithful = np.mean(behaviour.residuals == 0) >= _consistency(visits)
        return behaviour.clone if behaviour.has_rule and is_faithful else None

    def _in_basis(self, q: FloatArray, clone: Function | None = None) -> LinearQ:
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
        if clone:
            # States that were never seen follow the rule.
            space = clone.representation
            size = np.abs(gaps[sample]).mean() / (np.abs(clone(states[sample])).mean() + 1e-300)
            choices = clone.scaled(size)
            values = values - choices(states).max(axis=1, keepdims=True)
        else:
            choices = space.fit(states[sample], gaps[sample], _SMOOTH, trust=trust)
        parts = [space.fit(states[sample], values[sample], _SMOOTH, trust=trust), choices]
        smooth = linear_values(parts, self._task.codec)(states)
        table = np.where(known[:, None], q - smooth, 0.0)
        return linear_values([*parts, Function(space, table=table)], self._task.codec)


def _consistency(visits: IntArray) -> float:
    """Return the chance that a step's action is that of another step from the same state."""
    totals = visits.sum(axis=1)
    alike = (visits * (visits - 1)).sum(axis=1) / np.maximum(totals - 1, 1)
    return float(alike.sum() / max(totals[totals > 1].sum(), 1))
