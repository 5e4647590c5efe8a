"""Small continuous plants, each with a hand rule."""

import math

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

from .task import Task, limited


class Plant(gym.Env):
    """A subclass gives `start()`, and `advance(action)`, which returns the state and the reward."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.start()
        return self.observe(), {}

    def step(self, action):
        self.state, reward = self.advance(action)
        return self.observe(), float(reward), False, False, {}

    def observe(self):
        return np.array(self.state, dtype=np.float32)


class Thermostat(Plant):
    """Keep a room at 21° with a heater that lags. The state is (room, heater, outside)."""

    def __init__(self, resolution=None):
        self.observation_space = Box(-np.inf, np.inf, (3,))
        self.action_space = Discrete(2)
        self.resolution = resolution

    def start(self):
        return self.np_random.uniform(17, 23), 20.0, self.np_random.uniform(0, 10)

    def advance(self, action):
        room, heater, outside = self.state
        normal = self.np_random.normal
        state = (
            room + 0.05 * (heater - room) + 0.03 * (outside - room) + normal(0, 0.05),
            heater + 0.2 * (room - heater) + 5 * int(action),
            outside + 0.02 * (5 - outside) + normal(0, 0.2),
        )
        return state, -max(abs(state[0] - 21) - 0.5, 0) - 0.2 * int(action)

    def observe(self):
        exact = super().observe()
        return np.round(exact / self.resolution) * self.resolution if self.resolution else exact


def heat_ahead(observation):
    """Heat if the room's present trend leaves it too cold: a PD rule."""
    room, heater, outside = observation
    return int(room + 3 * (0.05 * (heater - room) + 0.03 * (outside - room)) < 20.5)


class Reach(Plant):
    """Bring a point mass to a target. The state is (position, velocity, target) in the plane."""

    PUSHES = (0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)

    def __init__(self):
        self.observation_space = Box(-np.inf, np.inf, (6,))
        self.action_space = Discrete(5)

    def start(self):
        x, y, *target = self.np_random.uniform(-1, 1, 4).tolist()
        return x, y, 0.0, 0.0, *target

    def advance(self, action):
        x, y, vx, vy, *target = self.state
        ux, uy = self.PUSHES[action]
        vx, vy = 0.95 * vx + 0.1 * ux, 0.95 * vy + 0.1 * uy
        x, y = x + 0.1 * vx, y + 0.1 * vy
        return (x, y, vx, vy, *target), -math.dist((x, y), target)


def push_towards(observation):
    """Push along the axis on which a PD rule asks for more."""
    wanted = observation[4:] - observation[:2] - 0.5 * observation[2:4]
    axis = int(np.abs(wanted).argmax())
    return 0 if abs(wanted[axis]) < 0.02 else 1 + 2 * axis + int(wanted[axis] < 0)


class Tanks(Plant):
    """Hold the level of the second of two coupled tanks, by a pump that fills the first.

    The observation is (first level, second level, setpoint, summed error). The outlet's opening
    differs between episodes and is not measured, which is what the sum is for.
    """

    def __init__(self):
        self.observation_space = Box(np.float32([0, 0, 0, -1]), np.float32([1, 1, 1, 1]))
        self.action_space = Box(0.0, 1.0, (1,))

    def start(self):
        uniform = self.np_random.uniform
        self.outlet = uniform(0.04, 0.06)
        level = uniform(0.1, 0.6)
        return level + 0.1, level, uniform(0.2, 0.6), 0.0

    def advance(self, action):
        first, second, setpoint, summed = self.state
        pump = clip(action[0], 0, 1)
        between = 0.1 * math.copysign(math.sqrt(abs(first - second)), first - second)
        first = clip(first + 0.08 * pump - between + self.np_random.normal(0, 0.002), 0, 1)
        second = clip(second + between - self.outlet * math.sqrt(second), 0, 1)
        error = setpoint - second
        summed = clip(summed + 0.1 * error, -1, 1)
        return (first, second, setpoint, summed), -10 * abs(error) - 0.1 * pump**2


def clip(value, low, high):
    return min(max(float(value), low), high)


def pi_rule(proportional, integral):
    def rule(observation):
        _, level, setpoint, summed = observation
        pump = 0.4 + proportional * (setpoint - level) + integral * summed
        return np.float32([clip(pump, 0, 1)])

    return rule


THERMOSTAT = Task("Thermostat", limited(Thermostat, 200), -45, 3_000, heat_ahead)
ROUNDED_THERMOSTAT = Task(
    "RoundedThermostat", limited(Thermostat, 200, resolution=0.5), -45, 3_000, heat_ahead
)
REACH = Task("Reach", limited(Reach, 100), -22, 5_000, push_towards)
TANKS = Task("Tanks", limited(Tanks, 100), -23, 3_000, pi_rule(10, 0.5))
