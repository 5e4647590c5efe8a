"""Stable-Baselines3's `predict`, for agents and for the policies that they hand out."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..envs.data.masks import mask_size
from .actions import FiniteActions
from .task import Task
from .values import LinearQ

_NOISE = 0.1  # As `Actions.perturb` takes it, for actions that are not deterministic.


class BasePolicy(ABC):
    """Turns observations into rows, and a policy's outputs into the environment's actions."""

    def __init__(self, task: Task, noise: np.random.Generator) -> None:
        self._task, self._noise = task, noise

    @abstractmethod
    def _outputs(self, rows: FloatArray) -> FloatArray:
        """Return what `Actions.choose` takes."""

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """Return the best action, or an array of them for a batch, and None.

        Args:
            observation: one observation, or a batch.
            state: unused, as in Stable-Baselines3's policies that have no memory.
            episode_start: unused too.
            deterministic: if False, one action in twenty is drawn at random; or for a `Box`, noise
                of a twentieth of its width is added.
            action_masks: flags of the actions on offer, for all the observations or for each.
        """
        actions = self._task.actions
        rows, single = self._rows(observation)
        offered = None if action_masks is None else self._offered(action_masks, len(rows))
        chosen = actions.choose(self._outputs(rows), offered)
        if not deterministic:
            chosen = actions.perturb(chosen, _NOISE, self._noise, offered)
        return actions.decode(chosen[0] if single else chosen), None

    def _rows(self, observations: Any) -> tuple[FloatArray, bool]:
        codec = self._task.codec
        if codec.is_single(observations):
            return codec.row(observations)[None], True
        return codec.rows(observations), False

    def _offered(self, masks: Any, count: int) -> BoolArray:
        actions = self._task.actions
        size = mask_size(actions.space)
        if not (size and isinstance(actions, FiniteActions)):
            raise ValueError(f"action_masks needs discrete actions, not {actions.space}")
        flags = np.asarray(np.hstack(masks) if isinstance(masks, tuple) else masks, dtype=bool)
        if flags.shape not in ((size,), (count, size)):
            raise ValueError(
                f"action_masks has shape {flags.shape}, not ({size},) or ({count}, {size})"
            )
        offered = actions.offered(flags)
        if not offered.any(axis=-1).all():
            raise ValueError("action_masks leaves none of the agent's actions on offer")
        return offered


class ValuePolicy(BasePolicy):
    """A policy whose outputs, for a finite set of actions, are their values."""

    def q_values(self, observations: Any) -> FloatArray:
        """Return the (batch, n_actions) expected discounted returns, or (n_actions,) for one."""
        if not isinstance(self._task.actions, FiniteActions):
            raise ValueError(
                f"q_values needs a finite set of actions, not {self._task.actions.space}; "
                "list some as actions=, or use estimate_value"
            )
        rows, single = self._rows(observations)
        values = self._action_values(rows)
        return values[0] if single else values

    def _action_values(self, rows: FloatArray) -> FloatArray:
        return self._outputs(rows)


class RewardPolicy(ValuePolicy):
    """What `RPI.for_reward` returns.

    Args:
        task: that of the agent.
        noise: draws the actions that are not deterministic.
        values: those for the new reward.
    """

    def __init__(self, task: Task, noise: np.random.Generator, values: LinearQ) -> None:
        super().__init__(task, noise)
        self._values = values

    def _outputs(self, rows: FloatArray) -> FloatArray:
        return self._values(self._task.hide_goal(rows))
