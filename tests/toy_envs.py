"""Tiny environments whose every transition is known."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Chain(gym.Env):
    """States 0 -> 1 -> ... -> `length`, where it terminates, with reward 1 a step."""

    def __init__(self, length=2, space=None, encode=int, first_action=0):
        self.length, self.encode = length, encode
        self.observation_space = space or spaces.Discrete(length + 1)
        self.action_space = spaces.Discrete(2, start=first_action)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return self.encode(0), {}

    def step(self, action):
        assert self.state < self.length, "stepped after the end"
        assert action in self.action_space
        self.state += 1
        return self.encode(self.state), 1.0, self.state == self.length, False, {}


def boxed_chain():
    """A chain that hands out the same array at every step of an episode."""
    buffer = None

    def encode(state):
        nonlocal buffer
        buffer = buffer if state else np.zeros(1, dtype=np.float32)
        buffer[0] = state
        return buffer

    return Chain(space=spaces.Box(0, 2, (1,)), encode=encode)


def tuple_chain():
    space = spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2, start=5)])
    return Chain(space=space, encode=lambda state: (state, 5))


def dict_chain():
    space = spaces.Dict(a=spaces.Discrete(3), b=spaces.Box(0, 1, (2,)))
    return Chain(space=space, encode=lambda state: {"a": state, "b": np.ones(2, dtype=np.float32)})


class Guess(gym.Env):
    """One step: action 10 + k pays `prize` when the observation is 3 + k."""

    def __init__(self, prize=1.0):
        self.prize = prize
        self.observation_space = spaces.Discrete(2, start=3)
        self.action_space = spaces.Discrete(2, start=10)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.secret = int(self.np_random.integers(2))
        return 3 + self.secret, {}

    def step(self, action):
        assert action in (10, 11)
        return 3, self.prize * float(action == 10 + self.secret), True, False, {}
