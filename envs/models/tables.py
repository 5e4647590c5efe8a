"""Reading a model from a toy-text table `P[state][action] = [(p, next, reward, ended), ...]`."""

import math
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.spaces import Discrete
from scipy import sparse

from ...core.arrays import FloatArray
from .canonical import check_model_size

_TRANSPARENT_WRAPPERS = (
    wrappers.HumanRendering,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.TimeLimit,
)
_SB3_MONITOR = "stable_baselines3.common.monitor"
_ESTIMATE = "estimate a model with TabularMDP.from_transitions(collect(env, n_steps))"


def table_owner(env: Any) -> Any:
    """Return the innermost environment, having checked that its table describes `env`."""
    if not isinstance(env, gym.Env):
        raise TypeError(f"a model needs one Gymnasium environment, not a {type(env).__name__}")
    inner: Any = env.unwrapped
    name = inner.spec.id if inner.spec else type(inner).__name__
    # Asking the class first spares building a lazy table.
    if not (hasattr(type(inner), "P") or hasattr(inner, "P")):
        raise ValueError(f"{name} has no transition table P; if it is discrete, {_ESTIMATE}")
    if not all(isinstance(s, Discrete) for s in (inner.observation_space, inner.action_space)):
        raise ValueError(f"the table of {name} needs Discrete observations and actions")
    if getattr(inner, "fickle_passenger", False):
        raise ValueError(f"the table of {name} leaves out the fickle passenger; {_ESTIMATE}")
    while isinstance(env, gym.Wrapper):
        if not _is_transparent(env):
            raise ValueError(
                f"the table of {name} ignores the wrapper {type(env).__name__}; pass "
                f"env.unwrapped for the model without it, or {_ESTIMATE}"
            )
        env = env.env
    return inner


def _is_transparent(wrapper: gym.Wrapper[Any, Any, Any, Any]) -> bool:
    step = type(wrapper).step
    known = (gym.Wrapper, *_TRANSPARENT_WRAPPERS)
    return any(step is kind.step for kind in known) or step.__module__ == _SB3_MONITOR


def table_arrays(
    table: Any, states: "Discrete[Any]", actions: "Discrete[Any]"
) -> tuple[Any, FloatArray, FloatArray]:
    """Return the transitions, expected rewards and terminations that `table` lists.

    An action that a state leaves out is not offered there.
    """
    shape = n_states, n_actions = int(states.n), int(actions.n)
    check_model_size(*shape)
    listed, outcomes = _read(table, _labels(states), _labels(actions))
    rows, successors, probabilities, payoffs, ended = np.array(outcomes, float).reshape(-1, 5).T
    rows = rows.astype(np.int64)

    def total(weights: FloatArray) -> FloatArray:
        return np.bincount(rows, weights, n_states * n_actions).astype(float).reshape(shape)

    rewards = total(probabilities * payoffs)
    # Gains and losses that cancel leave a residue that depends on their order.
    rewards[np.abs(rewards) < 1e-15 * total(probabilities * np.abs(payoffs))] = 0
    rewards[np.bincount(listed, minlength=rewards.size).reshape(shape) == 0] = -np.inf
    transitions = sparse.coo_array(
        (probabilities * (1 - ended), (rows, successors.astype(np.int64))),
        shape=(rewards.size, n_states),
    )
    return transitions, rewards, total(probabilities * ended)


def _labels(space: "Discrete[Any]") -> range:
    return range(int(space.start), int(space.start) + int(space.n))


def _items(table: Any, labels: range) -> Iterable[tuple[Any, Any]]:
    return table.items() if isinstance(table, Mapping) else enumerate(table, labels.start)


def _read(table: Any, states: range, actions: range) -> tuple[list[int], list[tuple[float, ...]]]:
    """Return the rows that the table lists, and each outcome with its row in front."""
    listed: list[int] = []
    outcomes: list[tuple[float, ...]] = []
    for state, choices in _items(table, states):
        place = f"state {state}"
        try:
            first_row = _position("state", state, states) * len(actions)
            for action, entries in _items(choices, actions):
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
