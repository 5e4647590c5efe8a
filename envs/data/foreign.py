"""The columns of `Transitions`, read from other libraries' stores without importing them."""

from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ...core.spaces import ObservationCodec

Columns: TypeAlias = tuple[Any, Any, Any, Any, Any, Any]


def replay_buffer_columns(buffer: Any, scaled_actions: bool | None) -> Columns:
    """Read a Stable-Baselines3 `ReplayBuffer` or `DictReplayBuffer`, one env after the other."""
    if not hasattr(buffer, "timeouts"):
        raise TypeError(
            "expected the replay_buffer of an off-policy Stable-Baselines3 model, not "
            f"{type(buffer).__name__}; for other models use collect(env, policy=model)"
        )
    if not buffer.handle_timeout_termination:
        raise ValueError(
            "this buffer has handle_timeout_termination=False (as optimize_memory_usage needs), so "
            "it cannot tell time limits from terminations; use collect(env, policy=model)"
        )
    filled = np.arange(buffer.buffer_size if buffer.full else buffer.pos)
    order = np.roll(filled, -buffer.pos)

    def read(column: Any) -> Any:
        if isinstance(column, dict):
            return {key: read(part) for key, part in column.items()}
        return column[order].swapaxes(0, 1).reshape(-1, *column.shape[2:])

    actions = read(buffer.actions)
    space = buffer.action_space
    if isinstance(space, spaces.Box):
        actions = actions.reshape(-1, *space.shape)
        if _are_scaled(actions, space) if scaled_actions is None else scaled_actions:
            actions = space.low + (actions + 1) / 2 * (space.high - space.low)
    done, timeout = read(buffer.dones) > 0, read(buffer.timeouts) > 0
    before, after = read(buffer.observations), read(buffer.next_observations)
    return before, actions, read(buffer.rewards), after, done & ~timeout, done & timeout


def _are_scaled(actions: NDArray[Any], space: spaces.Box) -> bool:
    """Tell whether `actions` were rescaled to [-1, 1], where only one answer is possible."""
    unit = (space.low == -1).all() and (space.high == 1).all()
    if unit or not space.is_bounded() or not len(actions) or (np.abs(actions) > 1).any():
        return False
    raise ValueError(
        f"a replay buffer does not say whether its actions are those of {space}, or rescaled to "
        "[-1, 1] as Stable-Baselines3's models store them; pass the model in place of its buffer, "
        "or use Transitions.from_replay_buffer(buffer, scaled_actions=...), with True for a "
        "model's buffer and False for one that holds the actions as they were taken"
    )


def minari_columns(dataset: Any) -> Columns:
    """Read a `MinariDataset`, whose episodes hold one more observation than actions."""
    if not hasattr(dataset, "iterate_episodes"):
        raise TypeError(
            f"expected a dataset from minari.load_dataset, not {type(dataset).__name__}"
        )
    observations = ObservationCodec(dataset.observation_space)
    actions = ObservationCodec(dataset.action_space, "action")
    episodes: list[tuple[NDArray[Any], ...]] = []
    for episode in dataset.iterate_episodes():
        rows = observations.rows(episode.observations)
        steps = rows[:-1], actions.rows(episode.actions), episode.rewards, rows[1:]
        episodes.append((*steps, episode.terminations, episode.truncations))
    if not episodes:
        raise ValueError("the Minari dataset has no episodes")
    before, taken, rewards, after, terminated, truncated = map(
        np.concatenate, zip(*episodes, strict=True)
    )
    return before, taken, rewards, after, terminated, truncated
