"""Collecting `Transitions` from single, vector and Stable-Baselines3 environments."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from ...core.checks import check_count, check_memory
from ...core.seeds import spawn_seeds
from ...core.spaces import ObservationCodec
from ..making import as_env
from .stepping import Stepper
from .transitions import Transitions

MAX_EPISODE_STEPS = 1_000_000
_DEFAULT_STEPS = 10_000
_BLOCK = 1024

_Actor = Callable[[Any, Any], Any]


def collect(
    env: Any,
    n_steps: int | None = None,
    policy: Any = None,
    seed: int | None = 0,
    *,
    n_episodes: int | None = None,
    deterministic: bool = True,
) -> Transitions:
    """Reset `env` and gather exactly `n_steps` steps (default 10,000) or `n_episodes` episodes.

    `env` is an id, or a single, vector (any autoreset mode) or Stable-Baselines3 environment.
    `policy` is anything with Stable-Baselines3's `predict`, which is passed `deterministic`; None
    acts uniformly at random. No transition spans two episodes. The steps of a vector environment
    come copy by copy, and its copies share `n_episodes` equally, so short ones are not favoured.

    >>> data = collect("FrozenLake-v1", n_episodes=3)
    >>> int((data.terminated | data.truncated).sum())
    3
    """
    if n_steps is not None and n_episodes is not None:
        raise ValueError("pass n_steps or n_episodes, not both")
    if policy is not None and not hasattr(policy, "predict"):
        raise TypeError(f"policy must have a predict method; {type(policy).__name__} has none")
    if n_episodes is None:
        steps = check_count("n_steps", _DEFAULT_STEPS if n_steps is None else n_steps)
        limits = steps, math.inf
    else:
        limits = math.inf, check_count("n_episodes", n_episodes)  # type: ignore[assignment]
    env_seed, action_seed = spawn_seeds(seed, 2)
    made = as_env(env)
    with nullcontext() if made is env else closing(made):
        if isinstance(made, VectorEnv) or hasattr(made, "env_method"):
            stepper = Stepper(made, env_seed)
            act = _actor(policy, deterministic, stepper.action_space, stepper.n_envs, action_seed)
            return _collect_batched(stepper, act, *limits)
        act = _actor(policy, deterministic, made.action_space, None, action_seed)
        return _collect_single(made, env_seed, act, *limits)


def _collect_single(
    env: Any, seed: int, act: _Actor, n_steps: float, n_episodes: float
) -> Transitions:
    codec = ObservationCodec(env.observation_space)
    _check_size(codec, n_steps)
    keep, keep_action = _copier(codec), _copier(ObservationCodec(env.action_space, "action"))
    steps: list[Any] = []  # Flat, since a million tuples would keep the garbage collector busy.
    observation = env.reset(seed=seed)[0]
    before, length = keep(observation), 0
    while True:
        action = act(observation, length == 0)
        taken = keep_action(action)
        observation, reward, terminated, truncated, _ = env.step(action)
        after = keep(observation)
        steps += before, taken, reward, after, terminated, truncated
        before, length, n_steps = after, length + 1, n_steps - 1
        ended = terminated or truncated
        if ended:
            n_episodes -= 1
        if not (n_steps and n_episodes):
            columns = [np.array(steps[i::6]) for i in range(6)]
            return _transitions(columns, env.observation_space, env.action_space)
        if ended:
            observation = env.reset()[0]
            before, length = keep(observation), 0
        elif length == MAX_EPISODE_STEPS and n_steps == math.inf:
            raise _endless()


def _collect_batched(
    stepper: Stepper, act: _Actor, n_steps: float, n_episodes: float
) -> Transitions:
    codec, n_envs = stepper.codec, stepper.n_envs
    _check_size(codec, n_steps)
    action_codec = ObservationCodec(stepper.action_space, "action")
    episodes_left = np.ceil((n_episodes - np.arange(n_envs)) / n_envs)
    batches, count, since_end = [], 0, 0
    while count < n_steps and episodes_left.any():
        rows, actions = stepper.rows, act(stepper.observations, stepper.starts)
        taken = action_codec.rows(actions).copy()
        step = stepper.step(actions)
        kept = np.flatnonzero(step.real & (episodes_left > 0))[: int(min(n_steps - count, n_envs))]
        batches.append([kept, *(column[kept] for column in (rows, taken, *step[:4]))])
        ended = kept[(step.terminated | step.truncated)[kept]]
        episodes_left[ended] -= 1
        count += len(kept)
        since_end = 0 if len(ended) else since_end + 1
        if n_steps == math.inf:
            _check_size(codec, count)
            if since_end == MAX_EPISODE_STEPS:
                raise _endless()
    copies, *columns = map(np.concatenate, zip(*batches, strict=True))
    order = np.argsort(copies.astype(np.min_scalar_type(n_envs)), kind="stable")
    columns = [column.take(order, axis=0) for column in columns]
    if isinstance(codec.space, spaces.Box) and codec.space.dtype == np.float32:
        columns[0], columns[3] = columns[0].astype(np.float32), columns[3].astype(np.float32)
    return _transitions(columns, codec.space, stepper.action_space)


def _transitions(columns: list[Any], *both_spaces: Space[Any]) -> Transitions:
    return Transitions(*columns, *both_spaces)


def _actor(
    policy: Any, deterministic: bool, space: Space[Any], n_envs: int | None, seed: int
) -> _Actor:
    """Return a function of observations and episode starts that gives the actions to take."""
    if policy is None:
        draws = _random_actions(space, n_envs, seed)
        return lambda observations, starts: next(draws)
    state = None
    scalar = n_envs is None and isinstance(space, spaces.Discrete)

    def act(observations: Any, starts: Any) -> Any:
        nonlocal state
        actions, state = policy.predict(
            observations,
            state=state,
            episode_start=np.atleast_1d(starts),
            deterministic=deterministic,
        )
        return np.asarray(actions).item() if scalar else actions

    return act


def _random_actions(space: Space[Any], n_envs: int | None, seed: int) -> Iterator[Any]:
    if isinstance(space, spaces.Discrete):
        rng, low, high = np.random.default_rng(seed), int(space.start), int(space.start + space.n)
        while True:
            if n_envs is None:
                yield from rng.integers(low, high, _BLOCK).tolist()
            else:
                yield rng.integers(low, high, n_envs)
    own = copy.deepcopy(space) if n_envs is None else batch_space(space, n_envs)
    own.seed(seed)
    while True:
        yield own.sample()


def _copier(codec: ObservationCodec) -> Callable[[Any], Any]:
    """Return a quick way to copy a value, since an environment may reuse its buffer."""
    if codec.nested:
        return codec.row
    if isinstance(codec.space, spaces.Discrete):
        return lambda value: value if type(value) is int else np.asarray(value).item()
    return np.array


def _check_size(codec: ObservationCodec, n_steps: float) -> None:
    if n_steps < math.inf:
        n_bytes = n_steps * (16 * codec.size + 18)
        check_memory(f"{n_steps:,} transitions", n_bytes, "collect fewer steps")


def _endless() -> ValueError:
    return ValueError(
        f"an episode has not ended after {MAX_EPISODE_STEPS:,} steps; pass n_steps instead of "
        "n_episodes, or give the environment a time limit with max_episode_steps"
    )
