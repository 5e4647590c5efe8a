"""Process control of single units: a batch vessel and a compressor."""

import gymnasium as gym
import numpy as np

from ..plants import clip
from ..task import Task, limited
from .common import box, reading, threshold


class Fermenter(gym.Env):
    """Feed sugar to a 30-hour yeast batch so as to grow the most biomass.

    Growth is exponential, so the right feed rises through the batch. Sugar costs money, and
    in excess it inhibits growth and is turned into biomass at a poor yield.
    Observation: biomass (g/L), sugar (g/L), hours run, jacket temperature (irrelevant).
    Action: feed in g/L/h. Reward: biomass grown, less the cost of the sugar fed.
    """

    def __init__(self):
        self.observation_space = box([0, 0, 0, 25], [120, 200, 30, 35])
        self.action_space = box([0], [6])

    @staticmethod
    def uptake(sugar):
        """Grams of sugar eaten per gram of yeast and hour."""
        return 0.4 * sugar / (1 + sugar + sugar**2 / 12)

    def observe(self):
        noise = self.np_random.normal(0, [0.01, 0.03, 0.3])
        yeast, sugar = self.yeast * (1 + noise[0]), self.sugar + noise[1]
        return reading(self.observation_space, yeast, sugar, self.hours, 30 + noise[2])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.yeast, self.sugar = self.np_random.uniform([1.5, 0.5], [3.0, 4.0])
        self.hours = 0.0
        return self.observe(), {}

    def step(self, action):
        feed, before, dt = clip(action[0], 0, 6), self.yeast, 0.025
        for _ in range(20):
            eaten = min(dt * self.uptake(self.sugar) * self.yeast, self.sugar)
            self.yeast += eaten * (0.25 + 0.25 / (1 + (self.sugar / 8) ** 2))
            self.sugar += dt * feed - eaten
        self.hours += 0.5
        reward = float(self.yeast - before - 0.1 * 0.5 * feed)
        return self.observe(), reward, self.hours >= 30, False, {}


def fermenter_rule(obs, level=2.75, gain=2.3, taper=1.5):
    """Replace what is eaten, hold the sugar at its best level, and run it down at the end."""
    yeast, sugar, hours, _ = obs
    aim = level * min((30 - hours) / taper, 1)
    return np.float32([clip(Fermenter.uptake(aim) * yeast + gain * (aim - sugar), 0, 6)])


class AntiSurge(gym.Env):
    """Recycle just enough gas to keep a compressor above its surge line.

    The plant's draw wanders and sometimes jumps. The recycle valve opens fast and closes
    slowly. Recycling wastes power; flow below the line, which rises with speed, trips the unit.
    Observation: compressor flow (t/h), plant draw (t/h), valve position (%), speed (rpm).
    Action: valve command in percent. Reward: 1 a step less the waste, or -20 for a trip.
    """

    def __init__(self):
        self.observation_space = box([0, 0, 0, 8000], [140, 80, 100, 11000])
        self.action_space = box([0], [100])

    def observe(self):
        flow = self.flow + self.np_random.normal(0, 0.2)
        return reading(self.observation_space, flow, self.draw, self.valve, self.rpm)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.draw, self.rpm = self.np_random.uniform([20, 8500], [65, 10500])
        self.valve = clip(2 * (self.rpm / 200 + 10 - self.draw), 0, 100)
        self.flow = self.draw + 0.5 * self.valve
        return self.observe(), {}

    def step(self, action):
        rng = self.np_random
        self.valve += clip(clip(action[0], 0, 100) - self.valve, -8, 25)
        self.flow += 0.4 * (self.draw + 0.5 * self.valve - self.flow) + rng.normal(0, 0.4)
        trip = bool(self.flow < self.rpm / 200)
        jump = rng.uniform(-15, 15) if rng.random() < 0.06 else rng.normal(0, 0.5)
        self.draw = clip(self.draw + jump, 15, 70)
        self.rpm = clip(self.rpm + rng.normal(0, 20), 8500, 10500)
        return self.observe(), -20.0 if trip else 1 - 0.01 * self.valve, trip, False, {}


def antisurge_rule(obs, margin=2.0, gain=2.0):
    """Feed the draw forward, and correct the flow towards a margin above the line."""
    flow, draw, _, rpm = obs
    aim = rpm / 200 + margin
    return np.float32([clip(2 * (aim - draw + gain * (aim - flow)), 0, 100)])


PROCESS_UNITS = [
    Task("Fermenter", limited(Fermenter, 100), threshold(-4.1, 42.3), 9_000, fermenter_rule),
    Task("AntiSurge", limited(AntiSurge, 150), threshold(31.3, 114.9), 10_000, antisurge_rule),
]
