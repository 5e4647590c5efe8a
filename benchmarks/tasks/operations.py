"""A stock room and a dispatcher, each with an exact optimum."""

import itertools
import math
from functools import cache

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete
from scipy.stats import binom

from .exact import Finite
from .registered import tabular
from .task import limited


class Inventory(Finite):
    """Order up to 5 units a day, which come after two more days. Unmet demand is lost.

    The state is (on hand, due tomorrow, due the day after). A sale earns 4; a unit costs 2 to buy
    and 0.2 a night to keep, and an order costs 1. What the shelf cannot hold is thrown away.
    """

    SHELF = 15
    DEMAND = tuple(binom.pmf(range(9), 8, 0.3).tolist())
    start = 6, 0, 0

    def __init__(self):
        self.observation_space = MultiDiscrete([self.SHELF + 1, 6, 6])
        self.action_space = Discrete(6)

    @classmethod
    @cache
    def outcomes(cls, state, order):
        stock, sooner, later = state
        found = []
        for demand, probability in enumerate(cls.DEMAND):
            left = max(stock - demand, 0)
            profit = 4 * (stock - left) - 0.2 * left - 2 * order - (order > 0)
            found.append((probability, (min(left + sooner, cls.SHELF), later, order), profit))
        return found


class Routing(Finite):
    """Send each arriving job to one of three queues, whose servers differ in speed.

    The state is the queues' lengths. A job costs 0.1 for each step that it stays, and 3 if it is
    lost to a full queue.
    """

    ROOM = 7
    ARRIVAL = 0.8
    SERVICE = 0.55, 0.3, 0.1
    start = 0, 0, 0

    def __init__(self):
        self.observation_space = MultiDiscrete([self.ROOM + 1] * 3)
        self.action_space = Discrete(3)

    @classmethod
    @cache
    def outcomes(cls, state, queue):
        found = []
        for events in itertools.product((0, 1), repeat=4):
            chances = zip(events, (cls.ARRIVAL, *cls.SERVICE), strict=True)
            probability = math.prod(p if happens else 1 - p for happens, p in chances)
            arrives, *served = events
            lengths = [max(n - done, 0) for n, done in zip(state, served, strict=True)]
            lost = arrives and lengths[queue] == cls.ROOM
            lengths[queue] += arrives - lost
            found.append((probability, tuple(lengths), -0.1 * sum(lengths) - 3 * lost))
        return found


def order_up_to(level):
    return lambda observation: int(np.clip(level - np.sum(observation), 0, 5))


def shortest_queue(observation):
    return int(np.argmin(observation))


INVENTORY = tabular("Inventory", limited(Inventory, 100), 321, 10_000)
ROUTING = tabular("Routing", limited(Routing, 200), -79, 10_000)
