"""Tasks that were put aside before the agent was designed. Do not develop on them."""

import itertools
import math
from functools import cache

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

from .exact import Finite
from .plants import Plant, clip
from .registered import tabular
from .task import Task, limited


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


class Workshop(Finite):
    """Three machines wear through five conditions, and a mechanic does one thing a day.

    The state is the conditions and the spares. The actions are to wait, to buy a spare, and to
    renew machine 0, 1 or 2 with one, which loses its day's output. An action that cannot be done
    is masked, and wastes a fee if it is taken all the same.
    """

    OUTPUT = 1.0, 0.9, 0.7, 0.4, -0.5
    WORTH = 1.0, 1.5, 2.0
    WEAR = 0.1, 0.15, 0.2
    SHELF = 2
    start = 0, 0, 0, 1

    def __init__(self):
        self.observation_space = MultiDiscrete([5, 5, 5, self.SHELF + 1])
        self.action_space = Discrete(5)

    @classmethod
    def action_mask(cls, state):
        *conditions, spares = state
        return np.int8([1, spares < cls.SHELF, *(spares > 0 and worn > 0 for worn in conditions)])

    @classmethod
    @cache
    def outcomes(cls, state, action):
        if not cls.action_mask(state)[action]:
            return [(p, after, reward - 1) for p, after, reward in cls.outcomes(state, 0)]
        *conditions, spares = state
        reward = -2.0 * (action == 1) - 0.05 * spares
        futures = []
        for machine, worn in enumerate(conditions):
            if action == 2 + machine:
                futures.append([(1.0, 0)])
            else:
                reward += cls.WORTH[machine] * cls.OUTPUT[worn]
                wear = cls.WEAR[machine]
                futures.append([(1 - wear, worn), (wear, min(worn + 1, 4))])
        spares += (action == 1) - (action > 1)
        return [
            (math.prod(p for p, _ in future), (*(worn for _, worn in future), spares), reward)
            for future in itertools.product(*futures)
        ]


class Rover(Plant):
    """Park a two-wheeled robot at the origin. Each wheel goes backwards, stands or goes forwards.

    The observation is the position and the heading's cosine and sine.
    """

    def __init__(self):
        self.observation_space = Box(-np.inf, np.inf, (4,))
        self.action_space = MultiDiscrete([3, 3])

    def start(self):
        return *self.np_random.uniform(-1, 1, 2).tolist(), self.np_random.uniform(0, 2 * math.pi)

    def advance(self, action):
        x, y, heading = self.state
        left, right = ((int(wheel) - 1) * self.np_random.normal(1, 0.1) for wheel in action)
        heading += 0.15 * (right - left)
        x += 0.03 * (left + right) * math.cos(heading)
        y += 0.03 * (left + right) * math.sin(heading)
        return (x, y, heading), -math.hypot(x, y) - 0.01 * (abs(left) + abs(right))

    def observe(self):
        x, y, heading = self.state
        return np.float32([x, y, math.cos(heading), math.sin(heading)])


def turn_and_drive(observation):
    """Point whichever end is nearer at the origin, and drive that way."""
    x, y, cosine, sine = observation
    if math.hypot(x, y) < 0.035:
        return np.array([1, 1])
    ahead, to_left = -x * cosine - y * sine, x * sine - y * cosine
    way = 1 if ahead > 0 else -1
    bearing = math.atan2(way * to_left, way * ahead)
    turn = 1 if bearing > 0 else -1
    if abs(bearing) > 0.8:
        return np.array([1 - turn, 1 + turn])
    if abs(bearing) > 0.4:
        return np.array([1 + (way - turn) // 2, 1 + (way + turn) // 2])
    return np.array([1 + way, 1 + way])


HELD_OUT = [
    Task("PumpStation", PumpStation, -263, 10_000, hysteresis),
    tabular("Workshop", limited(Workshop, 200), 702, 15_000),
    Task("Rover", limited(Rover, 60), -11.3, 5_000, turn_and_drive),
]
"""Each threshold is 95% of the way from random actions to the rule."""
