"""Process control: tasks whose rules see only the observation."""

import math

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

from ..plants import Plant, clip
from ..task import Task, limited
from .common import box, reading, threshold


class Chlorine(gym.Env):
    """Dose chlorine (kg/h) to hold 1 mg/L at an analyser that lies three steps downstream."""

    def __init__(self):
        # residual, three concentrations in the pipe, flow m3/h, organics mg/L, air temperature
        self.observation_space = box([0, 0, 0, 0, 400, 0, -10], [8, 8, 8, 8, 1200, 6, 40])
        self.action_space = box([0], [3])

    def observe(self):
        seen = round(self.residual + self.np_random.normal(0, 0.02), 2)
        return reading(self.observation_space, seen, *self.pipe, self.flow, self.toc, self.air)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        u = self.np_random.uniform
        self.residual, self.pipe = u(0.5, 1.5), [u(1.5, 2.5)] * 3
        self.flow, self.toc, self.air = u(400, 1100), u(1, 4), u(0, 30)
        return self.observe(), {}

    def step(self, action):
        rng, dose = self.np_random, clip(action[0], 0, 3)
        self.pipe.append(1000 * dose / self.flow)
        arriving = max(self.pipe.pop(0) - 0.35 * self.toc, 0.0)
        self.residual += 0.4 * (arriving - self.residual)
        reward = -abs(self.residual - 1) - 1.0 * (self.residual < 0.5) - 0.02 * dose
        if rng.random() < 0.05:
            self.flow = rng.uniform(400, 1100)
        self.toc = clip(self.toc + 0.02 * (2.5 - self.toc) + rng.normal(0, 0.1), 0.5, 4.5)
        self.air += rng.normal(0, 0.2)
        return self.observe(), reward, False, False, {}


def chlorine_rule(o, k=1.3):
    ahead = o[0]
    for c in o[1:4]:
        ahead += 0.4 * (max(c - 0.35 * o[5], 0) - ahead)
    return np.float32([clip((1 + k * (1 - ahead) + 0.35 * o[5]) * o[4] / 1000, 0, 3)])


class BoilerDrum(gym.Env):
    """Hold a drum's level (mm) against load jumps and shrink and swell. It trips at 150 mm."""

    def __init__(self):
        # level mm, feedwater t/h, steam t/h, firing rate in t/h of steam
        self.observation_space = box([-250, 0, 0, 0], [250, 100, 100, 100])
        self.action_space = box([0], [100])  # feed valve, %

    def level(self):
        return self.mass + 1.5 * (self.steam - self.feed) + 1.0 * (self.steam - self.firing)

    def observe(self):
        seen = self.level() + self.np_random.normal(0, 1.5)
        return reading(self.observation_space, seen, self.feed, self.steam, self.firing)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.mass = self.np_random.uniform(-60, 60)
        self.feed = self.steam = self.firing = self.np_random.uniform(25, 80)
        return self.observe(), {}

    def step(self, action):
        self.feed += clip(0.5 * (clip(action[0], 0, 100) - self.feed), -8, 8)
        self.mass += 0.6 * (self.feed - self.steam)
        self.firing += 0.2 * (self.steam - self.firing)
        if self.np_random.random() < 0.04:
            self.steam = clip(self.steam + self.np_random.uniform(-20, 20), 20, 85)
        trip = bool(abs(self.level()) > 150)
        return self.observe(), -20.0 if trip else 1 - abs(self.level()) / 150, trip, False, {}


def boiler_rule(o, k=0.47, d=0.15):
    mass = o[0] - 1.5 * (o[2] - o[1]) - (o[2] - o[3])
    return np.float32([clip(o[2] - k * mass + d * (o[2] - o[1]), 0, 100)])


class Irrigation(gym.Env):
    """Open the valves of three beds on one main. Water is dear and dries fast by day."""

    DRYING = np.array([0.7, 1.0, 1.4])

    def __init__(self):
        self.observation_space = Dict({"hour": Discrete(24), "moisture": box([0] * 3, [50] * 3)})
        self.action_space = MultiBinary(3)

    def observe(self):
        return {"hour": self.hour, "moisture": np.round(self.wet, 1).astype(np.float32)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hour, self.wet = int(self.np_random.integers(24)), self.np_random.uniform(22, 34, 3)
        return self.observe(), {}

    def step(self, action):
        rng, valves = self.np_random, np.asarray(action, float)
        water = 4.5 * valves / math.sqrt(max(valves.sum(), 1))
        sun = max(math.sin(math.pi * (self.hour - 6) / 12), 0)
        rain = rng.exponential(4) if rng.random() < 0.01 else 0.0
        dried = self.DRYING * (0.15 + 1.5 * sun) * rng.uniform(0.8, 1.2, 3)
        self.wet = np.clip(self.wet + water + rain - dried - 0.2 * (self.wet - 34).clip(0), 5, 50)
        stress = 0.3 * (24 - self.wet).clip(0).sum() + 0.2 * (self.wet - 35).clip(0).sum()
        cost = (0.12 if 8 <= self.hour < 20 else 0.04) * water.sum()
        self.hour = (self.hour + 1) % 24
        return self.observe(), -float(stress + cost), False, False, {}


def irrigation_rule(o, day=24.4, fill=30.0, slope=1.6):
    hour, drying = o["hour"], Irrigation.DRYING
    floor = fill + slope * drying if 3 <= hour < 8 else day + drying * (8 <= hour < 17)
    return (o["moisture"] < floor).astype(np.int8)


class PaperMachine(gym.Env):
    """Follow grade changes in sheet weight and moisture with two coupled, costly-to-move inputs."""

    GRADES = ((60, 6.0), (80, 7.5), (100, 6.5), (70, 8.5))

    def __init__(self):
        self.observation_space = Dict(
            {
                "sheet": box([20, 0], [140, 20]),  # g/m2, % moisture
                "target": box([50, 5], [110, 9]),
                "last": box([20, 1], [80, 5]),
                "speed": box([700], [900]),  # m/min
            }
        )
        self.action_space = box([20, 1], [80, 5])  # stock valve %, dryer steam bar

    def observe(self):
        seen = self.sheet + self.np_random.normal(0, [0.4, 0.05])
        parts = {"sheet": seen, "target": self.target, "last": self.last, "speed": [self.speed]}
        return {k: reading(self.observation_space[k], *v) for k, v in parts.items()}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sheet, self.last = np.array([80.0, 7.0]), np.array([50.0, 3.0])
        self.target = self.GRADES[self.np_random.integers(4)]
        self.speed = self.np_random.uniform(720, 880)
        return self.observe(), {}

    def step(self, action):
        u = np.clip(np.asarray(action, float), [20, 1], [80, 5])
        steady = [1280 * u[0] / self.speed, 7 + 0.12 * (u[0] - 50) - 2 * (u[1] - 3)]
        self.sheet += np.array([0.4, 0.2]) * (steady - self.sheet)
        cost = (abs(self.sheet - self.target) / [10, 1]).sum() + abs(u - self.last) @ [0.02, 0.3]
        self.last, self.speed = u, clip(self.speed + self.np_random.normal(0, 2), 700, 900)
        if self.np_random.random() < 0.03:
            self.target = self.GRADES[self.np_random.integers(4)]
        return self.observe(), -float(cost), False, False, {}


def paper_rule(o, kw=0.63, km=1.2):
    aim = o["target"] + np.array([kw, km]) * (o["target"] - o["sheet"])
    stock = clip(aim[0] * o["speed"][0] / 1280, 20, 80)
    return np.float32([stock, clip(3 + (7 + 0.12 * (stock - 50) - aim[1]) / 2, 1, 5)])


class PumpStation(Plant):
    """Keep a reservoir between 0.3 and 0.7 against a daily demand, with three pumps, for ever.

    The observation is the level, the hour's sine and cosine, and which pumps ran last. Running a
    pump costs its power, and so does switching it. It is scored on the first 1,000 hours.
    """

    FLOWS = 0.02, 0.035, 0.05
    POWERS = 0.1, 0.15, 0.3

    def __init__(self):
        self.observation_space = Box(np.float32([0, -1, -1, 0, 0, 0]), np.ones(6, np.float32))
        self.action_space = MultiBinary(3)

    def start(self):
        return self.np_random.uniform(0.3, 0.7), self.np_random.uniform(0, 24), np.zeros(3)

    def advance(self, action):
        level, hour, before = self.state
        running = np.array(action, dtype=float)
        demand = 0.04 + 0.025 * math.sin(hour * math.pi / 12) + self.np_random.normal(0, 0.01)
        level = clip(level + running @ self.FLOWS - demand, 0, 1)
        cost = running @ self.POWERS + 0.2 * np.sum(running != before)
        return (level, hour + 1, running), -cost - 5 * max(abs(level - 0.5) - 0.2, 0)

    def observe(self):
        level, hour, running = self.state
        angle = hour * math.pi / 12
        return np.float32([level, math.sin(angle), math.cos(angle), *running])


def hysteresis(observation):
    """Run the efficient pump unless the reservoir is too full, and the small one in a wide band."""
    level, _, _, small, middle, _ = observation
    return np.int8([level < (0.62 if small else 0.33), level < (0.74 if middle else 0.65), 0])


PROCESS = [
    Task(
        "Chlorine",
        limited(Chlorine, 150),
        threshold(-131.8, -9.4),
        6_000,
        chlorine_rule,
        gamma=0.95,
    ),
    Task("BoilerDrum", limited(BoilerDrum, 200), threshold(-1.8, 196.7), 8_000, boiler_rule),
    Task("Irrigation", limited(Irrigation, 168), threshold(-503.1, -26.4), 10_000, irrigation_rule),
    Task(
        "PaperMachine",
        limited(PaperMachine, 150),
        threshold(-546.7, -21.4),
        8_000,
        paper_rule,
        gamma=0.95,
    ),
    Task("PumpStation", PumpStation, -263, 10_000, hysteresis),
]
