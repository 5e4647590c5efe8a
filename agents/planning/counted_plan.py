"""Planning on states that recur: solve the counted model exactly."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ...bases.graphs.builders import StateGraph, balance_loops
from ...bases.graphs.weights import edge_weights, with_entries
from ...core.arrays import FloatArray
from ..experience import Steps
from ..fitting.regression import Selection
from ..models.counted import Counts
from ..models.dynamics import Reward
from ..models.graph_model import GraphModel
from ..models.maps import Map
from ..states.seen import Seen, number_states
from ..task import Task
from ..values import LinearQ
from .logs.counted_caution import CountedCaution
from .plan import Guide, Plan, shows_a_preference
from .representation import Function, linear_values, represent
from .simulator import Policy

_EXACT, _ROUGH = 1e-10, 1e-4
_LEAST_PERIOD, _PERIODS = 24, 50  # The explorer counts again after this many steps, or this share.
_LEAST_COVERAGE = 0.25  # The share of the steps that cover the graph, and do not try a policy.
_URGENCY = 20  # Times the share of untried pairs, which is added to that of coverage.
_SMOOTH = Selection(rounds=2, penalty=8.0)
_MAX_SAMPLE = 4000


class CountedPlan(Plan):
    """Values are exact at the seen states, and reach the others through products over columns.

    A `cautious` plan keeps to what the steps, taken as a log, can vouch for.
    """

    states = "counted"

    def __init__(self, task: Task, steps: Steps, seen: Seen, cautious: bool) -> None:
        self._task, self._steps, self._seen = task, steps, seen
        links = edge_weights(seen.sources, seen.targets, len(seen.lookup.states))
        links = with_entries(links, np.ones(links.nnz))
        # As far as moves were seen to be undone, the way back is likely where it was not seen.
        undone = np.sqrt(links.multiply(links.T).sum() / links.nnz)
        graph = StateGraph(balance_loops(links.maximum(undone * links.T)), seen.lookup)
        self.representation = space = represent(graph, steps, task.spectrum)
        # In these coordinates, squared distances are commute times.
        places = (space.eigenvectors / np.sqrt(space.eigenvalues + 1e-9))[:, 1:]
        self._counts = Counts(steps, seen, places)
        self._model = self._counts.mean()
        self._clone = self._caution.clone if cautious else None
        if cautious:
            self._q = self._caution.action_values()
        else:
            self._q = self._action_values(self._without_luck(), task.gamma)
        self.policy = Function(space, table=self._q)
        self.expected_return = float(self._q.max(axis=1)[seen.sources[steps.firsts()]].mean())
        self.basis_size = len(space.eigenvalues)

    def guide(self, steps: Steps, rng: np.random.Generator) -> Guide:
        """Count again, and sample a policy from the posterior if the counts leave any doubt."""
        seen = number_states(steps, self._task.codec)
        counts, policy = Counts(steps, seen), None
        if counts.is_random and shows_a_preference(steps):
            q = counts.draw(rng).solve(self._task.gamma, _ROUGH)
            policy = partial(seen.lookup.interpolate, q)
        tries = np.where(counts.offered, counts.visits, np.inf)
        # Untried pairs may hide a better way altogether, so they come first.
        untried = np.mean(tries[np.union1d(seen.sources, seen.targets[~steps.terminated])] == 0)
        share = min(_LEAST_COVERAGE + _URGENCY * float(untried), 1.0)
        period = max(_LEAST_PERIOD, len(steps.rows) // _PERIODS)
        return Guide(counts.mean(), tries, period, policy, share)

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
        return self._in_basis(self._action_values(replace(model, rewards=rewards), gamma))

    @property
    def map(self) -> Map:
        """Return the counted model."""
        return Map(self._model)

    def vouches_for(self, policy: Policy) -> bool:
        """Ask the counts, allowing for their error."""
        return self._caution.vouches_for(policy)

    @cached_property
    def _caution(self) -> CountedCaution:
        model = self._completed(self._model, self._task.gamma)
        return CountedCaution(self._task, self._steps, self._counts, model, self.representation)

    def _completed(self, model: GraphModel, gamma: float) -> GraphModel:
        """Make a state that was never left worth the worst that was."""
        unknown = self._counts.visits.sum(axis=1) == 0
        if not unknown.any():
            return model
        worst = model.solve(gamma, _EXACT)[~unknown].max(axis=1).min()
        return replace(model, rewards=np.where(unknown[:, None], worst, model.rewards))

    def _without_luck(self) -> GraphModel:
        """Return the likeliest model, less what the best-looking rare pairs would overpromise."""
        if not self._counts.is_random:
            return self._model
        gamma = self._task.gamma
        values = self._completed(self._model, gamma).solve(gamma, _ROUGH).max(axis=1)
        model = self._counts.filled(values)
        return replace(model, rewards=model.rewards - self._counts.luck(gamma * values))

    def _action_values(self, model: GraphModel, gamma: float) -> FloatArray:
        """Return the optimal Q, with an action of unknown outcome worth less than any state."""
        known = (model.rewards > -np.inf) & self._counts.visits.any(axis=1, keepdims=True)
        q = self._completed(model, gamma).solve(gamma, _EXACT)
        margin = 1e-3 * (np.abs(model.rewards[known]).max() or 1.0)
        return np.where(known, q, q.max(axis=1).min() - margin)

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
