"""Rollout policy iteration (Lagoudakis and Parr; Scherrer et al.) in the Laplacian basis.

From many states, the simulator tries other actions and then follows the policy. The change that
would have done better is fitted in the basis, which so gains the products that it needs, and a line
search says how far to go.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import FloatArray
from ..actions import BoxActions
from ..fitting.regression import Selection
from .advantages import Comparison, closeness
from .representation import Function, Representation
from .simulator import Policy, Simulator
from .trials import EPISODES, Judge, Trial

_COPY = Selection(rounds=3, penalty=10.0, limit=50, precision=0.02, curvature=2.0)
_STEP = Selection(rounds=1, penalty=5.0, limit=15, curvature=2.0)
_VALUES = Selection(rounds=1, penalty=4.0, limit=80, curvature=2.0)
_SIZES = np.array([1 / 3, 1, 3])
_SIZE_RANGE = 0.1, 3.0
_STALLED = 0.03  # With less gain than this share, the other kind of comparison gets a turn.
_LEAST_STATES = 400
_OFF_PATH = 10  # One state in this many is a landmark, to keep the policy sound beside its paths.


@dataclass(frozen=True)
class Effort:
    """How hard to search.

    Attributes:
        iterations: the most in one plan.
        patience: the iterations without a better score after which a plan is finished.
        rollouts: how many run in an iteration, over all states and actions.
        length: their steps; longer ones lean less on the fitted values, but are noisier.
    """

    iterations: int = 16
    patience: int = 3
    rollouts: int = 4000
    length: int = 20

    def at_most(self, iterations: int) -> "Effort":
        """Return this effort with no more than so many iterations."""
        return replace(self, iterations=min(self.iterations, iterations))


@dataclass(frozen=True)
class PolicyIteration:
    """Improves policies in one simulator. `hold` is the most steps that a trial action lasts."""

    simulator: Simulator
    judge: Judge
    representation: Representation
    hold: int
    rng: np.random.Generator

    def improve(self, first: Trial, values: Policy, effort: Effort) -> tuple[list[Trial], Policy]:
        """Return the trials of the policies that follow from `first`, and the last one's values."""
        actions, fit = self.simulator.dynamics.actions, self.representation.fit
        is_box = isinstance(actions, BoxActions)
        rows = self._states(first, len(first.states))
        outputs = first.policy(rows)
        policy = fit(rows, outputs, _COPY, trust=None if is_box else closeness(outputs))
        best = self.judge.trial(policy)
        trials, size, waited, is_myopic = [best], 1.0, 0, True
        count = max(
            effort.rollouts // (1 + 2 * actions.width if is_box else actions.width), _LEAST_STATES
        )
        while (
            len(trials) <= effort.iterations
            and waited < effort.patience
            and not self.judge.is_perfect(best)
        ):
            rows = self._states(trials[-1], count)
            comparison = Comparison(
                self.simulator, policy, values, effort.length, self.hold, self.rng, is_myopic
            )
            change = comparison.change(rows)
            values = fit(rows, change.returns[:, None], _VALUES, like=values)
            step = fit(rows, change.steps, _STEP, trust=change.trust)
            policy, trial, taken = self._line_search(policy, step, size * _SIZES)
            size = float(np.clip(np.sqrt(size * taken), *_SIZE_RANGE))
            is_myopic ^= not trial.beats(trials[-1], _STALLED)
            waited = 0 if trial.beats(best) else waited + 1
            best = trial if trial.score > best.score else best
            trials.append(trial)
        return trials, values

    def _states(self, trial: Trial, count: int) -> FloatArray:
        rows = trial.states[:count].copy()
        landmarks = self.representation.graph.extension.states
        rows[::_OFF_PATH] = self.rng.choice(landmarks, len(rows[::_OFF_PATH]))
        return rows

    def _line_search(
        self, policy: Function, step: Function, sizes: FloatArray
    ) -> tuple[Function, Trial, float]:
        both, width = policy.beside(step), self.simulator.dynamics.actions.width
        policies = [both.mixed(np.kron([[1], [size]], np.eye(width))) for size in sizes]
        factors = np.repeat(sizes, EPISODES)[:, None]

        def together(rows: FloatArray) -> FloatArray:
            outputs = both(rows)
            return outputs[:, :width] + factors * outputs[:, width:]

        trials = self.judge.trials(policies, self.simulator.follow(together))
        index = int(np.argmax([trial.score for trial in trials]))
        return policies[index], trials[index], float(sizes[index])
