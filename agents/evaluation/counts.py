"""A log's steps and a policy's choices, numbered by state and by pair of state and action."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from .logs import Log, RowPolicy, number_rows

_QUESTIONS = 2_000  # Asked in all to tell whether a policy is random.
_RANDOM_QUESTIONS = 200_000  # Asked in all to learn a random policy's chances.
_EXPECTED_TRIES = 5  # An action that chance would have tried this often was avoided on purpose.


class Counts(NamedTuple):
    """The first four arrays have an entry for each logged step, and the others for each pair."""

    state: IntArray
    next_state: IntArray
    pair: IntArray
    outcome: IntArray
    """Equal for the steps of one pair that led to the same place."""
    pair_state: IntArray
    tries: IntArray
    """How often the log took the pair, which may be never if the policy takes it."""
    chance: FloatArray
    """The chance that the policy takes the pair's action in its state."""
    n_answers: int
    """How many of the policy's answers in each state `chance` rests on."""

    @property
    def n_states(self) -> int:
        """The number of distinct states."""
        return int(self.pair_state.max()) + 1


def count(log: Log, policy: RowPolicy) -> Counts:
    """Number the steps of `log`, and ask `policy` about each of its states."""
    n = len(log.rewards)
    # What follows a termination is never acted on, and may be no state that the policy knows.
    arrivals = np.where(log.terminated[:, None], log.states, log.next_states)
    rows = np.vstack([log.states, arrivals])
    first, numbers = number_rows(rows)
    masks = None
    if log.masks is not None and log.next_masks is not None:
        masks = np.vstack([log.masks, log.next_masks])[first]
    answers = _ask(policy, rows[first], masks)
    # A log may hold in single precision what a rule works out in double.
    actions = number_rows(np.vstack([log.actions, *answers]).astype(np.float32))[1]
    states = np.concatenate([numbers[:n], np.tile(np.arange(len(first)), len(answers))])
    pair_first, pairs = number_rows(np.column_stack([states, actions]))
    return Counts(
        state=numbers[:n],
        next_state=numbers[n:],
        pair=pairs[:n],
        outcome=number_rows(np.column_stack([pairs[:n], numbers[n:], log.terminated]))[1],
        pair_state=states[pair_first],
        tries=np.bincount(pairs[:n], minlength=len(pair_first)),
        chance=np.bincount(pairs[n:], minlength=len(pair_first)) / len(answers),
        n_answers=len(answers),
    )


def avoided(counts: Counts) -> BoolArray:
    """Mark the untried pairs that chance does not explain, and that may be worse than any step."""
    visits = np.bincount(counts.pair_state, counts.tries)
    usual = np.zeros(len(visits))
    np.maximum.at(usual, counts.pair_state, counts.tries)
    alternatives = max(np.bincount(counts.pair_state, counts.tries > 0).max() - 1, 1)
    exploration = (1 - usual.sum() / visits.sum()) / alternatives
    expected = visits * exploration if exploration else np.where(visits, np.inf, 0)
    return np.where(counts.tries, False, expected[counts.pair_state] >= _EXPECTED_TRIES)


def missing_mass(counts: Counts) -> FloatArray:
    """Return each pair's chance of a new outcome: how often others had one after as many tries."""
    novel = np.zeros(len(counts.pair))
    novel[np.unique(counts.outcome, return_index=True)[1]] = 1
    order = np.argsort(counts.pair, kind="stable")
    earlier = np.arange(len(order)) - (np.cumsum(counts.tries) - counts.tries)[counts.pair[order]]
    size = counts.tries.max() + 1
    cases = np.maximum(np.bincount(earlier, minlength=size), 1)
    rates = np.bincount(earlier, novel[order], size) / cases
    return np.where(counts.tries > 0, rates[counts.tries], 0.0)


def _ask(policy: RowPolicy, states: FloatArray, masks: BoolArray | None) -> FloatArray:
    """Return (answers, states, size) actions: one answer, or many if the policy is random."""

    def answers(questions: int) -> FloatArray:
        times = max(questions // len(states), 2)
        offered = None if masks is None else np.tile(masks, (times, 1))
        return policy(np.tile(states, (times, 1)), offered).reshape(times, len(states), -1)

    some = answers(_QUESTIONS)
    return some[:1] if np.allclose(some, some[0]) else answers(_RANDOM_QUESTIONS)
