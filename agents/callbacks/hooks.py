"""Calling back from `learn`, in the forms that users of Stable-Baselines3 know."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...envs.data.policies import as_batch


class StepReport(NamedTuple):
    """An action as the environment got it, what `step` returned, and if it began an episode."""

    action: Any
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]
    first: bool


AfterStep = Callable[[StepReport], bool]
"""Calls the callbacks, and tells whether the learning should go on."""


@contextmanager
def after_each_step(
    agent: Any, callback: Any, total_timesteps: int, progress_bar: bool
) -> Iterator[AfterStep | None]:
    """Give the function to call after each step of `learn`, or None if there is nothing to call.

    Args:
        agent: has `env`, its two spaces, and a `num_timesteps` that counts each step before the
            call that reports it.
        callback: a function of the agent, a function of Stable-Baselines3's two dictionaries, one
            of its callback objects, a list of these, or None.
        total_timesteps: the steps that this call of `learn` is to take.
        progress_bar: whether to show one.
    """
    given = callback if isinstance(callback, list | tuple) else [callback]
    callbacks = [each for each in given if each is not None]
    scope = _Scope(agent, total_timesteps)
    with ExitStack() as stack:
        hooks = [_hook(agent, each, scope, stack) for each in callbacks]
        if progress_bar:
            from rich.progress import Progress

            progress = stack.enter_context(Progress())
            bar = progress.add_task("Learning", total=total_timesteps)
            hooks.append(partial(progress.advance, bar))

        def after_step(step: StepReport) -> bool:
            if scope.is_read:
                scope.take(step)
            answers = [hook() for hook in hooks]
            return not any(answer is False or answer is np.False_ for answer in answers)

        yield after_step if hooks else None


class _Scope:
    """The `locals` that Stable-Baselines3 shows its callbacks, as for a vector of one copy."""

    def __init__(self, agent: Any, total_timesteps: int) -> None:
        self._agent = agent
        # As there, the total is the count of steps at which the learning will end.
        self.variables = {"self": agent, "total_timesteps": agent.num_timesteps + total_timesteps}
        self.is_read = False
        self._rewards: list[float] | None = None  # None in an episode that began before this call.

    def take(self, step: StepReport) -> None:
        """Update the variables."""
        done = step.terminated or step.truncated
        info = {**step.info, "TimeLimit.truncated": step.truncated and not step.terminated}
        if step.first:
            self._rewards = []
        if self._rewards is not None:
            self._rewards.append(step.reward)
            if done:
                info.setdefault("episode", {"r": sum(self._rewards), "l": len(self._rewards)})
        if done:
            info["terminal_observation"] = step.observation
        self.variables.update(
            actions=as_batch([step.action], self._agent.action_space),
            new_obs=as_batch([step.observation], self._agent.observation_space),
            rewards=np.array([step.reward]),
            dones=np.array([done]),
            infos=[info],
        )


def _hook(agent: Any, callback: Any, scope: _Scope, stack: ExitStack) -> Callable[[], Any]:
    if hasattr(callback, "init_callback"):
        from .sb3 import running

        scope.is_read = True
        return stack.enter_context(running(callback, agent, scope.variables))
    if not callable(callback):
        raise TypeError(
            "callback must be a function or a Stable-Baselines3 callback, not "
            f"{type(callback).__name__}"
        )
    if _takes(callback, 1):
        return partial(callback, agent)
    if _takes(callback, 2):
        scope.is_read = True
        return partial(callback, scope.variables, {})
    raise TypeError("callback must take the agent, or two dictionaries as in Stable-Baselines3")


def _takes(function: Callable[..., Any], n_arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * n_arguments)
    except TypeError:
        return False
    return True
