"""One way to step Gymnasium's vector environments, in any autoreset mode, and SB3's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from ...core.arrays import BoolArray, FloatArray
from ...core.spaces import ObservationCodec
from .finals import FinalObservations
from .masks import as_masks, mask_size

Infos = Mapping[str, Any] | Sequence[Mapping[str, Any]]
"""One dictionary of batched values, or a dictionary for each copy."""


class Step(NamedTuple):
    """One step of every copy. Where `real` is False a copy was only reset."""

    rewards: FloatArray
    next_rows: FloatArray
    terminated: BoolArray
    truncated: BoolArray
    next_masks: BoolArray | None
    real: BoolArray


class Stepper(ABC):
    """Steps a vector environment, and finds the true final observation of each episode.

    After `reset` or `step`, `rows` holds the flattened observations to act on, `masks` the actions
    on offer (None for all), and `starts` marks the copies that are at the start of an episode.
    Use it inside `with stepper.finals:`.
    """

    normalizer: Any = None
    """The `VecNormalize` that the environment's own observations would have gone through."""

    def __init__(
        self, env: Any, observation_space: Space[Any], action_space: Space[Any], core: Any
    ) -> None:
        self.env = env
        self.n_envs = int(env.num_envs)
        self.action_space = action_space
        self.codec = ObservationCodec(observation_space)
        self.finals = FinalObservations(core, self.codec)
        self.starts = np.ones(self.n_envs, dtype=bool)
        self._resetting = np.zeros(self.n_envs, dtype=bool)
        nested = self.codec.nested
        self._batch_space = batch_space(observation_space, self.n_envs) if nested else None
        self._maskable = mask_size(action_space) > 0
        self._ask_masks = self._mask_method() if self._maskable else None

    @abstractmethod
    def reset(self, seed: int) -> None:
        """Begin an episode in each copy."""

    @abstractmethod
    def step(self, actions: Any) -> Step:
        """Take one action in each copy."""

    @abstractmethod
    def _mask_method(self) -> Callable[[], Sequence[Any]] | None:
        """Return a call of every copy's `action_masks()`, if they have one."""

    def observations(self) -> Sequence[Any]:
        """Return the observation of each copy, as the environment gave it."""
        if self._batch_space is not None:
            return list(iterate(self._batch_space, self._batch))
        return self._batch  # type: ignore[no-any-return]

    def choosable(self) -> BoolArray | None:
        """Return `masks`, with every action open to a copy whose next step is only a reset."""
        return None if self.masks is None else self.masks | self._resetting[:, None]

    def _see(self, observations: Any, infos: Infos) -> None:
        self._batch = observations
        self.rows = self.codec.rows(observations).copy()  # The env may reuse its buffer.
        self.masks = self._masks_in(infos)
        if self.masks is None and self._ask_masks:
            self.masks = as_masks(self._ask_masks(), self.action_space)

    def _masks_in(self, infos: Infos) -> BoolArray | None:
        given = self._each(infos, "action_mask") if self._maskable else []
        return as_masks(given, self.action_space) if len(given) else None

    def _each(self, infos: Infos, key: str) -> Sequence[Any]:
        """Return each copy's `key`, with None where it has none, or nothing if none has."""
        if not isinstance(infos, Mapping):
            return [info.get(key) for info in infos]
        if key not in infos:
            return []
        values: Sequence[Any] = infos[key]
        present = infos.get(f"_{key}", ())
        if all(present):
            return values
        return [value if there else None for value, there in zip(values, present, strict=True)]

    def _before_reset(
        self, before: FloatArray, ended: BoolArray, finals: Sequence[Any], final_infos: Infos
    ) -> tuple[FloatArray, BoolArray | None]:
        """Return the rows and masks that a step led to, when it also reset the `ended` copies."""
        rows = self.rows.copy()
        rows[ended] = self.codec.rows([finals[index] for index in np.flatnonzero(ended).tolist()])
        self.finals.note(before[ended], rows[ended], self.rows[ended])
        if self.masks is None:
            return rows, None
        last = self._masks_in(final_infos)
        return rows, np.where(ended[:, None], True if last is None else last, self.masks)


class GymnasiumStepper(Stepper):
    """Steps a `gymnasium.vector.VectorEnv`."""

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env, env.single_observation_space, env.single_action_space, env.unwrapped)
        declared = env.metadata.get("autoreset_mode")
        self._mode = None if declared is None else AutoresetMode(declared)

    def reset(self, seed: int) -> None:
        """Begin an episode in each copy."""
        self._see(*self.env.reset(seed=seed))

    def step(self, actions: Any) -> Step:
        """Take one action in each copy."""
        before = self.rows
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        terminated = np.array(terminated, dtype=bool)
        truncated = np.array(truncated, dtype=bool)
        ended = self.starts = terminated | truncated
        real = ~self._resetting
        self._see(observations, infos)
        rows, masks = self.rows, self.masks
        if self._mode is None and ended.any():
            # Gymnasium's rule: next-step unless declared, and only same-step gives "final_obs".
            same_step = any(final is not None for final in self._each(infos, "final_obs"))
            self._mode = AutoresetMode.SAME_STEP if same_step else AutoresetMode.NEXT_STEP
        if self._mode == AutoresetMode.NEXT_STEP:
            self.starts, self._resetting = self._resetting, ended
        elif self._mode == AutoresetMode.DISABLED and ended.any():
            self._see(*self.env.reset(options={"reset_mask": ended.copy()}))
            if masks is not None and self.masks is not None:
                self.masks = np.where(ended[:, None], self.masks, masks)
        elif ended.any():
            if isinstance(infos, Mapping):
                final_infos = infos.get("final_info", {})
            else:
                final_infos = [info.get("final_info", {}) for info in infos]
            finals = self._each(infos, "final_obs")
            rows, masks = self._before_reset(before, ended, finals, final_infos)
        return Step(np.array(rewards, dtype=np.float64), rows, terminated, truncated, masks, real)

    def _mask_method(self) -> Callable[[], Sequence[Any]] | None:
        core = self.env.unwrapped
        if method := getattr(self.env, "action_masks", getattr(core, "action_masks", None)):
            return method  # type: ignore[no-any-return]
        # Asking a worker process for a method that it lacks would end it.
        if hasattr(core, "call") and all(core.call("has_wrapper_attr", "action_masks")):
            return lambda: core.call("action_masks")
        return None


class SB3Stepper(Stepper):
    """Steps a Stable-Baselines3 `VecEnv`, from beneath its `VecNormalize` if it has one."""

    def __init__(self, env: Any) -> None:
        from stable_baselines3.common import vec_env

        self.normalizer = vec_env.unwrap_vec_normalize(env)
        if self.normalizer is not None:
            while isinstance(env, vec_env.VecMonitor | vec_env.VecCheckNan):
                env = env.venv
            if env is not self.normalizer:
                raise ValueError(
                    f"the raw observations cannot be had from under {type(env).__name__}; make "
                    "VecNormalize the outermost wrapper, or leave it out"
                )
            env = env.venv
        super().__init__(env, env.observation_space, env.action_space, env.unwrapped)

    def reset(self, seed: int) -> None:
        """Begin an episode in each copy."""
        self.env.seed(seed)
        observations = self.env.reset()
        self._see(observations, self.env.unwrapped.reset_infos)

    def step(self, actions: Any) -> Step:
        """Take one action in each copy."""
        before = self.rows
        observations, rewards, ended, infos = self.env.step(actions)
        ended = self.starts = np.array(ended, dtype=bool)
        truncated = ended & np.array(self._each(infos, "TimeLimit.truncated"), dtype=bool)
        resets = self.env.unwrapped.reset_infos
        self._see(observations, [resets[i] if ended[i] else infos[i] for i in range(self.n_envs)])
        rows, masks = self.rows, self.masks
        if ended.any():
            finals = self._each(infos, "terminal_observation")
            rows, masks = self._before_reset(before, ended, finals, infos)
        rewards = np.array(rewards, dtype=np.float64)
        return Step(rewards, rows, ended & ~truncated, truncated, masks, np.ones_like(ended))

    def _mask_method(self) -> Callable[[], Sequence[Any]] | None:
        if self.env.has_attr("action_masks"):
            return lambda: self.env.env_method("action_masks")
        return None
