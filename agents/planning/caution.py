"""What a log can vouch for, where states are interpolated."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..experience import Steps
from ..models.dynamics import Dynamics, fit_dynamics
from ..task import Task
from .cloning import clone_behaviour
from .representation import Representation
from .simulator import Policy, Simulator
from .trials import Judge, Trial, best_of

_UNSUPPORTED = 0.02  # The share of a policy's steps that may lie beyond the log's actions.
# Stricter tests give up small gains, and looser ones follow the model's errors.
_STANDARD_ERRORS = 2.0
_LEAST_GAIN = 0.01


class Caution:
    """Safe policy improvement: keep to a clone of the log, unless another is shown to be better.

    That policy must stay within the log's range of actions, and beat the logged behaviour in the
    model of the whole log and in those of each half.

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
        """Return the best of the `others` that is safe, or else the trial of the `clone`."""
        best, n = best_of([*filter(self._is_supported, others), clone]), len(self._steps.rows)
        if best is clone or n < 2:
            return clone
        whole = self._simulator.dynamics
        # Where chance is much of the behaviour, its usual action alone is nothing to fall back on.
        if self._verdict(self.clone, whole) < 0:
            return best
        halves = self._steps.select(slice(n // 2)), self._steps.select(slice(n // 2, None))
        models = whole, *(fit_dynamics(self._task, half, self._rng) for half in halves)
        return best if all(self._verdict(best.policy, each) > 0 for each in models) else clone

    def vouches_for(self, policy: Policy) -> bool:
        """Tell whether `policy` is within the log's range, and does no worse in the model."""
        trial = Judge(self._simulator, self._steps, self._rng).trial(policy)
        return self._is_supported(trial) and self._verdict(policy, self._simulator.dynamics) >= 0

    def _verdict(self, policy: Policy, dynamics: Dynamics) -> int:
        """Return 1 if `policy` is clearly better than the logged behaviour, -1 if worse, or 0."""
        judge = Judge(replace(self._simulator, dynamics=dynamics), self._steps, self._rng)
        (logged,) = judge.trials(
            [self.clone],
            lambda rows, _: self._behaviour.imitate(rows, dynamics.offered(rows), self._rng),
        )
        gains = judge.trial(policy).returns - logged.returns
        doubt = _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
        is_clear = abs(gains.mean()) > doubt + _LEAST_GAIN * abs(logged.score)
        return int(np.sign(gains.mean()) * is_clear)

    def _is_supported(self, trial: Trial) -> bool:
        offered = self._simulator.dynamics.offered(trial.states)
        return self._behaviour.unsupported(trial.policy, trial.states, offered) <= _UNSUPPORTED
