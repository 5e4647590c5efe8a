"""One agent's learning curve, measured without counting the measurements."""

import copy
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from threadpoolctl import threadpool_limits

from ...core.arrays import FloatArray
from ...envs.data.policies import Actor
from ..evaluation import EnvMaker, Policy, SequentialActor


class Point(NamedTuple):
    """An agent's score after `steps` steps and `seconds` of CPU time."""

    steps: int
    seconds: float
    score: float


Curve: TypeAlias = list[Point]
Schedule: TypeAlias = Callable[[Curve], int | None]
"""Gives the steps at which to measure next, from the curve so far; None ends the run."""

# Stable-Baselines3 seeds global generators and the CPU clock is the process's, so the runs that a
# Dask worker holds in threads must take turns.
_ONE_RUN = threading.Lock()
_WARM: set[tuple[str, str]] = set()
_WARM_UP_STEPS = 300


class Meter:
    """Scores a learning agent when `due` steps are reached, with its clock stopped meanwhile."""

    def __init__(self, schedule: Schedule, score: Callable[[Policy], float]) -> None:
        self._schedule = schedule
        self._score = score
        self.curve: Curve = []
        self.due = schedule(self.curve)
        self._origin = time.process_time()

    def measure(self, steps: int, policy: Policy) -> None:
        """Add a point to `curve`, and set `due` to the next one's steps or None."""
        seconds = time.process_time() - self._origin
        self.curve.append(Point(int(steps), seconds, float(self._score(policy))))
        self.due = self._schedule(self.curve)
        self._origin = time.process_time() - seconds

    def measure_once(self, policy: Policy) -> None:
        """Fill the rest of `curve` with the score of a policy that does not learn, at no cost."""
        score = float(self._score(policy))
        while self.due is not None:
            self.curve.append(Point(self.due, 0.0, score))
            self.due = self._schedule(self.curve)


class Contender(Protocol):
    """A way to build and train an agent."""

    def __call__(self, make_env: EnvMaker, seed: int, total_steps: int, meter: Meter) -> None:
        """Train an agent whose schedules span `total_steps`, for as long as `meter` is due."""


@dataclass(frozen=True)
class Stepwise:
    """Trains `build(env, seed=seed, **settings)`, whose `learn(n)` resumes, as RPI's does."""

    build: Callable[..., Any]
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, make_env: EnvMaker, seed: int, total_steps: int, meter: Meter) -> None:
        """Train an agent for as long as `meter` is due."""
        with closing(make_env()) as env:
            agent = self.build(env, seed=seed, **copy.deepcopy(self.settings))
            steps = 0
            while meter.due is not None:
                agent.learn(meter.due - steps)
                steps = meter.due
                meter.measure(steps, Actor(agent, env.observation_space))


@dataclass(frozen=True)
class Fixed:
    """A policy that does not learn: a function of one observation, or anything with `predict`."""

    policy: Any

    def __call__(self, make_env: EnvMaker, seed: int, total_steps: int, meter: Meter) -> None:
        """Give the policy the same score at every checkpoint."""
        with closing(make_env()) as env:
            meter.measure_once(SequentialActor(self.policy, env.observation_space))


def learning_curve(
    name: str,
    contender: Contender,
    make_env: EnvMaker,
    seed: int,
    total_steps: int,
    schedule: Schedule,
    score: Callable[[Policy], float],
) -> Curve:
    """Train on one thread, and return the curve. Building the agent counts in its seconds."""
    with _ONE_RUN:
        _warm_up(name, contender, make_env)
        with threadpool_limits(1):
            meter = Meter(schedule, score)
            contender(make_env, seed, total_steps, meter)
    return meter.curve


def at_checkpoints(checkpoints: Sequence[int], curve: Curve) -> int | None:
    """Return the first of the ascending `checkpoints` that `curve` has not reached."""
    done = curve[-1].steps if curve else 0
    return next((steps for steps in checkpoints if steps > done), None)


def first_at(curve: Curve, threshold: float) -> Point | None:
    """Return the first point whose score is at least `threshold`, up to rounding."""
    return next((point for point in curve if _reaches(point.score, threshold)), None)


def solved_at(curves: Sequence[Curve], threshold: float) -> Point | None:
    """Return the first checkpoint from which the median score stays at `threshold` or above.

    The point holds the medians over `curves` of the steps, the seconds and the score.

    >>> solved_at([[Point(1, 0.1, 5), Point(2, 0.2, 3), Point(4, 0.4, 6)]], threshold=5)
    Point(steps=4, seconds=0.4, score=6.0)
    """
    solved = None
    for steps, seconds, score in np.median(aligned(curves), axis=0).tolist()[::-1]:
        if not _reaches(score, threshold):
            break
        solved = Point(round(steps), seconds, score)
    return solved


def aligned(curves: Sequence[Curve]) -> FloatArray:
    """Return the points as a (runs, checkpoints, 3) array. Each run keeps its last one."""
    shortest = min(map(len, curves))
    return np.array([[*curve[: shortest - 1], curve[-1]] for curve in curves], dtype=float)


def _reaches(score: float, threshold: float) -> bool:
    return score >= threshold - 1e-12 * abs(threshold)  # A mean may fall short by rounding alone.


def _warm_up(name: str, contender: Contender, make_env: EnvMaker) -> None:
    """Keep imports and compilation, which a process pays once, out of its first run's seconds."""
    with closing(make_env()) as env:
        key = name, repr((env.observation_space, env.action_space))
    if key not in _WARM:
        meter = Meter(lambda curve: None if curve else _WARM_UP_STEPS, lambda policy: 0.0)
        contender(make_env, 0, _WARM_UP_STEPS, meter)
        _WARM.add(key)
