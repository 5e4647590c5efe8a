"""Estimating a tabular model from rollouts."""

from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Discrete
from scipy import sparse

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.spaces import ObservationCodec
from ..data.transitions import Transitions
from .canonical import Matrix, check_model_size


class CountedModel(NamedTuple):
    """The maximum-likelihood model of some steps.

    Attributes:
        transitions: sparse `(n * A, n)` frequencies of the outcomes that go on, row `s * A + a`.
        rewards: `(n, A)` mean rewards.
        terminations: `(n, A)` frequencies of ending.
        counts: `(n, A)` steps behind each pair.
    """

    transitions: Matrix
    rewards: FloatArray
    terminations: FloatArray
    counts: IntArray


def count_model(
    states: IntArray,
    actions: IntArray,
    rewards: FloatArray,
    successors: IntArray,
    terminated: BoolArray,
    n_states: int,
    n_actions: int,
) -> CountedModel:
    """Count steps into a model, in which a pair that was never tried has zeros throughout.

    Args:
        states: `(steps,)` where each step began, numbered from 0.
        actions: `(steps,)` its action, numbered from 0.
        rewards: `(steps,)` its reward.
        successors: `(steps,)` where it led; ignored if it terminated.
        terminated: `(steps,)` whether it ended the episode.
        n_states: the number of states.
        n_actions: the number of actions.
    """
    shape = n_states, n_actions
    check_model_size(*shape)
    rows = states * n_actions + actions
    counts = np.bincount(rows, minlength=n_states * n_actions)
    visits = np.maximum(counts, 1)
    goes_on = ~terminated
    entries = np.ones(np.count_nonzero(goes_on)), (rows[goes_on], successors[goes_on])
    transitions = sparse.csr_array(entries, shape=(counts.size, n_states))
    transitions.data /= np.repeat(visits, np.diff(transitions.indptr))
    return CountedModel(
        transitions,
        (np.bincount(rows, rewards, counts.size) / visits).reshape(shape),
        (np.bincount(rows, terminated, counts.size) / visits).reshape(shape),
        counts.reshape(shape),
    )


def estimate_arrays(data: Transitions) -> CountedModel:
    """Count `data`, and fill in the pairs that it never tried as `from_transitions` describes."""
    if not isinstance(data, Transitions):
        raise TypeError(f"data must be Transitions, as collect returns, not {type(data).__name__}")
    codec = ObservationCodec(data.observation_space)
    actions = data.action_space
    if codec.n_states is None or not isinstance(actions, Discrete):
        raise ValueError(
            f"a tabular model needs discrete observations and Discrete actions, not "
            f"{data.observation_space} and {actions}; Gymnasium's DiscretizeObservation and "
            f"DiscretizeAction wrappers make them so"
        )
    if len(data) == 0:
        raise ValueError("data is empty: a model needs at least one transition")
    n_actions = int(actions.n)
    successors = codec.keys(codec.rows(data.next_observations))
    seen, rewards, ends, counts = count_model(
        codec.keys(codec.rows(data.observations)),
        np.asarray(data.actions, np.int64) - int(actions.start),
        data.rewards,
        successors,
        data.terminated,
        codec.n_states,
        n_actions,
    )
    tried = counts > 0
    unknown = tried.sum(axis=1) == 0
    rewards[~tried & ~unknown[:, None]] = -np.inf
    ends[unknown] = 1
    worst = data.rewards.min()
    if worst < 0:
        # Where steps cost, ending for free would lure policies to where the data stops.
        frontier = np.unique(successors[unknown[successors] & ~data.terminated])
        rewards[frontier] = worst
        ends[frontier] = 1 / len(data)
        pairs = (frontier[:, None] * n_actions + np.arange(n_actions)).ravel()
        stays = np.full(len(pairs), 1 - 1 / len(data))
        seen = seen + sparse.csr_array((stays, (pairs, pairs // n_actions)), shape=seen.shape)
    return CountedModel(seen, rewards, ends, counts)


def count_endings(data: Transitions, counts: IntArray) -> Matrix:
    """Return how often each pair terminated in each state, as a share of its `counts`."""
    codec = ObservationCodec(data.observation_space)
    last = data[data.terminated]
    actions = ObservationCodec(data.action_space, "action")
    pairs = codec.keys(codec.rows(last.observations)) * counts.shape[1]
    pairs += actions.keys(actions.rows(last.actions))
    places = pairs, codec.keys(codec.rows(last.next_observations))
    return sparse.csr_array((1 / counts.ravel()[pairs], places), shape=(counts.size, len(counts)))
