"""What tells one environment or agent from another, as JSON values, when a comparison resumes."""

import hashlib
import inspect
import os
from collections.abc import Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from gymnasium import Env

from ...envs.data.rollouts import collect
from .curves import Contender, Fixed

_PROBE_STEPS = 1000


def describe_env(env: Env[Any, Any]) -> dict[str, Any]:
    """Return how `env` was made, and how it behaves."""
    return {
        "name": env.spec.id if env.spec else type(env.unwrapped).__name__,
        "keywords": describe(env.spec.kwargs) if env.spec else {},
        "time_limit": env.spec.max_episode_steps if env.spec else None,
        "rollout": behaviour(env),
    }


def describe_contender(contender: Contender, env: Env[Any, Any]) -> Any:
    """Return the settings of a learner, or what a fixed policy does in `env`."""
    if isinstance(contender, Fixed):
        return {"rollout": behaviour(env, contender.policy)}
    return describe(contender)


def behaviour(env: Env[Any, Any], policy: Any = None) -> str:
    """Return a digest of a seeded rollout."""
    digests = set()
    for _ in range(2):
        data = collect(env, _PROBE_STEPS, policy)
        columns = data.actions, data.next_observations, data.rewards, data.terminated
        digests.add(_digest(b"".join(column.tobytes() for column in (*columns, data.truncated))))
    return digests.pop() if len(digests) == 1 else "does not repeat from a seed"


def describe(item: object, within: tuple[int, ...] = ()) -> Any:
    """Return JSON values that change with the content of `item`, and not with its process.

    A pickle would not do: it names a function without its code, and its bytes vary between runs.
    `within` holds the ids of the objects that `item` is a part of.
    """
    if item is None or type(item) in (bool, int, str):
        return item
    if isinstance(item, float | np.generic):
        return item if type(item) is float and np.isfinite(item) else repr(item)
    if id(item) in within:
        return f"part {within.index(id(item))}"
    within = (*within, id(item))
    if isinstance(item, Mapping):
        return {str(describe(key, within)): describe(item[key], within) for key in item}
    if isinstance(item, list | tuple):
        return [describe(part, within) for part in item]
    if isinstance(item, set | frozenset):
        return sorted(str(describe(part, within)) for part in item)
    return describe(_content(item), within)


def _content(item: Any) -> Any:
    """Return the parts of `item` that decide what it does."""
    if isinstance(item, os.PathLike) and Path(item).is_file():
        return _digest(Path(item).read_bytes())
    if isinstance(item, bytes):
        return _digest(item)
    if isinstance(item, ModuleType):
        return item.__name__
    if isinstance(item, CodeType):
        return _digest(item.co_code + repr(describe((item.co_consts, item.co_names))).encode())
    if isinstance(item, FunctionType):
        return _function_content(item)
    if isinstance(item, type):
        methods = inspect.getmembers_static(item, inspect.isfunction)
        code = [(method.__code__, method.__defaults__) for _, method in methods]
        return [item.__qualname__, _digest(repr(describe(code)).encode())]
    if hasattr(item, "__array__") and hasattr(item, "tolist"):  # A tensor pickles its address.
        return _digest(repr(item.tolist()).encode())
    try:
        recipe = item.__reduce_ex__(4)
    except TypeError:  # Such as a lock or an open file, which holds no setting.
        return type(item).__qualname__
    if isinstance(recipe, str):
        return recipe
    items = [list(part or ()) for part in recipe[3:5]]
    return [type(item).__qualname__, *recipe[1:3], *items]


def _function_content(function: FunctionType) -> list[Any]:
    """Return a function's code, and the values that it reads. Other modules' are only named."""
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    read = {}
    for name in sorted(_names(function.__code__) & function.__globals__.keys()):
        value = function.__globals__[name]
        foreign = inspect.isfunction(value) and value.__module__ != function.__module__
        read[name] = value.__qualname__ if foreign else value
    defaults = function.__defaults__, function.__kwdefaults__
    return [function.__qualname__, function.__code__, *defaults, cells, read]


def _names(code: CodeType) -> set[str]:
    inner = [_names(part) for part in code.co_consts if isinstance(part, CodeType)]
    return set(code.co_names).union(*inner)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
