"""Collecting `Transitions` from single, vector and Stable-Baselines3 environments."""

import math
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from ...core.arrays import BoolArray
from ...core.checks import check_count, check_memory
from ...core.seeds import spawn_seeds
from ...core.spaces import ObservationCodec
from ..making import as_env
from .masks import MaskReader, mask_size, stack_masks
from .policies import Actor, as_action, as_actions
from .sampling import RandomActions
from .stepping import GymnasiumStepper, SB3Stepper, Stepper
from .transitions import Transitions

MAX_EPISODE_STEPS = 1_000_000
_DEFAULT_STEPS = 10_000
_PLAIN = frozenset([int, float, np.float64])  # Rewards that cannot be a buffer that is reused.


class _Request(NamedTuple):
    """The checked arguments of `collect`. One of the two limits is infinite."""

    n_steps: float
    n_episodes: float
    policy: Any
    deterministic: bool
    env_seed: int
    action_seed: int


def collect(
    env: Any,
    n_steps: int | None = None,
    policy: Any = None,
    seed: int | None = 0,
    *,
    n_episodes: int | None = None,
    deterministic: bool = True,
) -> Transitions:
    """Reset `env` and gather its steps, with their action masks. None spans two episodes.

    Args:
        env: an id, or a single, vector (any autoreset mode) or Stable-Baselines3 environment. The
            steps of a vector come copy by copy. Under `VecNormalize` they are the raw ones.
        n_steps: exactly how many steps to take; 10,000 by default.
        policy: anything with Stable-Baselines3's `predict`, or a function from one observation to
            one action. It is given the masks if it has a parameter `action_masks`. None draws
            uniformly from the actions on offer.
        seed: seeds the environment and the random actions, in separate streams.
        n_episodes: whole episodes to take, in place of `n_steps`. The copies of a vector share
            them equally, so that short ones are not favoured.
        deterministic: passed on to `predict`.

    >>> data = collect("FrozenLake-v1", n_episodes=3)
    >>> int((data.terminated | data.truncated).sum())
    3
    """
    if n_steps is not None and n_episodes is not None:
        raise ValueError("pass n_steps or n_episodes, not both")
    steps = episodes = math.inf
    if n_episodes is None:
        steps = check_count("n_steps", _DEFAULT_STEPS if n_steps is None else n_steps)
    else:
        episodes = check_count("n_episodes", n_episodes)
    request = _Request(steps, episodes, policy, deterministic, *spawn_seeds(seed, 2))
    made = as_env(env)
    with nullcontext() if made is env else closing(made):
        if not (isinstance(made, VectorEnv) or hasattr(made, "env_method")):
            return _collect_single(made, request)
        stepper = GymnasiumStepper(made) if isinstance(made, VectorEnv) else SB3Stepper(made)
        with stepper.finals:
            return _collect_batched(stepper, request)


def _collect_single(env: Any, request: _Request) -> Transitions:
    codec = ObservationCodec(env.observation_space)
    n_steps, n_episodes = request.n_steps, request.n_episodes
    _check_size(codec, n_steps)
    keep = _copier(codec)
    keep_action = _copier(ObservationCodec(env.action_space, "action"))
    act = _single_actor(env, request)
    read_mask = MaskReader(env).__call__  # A bound method is quicker to call than its object.
    steps: list[Any] = []  # Flat, since a million tuples would keep the garbage collector busy.
    masks = []  # One for each observation, so an episode has one more than it has steps.
    length = 0
    while n_steps and n_episodes:
        if length == 0:
            observation, info = _reset(env, None if steps else request.env_seed)
            after = keep(observation)
            masks.append(read_mask(info))
        elif length == MAX_EPISODE_STEPS and n_steps == math.inf:
            raise _endless()
        before = after
        action = act(observation, length == 0, masks[-1])
        taken = keep_action(action)
        observation, reward, terminated, truncated, info = env.step(action)
        after = keep(observation)
        masks.append(read_mask(info))
        reward = reward if type(reward) in _PLAIN else _scalar(reward)
        steps += before, taken, reward, after, terminated, truncated
        n_steps -= 1
        length += 1
        if terminated or truncated:
            n_episodes -= 1
            length = 0
    columns: list[Any] = [np.array(steps[column::6]) for column in range(6)]
    columns += env.observation_space, env.action_space
    data = Transitions(*columns)
    if (offered := stack_masks(masks)) is not None:
        ended = data.terminated | data.truncated
        places = np.arange(len(data)) + ended.cumsum() - ended
        data.action_masks = offered.take(places, axis=0)
        data.next_action_masks = offered.take(places + 1, axis=0)
    return data


def _reset(env: Any, seed: int | None) -> tuple[Any, Mapping[str, Any]]:
    result = env.reset(seed=seed)
    if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict):
        return result
    raise TypeError(
        f"reset must return (observation, info), as in Gymnasium, not {result!r}; Shimmy adapts "
        "an environment that was written for Gym"
    )


def _collect_batched(stepper: Stepper, request: _Request) -> Transitions:
    n_envs = stepper.n_envs
    n_steps = request.n_steps
    _check_size(stepper.codec, n_steps)
    action_codec = ObservationCodec(stepper.action_space, "action")
    act = _batched_actor(stepper, request)
    episodes_left = np.ceil((request.n_episodes - np.arange(n_envs)) / n_envs)
    batches = []
    count = since_end = 0
    stepper.reset(request.env_seed)
    while count < n_steps and episodes_left.any():
        rows, masks = stepper.rows, stepper.masks
        actions = act()
        taken = action_codec.rows(actions) if action_codec.nested else actions.copy()
        step = stepper.step(actions)
        kept = np.flatnonzero(step.real & (episodes_left > 0))[: int(min(n_steps - count, n_envs))]
        found = rows, taken, step.rewards, step.next_rows, step.terminated, step.truncated
        both_masks = [each if each is None else each[kept] for each in (masks, step.next_masks)]
        batches.append([kept, *(column[kept] for column in found), *both_masks])
        ended = kept[(step.terminated | step.truncated)[kept]]
        episodes_left[ended] -= 1
        count += len(kept)
        since_end = 0 if len(ended) else since_end + 1
        if n_steps == math.inf:
            _check_size(stepper.codec, count)
            if since_end == MAX_EPISODE_STEPS:
                raise _endless()
    return _copy_by_copy(batches, stepper)


def _copy_by_copy(batches: list[list[Any]], stepper: Stepper) -> Transitions:
    """Join batches of the copies' numbers, the six columns and the two masks."""
    copies, *parts = zip(*batches, strict=True)
    numbers = np.concatenate(copies).astype(np.min_scalar_type(stepper.n_envs))
    order = np.argsort(numbers, kind="stable")

    size = mask_size(stepper.action_space)

    def joined(part: tuple[Any, ...]) -> Any:
        if all(each is None for each in part):
            return None
        filled = [
            np.ones((len(kept), size), dtype=bool) if each is None else each
            for kept, each in zip(copies, part, strict=True)
        ]
        return np.concatenate(filled).take(order, axis=0)

    before, actions, rewards, after, terminated, truncated, masks, next_masks = map(joined, parts)
    space = stepper.codec.space
    if isinstance(space, spaces.Box) and space.dtype == np.float32:
        before, after = before.astype(np.float32), after.astype(np.float32)
    columns = before, actions, rewards, after, terminated, truncated, space, stepper.action_space
    return Transitions(*columns, action_masks=masks, next_action_masks=next_masks)


def _single_actor(env: Any, request: _Request) -> Callable[[Any, bool, BoolArray | None], Any]:
    """Return the action to take, from an observation, whether it is the first, and its mask."""
    space = env.action_space
    if request.policy is None:
        return RandomActions(space, request.action_seed).step
    actor = Actor(request.policy, env.observation_space, space, request.deterministic)
    return lambda observation, start, mask: as_action(actor.step(observation, start, mask), space)


def _batched_actor(stepper: Stepper, request: _Request) -> Callable[[], Any]:
    """Return the actions to take in the state that `stepper` is then in."""
    space = stepper.action_space
    if request.policy is None:
        draw = RandomActions(space, request.action_seed, stepper.n_envs).step_all
        return lambda: draw(stepper.choosable())
    actor = Actor(
        request.policy, stepper.codec.space, space, request.deterministic, stepper.normalizer
    )
    return lambda: as_actions(
        actor.step_all(stepper.observations(), stepper.starts, stepper.choosable()), space
    )


def _copier(codec: ObservationCodec) -> Callable[[Any], Any]:
    """Return a quick way to copy a value, since an environment may reuse its buffer."""
    if codec.nested:
        return codec.row
    return _scalar if isinstance(codec.space, spaces.Discrete) else np.array


def _scalar(value: Any) -> Any:
    return value if type(value) is int else np.asarray(value).item()


def _check_size(codec: ObservationCodec, n_steps: float) -> None:
    if n_steps < math.inf:
        n_bytes = n_steps * (16 * codec.size + 18)
        check_memory(f"{n_steps:,} transitions", n_bytes, "collect fewer steps")


def _endless() -> ValueError:
    return ValueError(
        f"an episode has not ended after {MAX_EPISODE_STEPS:,} steps; pass n_steps instead of "
        "n_episodes, or give the environment a time limit with max_episode_steps"
    )
