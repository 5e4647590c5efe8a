"""The one loop: experience, states, graph and model, basis, plan, and more experience."""

import time
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from ..core.arrays import BoolArray, FloatArray
from .actions import FiniteActions
from .experience import Steps
from .exploring.explorer import Explorer
from .models.dynamics import fit_dynamics
from .planning.counted_plan import CountedPlan
from .planning.interpolated_plan import InterpolatedPlan
from .planning.plan import Earlier, Plan, Progress, Purpose
from .planning.simulator import Policy
from .states.seen import counts_predict_better, novelty, number_states
from .task import Task

MAX_SIZE = 256
_LEAST_NEWS = 20  # Steps between two plans.
# Frequent plans use each step sooner, and cost time. A settled policy earns its rest with age.
_GROWTH = {
    Progress.AIMLESS: 1.25,
    Progress.IMPROVING: 1.4,
    Progress.SETTLED: 1.4,
    Progress.PERFECT: 3.0,
}
_THOROUGH = 1.5  # A long search is made again only after the steps have grown by this factor.
_MATURE = 40_000
_MAX_REGRESSED = 32  # More columns of integers are a symbolic grid, which no regression would fit.
_HOPELESS = 0.7  # With more novelty than this, counts are not even tried.
_MAX_TESTED = 2000


class Loop:
    """Acts by the last plan, and plans again each time the experience has grown by some share.

    Args:
        task: the problem and its experience.
        history: gets a row for each plan.
        policy: what an earlier loop on this task had found, if anything.
    """

    def __init__(self, task: Task, history: list[dict[str, Any]], policy: Policy | None) -> None:
        self._task, self._history = task, history
        self._earlier = Earlier(policy) if policy else None
        self._explorer = Explorer(task)
        self.plan: Plan | None = None
        self._planned_at = self._final_at = 0
        self._plan_due = self._guide_due = float(_LEAST_NEWS)

    def act(self, row: FloatArray, offered: BoolArray | None, first: bool) -> Any:
        """Choose an action; `first` marks the start of an episode."""
        n = len(self._task.experience)
        if n >= self._plan_due:
            self.adopt(self.make_plan(Purpose.INTERIM))
        if self.plan and n >= self._guide_due:
            steps = self._task.steps()
            guide = self.plan.guide(steps, self._task.rng)
            self._explorer.follow(guide, steps.rows[steps.firsts()])
            self._guide_due = n + guide.steps
        return self._explorer.act(row, offered, first)

    def wants_reset(self) -> bool:
        """Tell whether to cut the episode after the step just taken."""
        return self._explorer.wants_reset()

    def adopt(self, plan: Plan) -> None:
        """Explore by `plan` from now on."""
        self.plan, self._planned_at = plan, len(self._task.experience)
        self._earlier = Earlier(plan.policy, plan.estimate, plan.simulator, plan.progress)
        growth = _GROWTH[plan.progress]
        if plan.progress is Progress.SETTLED:
            growth = min(growth + self._planned_at / _MATURE, _GROWTH[Progress.PERFECT])
        self._plan_due = max(self._planned_at * growth, self._planned_at + _LEAST_NEWS)
        self._guide_due = 0

    def make_plan(self, purpose: Purpose) -> Plan:
        """Plan on all the experience, without changing what is tried next."""
        began, steps = time.perf_counter(), self._task.steps()
        if purpose is Purpose.FINAL and len(steps.rows) < _THOROUGH * self._final_at:
            purpose = Purpose.REVISED
        plan = self._plan_on(steps, purpose)
        self._final_at = len(steps.rows) if purpose is Purpose.FINAL else self._final_at
        # Where there is one, the last plan's model is tested on the steps that it had not seen.
        has_news = self._planned_at < len(steps.rows)
        tested, first = (self.plan, self._planned_at) if self.plan and has_news else (plan, 0)
        self._history.append(
            {
                "steps": len(steps.rows),
                "seconds": time.perf_counter() - began,
                "states": plan.states,
                "model_error": tested.model_error(steps.select(slice(first, first + _MAX_TESTED))),
                "basis_size": plan.basis_size,
                "expected_return": plan.expected_return,
            }
        )
        return plan

    def _plan_on(self, steps: Steps, purpose: Purpose) -> Plan:
        """Count the states or interpolate between them, whichever the evidence favours."""
        task, codec = self._task, self._task.codec
        rng, seen = task.planning_rng(steps), number_states(steps, codec)
        cautious = purpose is Purpose.FROM_LOG
        is_finite = isinstance(task.actions, FiniteActions)
        is_symbolic = isinstance(codec.space, Discrete) or (
            codec.size > _MAX_REGRESSED and (steps.rows == np.round(steps.rows)).all()
        )
        if is_finite and is_symbolic:
            return CountedPlan(task, steps, seen, cautious)
        if codec.size > MAX_SIZE and not task.has_own_basis:
            raise ValueError(
                f"an observation has {codec.size:,} numbers, but RPI takes at most {MAX_SIZE} "
                "continuous ones; keep the few that describe the state with "
                "gymnasium.wrappers.TransformObservation"
            )
        dynamics = fit_dynamics(task, steps, rng)
        if is_finite and novelty(steps, seen) < _HOPELESS:
            drawn = dynamics.step(steps.rows, steps.actions, rng.random(len(steps.rows)))
            real = np.column_stack([steps.next_rows - steps.rows, steps.rewards])
            sampled = np.column_stack([drawn.rows - steps.rows, drawn.rewards])
            if counts_predict_better(steps, seen, real, sampled):
                return CountedPlan(task, steps, seen, cautious)
        return InterpolatedPlan(task, steps, dynamics, self._earlier, purpose)
