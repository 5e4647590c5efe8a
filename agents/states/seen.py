"""The states that were seen, numbered, and the evidence for counting them."""

from typing import NamedTuple

import numpy as np

from ...bases.extensions.vertices import Lookup, state_keys
from ...core.arrays import FloatArray, IntArray
from ...core.spaces import ObservationCodec
from ..experience import Steps

_LEAST_EPISODES = 4
_PLANNING_ERROR = 0.02  # What interpolated planning loses even in a perfect model, as a misfit.


class Seen(NamedTuple):
    """The distinct states, and the number of the one before and after each step."""

    lookup: Lookup
    sources: IntArray
    targets: IntArray


def number_states(steps: Steps, codec: ObservationCodec) -> Seen:
    """Number the states in ascending order."""
    rows = np.concatenate([steps.rows, steps.next_rows])
    _, first, numbers = np.unique(state_keys(codec, rows), return_index=True, return_inverse=True)
    return Seen(Lookup(codec, rows[first]), *numbers.reshape(2, -1))


def novelty(steps: Steps, seen: Seen) -> float:
    """Return the share of steps that arrive where no other episode has been.

    It estimates how often a new episode would meet a state of which counts say nothing. Returns
    within an episode do not count: moves of one size from a random start revisit their own states.
    """
    n, firsts = len(steps.rows), steps.firsts()
    if len(firsts) < _LEAST_EPISODES:
        firsts = np.arange(2 * _LEAST_EPISODES) * n // (2 * _LEAST_EPISODES)
    episodes = np.searchsorted(firsts, np.arange(n), side="right")
    states, visitors = np.r_[seen.sources, seen.targets], np.tile(episodes, 2)
    one = np.empty(len(seen.lookup.states), np.int64)
    one[states] = visitors
    shared = np.bincount(states, visitors != one[states]) > 0
    return float(1 - shared[seen.targets].mean())


def counts_predict_better(
    steps: Steps, seen: Seen, outcomes: FloatArray, sampled: FloatArray
) -> bool:
    """Compare the errors that counts and a regression would make, beyond the outcomes' own noise.

    Args:
        steps: the experience, with a finite set of actions.
        seen: its states.
        outcomes: what each step did, as columns.
        sampled: the same, drawn from the regression.
    """
    pairs = seen.sources * steps.offered.shape[1] + steps.actions
    order = np.argsort(pairs, kind="stable")
    repeats = pairs[order[1:]] == pairs[order[:-1]]
    first, second = order[:-1][repeats], order[1:][repeats]
    if not len(first):
        return False
    spread = 2 * outcomes.var(axis=0) + 1e-300
    noise = np.square(outcomes[first] - outcomes[second]).mean(axis=0) / spread
    misfit = np.square(outcomes[first] - sampled[second]).mean(axis=0) / spread - noise
    # A planner seeks out the pairs whose few steps were lucky, so each counts alike.
    scarcity = np.mean(1 / np.unique(pairs, return_counts=True)[1])
    return bool(
        novelty(steps, seen) + scarcity * noise.max() < misfit.max(initial=0) + _PLANNING_ERROR
    )
