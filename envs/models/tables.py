"""Reading a model from a toy-text table `P[state][action] = [(p, next, reward, ended), ...]`."""

import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from scipy import sparse

from ...core.arrays import BoolArray, FloatArray
from .canonical import Matrix, check_model_size


def table_arrays(
    table: Any, states: "Discrete[Any]", actions: "Discrete[Any]"
) -> tuple[Matrix, FloatArray, Matrix]:
    """Return the outcomes of `table` that go on, its expected rewards, and those that terminate.

    An action that a state leaves out is not offered there.
    """
    shape = n_states, n_actions = int(states.n), int(actions.n)
    check_model_size(*shape)
    listed, outcomes = _read(table, states, actions)
    rows, successors, probabilities, payoffs, ended = np.array(outcomes, float).reshape(-1, 5).T
    rows = rows.astype(np.int64)

    def total(weights: FloatArray) -> FloatArray:
        return np.bincount(rows, weights, n_states * n_actions).astype(float).reshape(shape)

    rewards = total(probabilities * payoffs)
    # Gains and losses that cancel leave a residue that depends on their order.
    rewards[np.abs(rewards) < 1e-15 * total(probabilities * np.abs(payoffs))] = 0
    rewards[np.bincount(listed, minlength=rewards.size).reshape(shape) == 0] = -np.inf

    def matrix(kept: BoolArray) -> Matrix:
        places = rows[kept], successors[kept].astype(np.int64)
        return sparse.csr_array((probabilities[kept], places), shape=(rewards.size, n_states))

    return matrix(ended == 0), rewards, matrix((ended > 0) & (probabilities > 0))


def _labels(space: "Discrete[Any]") -> range:
    return range(int(space.start), int(space.start) + int(space.n))


def labelled_items(table: Any, space: "Discrete[Any]") -> Iterable[tuple[Any, Any]]:
    """List one level of a table, a mapping or a sequence, by the values of `space`."""
    return table.items() if isinstance(table, Mapping) else enumerate(table, int(space.start))


def _read(
    table: Any, state_space: "Discrete[Any]", action_space: "Discrete[Any]"
) -> tuple[list[int], list[tuple[float, ...]]]:
    """Return the rows that the table lists, and each outcome with its row in front."""
    states, actions = _labels(state_space), _labels(action_space)
    listed: list[int] = []
    outcomes: list[tuple[float, ...]] = []
    for state, choices in labelled_items(table, state_space):
        place = f"state {state}"
        try:
            first_row = _position("state", state, states) * len(actions)
            for action, entries in labelled_items(choices, action_space):
                place = f"state {state}, action {action}"
                row = first_row + _position("action", action, actions)
                listed.append(row)
                outcomes += [_outcome(row, entry, states) for entry in entries]
        except (TypeError, ValueError) as error:
            raise ValueError(f"the table is malformed at {place}: {error}") from error
    return listed, outcomes


def _position(name: str, label: Any, labels: range) -> int:
    index = operator.index(label)
    if index not in labels:
        raise ValueError(f"{name} {label} is not among {labels[0]} to {labels[-1]}")
    return index - labels.start


def _outcome(row: int, entry: Any, states: range) -> tuple[float, ...]:
    probability, successor, reward, terminated = entry
    if not 0 <= probability < math.inf:
        raise ValueError(f"a probability is {probability}, but must be in [0, 1]")
    if not math.isfinite(reward):
        raise ValueError(f"a reward is {reward}, but must be finite")
    return row, _position("successor", successor, states), probability, reward, bool(terminated)
