"""What a log can vouch for, where states are interpolated."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ..experience import Steps
from ..models.dynamics import fit_dynamics
from ..task import Task
from .cloning import clone_behaviour
from .representation import Representation
from .simulator import Policy, Simulator
from .trials import Judge, Trial, best_of

_UNSUPPORTED = 0.02  # The share of a policy's steps that may lie beyond the log's actions.
_STANDARD_ERRORS = 2.0
_LEAST_GAIN = 0.01


class Caution:
    """Keeps to a clone of the logged behaviour, unless another policy is shown to be better.

    That policy must stay within the log's range of actions, and beat the clone in the model of the
    whole log and in those of each half.
    """

    def __init__(
        self, task: Task, steps: Steps, simulator: Simulator, space: Representation
    ) -> None:
        self._task, self._steps, self._simulator = task, steps, simulator
        self._behaviour = clone_behaviour(steps, task.actions, space)
        self.clone = self._behaviour.clone

    def safest(self, clone: Trial, others: Sequence[Trial]) -> Trial:
        """Return the best of the `others` that is safe, or else the trial of the `clone`."""
        best, n = best_of([*filter(self._is_supported, others), clone]), len(self._steps.rows)
        if best is clone or n < 2:
            return clone
        rng = self._task.planning_rng(self._steps)
        halves = self._steps.select(slice(n // 2)), self._steps.select(slice(n // 2, None))
        for dynamics in (
            self._simulator.dynamics,
            *(fit_dynamics(self._task, half, rng) for half in halves),
        ):
            judge = Judge(replace(self._simulator, dynamics=dynamics), self._steps, rng)
            gains = judge.trial(best.policy).returns - judge.trial(clone.policy).returns
            doubt = _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
            if gains.mean() <= doubt + _LEAST_GAIN * abs(clone.score):
                return clone
        return best

    def vouches_for(self, policy: Policy) -> bool:
        """Compare `policy` with the clone, when that strays as often as the log did."""
        rng, usual = self._task.planning_rng(self._steps), self._simulator.follow(self.clone)

        def imitate(rows: FloatArray, step: int) -> Any:
            actions, drawn = usual(rows, step), rng.random(len(rows)) < self._behaviour.randomness
            actions[drawn] = rng.choice(self._steps.actions, drawn.sum())
            return actions

        judge = Judge(self._simulator, self._steps, rng)
        trial = judge.trial(policy)
        return self._is_supported(trial) and not judge.trials([self.clone], imitate)[0].beats(trial)

    def _is_supported(self, trial: Trial) -> bool:
        offered = self._simulator.dynamics.offered(trial.states)
        return self._behaviour.unsupported(trial.policy, trial.states, offered) <= _UNSUPPORTED
