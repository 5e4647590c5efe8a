"""The few policies in contention, ranked by the model and by real episodes."""

from dataclasses import dataclass, field

import numpy as np

from ...core.arrays import FloatArray
from ..values import LinearQ
from .planning import Plan

_SIZE = 3
_MODEL_WEIGHT = 2.0  # The model's score counts for this many real episodes.
_ENOUGH_TRIALS = 8


@dataclass(eq=False)
class Candidate:
    """A policy, its latest score in the model, and the scores of its real episodes."""

    values: LinearQ
    plan: Plan
    predicted: float = 0.0
    trials: list[float] = field(default_factory=list)


def merits(pool: list[Candidate]) -> tuple[FloatArray, FloatArray]:
    """Return each candidate's estimated score, and its standard error.

    The model's scores are first shifted by their mean error on the candidates that were tried.
    """
    errors = [np.subtract(each.trials, each.predicted) for each in pool if each.trials]
    bias = float(np.mean([error.mean() for error in errors])) if errors else 0.0
    spread = float(np.sqrt(np.mean(np.square(np.concatenate(errors) - bias)))) if errors else 0.0
    totals = [_MODEL_WEIGHT * (each.predicted + bias) + sum(each.trials) for each in pool]
    counts = np.array([_MODEL_WEIGHT + len(each.trials) for each in pool])
    return totals / counts, spread / np.sqrt(counts)


def is_proven(candidate: Candidate, pool: list[Candidate]) -> bool:
    """Tell whether `candidate` has had enough real episodes to displace the most tried one."""
    return len(candidate.trials) >= min(max(len(each.trials) for each in pool) // 4, _ENOUGH_TRIALS)


def safest(pool: list[Candidate]) -> Candidate:
    """Return the candidate to hand to the user."""
    proven = [is_proven(each, pool) for each in pool]
    means, errors = merits(pool)
    return pool[int(np.where(proven, means - errors, -np.inf).argmax())]


def most_promising(pool: list[Candidate]) -> Candidate:
    """Return the candidate that most deserves the next real episode."""
    means, errors = merits(pool)
    return pool[int((means + errors).argmax())]


def survivors(pool: list[Candidate]) -> list[Candidate]:
    """Keep the safest candidate and the most promising others."""
    means, errors = merits(pool)
    best = safest(pool)
    others = [pool[i] for i in np.argsort(-means - errors, kind="stable") if pool[i] is not best]
    return [best, *others[: _SIZE - 1]]
