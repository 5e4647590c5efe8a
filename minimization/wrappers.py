"""Training on the quotient while acting in the real environment."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete

from ..core.spaces import ObservationCodec
from ..envs.making import as_env
from .reduction import Reduction


class MinimizedEnv(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Show an agent the blocks of `reduction`, and translate its actions for the real state.

    Rewards, terminations and time limits are the real environment's. `reduction.lift(agent)`
    turns what the agent learnt into a policy of the original. An action that a block does not
    offer acts like the first that it does.
    """

    def __init__(self, env: gym.Env[Any, Any] | str, reduction: Reduction) -> None:
        if not isinstance(reduction, Reduction):
            raise TypeError(f"reduction must come from minimize, not be {type(reduction).__name__}")
        gym.utils.RecordConstructorArgs.__init__(self, reduction=reduction, _disable_deepcopy=True)
        gym.Wrapper.__init__(self, as_env(env))
        self._codec, actions = ObservationCodec(self.env.observation_space), self.env.action_space
        lifts = reduction.lift_map
        if not isinstance(actions, Discrete) or (self._codec.n_states, actions.n) != lifts.shape:
            raise ValueError(
                f"the reduction is of {reduction.original}, which does not fit the spaces "
                f"{self.env.observation_space} and {actions}"
            )
        self.reduction = reduction
        self.observation_space = Discrete(reduction.mdp.n_states)
        self.action_space = Discrete(reduction.mdp.n_actions)
        firsts = np.take_along_axis(lifts, (lifts >= 0).argmax(axis=1, keepdims=True), axis=1)
        self._actions = np.where(lifts >= 0, lifts, firsts) + actions.start
        self._state = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Reset the real environment, and return the block of its state."""
        return self._observe(*self.env.reset(seed=seed, options=options))

    def step(self, action: Any) -> tuple[int, SupportsFloat, bool, bool, dict[str, Any]]:
        """Take the real state's counterpart of the block's `action`."""
        actions = self._actions[self._state]
        if not 0 <= action < len(actions):
            raise ValueError(f"action must be in {self.action_space}, not {action!r}")
        observation, reward, terminated, truncated, info = self.env.step(int(actions[action]))
        block, info = self._observe(observation, info)
        return block, reward, terminated, truncated, info

    def _observe(self, observation: Any, info: dict[str, Any]) -> tuple[int, dict[str, Any]]:
        self._state = int(self._codec.keys(self._codec.row(observation)[None])[0])
        if "action_mask" in info:
            lifts = self.reduction.lift_map[self._state]
            info = {**info, "action_mask": np.asarray(info["action_mask"])[lifts] * (lifts >= 0)}
        return int(self.reduction.state_map[self._state]), info
