"""Estimating a tabular model from rollouts."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from scipy import sparse

from ...core.arrays import FloatArray, IntArray
from ...core.spaces import ObservationCodec
from ..data.transitions import Transitions
from .canonical import check_model_size


def estimate_arrays(data: Transitions) -> tuple[Any, FloatArray, FloatArray, IntArray]:
    """Return the transitions, rewards, terminations and visit counts that `data` shows."""
    if not isinstance(data, Transitions):
        raise TypeError(f"data must be Transitions, as collect returns, not {type(data).__name__}")
    codec, actions = ObservationCodec(data.observation_space), data.action_space
    if codec.n_states is None or not isinstance(actions, Discrete):
        raise ValueError(
            f"a tabular model needs discrete observations and Discrete actions, not "
            f"{data.observation_space} and {actions}; Gymnasium's DiscretizeObservation and "
            f"DiscretizeAction wrappers make them so"
        )
    if len(data) == 0:
        raise ValueError("data is empty: a model needs at least one transition")
    shape = n_states, n_actions = codec.n_states, int(actions.n)
    check_model_size(*shape)
    rows = codec.keys(codec.rows(data.observations)) * n_actions
    rows += np.asarray(data.actions, np.int64) - int(actions.start)
    counts = np.bincount(rows, minlength=n_states * n_actions)
    visits = np.maximum(counts, 1)
    rewards = (np.bincount(rows, data.rewards, counts.size) / visits).reshape(shape)
    ends = (np.bincount(rows, data.terminated, counts.size) / visits).reshape(shape)

    goes_on = ~data.terminated
    successors = codec.keys(codec.rows(data.next_observations))[goes_on]
    seen = sparse.csr_array(
        (np.ones(len(successors)), (rows[goes_on], successors)), shape=(counts.size, n_states)
    )
    seen.data /= np.repeat(visits, np.diff(seen.indptr))

    tried = counts.reshape(shape) > 0
    unknown = tried.sum(axis=1) == 0
    rewards[~tried & ~unknown[:, None]] = -np.inf
    ends[unknown] = 1
    worst = data.rewards.min()
    if worst < 0:
        # Where steps cost, ending for free would lure policies to where the data stops.
        frontier = np.unique(successors[unknown[successors]])
        rewards[frontier], ends[frontier] = worst, 1 / len(data)
        pairs = (frontier[:, None] * n_actions + np.arange(n_actions)).ravel()
        stays = np.full(len(pairs), 1 - 1 / len(data))
        seen = seen + sparse.csr_array((stays, (pairs, pairs // n_actions)), shape=seen.shape)
    return seen, rewards, ends, counts.reshape(shape)
