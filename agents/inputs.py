"""Checks of the environments and data that agents are given."""

from typing import Any

from gymnasium import Space, spaces

from ..core.spaces import ObservationCodec
from ..envs.data.transitions import Transitions
from ..envs.making import as_env
from .experience import Steps
from .recipe import Task

MAX_ACTIONS = 1024


class NoEnv:
    """Stands in for the environment of an agent that was loaded without one."""

    def __init__(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        self.observation_space, self.action_space = observation_space, action_space


def single_env(env: Any) -> Any:
    """Return `env`, made from its id if need be."""
    if isinstance(env, NoEnv):
        return env
    made = as_env(env)
    if hasattr(made, "num_envs"):
        raise TypeError(
            "the agent learns in one environment, not a vector of them; pass a single one, and "
            "give it the vector's steps with agent.fit(collect(vector_env, n_steps))"
        )
    return made


def spaces_of(env: Any) -> tuple[Space[Any], spaces.Discrete[Any]]:
    """Return the observation space, and the action space if an agent can use it."""
    space = env.action_space
    if not isinstance(space, spaces.Discrete):
        kind = "continuous actions" if isinstance(space, spaces.Box) else "such actions"
        raise ValueError(
            f"the action space must be Discrete, not {space}. For {kind}, offer a few fixed ones "
            "with gymnasium.wrappers.TransformAction, or use Stable-Baselines3's SAC or PPO, to "
            "which FeatureObservation can give a Laplacian basis"
        )
    if space.n > MAX_ACTIONS:
        raise ValueError(f"{space} has more than the {MAX_ACTIONS:,} actions that an agent can try")
    return env.observation_space, space


def checked_steps(data: Transitions, task: Task) -> Steps:
    """Return the steps of `data`, which must fit the spaces of `task`."""
    if not isinstance(data, Transitions):
        raise TypeError(f"data must be Transitions, not {type(data).__name__}")
    if not len(data):
        raise ValueError("cannot fit an agent on empty data; collect some transitions first")
    actions = ObservationCodec(task.action_space, "action")
    return Steps(
        task.codec.rows(data.observations),
        actions.keys(actions.rows(data.actions)),
        data.rewards,
        task.codec.rows(data.next_observations),
        data.terminated,
        data.truncated,
    )
