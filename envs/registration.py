"""Gymnasium ids of the environments, registered on import."""

import gymnasium as gym

TWO_ROOMS = "eigenrl/DirectedTwoRoom-v0"
PENDULUM = "eigenrl/NoisyInvertedPendulum-v0"
MAZE = "eigenrl/Maze-v0"
TIME_LIMITS = {"DirectedTwoRoom": 100, "NoisyInvertedPendulum": 3000, "Maze": 1000}
_THRESHOLDS = {"DirectedTwoRoom": 95.0, "NoisyInvertedPendulum": 0.0, "Maze": 0.95}

for _name, _limit in TIME_LIMITS.items():
    gym.register(
        f"eigenrl/{_name}-v0",
        entry_point=f"eigenrl.envs:{_name}",
        vector_entry_point=f"eigenrl.envs.vector:Vector{_name}",
        max_episode_steps=_limit,
        reward_threshold=_THRESHOLDS[_name],
    )
