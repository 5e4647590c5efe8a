"""Environments from ids, and independent seeds from one."""

from typing import Any

import gymnasium as gym
import numpy as np

from .checks import check_count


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


def spawn_seeds(seed: int | None, n: int) -> list[int]:
    """Return `n` seeds whose random streams are independent of each other and of `seed`'s."""
    entropy = None if seed is None else check_count("seed", seed, minimum=0)
    # 31 bits leave room for the offsets that vector environments add.
    return [int(s.generate_state(1)[0]) >> 1 for s in np.random.SeedSequence(entropy).spawn(n)]
