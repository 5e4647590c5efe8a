import numpy as np
from agent_envs import Task
from gymnasium import spaces

from eigenrl import RPI


def test_a_combination_lock_is_opened_with_no_reward_to_follow():
    code = np.random.default_rng(0).integers(2, size=20)  # Chance needs two million steps.

    def move(state, action, rng):
        state = state + 1 if action == code[state] else 0
        return state, 0, state == 20

    lock = Task(spaces.Discrete(21), spaces.Discrete(2), lambda _: 0, move)
    assert RPI(lock).learn(1_000).data.terminated.any()
