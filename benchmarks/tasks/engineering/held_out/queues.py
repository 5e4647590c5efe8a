"""Queues and scheduling: held-out tasks. Do not develop on them."""

import math
from functools import cache

import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiDiscrete
from scipy.special import ndtr

from ...plants import Plant, clip
from ...task import Task, limited
from ..common import box, reading, threshold


class RampMeters(Plant):
    """Meter two on-ramps of a motorway of four cells, which carries less once it is jammed.

    This is the cell transmission model, with a step of 30 s and a drop in capacity above 24
    vehicles a cell. The ramps join the second and the fourth cell.
    Observation: vehicles in each cell (noisy) and on each ramp, and the upstream flow a step.
    Action: for each ramp, let in 0, 2, 4 or 6 vehicles.
    Reward: minus the vehicle hours spent, with a quarter of an hour for each one turned away.
    """

    def __init__(self):
        self.observation_space = box([0] * 6 + [8], [80] * 4 + [50, 50, 16])
        self.action_space = MultiDiscrete([4, 4])

    def start(self):
        cells = self.np_random.uniform(10, 22, 4).tolist()
        return cells, self.np_random.uniform(0, 10, 2).tolist(), self.np_random.uniform(10, 14)

    def advance(self, action):
        cells, ramps, upstream = self.state
        rng = self.np_random
        coming = max(rng.normal(upstream, 1), 0)
        offered = [coming, *(0.8 * n if n <= 24 else 15.0 for n in cells)]
        cells, ramps = list(cells), list(ramps)
        room = [0.4 * (80 - n) for n in cells] + [math.inf]
        refused = max(coming - room[0], 0)
        for ramp, cell in enumerate((1, 3)):
            joining = min(2 * int(action[ramp]), ramps[ramp], room[cell])
            room[cell] -= joining
            cells[cell] += joining
            waiting = ramps[ramp] - joining + rng.poisson(2.6)
            refused += max(waiting - 50, 0)
            ramps[ramp] = min(waiting, 50)
        flows = list(map(min, offered, room))
        cells = [n + flows[i] - flows[i + 1] for i, n in enumerate(cells)]
        upstream = clip(upstream + 0.05 * (12.5 - upstream) + rng.normal(0, 0.5), 8, 16)
        return (cells, ramps, upstream), -(sum(cells) + sum(ramps)) / 120 - 0.25 * refused

    def observe(self):
        cells, ramps, upstream = self.state
        return reading(self.observation_space, *self.np_random.normal(cells, 0.2), *ramps, upstream)


def meter_rule(obs, first=26.2, second=23.6, relief=0.3, balance=0.05):
    """Fill each merge up to a limit, and hold the first ramp back for the sake of the second."""
    *cells, near, far, _ = obs.tolist()
    flows = [0.8 * n if n <= 24 else 15.0 for n in cells]
    limit = min(first - relief * max(cells[3] - 24, 0) + balance * (near - far), second)
    spare = [aim - cells[i] - flows[i - 1] + flows[i] for i, aim in ((1, limit), (3, second))]
    return np.array([int(clip(room // 2, 0, 3)) for room in spare])


class Streaming(Plant):
    """Choose the bit rate of each two-second piece of a video, so that its buffer never runs dry.

    The link's speed wanders, and the player holds 20 s at most.
    Observation: the buffer (s), the last download's speed (kbit/s), and the last choice.
    Action: one of five bit rates. Reward: quality, less its change and the seconds of stalling.
    """

    RATES = np.array([300, 750, 1200, 1850, 2850])
    QUALITY = np.log(RATES / 300)
    SPREAD = 0.25

    def __init__(self):
        self.observation_space = Dict(
            {"buffer": box([0], [20]), "last": Discrete(5), "speed": box([200], [12000])}
        )
        self.action_space = Discrete(5)

    @classmethod
    def download(cls, buffer, speed, choice):
        """The buffer after a download, and the piece's quality less the cost of stalling."""
        left = buffer - 2 * cls.RATES[choice] / speed
        return np.clip(left + 2, 2, 20), cls.QUALITY[choice] + 3 * np.minimum(left, 0)

    @staticmethod
    def forecast(speed):
        """The mean logarithm of the next speed."""
        return 0.9 * np.log(speed) + 0.1 * math.log(1800)

    def start(self):
        return 4.0, self.np_random.uniform(800, 4000), 0

    def advance(self, action):
        buffer, speed, last = self.state
        speed = clip(self.np_random.lognormal(self.forecast(speed), self.SPREAD), 200, 12000)
        buffer, reward = self.download(buffer, speed, int(action))
        return (buffer, speed, int(action)), reward - abs(self.QUALITY[action] - self.QUALITY[last])

    def observe(self):
        buffer, speed, last = self.state
        return {"buffer": np.float32([buffer]), "last": last, "speed": np.float32([speed])}


SPEEDS = np.geomspace(200, 12000, 61)


@cache
def streaming_table():
    """Value iteration over the last choice, the buffer in tenths of a second, and `SPEEDS`."""
    edges = np.r_[-np.inf, np.log(SPEEDS[1:] * SPEEDS[:-1]) / 2, np.inf]
    odds = np.diff(ndtr((edges - Streaming.forecast(SPEEDS)[:, None]) / Streaming.SPREAD))
    choice = np.arange(5)[:, None, None]
    after, reward = Streaming.download(np.arange(201)[:, None] / 10, SPEEDS, choice)
    after = np.rint(10 * after).astype(int)
    change = abs(Streaming.QUALITY[:, None] - Streaming.QUALITY)[..., None, None]
    value = np.zeros(after.shape)
    for _ in range(150):
        worth = (reward + 0.99 * value[choice, after, np.arange(len(SPEEDS))]) @ odds.T - change
        value = worth.max(1)
    return worth.argmax(1)


def streaming_rule(obs):
    speed = abs(SPEEDS - obs["speed"]).argmin()
    return int(streaming_table()[obs["last"], round(10 * float(obs["buffer"][0])), speed])


QUEUES = [
    Task("RampMeters", limited(RampMeters, 120), threshold(-215.9, -98.2), 15_000, meter_rule),
    Task("Streaming", limited(Streaming, 150), threshold(-28.1, 245.7), 5_000, streaming_rule),
]
