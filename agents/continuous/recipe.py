"""Learn a model, plan in a Laplacian basis that is rebuilt as the data grow, and keep the best."""

import copy
import dataclasses

import numpy as np

from ...bases.kinds import basis_from_state
from ...core.archive import State
from ...core.arrays import FloatArray
from ..experience import Steps
from ..recipe import Recipe, Spectrum, Task
from ..values import LinearQ, basis_to_state
from .arena import MAX_HORIZON, Arena
from .cells import cover, even_sample, standardizer
from .curiosity import Curiosity
from .dynamics import fit_model
from .planning import Plan, Planner
from .pool import Candidate, is_proven, most_promising, safest, survivors
from .representation import represent

MAX_SIZE = 256
_MAX_SAMPLE = 12_000
_GROWTH, _GROWTH_AT_PAUSE = 1.35, 1.12
_EXPLORING_SHARE, _SHARE_ONCE_FOUND, _SHARE_WHEN_SETTLED = 0.3, 0.08, 0.6
_OFFLINE_ROUNDS = 3
_STRIDES = 0.25, 0.5, 1.0, 2.0, 4.0
_EFFORT = 6000  # Simulated steps of search, times the square root of the new real steps.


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
        self._curious: Curiosity | None = None
        self._weights = np.zeros(0)
        self._trial: Candidate | None = None
        self._informed = self._found = False
        self._planned_at = self._began_at = self._exploring = 0

    def act(self, row: FloatArray, first: bool) -> int:
        """Follow the candidate on trial, or explore."""
        n, curious = len(self._task.experience), self._curious
        if curious is None or n >= _GROWTH * self._planned_at:
            curious = self._plan()
        if first:
            self._trial, self._began_at = self._next_trial(n), n
        if self._trial:
            return int(self._trial.values(row[None]).argmax())
        return curious.act(row)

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

    def settle(self, offline: bool) -> None:
        """Plan, unless the last plan knew nearly all the experience."""
        if offline:
            news = len(self._task.experience) - self._planned_at
            for _ in range(_OFFLINE_ROUNDS):
                self._plan(news)
        elif len(self._task.experience) >= _GROWTH_AT_PAUSE * self._planned_at:
            self._plan()

    def values(self) -> LinearQ:
        """Return the values of the best candidate."""
        if self._pool:
            return safest(self._pool).values
        task = dataclasses.replace(self._task, rng=copy.deepcopy(self._task.rng))
        aside = ContinuousRecipe(task, self._spectrum)
        aside._plan()
        return aside.values()

    def _next_trial(self, n: int) -> Candidate | None:
        """Return the candidate to try next, or None if exploring is behind its share of steps."""
        candidate, share = most_promising(self._pool), _EXPLORING_SHARE
        if self._found:
            share = _SHARE_ONCE_FOUND
        elif is_proven(candidate, self._pool) and len(candidate.trials) >= 2:
            share = _SHARE_WHEN_SETTLED
        return candidate if self._informed and self._exploring >= share * (n - 100) else None

    def _plan(self, news: int = 0) -> Curiosity:
        task, n = self._task, len(self._task.experience)
        sample = _sample(task)
        model = fit_model(sample, task.n_actions)
        space = represent(task, sample, model, self._spectrum)
        planner, arena = Planner(task, model, space), Arena(task, model, sample)
        rewards, terminated = task.experience.steps.rewards, task.experience.steps.terminated
        self._informed = bool(np.ptp(rewards) or (rewards[0] and terminated.any()))
        self._found = arena.hurried and bool(sample.terminated.any())
        if len(arena.weights) != len(self._weights):
            for candidate in self._pool:
                candidate.trials = []
        self._weights = arena.weights
        self._curious = Curiosity(task, planner, space)
        new = [
            Candidate(LinearQ(space.basis, planner.for_reward(plan, arena.loss), task.codec), plan)
            for plan in self._plans(space.stride)
        ]
        effort = int(_EFFORT * max(news, n - self._planned_at, 1) ** 0.5)
        self._pool = _contest(self._pool, new, arena, effort) if self._informed else new
        self._planned_at = n
        return self._curious

    def _plans(self, stride: int) -> list[Plan]:
        """Return the plan that has done best, and a neighbour of it."""
        if not self._informed:
            return [Plan()]
        best, rng = safest(self._pool).plan if self._pool else Plan(), self._task.rng
        lengths = [x for x in _STRIDES if x != best.strides and x * stride >= 1]
        return [
            best,
            Plan(float(rng.choice(lengths)), float(rng.choice([2, 4])), rng.random() < 0.7),
        ]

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

    if old:
        arena.stress(safest(old).values)
    pool = score(old + new)
    parent = most_promising(pool)
    improved = [Candidate(values, parent.plan) for values in arena.improve(parent.values, effort)]
    return score(pool + improved) if improved else pool
