"""Stock keeping: held-out tasks. Do not develop on them."""

from functools import cache

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete
from scipy.special import ndtr

from ...plants import Plant, clip
from ...task import Task, limited
from ..common import box, reading, threshold
from ..drawn import Tabular, coin, optimum


class Changeover(Tabular):
    """Make three paints to stock on one line, which loses a step whenever its colour changes.

    Unmet demand is lost. Observation: the three stocks, and the colour that the line is set for.
    Action: a colour to make or change to, masked if its bin is full, or else to stand idle.
    Reward: sales less the costs of holding and of changing colour.
    """

    SIZES = (7, 7, 7, 3)
    ACTIONS = range(4)
    DEMAND = tuple(coin(p) for p in (0.3, 0.2, 0.12))
    MARGINS = (20, 30, 45)

    def __init__(self):
        self.observation_space = MultiDiscrete(self.SIZES)
        self.action_space = Discrete(4)

    @staticmethod
    def allowed(state):
        return np.int8([*(cans < 6 for cans in state[:3]), True])

    def info(self):
        return {"action_mask": self.allowed(self.state)}

    def start(self):
        return self.np_random.integers([5, 5, 5, 3])

    @classmethod
    def odds(cls, state, action):
        return cls.DEMAND

    @classmethod
    def move(cls, state, action, *demand):
        *stocks, colour = state
        reward = 0.0
        if action == colour:
            stocks[colour] = min(stocks[colour] + 1, 6)
        elif action < 3:
            colour = action
            reward -= 12
        for paint, asked in enumerate(demand):
            sold = min(stocks[paint], asked)
            stocks[paint] -= sold
            reward += cls.MARGINS[paint] * sold - 0.3 * stocks[paint]
        return (*stocks, colour), reward, False


class GasCavern(Plant):
    """Buy gas into a cavern and sell it back, against a price that reverts to its mean.

    A fuller cavern fills more slowly and empties faster. Each trade moves the price paid.
    Observation: stock (GWh), and price (euros/MWh). Action: the share of the greatest rate
    of withdrawal (negative) or injection. Reward: the day's cash in thousands of euros.
    """

    def __init__(self):
        self.observation_space = box([0, 5], [200, 55])
        self.action_space = box([-1], [1])

    @staticmethod
    def trade(stock, price, share):
        """The stock after a trade, and the cash that it brings."""
        rate = np.where(share > 0, 24 - 0.06 * stock, 15 + 0.1 * stock)
        bought = np.clip(share * rate, -stock, 200 - stock)
        fees = 0.5 * abs(bought) + 0.08 * bought**2 + 0.02 * stock
        return stock + bought, -price * bought - fees

    @staticmethod
    def forecast(price):
        return price + 0.12 * (30 - price)

    def start(self):
        return self.np_random.uniform([0, 20], [100, 40])

    def advance(self, action):
        stock, price = self.state
        stock, cash = self.trade(stock, price, clip(action[0], -1, 1))
        return (stock, clip(self.np_random.normal(self.forecast(price), 3.5), 5, 55)), cash

    def observe(self):
        return reading(self.observation_space, *self.state)


@cache
def cavern_table():
    """Value iteration on a grid of 2 GWh by half a euro, with stock interpolated."""
    prices = np.linspace(5, 55, 101)
    shares = np.linspace(-1, 1, 21)
    edges = np.r_[-np.inf, prices[1:] - 0.25, np.inf]
    odds = np.diff(ndtr((edges - GasCavern.forecast(prices)[:, None]) / 3.5))
    after, cash = GasCavern.trade(2.0 * np.arange(101)[:, None, None], prices, shares[:, None])
    below = np.minimum(after[..., 0] // 2, 99).astype(int)
    weight = after / 2 - below[..., None]
    value = np.zeros((101, 101))
    for _ in range(200):
        ahead = 0.99 * value @ odds.T
        worth = cash + (1 - weight) * ahead[below] + weight * ahead[below + 1]
        value = worth.max(1)
    return shares[worth.argmax(1)]


def cavern_rule(obs):
    stock, price = obs.tolist()
    return np.float32([cavern_table()[round(stock / 2), round(2 * (price - 5))]])


STOCK = [
    Task(
        "Changeover",
        limited(Changeover, 200),
        threshold(242.6, 2736.6),
        15_000,
        optimum(Changeover),
    ),
    Task("GasCavern", limited(GasCavern, 250), threshold(-4739.1, 6515.1), 6_000, cavern_rule),
]
