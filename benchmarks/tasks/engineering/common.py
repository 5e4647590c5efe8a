"""Sensors and thresholds, which the tasks of all subjects share."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box


def box(low, high):
    return Box(np.array(low, np.float32), np.array(high, np.float32))


def reading(space, *values):
    """Sensor values, saturated at the ends of their ranges."""
    return np.clip(np.array(values, np.float32), space.low, space.high)


def threshold(random, rule):
    """The score 95% of the way from the mean return of random actions to that of the rule."""
    return random + 0.95 * (rule - random)


class Sim(gym.Env):
    """A subclass gives `start(rng)` and `advance(action, rng) -> (state, reward, ended)`."""

    NOISE = 0.0

    def observe(self):
        noise = self.NOISE * self.np_random.standard_normal(len(self.state))
        return reading(self.observation_space, *(noise + self.state))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = [float(x) for x in self.start(self.np_random)]
        return self.observe(), {}

    def step(self, action):
        self.state, reward, ended = self.advance(action, self.np_random)
        return self.observe(), float(reward), bool(ended), False, {}
