"""Queues and scheduling: tasks whose rules see only the observation."""

import itertools
import math

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete

from ..plants import clip
from ..task import Task, limited
from .common import box, threshold
from .drawn import Tabular, coin, grid, optimum, poisson


class Junction(Tabular):
    """Give green to one of two roads. A change loses a step; the main road has rush spells."""

    SIZES = (13, 13, 2, 2)  # main queue, side queue, green road, rush
    ACTIONS = range(2)
    MAIN = poisson(0.5, 3), poisson(1.3, 4)
    SIDE = poisson(0.5, 3)

    def __init__(self):
        self.observation_space = MultiDiscrete(self.SIZES)
        self.action_space = Discrete(2)

    def start(self):
        return self.np_random.integers([5, 5, 2, 2])

    @classmethod
    def odds(cls, s, a):
        return [cls.MAIN[s[3]], cls.SIDE, coin(0.03)]

    @staticmethod
    def move(s, green, main, side, flip):
        cars = [s[0] + main, s[1] + side]
        if green == s[2]:
            cars[green] = max(cars[green] - 3, 0)
        spill = sum(max(n - 12, 0) for n in cars)
        cars = [min(n, 12) for n in cars]
        return (*cars, green, s[3] ^ flip), -sum(cars) - 10 * spill, False


class Autoscaler(gym.Env):
    """Stop or start up to two servers each quarter hour. They take two steps to boot."""

    def __init__(self):
        # backlog, servers up, up in one step, up in two steps, hour
        self.observation_space = box([0, 1, 0, 0, 0], [300, 14, 2, 2, 24])
        self.action_space = Discrete(5)  # -2 ... +2

    @staticmethod
    def load(hour):
        return 50 - 35 * math.cos(2 * math.pi * (hour - 3) / 24)

    def result(self):
        obs = np.float32([self.backlog, self.up, *self.booting, self.hour])
        change = np.arange(-2, 3)
        mask = (self.up + change >= 1) & (self.up + sum(self.booting) + change <= 14)
        return obs, {"action_mask": mask.astype(np.int8)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hour, self.backlog, self.booting = self.np_random.integers(96) / 4, 0, [0, 0]
        self.up = round(self.load(self.hour) / 10) + int(self.np_random.integers(-1, 2))
        return self.result()

    def step(self, action):
        change = int(clip(int(action) - 2, 1 - self.up, 14 - self.up - sum(self.booting)))
        self.up += min(change, 0) + self.booting.pop(0)
        self.booting.append(max(change, 0))
        waiting = max(self.backlog + self.np_random.poisson(self.load(self.hour)) - 10 * self.up, 0)
        self.backlog, self.hour = min(waiting, 300), (self.hour + 0.25) % 24
        cost = self.up + sum(self.booting) + 0.5 * max(change, 0) + 0.1 * waiting
        obs, info = self.result()
        return obs, -float(cost), False, False, info


def autoscaler_rule(o, spare=0.58, k=0.016, band=0.2):
    total = o[1] + o[2] + o[3]
    gap = Autoscaler.load(o[4] + 0.5) / 10 + spare + k * o[0] - total
    change = round(float(gap)) if abs(gap) > 0.5 + band else 0
    return int(clip(change, max(-2, 1 - o[1]), min(2, 14 - total))) + 2


class Autoclave(Tabular):
    """Wait, or run a slow cheap or a fast dear cycle for up to eight trays at a fixed cost."""

    SIZES = (21, 5)  # trays waiting, steps until the door opens
    ACTIONS = range(3)
    ARRIVALS = poisson(0.9, 5)

    def __init__(self):
        self.observation_space = Discrete(105)
        self.action_space = Discrete(3)

    def observe(self):
        return 5 * self.state[0] + self.state[1]

    @staticmethod
    def decode(obs):
        return divmod(int(obs), 5)

    @staticmethod
    def allowed(s):
        return np.array([True] + [s[0] > 0 and s[1] == 0] * 2)

    def action_masks(self):
        return self.allowed(self.state)

    def start(self):
        return self.np_random.integers(16), 0

    @classmethod
    def odds(cls, s, a):
        return [cls.ARRIVALS]

    @staticmethod
    def move(s, a, arrivals):
        (trays, busy), cost = s, 0
        if a and trays and not busy:
            trays, busy, cost = max(trays - 8, 0), (5, 2)[a - 1], (20, 28)[a - 1]
        trays += arrivals
        cost += 0.6 * trays + 15 * max(trays - 20, 0)
        return (min(trays, 20), max(busy - 1, 0)), -cost, False


class RadioLinks(Tabular):
    """Choose which of four links in a row transmit. Neighbours collide; the second may fail."""

    SIZES = (5, 5, 5, 5, 2)  # four buffers, second link is down
    ACTIONS = grid((2,) * 4)
    ARRIVALS = tuple(coin(p) for p in (0.4, 0.3, 0.35, 0.45))

    def __init__(self):
        self.observation_space = Dict({"buffers": MultiDiscrete([5] * 4), "down": Discrete(2)})
        self.action_space = MultiBinary(4)

    def observe(self):
        return {"buffers": np.array(self.state[:4]), "down": self.state[4]}

    @staticmethod
    def decode(obs):
        return (*map(int, obs["buffers"]), int(obs["down"]))

    @staticmethod
    def allowed(s):
        return USEFUL  # only prunes the solver's search: the agent gets no mask

    def start(self):
        return [*self.np_random.integers(0, 3, 4), 0]

    @classmethod
    def odds(cls, s, a):
        return [*cls.ARRIVALS, coin(0.12 if s[4] else 0.01)]

    @staticmethod
    def move(s, a, *draws):
        on, after, cost = (0, *a, 0), [], 0.3 * sum(a)
        for i in range(4):
            sent = a[i] and not (on[i] or on[i + 2] or (i == 1 and s[4]))
            packets = max(s[i] - sent, 0) + draws[i]
            after.append(min(packets, 4))
            cost += 0.3 * after[-1] + 3 * (packets > 4)
        return (*after, s[4] ^ draws[4]), -cost, False


USEFUL = [not any(x and y for x, y in itertools.pairwise(a)) for a in RadioLinks.ACTIONS]


QUEUES = [
    Task("Junction", limited(Junction, 200), threshold(-2628.6, -537.8), 8_000, optimum(Junction)),
    Task(
        "Autoscaler", limited(Autoscaler, 192), threshold(-3483.0, -1136.0), 12_000, autoscaler_rule
    ),
    Task(
        "Autoclave", limited(Autoclave, 200), threshold(-1523.0, -971.3), 10_000, optimum(Autoclave)
    ),
    Task(
        "RadioLinks",
        limited(RadioLinks, 150),
        threshold(-1011.6, -200.4),
        12_000,
        optimum(RadioLinks),
    ),
]
