"""Planning on states that seldom recur: solve the graph for the broad shape, then refine it."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..actions import BoxActions
from ..experience import Steps
from ..models.dynamics import Dynamics, Reward
from ..models.maps import Map, map_of
from ..models.roughness import Roughness, find_roughness
from ..models.sampled import sample_model, stride_of
from ..states.cells import Cells
from ..task import Task
from ..values import LinearQ
from .improvement import PolicyIteration
from .logs.caution import Caution, within_log
from .plan import Earlier, Guide, Plan, Progress, Purpose, Shifts, shows_a_preference
from .representation import Function, linear_values, represent
from .returns import action_values
from .simulator import Policy, Simulator, pessimistic
from .trials import Judge, Trial, best_of

_PRECISION = 1e-3
_COVERAGE = 0.5  # The share of the steps that explore, and so do not just follow the policy.
# As landmarks get this many deviations apart, covering them all gets hopeless. It still finds the
# columns' ranges, so exploring moves to shifts of the policy only as these steps go by.
_COARSE, _SHIFTS, _RANGED = (0.25, 0.5), (0.5, 1.0), (2000, 6000)
_LEAST_ALONG = 3  # Cells along each column, if they were a grid.
# Iterations, times the square root of the steps: a rough model is not worth a long search.
_EFFORT = {Purpose.INTERIM: 2, Purpose.REVISED: 2, Purpose.FINAL: 7, Purpose.FROM_LOG: 4}
_AMPLE_STEPS = 30_000  # More make the search no longer.
_OVERDUE = 3  # Times the length of the simulated episodes, after which a real one has gone wrong.


class InterpolatedPlan(Plan):
    """The best of the graph's policy, the last plan's, and those that policy iteration finds.

    Args:
        task: the problem.
        steps: the experience.
        dynamics: its model.
        earlier: what the last plan found, if there was one.
        purpose: what this one is for.
    """

    states = "interpolated"

    def __init__(
        self,
        task: Task,
        steps: Steps,
        dynamics: Dynamics,
        earlier: Earlier | None,
        purpose: Purpose,
    ) -> None:
        cautious = purpose is Purpose.FROM_LOG
        self._task, self._steps, self._dynamics, self._cautious = task, steps, dynamics, cautious
        rng = task.planning_rng(steps)
        self._stride = stride_of(steps, dynamics.cells)
        self.representation = space = represent(
            dynamics.cells.graph, steps, task.spectrum, dynamics.gaps.periods
        )
        simulator = pessimistic(dynamics, steps, task.gamma)
        self.simulator: Simulator = within_log(simulator, steps) if cautious else simulator
        self._model = sample_model(self.simulator, self._stride, rng)
        q = self._model.solve(task.gamma, _PRECISION)
        values = q.max(axis=1, keepdims=True)
        gaps = np.maximum(q - values, (q - values)[q > -np.inf].min())
        self.estimate: Policy = Function(space, table=values)

        judge = Judge(self.simulator, steps, rng)
        on_graph = judge.trial(Function(space, table=task.actions.outputs(gaps)))
        known = [judge.trial(self._caution.clone)] if cautious else []
        known += [judge.trial(earlier.policy)] if earlier else []
        trials, self.progress = [*known, on_graph], Progress.AIMLESS
        self._rough: Roughness | None = None
        if shows_a_preference(steps):
            self._rough = None if cautious else find_roughness(dynamics, steps, rng)
            first = known[-1] if earlier and self._rough else best_of(trials)
            if earlier and earlier.values and first.policy is earlier.policy:
                self.estimate = earlier.values
            trials += self._improve(first, judge, _EFFORT[purpose])
            self.progress = _progress(judge, best_of(trials), known[-1] if earlier else None)
        best, worst = best_of(trials), min(trials, key=lambda trial: trial.score)
        if cautious:
            best = self._caution.safest(trials[0], trials[1:])
        elif self._rough and self.progress in (Progress.IMPROVING, Progress.SETTLED):
            best = judge.up_to(self._rough, self.estimate, trials)
        elif self.progress is not Progress.PERFECT and not best.beats(worst):
            best = on_graph  # A reward may lie beyond the trials' horizon, where only it sees.
        elif purpose is not Purpose.INTERIM and earlier and earlier.simulator:
            # Exploring tries out whatever a model promises, but no real step will test an answer.
            best = judge.confirmed(trials, known[-1], earlier.simulator)
        self._best = best
        self.policy, self.expected_return = self._best.policy, self._best.value
        blended = getattr(self.policy, "blended", None)
        self.basis_size = len(space.eigenvalues) + (len(blended[0]) if blended else 0)

    def _improve(self, first: Trial, judge: Judge, effort: float) -> list[Trial]:
        """Return the trials of the policies that follow from `first`, up to a perfect one."""
        if judge.is_perfect(first):
            return []
        space, dynamics, steps = self.representation, self._dynamics, self._steps
        blends = space.blends(dynamics.gaps, steps.rows, 1 - _coarseness(dynamics.cells))
        method = PolicyIteration(judge.simulator, space, blends, steps, judge.rng, self._rough)
        method.begin_at(first.policy, self.estimate, first.states)
        iterations, trials = int(effort * min(len(steps.rows), _AMPLE_STEPS) ** 0.5), []
        for policy in method.improve(iterations):
            trials.append(judge.trial(policy))
            if judge.is_perfect(trials[-1]):
                break
        self.estimate = method.values
        return trials

    def guide(self, steps: Steps, rng: np.random.Generator) -> Guide:
        """Return the graph's model and the policy, which hold until the next plan."""
        model, cells = self._model, self._dynamics.cells
        tries = np.where(model.rewards > -np.inf, 0.0, np.inf)
        probes = self._task.actions.nearest_probes(steps.actions)
        np.add.at(tries, (cells.extension.vertices(steps.rows), probes), 1 / model.stride)
        policy = None if self.progress is Progress.AIMLESS else self.policy
        share = _coarseness(cells) * float(np.interp(len(steps.rows), _RANGED, _SHIFTS))
        shifts = Shifts(share, self._best.states.std(axis=0)) if policy and share else None
        return Guide(
            model, tries, math.inf, policy, _COVERAGE, _OVERDUE * self._best.length, cells, shifts
        )

    def model_error(self, steps: Steps) -> float:
        """Return the mean over the columns of a drawn step's miss, as a share of the real move."""
        draws = self._task.planning_rng(steps).random(len(steps.rows))
        drawn = self._dynamics.step(steps.rows, steps.actions, draws).rows
        misses, moves = (
            np.abs(steps.next_rows - rows).mean(axis=0) for rows in (drawn, steps.rows)
        )
        moved = moves > 0
        return float(np.minimum(misses[moved] / moves[moved], 1).sum() / max(moved.sum(), 1))

    def values(self) -> LinearQ:
        """Return the policy itself for a box, and otherwise its returns in the plain model."""
        task, policy = self._task, self.policy
        if isinstance(policy, LinearQ):
            return policy
        assert isinstance(policy, Function)
        if isinstance(task.actions, BoxActions):
            return linear_values([policy], task.codec)
        plain, rng = Simulator(self._dynamics, task.gamma), task.planning_rng(self._steps)
        may_change = (
            not (self._cautious or self._rough)
            and policy.table is None
            and self.progress is not Progress.PERFECT
        )
        return linear_values(
            action_values(policy, plain, self._steps, self._stride, rng, may_change), task.codec
        )

    def for_reward(self, reward: Reward, gamma: float) -> LinearQ:
        """Plan again in the same dynamics."""
        steps = self._steps._replace(rewards=reward(self._steps.next_rows))
        dynamics = replace(self._dynamics, given_reward=reward)
        return InterpolatedPlan(
            replace(self._task, gamma=gamma), steps, dynamics, None, Purpose.FINAL
        ).values()

    @cached_property
    def map(self) -> Map:
        """The moves that real steps have made."""
        return map_of(
            self._dynamics, self._steps, self._stride, self._task.planning_rng(self._steps)
        )

    def vouches_for(self, policy: Policy) -> bool:
        """Ask the model, within the log's range of actions."""
        return self._caution.vouches_for(policy)

    @cached_property
    def _caution(self) -> Caution:
        return Caution(self._task, self._steps, self.simulator, self.representation)


def _coarseness(cells: Cells) -> float:
    """Return from 0 to 1 how hopeless it is to cover the space by visiting the cells."""
    count, size = cells.extension.states.shape
    # In many columns, landmarks are close only because they lie along a few paths.
    is_sparse = count ** (1 / size) < _LEAST_ALONG
    return 1.0 if is_sparse else float(np.interp(cells.spacing, _COARSE, (0, 1)))


def _progress(judge: Judge, best: Trial, last: Trial | None) -> Progress:
    if judge.is_perfect(best):
        return Progress.PERFECT
    return Progress.SETTLED if last and not judge.has_gained(best, last) else Progress.IMPROVING
