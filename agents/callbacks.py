"""Calling back from `learn`, in the forms that users of Stable-Baselines3 know."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any


@contextmanager
def after_each_step(
    agent: Any, callback: Any, total_timesteps: int, progress_bar: bool
) -> Iterator[list[Callable[[], Any]]]:
    """Give the functions to call after each step; one that returns False stops the learning."""
    callbacks = callback if isinstance(callback, list | tuple) else [callback]
    scope = {"self": agent, "total_timesteps": total_timesteps}
    with ExitStack() as stack:
        hooks = [_hook(agent, each, scope, stack) for each in callbacks if each is not None]
        if progress_bar:
            from rich.progress import Progress

            progress = stack.enter_context(Progress())
            bar = progress.add_task("Learning", total=total_timesteps)
            hooks.append(lambda: progress.advance(bar))
        yield hooks


def _hook(agent: Any, callback: Any, scope: dict[str, Any], stack: ExitStack) -> Callable[[], Any]:
    if hasattr(callback, "init_callback"):
        callback.init_callback(_AsSB3Model(agent))
        callback.on_training_start(scope, {})
        stack.callback(callback.on_training_end)
        return lambda: bool(callback.on_step())
    if not callable(callback):
        raise TypeError(
            "callback must be a function or a Stable-Baselines3 callback, not "
            f"{type(callback).__name__}"
        )
    forms: list[tuple[Any, ...]] = [(agent,), (scope, {})]
    for arguments in forms:
        try:
            inspect.signature(callback).bind(*arguments)
        except TypeError:
            continue
        return partial(callback, *arguments)
    raise TypeError("callback must take the agent, or two dictionaries as in Stable-Baselines3")


class _AsSB3Model:
    """The agent, with the members that Stable-Baselines3's own callbacks also read."""

    def __init__(self, agent: Any) -> None:
        from stable_baselines3.common.logger import Logger
        from stable_baselines3.common.vec_env import DummyVecEnv

        self._agent, self.logger = agent, Logger(None, [])
        self._env = DummyVecEnv([lambda: agent.env])

    def get_env(self) -> Any:
        return self._env

    def get_vec_normalize_env(self) -> None:
        return None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._agent, name)
