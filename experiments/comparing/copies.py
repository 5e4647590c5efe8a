"""Making, in any process, as many copies of the user's environment as a comparison needs."""

import copy
from contextlib import closing
from functools import partial
from typing import Any

import gymnasium as gym

from ...envs.making import as_env
from ..evaluation import EnvMaker
from .descriptions import behaviour


def env_maker(env: Any) -> EnvMaker:
    """Return a function that makes a new `env`, which is an id, a function or an environment."""
    if isinstance(env, str):
        with closing(as_env(env)) as made:
            # A worker's registry lacks the ids that the user registered; a spec travels whole.
            return partial(gym.make, gym.spec(made.unwrapped.spec.id))
    if callable(env) or isinstance(env, gym.envs.registration.EnvSpec):
        return partial(as_env, env)
    if isinstance(getattr(as_env(env), "unwrapped", None), gym.utils.EzPickle):
        return _ezpickle_maker(env)
    return partial(copy.deepcopy, env)


def _ezpickle_maker(env: gym.Env[Any, Any]) -> EnvMaker:
    """A copy of an `EzPickle` only repeats its constructor, so later changes are carried over."""
    attributes = vars(env.unwrapped)
    carried = {name: value for name, value in attributes.items() if _can_copy(value)}
    make = partial(_copy_with, env, carried)
    if len(carried) < len(attributes):
        with closing(make()) as twin:
            if behaviour(twin) != behaviour(env):
                raise ValueError(
                    f"a copy of this {type(env.unwrapped).__name__} does not behave as it does; "
                    "pass a function that makes the environment and then changes it"
                )
    return make


def _can_copy(value: object) -> bool:
    try:
        copy.deepcopy(value)
    except (TypeError, ValueError, RuntimeError, copy.Error):
        return False
    return True


def _copy_with(env: gym.Env[Any, Any], attributes: dict[str, Any]) -> gym.Env[Any, Any]:
    # Copied together, so that an attribute that refers to the environment refers to its copy.
    twin, own = copy.deepcopy((env, attributes))
    vars(twin.unwrapped).update(own)
    return twin
