"""Checks of the environments and data that agents are given."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from ..envs.data.transitions import Transitions, as_transitions
from ..envs.making import as_env
from .actions import Chosen, FiniteActions
from .experience import Steps
from .task import Task


class NoEnv:
    """Stands in for the environment of an agent that has only data."""

    def __init__(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        self.observation_space, self.action_space = observation_space, action_space

    @classmethod
    def of(cls, data: Transitions) -> "NoEnv":
        """Return the spaces of `data`, where actions with no bounds get those that it shows."""
        space = data.action_space
        if isinstance(space, spaces.Box) and not space.is_bounded() and len(data):
            low = np.where(space.bounded_below, space.low, data.actions.min(axis=0))
            high = np.where(space.bounded_above, space.high, data.actions.max(axis=0))
            space = spaces.Box(
                low.astype(space.dtype), high.astype(space.dtype), dtype=space.dtype.type
            )
        return cls(data.observation_space, space)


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


def as_steps(data: Any, task: Task) -> Steps:
    """Return the steps of anything that `as_transitions` takes, which must fit the task."""
    actions = task.actions
    data = as_transitions(data).in_spaces(task.codec.space, actions.space)
    if not len(data):
        raise ValueError("cannot fit an agent on empty data; collect some transitions first")
    taken: Chosen = actions.encode(data.actions)
    flags = np.ones((2, len(data), task.experience.steps.offered.shape[1]), dtype=bool)
    if isinstance(actions, FiniteActions):
        for own, masks in zip(flags, (data.action_masks, data.next_action_masks), strict=True):
            if masks is not None:
                own[:] = actions.offered(masks)
                own[~own.any(axis=1)] = True
        flags[0][np.arange(len(data)), taken] = True
    rows, next_rows = task.codec.rows(data.observations), task.codec.rows(data.next_observations)
    return Steps(rows, taken, data.rewards, next_rows, data.terminated, data.truncated, *flags)


def as_data(steps: Steps, task: Task, labels: Sequence[Any] | None = None) -> Transitions:
    """Undo `as_steps`, with `labels` for the actions if they have any."""
    actions = task.actions
    masks: dict[str, Any] = {}
    is_masked = not (steps.offered.all() and steps.next_offered.all())
    if is_masked and isinstance(actions, FiniteActions):
        masks["action_masks"] = actions.masks(steps.offered)
        masks["next_action_masks"] = actions.masks(steps.next_offered)
    columns = steps._replace(actions=actions.decode(steps.actions))[:6]
    return Transitions(*columns, task.codec.space, actions.space, action_labels=labels, **masks)
