"""Stock keeping: tasks whose rules see only the observation."""

import itertools
import math
from functools import cache

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from ..exact import Finite
from ..plants import clip
from ..registered import tabular
from ..task import Task, limited
from .common import box, reading, threshold
from .drawn import Tabular, grid, optimum, poisson


class Platelets(Tabular):
    """Order platelets that keep three days; the oldest go first, and weekends are quiet."""

    SIZES = (7, 7, 7, 7)  # weekday, units with 1, 2 and 3 days left
    ACTIONS = range(7)
    DEMAND = tuple(poisson(m, 9) for m in (3.5, 3, 3, 3, 4, 1, 1))

    def __init__(self):
        self.observation_space = MultiDiscrete(self.SIZES)
        self.action_space = Discrete(7)

    def start(self):
        return self.np_random.integers([7, 2, 3, 5])

    @classmethod
    def odds(cls, s, a):
        return [cls.DEMAND[s[0]]]

    @staticmethod
    def move(s, order, demand):
        left = []
        for units in s[1:]:
            left.append(max(units - demand, 0))
            demand = max(demand - units, 0)
        cost = 50 * order + 300 * demand + 150 * left[0] + 10 * (left[1] + left[2])
        return ((s[0] + 1) % 7, left[1], left[2], order), -cost, False


class SharedTruck(Tabular):
    """Restock two products in lots of three. A truck costs 12, whatever it carries."""

    SIZES = (13, 13)
    ACTIONS = grid((4, 4))
    DEMAND = (poisson(1.6, 6), poisson(0.8, 4))

    def __init__(self):
        self.observation_space = box([0, 0], [12, 12])
        self.action_space = MultiDiscrete([4, 4])

    def start(self):
        return self.np_random.integers(0, 9, 2)

    @classmethod
    def odds(cls, s, a):
        return cls.DEMAND

    @staticmethod
    def move(s, lots, *demand):
        reward, after = -12.0 * any(lots), []
        products = zip(s, lots, demand, (8, 14), (2, 4), (0.3, 0.6), strict=True)
        for stock, n, d, price, cost, keep in products:
            stock = min(stock + 3 * n, 12)  # what does not fit on the shelf is lost
            after.append(max(stock - d, 0))
            reward += price * min(stock, d) - 3 * n * cost - keep * after[-1]
        return tuple(after), reward, False


class Markdown(Tabular):
    """Sell a season's coats in 20 weeks. A price, once cut, cannot go up again."""

    PRICES = (120, 100, 80, 60, 40)
    SIZES = (21, 41, 5)  # weeks left, coats, price step
    ACTIONS = range(5)
    DEMAND = tuple(poisson(m, 9) for m in (0.6, 1.05, 1.7, 2.6, 3.8))

    def __init__(self):
        self.observation_space = box([0, 0, 40], [20, 40, 120])
        self.action_space = Discrete(5)

    def observe(self):
        return np.float32([*self.state[:2], self.PRICES[self.state[2]]])

    @staticmethod
    def decode(obs):
        return int(obs[0]), int(obs[1]), (120 - int(obs[2])) // 20

    @staticmethod
    def allowed(s):
        return np.arange(5) >= s[2]

    def action_masks(self):
        return self.allowed(self.state)

    def start(self):
        return 20, self.np_random.integers(15, 41), 0

    @classmethod
    def odds(cls, s, a):
        return [cls.DEMAND[max(a, s[2])]]

    @classmethod
    def move(cls, s, a, demand):
        a, sold = max(a, s[2]), min(demand, s[1])
        weeks, coats = max(s[0] - 1, 0), s[1] - sold
        reward = cls.PRICES[a] * sold - 0.5 * coats - 15 * coats * (weeks == 0)
        return (weeks, coats, a), reward, weeks == 0 or coats == 0


class BranchCash(gym.Env):
    """Ship cash (thousands) to or from a branch whose daily flow is heavy-tailed.

    The carrier charges per trip and ignores requests under 20. Paydays drain the vault.
    """

    def __init__(self):
        # cash, days to payday, yesterday's net flow, customers
        self.observation_space = box([0, 0, -150, 0], [500, 9, 150, 400])
        self.action_space = box([-150], [150])

    def observe(self):
        visits = self.np_random.poisson(200)
        return reading(self.observation_space, self.cash, self.days, self.flow, visits)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cash, self.flow = self.np_random.uniform(30, 200), 0.0
        self.days = int(self.np_random.integers(10))
        return self.observe(), {}

    def step(self, action):
        ship = clip(action[0], -150, 150)
        ship = ship if abs(ship) >= 20 else 0.0
        self.flow = clip(-4 - 50 * (self.days == 0) + 8 * self.np_random.standard_t(3), -150, 150)
        cash = clip(self.cash + ship, 0, 500) + self.flow
        self.cash, self.days = clip(cash, 0, 500), (self.days - 1) % 10
        cost = 3.0 * (ship != 0) + 0.02 * self.cash + 0.4 * max(-cash, 0)
        return self.observe(), -cost, False, False, {}


@cache
def cash_table():
    """Value iteration with the cash rounded to whole thousands."""
    cash, noise = np.arange(501), np.arange(-200, 201)
    p = (1 + (noise / 8) ** 2 / 3) ** -2.0
    p /= p.sum()
    ship = cash[None] - cash[:, None]
    fee = np.where(ship == 0, 0, np.where((abs(ship) >= 20) & (abs(ship) <= 150), 3.0, np.inf))
    raw = [cash[:, None] + np.clip(noise - 4 - pay, -150, 150) for pay in (0, 50)]
    after = [r.clip(0, 500) for r in raw]
    cost = [(0.02 * a + 0.4 * (-r).clip(0)) @ p for a, r in zip(after, raw, strict=True)]
    value, table = np.zeros(501), np.zeros((10, 501))
    for day in list(range(10)) * 15:
        q = fee + cost[day == 0] + 0.99 * value[after[day == 0]] @ p
        value, table[day] = q.min(1), q.argmin(1) - cash
    return table


def cash_rule(o):
    return np.float32([cash_table()[int(o[1]), round(float(o[0]))]])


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


STOCK = [
    Task(
        "Platelets",
        limited(Platelets, 140),
        threshold(-52378.0, -31973.7),
        12_000,
        optimum(Platelets),
    ),
    Task(
        "SharedTruck",
        limited(SharedTruck, 100),
        threshold(-2353.2, 1155.1),
        10_000,
        optimum(SharedTruck),
    ),
    Task("Markdown", limited(Markdown, 50), threshold(1261.0, 2243.8), 10_000, optimum(Markdown)),
    Task("BranchCash", limited(BranchCash, 120), threshold(-866.5, -161.6), 12_000, cash_rule),
    tabular("Workshop", limited(Workshop, 200), 702, 15_000),
]
