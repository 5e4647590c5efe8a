"""The return of a policy: sampled from seeded episodes, or computed from a model."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from gymnasium import Env, Space, spaces

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..envs.data.masks import MaskReader, stack_masks
from ..envs.data.policies import Actor, as_action

if TYPE_CHECKING:
    from ..envs.models.mdp import TabularMDP

EnvMaker: TypeAlias = Callable[[], Env[Any, Any]]
Policy: TypeAlias = Callable[[list[Any]], Any]
"""Maps a list of observations to an array of actions. An `Actor` is given their masks too."""

DEFAULT_HORIZON = 1000
EVALUATION_ENTROPY = 2**40  # Seeds evaluations, far from any seed that a run is likely to get.
_BATCH = 100


class SequentialActor(Actor):
    """An actor that is shown one episode after another, since its policy may have a memory."""


def horizon_of(env: Env[Any, Any]) -> int:
    """Return the time limit of `env`, or `DEFAULT_HORIZON` if it has none."""
    if env.has_wrapper_attr("_max_episode_steps"):
        return int(env.get_wrapper_attr("_max_episode_steps"))
    return DEFAULT_HORIZON


class Episodes:
    """Plays seeded episodes side by side, so that the policy is asked once for all of them.

    An episode is cut after `horizon` steps. The environments are kept until `close`.
    """

    def __init__(self, make_env: EnvMaker, horizon: int) -> None:
        self._make_env = make_env
        self._horizon = horizon
        self._envs: list[Env[Any, Any]] = []
        self._open = ExitStack()

    def returns(self, policy: Policy, seeds: Sequence[int]) -> FloatArray:
        """Return the undiscounted return of one episode for each seed."""
        width = 1 if isinstance(policy, SequentialActor) else _BATCH
        while len(self._envs) < min(len(seeds), width):
            env = self._open.enter_context(closing(self._make_env()))
            if any(env.unwrapped is other.unwrapped for other in self._envs):
                raise ValueError("the function must make a new environment at each call")
            self._envs.append(env)
        batches = (seeds[first : first + width] for first in range(0, len(seeds), width))
        return np.array([total for batch in batches for total in self._play(policy, batch)])

    def close(self) -> None:
        """Close the environments."""
        self._open.close()
        self._envs = []

    def _play(self, policy: Policy, seeds: Sequence[int]) -> list[float]:
        envs = self._envs
        readers = [MaskReader(env) for env in envs]
        totals = [0.0] * len(seeds)
        playing = {}
        masks = {}
        for index, seed in enumerate(seeds):
            playing[index], info = envs[index].reset(seed=seed)
            masks[index] = readers[index](info)
        for step in range(self._horizon):
            if isinstance(policy, SequentialActor):
                actions = [
                    as_action(policy.step(playing[0], step == 0, masks[0]), envs[0].action_space)
                ]
            else:
                batch = _ask(
                    policy, list(playing.values()), stack_masks([masks[i] for i in playing])
                )
                actions = _as_actions(batch, envs[0].action_space)
            for index, action in zip(list(playing), actions, strict=True):
                playing[index], reward, terminated, truncated, info = envs[index].step(action)
                masks[index] = readers[index](info)
                totals[index] += float(reward)
                if terminated or truncated:
                    del playing[index]
            if not playing:
                break
        if not math.isfinite(sum(totals)):
            raise ValueError(f"the environment's rewards add up to {sum(totals)}")
        return totals


def _ask(policy: Policy, observations: list[Any], masks: BoolArray | None) -> Any:
    return policy(observations, masks) if isinstance(policy, Actor) else policy(observations)


def _as_actions(batch: Any, space: Space[Any]) -> list[Any]:
    if batch.dtype == space.dtype and batch.shape[1:] == space.shape:
        return batch.tolist() if isinstance(space, spaces.Discrete) else list(batch)
    return [as_action(answer, space) for answer in batch]


def tabulate(policy: Policy, mdp: "TabularMDP") -> IntArray:
    """Return the action, counted from 0, that `policy` takes in each state of a model."""
    first = int(getattr(mdp.observation_space, "start", 0))
    offered = np.isfinite(mdp.rewards)
    states = list(range(first, first + mdp.n_states))
    actions = _ask(policy, states, None if offered.all() else offered)
    return np.asarray(actions - mdp.action_space.start, dtype=np.int64)


def exact_return(mdp: "TabularMDP", horizon: int, actions: IntArray | None = None) -> float:
    """Return the expected return of `actions` within `horizon` steps, or the best possible one.

    >>> from eigenrl import TabularMDP
    >>> exact_return(TabularMDP.from_env("CliffWalking-v1"), horizon=100)
    -13.0
    """
    return float(np.average(values_within(mdp, horizon, actions), weights=mdp.start))


def values_within(
    mdp: "TabularMDP", horizon: int, actions: IntArray | None = None, gamma: float = 1.0
) -> FloatArray:
    """Return each state's value of `horizon` steps, under `actions` or else at best."""
    transitions, rewards = mdp.transitions, mdp.rewards
    if actions is not None:
        pairs = np.arange(mdp.n_states) * mdp.n_actions + actions
        transitions, rewards = transitions[pairs], rewards.reshape(-1, 1)[pairs]
    values = np.zeros(mdp.n_states)
    for _ in range(horizon):
        before = values
        values = (rewards + gamma * (transitions @ values).reshape(rewards.shape)).max(axis=1)
        if np.array_equal(before, values):
            break
    return values
