"""What a log can vouch for, where states are interpolated."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ....core.arrays import FloatArray
from ...actions import Actions, BoxActions, Chosen
from ...experience import Steps
from ...models.dynamics import Dynamics, fit_dynamics
from ...states.whitening import whitening
from ...task import Task
from ..representation import Representation
from ..simulator import Policy, Rollouts, Simulator
from ..trials import MAX_HORIZON, Judge, Trial
from .cloning import clone_behaviour

_UNSUPPORTED = 0.02  # The share of a policy's steps that may lie beyond the log's actions.
# Stricter tests give up small gains, and looser ones follow the model's errors.
_STANDARD_ERRORS = 2.0
_LEAST_GAIN = 0.01
_FINALISTS = 6
_STRETCHES = 256  # Of the log, on which the model's returns are checked.
_USUAL = 0.999  # States are trusted as far from the mean as this quantile of the logged ones.
_LEAST_VARIANCE = 1e-3  # Of a direction in standardized columns, so that rounding is no distance.


class _Bounds(NamedTuple):
    low: FloatArray
    high: FloatArray


def within_log(simulator: Simulator, steps: Steps) -> Simulator:
    """Return a simulator in which leaving the log risks its worst reward for ever, as in MOReL.

    A state leaves it by Mahalanobis distance, and an action by being untried.
    """
    centre, axes = steps.rows.mean(axis=0), whitening(steps.rows, _LEAST_VARIANCE)
    axes /= np.quantile(np.linalg.norm((steps.rows - centre) @ axes, axis=1), _USUAL) or 1.0
    tried = np.unique(steps.actions, axis=0)
    hazard = partial(_hazard, centre, axes, simulator.dynamics.actions, tried)
    worst = steps.rewards[~steps.terminated].min(initial=np.inf) / (1 - simulator.gamma)
    return replace(simulator, loss=min(simulator.loss, worst), hazard=hazard)


def _hazard(
    centre: FloatArray,
    axes: FloatArray,
    kind: Actions,
    tried: Chosen,
    rows: FloatArray,
    actions: Chosen,
) -> FloatArray:
    if isinstance(kind, BoxActions):
        beyond = actions - actions.clip(tried.min(axis=0), tried.max(axis=0))
        untried = np.abs(beyond) @ (1 / (kind.radius + 1e-300))
    else:
        untried = ~np.isin(actions, tried)
    distances = np.linalg.norm((rows - centre) @ axes, axis=1)
    return np.asarray(np.maximum(distances - 1, 0) ** 2 + untried**2)


class Caution:
    """Safe policy improvement: keep to a clone of the log, unless another is shown to be better.

    That policy must stay within the log's range of actions. Its gain over the logged behaviour, in
    the least favourable of the models of the whole log and of each half, must exceed the clone's
    by more than the model misses the log's own returns.

    Args:
        task: the problem.
        steps: the log.
        simulator: its pessimistic model.
        space: the representation, to which the clone adds its own factors.
    """

    def __init__(
        self, task: Task, steps: Steps, simulator: Simulator, space: Representation
    ) -> None:
        self._task, self._steps, self._simulator = task, steps, simulator
        self._rng = task.planning_rng(steps)
        self._behaviour = clone_behaviour(steps, task.actions, space)
        self.clone = self._behaviour.clone

    def safest(self, clone: Trial, others: Sequence[Trial]) -> Trial:
        """Return the trial, of the `clone` or of `others`, whose gain is surest."""
        supported = filter(self._is_supported, others)
        better = [trial for trial in supported if trial.beats(clone, _LEAST_GAIN)]
        if not better or (n := len(self._steps.rows)) < 2:
            return clone
        # The search's last steps follow the model's errors most, so earlier ones are tried too.
        ranked = sorted(better, key=lambda trial: -trial.score)
        finalists = ranked[:: -(-len(ranked) // _FINALISTS)]
        if self._behaviour.has_rule:
            finalists.insert(0, clone)
        models = [whole := self._simulator.dynamics]
        for half in np.array_split(self._rng.permutation(n), 2):
            dynamics = fit_dynamics(self._task, self._steps.select(half), self._rng)
            models.append(replace(dynamics, seen=whole.seen))
        policies = [trial.policy for trial in finalists]
        bounds = np.min([self._gains(policies, dynamics).low for dynamics in models], axis=0)
        if self._behaviour.has_rule:
            bounds[0] += self._model_error()
        return finalists[int(bounds.argmax())]

    def vouches_for(self, policy: Policy) -> bool:
        """Tell whether `policy` is within the log's range, and no worse than it in the model."""
        trial = Judge(self._simulator, self._steps, self._rng).trial(policy)
        (high,) = self._gains([policy], self._simulator.dynamics).high
        return self._is_supported(trial) and bool(high >= -_LEAST_GAIN * abs(trial.score))

    def _gains(self, policies: Sequence[Policy], dynamics: Dynamics) -> _Bounds:
        """Return how much more each policy earns in a model than the logged behaviour does."""
        judge = Judge(replace(self._simulator, dynamics=dynamics), self._steps, self._rng)
        (logged,) = judge.trials([self.clone], partial(self._imitate, dynamics))
        gains = np.array([judge.trial(policy).returns - logged.returns for policy in policies])
        doubts = _STANDARD_ERRORS * gains.std(axis=1) / np.sqrt(gains.shape[1])
        return _Bounds(gains.mean(axis=1) - doubts, gains.mean(axis=1) + doubts)

    def _model_error(self) -> float:
        """Return by how much the model surely misses the scores of the log's own episodes."""
        steps, dynamics = self._steps, self._simulator.dynamics
        gamma = Judge(self._simulator, steps, self._rng).simulator.gamma
        cuts = np.union1d(steps.firsts(), np.arange(0, len(steps.rows), MAX_HORIZON))
        stretches = np.split(np.arange(len(steps.rows)), cuts[1:])[:_STRETCHES]
        starts = steps.rows[cuts[:_STRETCHES]]
        path: list[Rollouts] = []
        draws = self._rng.random((MAX_HORIZON, len(starts)))
        last = Simulator(dynamics, gamma).run(starts, partial(self._imitate, dynamics), draws, path)
        misses = np.empty(len(starts))
        for run, own in enumerate(stretches):
            # Where the log was cut short, so is the model's run.
            end = last if steps.terminated[own[-1]] or len(own) >= len(path) else path[len(own)]
            misses[run] = end.returns[run] - steps.rewards[own] @ gamma ** np.arange(len(own))
        doubt = _STANDARD_ERRORS * misses.std() / np.sqrt(len(misses))
        return float(max(abs(misses.mean()) - doubt, 0))

    def _imitate(self, dynamics: Dynamics, rows: FloatArray, _: int) -> Chosen:
        return self._behaviour.imitate(rows, dynamics.offered(rows), self._rng)

    def _is_supported(self, trial: Trial) -> bool:
        offered = self._simulator.dynamics.offered(trial.states)
        return self._behaviour.unsupported(trial.policy, trial.states, offered) <= _UNSUPPORTED
