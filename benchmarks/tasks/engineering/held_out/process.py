"""Process control: held-out tasks. Do not develop on them."""

import math

import numpy as np
from gymnasium.spaces import MultiBinary

from ...plants import Plant, clip
from ...task import Task, limited
from ..common import box, reading, threshold


class Column(Plant):
    """Split a binary feed into products of 90% purity in an eight-stage distillation column.

    The feed enters the fourth stage, and its rate and composition change now and then.
    Observation: the light fraction on each stage from the bottom up (noisy), the feed's rate
    (kmol/min) and its light fraction. Action: reflux and distillate in kmol/min.
    Reward: minus the products' distances from their purities, and the cost of steam.
    """

    HOLDUPS = np.array([3.0, 1, 1, 1, 1, 1, 1, 3.0])
    VOLATILITY = 2.5

    def __init__(self):
        self.observation_space = box([0] * 8 + [0.8, 0.35], [1] * 8 + [1.2, 0.65])
        self.action_space = box([0.4, 0.2], [2.5, 0.78])

    def draw_feed(self):
        return self.np_random.uniform([0.8, 0.35], [1.2, 0.65])

    def start(self):
        return np.linspace(*self.np_random.uniform([0.05, 0.8], [0.2, 0.95]), 8), self.draw_feed()

    def advance(self, action):
        light, feed = self.state
        reflux = clip(action[0], 0.4, 2.5)
        distillate = clip(action[1], 0.2, 0.78)
        boilup = reflux + distillate
        falling = reflux + feed[0] * (np.arange(1, 8) <= 3)
        for _ in range(10):
            vapour = self.VOLATILITY * light / (1 + (self.VOLATILITY - 1) * light)
            rising = boilup * vapour[:-1] - falling * light[1:]
            gain = np.zeros(8)
            gain[1:] += rising
            gain[:-1] -= rising
            gain[0] -= (feed[0] - distillate) * light[0]
            gain[3] += feed[0] * feed[1]
            gain[7] -= distillate * light[7]
            light = light + 0.1 * gain / self.HOLDUPS
        cost = 10 * (abs(light[0] - 0.1) + abs(light[7] - 0.9)) + 0.05 * boilup
        if self.np_random.random() < 0.04:
            feed = self.draw_feed()
        return (light, feed), -cost

    def observe(self):
        light, feed = self.state
        return reading(self.observation_space, *self.np_random.normal(light, 0.002), *feed)


def column_rule(obs, ratio=1.02, purity=17.9, balance=7.19, inner=0.524, middle=0.47):
    """Feed the mass balance forward. Correct the split by distillate, and purity by reflux."""
    rate, share = obs[8:]
    bottom = obs[0] - 0.1
    top = 0.9 - obs[7]
    reflux = ratio * rate + purity * (bottom + top)
    distillate = rate * (share - 0.1) / 0.8 + balance * (bottom - top)
    distillate += inner * (obs[1:7].mean() - middle)
    return np.float32([clip(reflux, 0.4, 2.5), clip(distillate, 0.2, 0.78)])


class Aeration(Plant):
    """Rid sewage of nitrogen by turning a basin's air on and off, for ever.

    With oxygen, ammonium becomes nitrate. Without it, nitrate leaves as gas, and faster if
    methanol is dosed. A step is ten minutes, and the score is that of the first 1,000.
    Observation: ammonium, nitrate and oxygen (mg/L, noisy), the load (mg/L a step), and
    whether the blower ran last. Action: the blower and the methanol pump.
    Reward: minus the costs of discharge, power, methanol, and starting the blower.
    """

    def __init__(self):
        self.observation_space = box([0, 0, 0, 0.1, 0], [40, 40, 6, 0.7, 1])
        self.action_space = MultiBinary(2)

    def start(self):
        return *self.np_random.uniform([1, 1, 0, 0.25], [6, 8, 2, 0.55]).tolist(), 0

    def advance(self, action):
        ammonium, nitrate, oxygen, load, ran = self.state
        blower, methanol = map(int, action)
        oxygen = max(oxygen + 0.6 * blower * (5 - oxygen) - 0.4 * oxygen - 0.7, 0.0)
        nitrified = 1.5 * ammonium / (1.5 + ammonium) * oxygen / (0.5 + oxygen)
        removed = (0.7 + 0.8 * methanol) * nitrate / (1.5 + nitrate) * math.exp(-oxygen / 0.4)
        ammonium += load - nitrified - 0.015 * ammonium
        nitrate += nitrified - removed - 0.015 * nitrate
        load = clip(load + 0.03 * (0.4 - load) + self.np_random.normal(0, 0.03), 0.1, 0.7)
        cost = 0.3 * ammonium + 0.15 * nitrate + 0.5 * blower + 0.25 * methanol
        return (ammonium, nitrate, oxygen, load, blower), -cost - 1.5 * (blower > ran)

    def observe(self):
        noise = self.np_random.normal(0, [0.08, 0.1, 0.04, 0, 0])
        return reading(self.observation_space, *(noise + self.state))


def aeration_rule(obs, on=1.71, off=0.0356, slope=0.349, busy=0.694, dose=0.798, anoxic=1.36):
    """Hold ammonium in a band that rises with nitrate and load. Dose only without air."""
    ammonium, nitrate, oxygen, load, ran = obs.tolist()
    blower = ammonium > (off if ran else on) + slope * nitrate + busy * load
    return np.int8([blower, not blower and oxygen < anoxic and nitrate > dose])


PROCESS = [
    Task("Column", limited(Column, 100), threshold(-115.4, -11.2), 12_000, column_rule),
    Task("Aeration", Aeration, threshold(-2377.7, -1441.0), 8_000, aeration_rule),
]
