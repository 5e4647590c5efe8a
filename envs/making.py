"""Environments from ids."""

from typing import Any

import gymnasium as gym


def as_env(env: Any, **kwargs: Any) -> Any:
    """Return `env` itself, or make it, with `kwargs`, from a registered id or a function."""
    if isinstance(env, str | gym.envs.registration.EnvSpec):
        try:
            return gym.make(env, **kwargs)
        except (gym.error.Error, ModuleNotFoundError) as error:
            raise ValueError(f"cannot make the environment {env!r}: {error}") from error
    made = env(**kwargs) if callable(env) else env
    if not all(hasattr(made, name) for name in ("reset", "step", "observation_space")):
        raise TypeError(
            f"expected a Gymnasium environment or a registered id, not {type(made).__name__}"
        )
    return made
