"""Learn a model, plan in a Laplacian basis that is rebuilt as the data grow, and keep the best."""

import copy
import dataclasses

import numpy as np

from ...bases.kinds import basis_from_state
from ...envs.archive import State
from ...envs.arrays import FloatArray
from ..experience import Steps
from ..recipe import Recipe, Spectrum, Task
from ..values import LinearQ, basis_to_state
from .arena import MAX_HORIZON, Arena
from .cells import cover, even_sample, standardizer
from .dynamics import fit_model
from .planning import Plan, Planner
from .pool import Candidate, most_promising, safest, survivors
from .representation import represent

MAX_SIZE = 256
_MAX_SAMPLE = 12_000
_GROWTH, _GROWTH_AT_PAUSE = 1.35, 1.12
_EXPLORING_SHARE, _SHARE_ONCE_FOUND = 0.3, 0.08
_EPSILON = 0.05
_EFFORT = 6000
_SC = 30


class ContinuousRecipe(Recipe):
    """Plans anew each time the experience has grown by a third.

    An episode is either the trial of a candidate policy, or exploration towards rarely visited
    states. Until rewards or terminations tell policies apart, every episode explores.
    """

    def __init__(self, task: Task, spectrum: Spectrum) -> None:
        if task.codec.size > MAX_SIZE:
            raise ValueError(
                f"an observation has {task.codec.size:,} numbers, but RPI takes at most "
                f"{MAX_SIZE} continuous ones; keep the few that describe the state with "
                "gymnasium.wrappers.TransformObservation"
            )
        self._task, self._spectrum = task, spectrum
        self._pool: list[Candidate] = []
        self._curious: LinearQ | None = None
        self._weights = np.zeros(0)
        self._trial: Candidate | None = None
        self._informed, self._share = False, _EXPLORING_SHARE
        self._planned_at = self._began_at = self._length = self._exploring = 0

    def act(self, row: FloatArray, first: bool) -> int:
        """Follow the candidate on trial, or explore."""
        n = len(self._task.experience)
        if self._curious is None or n >= _GROWTH * self._planned_at:
            self._plan()
        if first:
            explore = not self._informed or self._exploring < self._share * (n - 100)
            self._trial, self._began_at = None if explore else most_promising(self._pool), n
        if self._trial:
            return int(self._trial.values(row[None]).argmax())
        if self._curious is None or self._task.rng.random() < _EPSILON:
            return self._task.random_action()
        return int(self._curious(row[None]).argmax())

    def observe(self, reward: float, next_row: FloatArray, terminated: bool, cut: bool) -> bool:
        """Score a finished trial, and end an episode that takes more than its share of steps."""
        length = len(self._task.experience) - self._began_at
        if self._trial is None:
            self._exploring += self._informed
            if self._informed:
                return length >= max(50, self._began_at // 8)
            return length >= max(MAX_HORIZON, self._began_at)
        if terminated or cut or length >= MAX_HORIZON:
            rewards = self._task.experience.steps.rewards[self._began_at :][: len(self._weights)]
            self._trial.trials.append(float(rewards @ self._weights[: len(rewards)]))
            return True
        return length >= max(100, self._began_at)

    def settle(self) -> None:
        """Plan, unless the last plan knew nearly all the experience."""
        if len(self._task.experience) >= _GROWTH_AT_PAUSE * self._planned_at:
            self._plan()

    def values(self) -> LinearQ:
        """Return the values of the best candidate."""
        if self._pool:
            return safest(self._pool).values
        task = dataclasses.replace(self._task, rng=copy.deepcopy(self._task.rng))
        aside = ContinuousRecipe(task, self._spectrum)
        aside._plan()
        return aside.values()

    def _plan(self) -> None:
        task, n = self._task, len(self._task.experience)
        sample = _sample(task)
        model = fit_model(sample, task.n_actions)
        space = represent(task, sample, model, self._spectrum)
        planner, arena = Planner(task, model, space), Arena(task, model, sample)
        rewards = sample.rewards
        self._informed = bool(np.ptp(rewards) or (rewards[0] and sample.terminated.any()))
        found = arena.hurried and sample.terminated.any()
        self._share = _SHARE_ONCE_FOUND if found else _EXPLORING_SHARE
        if len(arena.weights) != len(self._weights):
            for candidate in self._pool:
                candidate.trials = []
        self._weights = arena.weights
        self._curious = LinearQ(
            space.basis, planner.for_novelty(_usual_plan(space.stride)), task.codec
        )
        new = [
            Candidate(LinearQ(space.basis, planner.for_reward(plan, arena.loss), task.codec), plan)
            for plan in self._plans(space.stride)
        ]
        effort = int(_EFFORT * (n - self._planned_at) ** 0.5)
        self._pool = _contest(self._pool, new, arena, effort) if self._informed else new
        self._planned_at = n

    def _plans(self, stride: int) -> list[Plan]:
        """Return the plan that has done best, and a neighbour of it."""
        if not self._informed:
            return [_usual_plan(stride)]
        best, rng = safest(self._pool).plan if self._pool else _usual_plan(stride), self._task.rng
        repeats = sorted({max(stride // 2, 1), stride, 2 * stride, 4 * stride} - {best.repeat})
        return [best, Plan(int(rng.choice(repeats)), float(rng.choice([2, 4])), rng.random() < 0.7)]

    def to_state(self) -> State:
        """Return the candidates and their records."""
        pool = [
            {
                "basis": basis_to_state(each.values.basis),
                "weights": each.values.weights,
                "plan": list(each.plan),
                "predicted": each.predicted,
                "trials": np.array(each.trials),
            }
            for each in self._pool
        ]
        counts = [self._planned_at, self._exploring, len(self._weights)]
        return {"pool": pool, "counts": counts}

    def restore(self, state: State) -> None:
        """Go on from `to_state`."""
        codec, width = self._task.codec, self._task.n_actions
        for each in state["pool"]:
            values = LinearQ.from_state(each, basis_from_state(each["basis"]), codec, width)
            record = float(each["predicted"]), each["trials"].tolist()
            self._pool.append(Candidate(values, Plan(*each["plan"]), *record))
        self._planned_at, self._exploring, horizon = state["counts"]
        self._weights = np.zeros(horizon)


def _usual_plan(stride: int) -> Plan:
    return Plan(stride, 2.0, True)


def _sample(task: Task) -> Steps:
    """Return the experience, thinned where it is densest if there is much of it."""
    steps = task.experience.steps
    if len(steps.rows) <= _MAX_SAMPLE:
        return steps
    centre, scale = standardizer(steps.rows)
    groups = cover((steps.rows - centre) * scale, 256).cells * task.n_actions + steps.actions
    return steps.select(even_sample(groups, _MAX_SAMPLE, task.rng))


def _contest(
    old: list[Candidate], new: list[Candidate], arena: Arena, effort: int
) -> list[Candidate]:
    """Score all the candidates, try to improve the best, and return those worth keeping."""

    def score(pool: list[Candidate]) -> list[Candidate]:
        scores = arena.scores([each.values for each in pool], effort // 10)
        for each, predicted in zip(pool, scores, strict=True):
            each.predicted = predicted
        return survivors(pool)

    pool = score(old + new)
    parent = most_promising(pool)
    improved = [Candidate(values, parent.plan) for values in arena.improve(parent.values, effort)]
    return score(pool + improved) if improved else pool
