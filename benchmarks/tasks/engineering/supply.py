"""Stock keeping with several sources or sites, each with an exact optimum."""

import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiDiscrete

from ..task import Task, limited
from .common import box, threshold
from .drawn import Tabular, coin, grid, optimum, poisson


class TwoSuppliers(Tabular):
    """Buy a part from a cheap, slow supplier who has outages, or from a dear, prompt one.

    Cheap orders arrive two steps later, and are void during an outage. Prompt orders arrive
    before the day's demand. Unmet demand is lost, as is stock beyond the shelf's 14 places.
    Observation: stock, the two cheap orders under way, and whether there is an outage.
    Action: units from each supplier. Reward: sales less purchases and holding costs.
    """

    SIZES = (15, 4, 4, 2)
    ACTIONS = grid((4, 4))
    DEMAND = poisson(1.8, 6)

    def __init__(self):
        self.observation_space = MultiDiscrete(self.SIZES)
        self.action_space = MultiDiscrete([4, 4])

    def start(self):
        return self.np_random.integers([7, 3, 3, 1])

    @classmethod
    def odds(cls, state, action):
        return [cls.DEMAND, coin(0.15 if state[3] else 0.03)]

    @staticmethod
    def move(state, action, demand, flip):
        stock, due, later, outage = state
        cheap, prompt = 0 if outage else action[0], action[1]
        stock = min(stock + due + prompt, 14)
        sold = min(stock, demand)
        reward = 15 * sold - 4 * cheap - 8 * prompt - 0.6 * (stock - sold)
        return (stock - sold, later, cheap, outage ^ flip), reward, False


class RentalDepots(Tabular):
    """Move trailers overnight between two depots, as one-way rentals pile them up at one.

    There are twelve trailers, and each rental comes back the next day. Those from the town
    end at the port; those from the port come back there. A transfer has a fixed cost.
    Observation: trailers in town, and the day of the week (weekends are busy in town).
    Action: bring 0 to 6 trailers to town, masked by what the port holds.
    Reward: rental income less transfer and parking costs.
    """

    SIZES = (13, 7)
    ACTIONS = range(7)
    TOWN = tuple(poisson(mean, 8) for mean in (0.6, 0.6, 0.6, 0.8, 1.5, 3.5, 2.5))
    PORT = tuple(poisson(mean, 10) for mean in (6, 6, 6, 6, 5, 1, 1))

    def __init__(self):
        self.observation_space = Dict({"in_town": box([0], [12]), "weekday": Discrete(7)})
        self.action_space = Discrete(7)

    def observe(self):
        return {"in_town": np.float32([self.state[0]]), "weekday": self.state[1]}

    @staticmethod
    def decode(obs):
        return int(obs["in_town"][0]), int(obs["weekday"])

    @staticmethod
    def allowed(state):
        return np.arange(7) <= 12 - state[0]

    def action_masks(self):
        return self.allowed(self.state)

    def start(self):
        return self.np_random.integers(self.SIZES)

    @classmethod
    def odds(cls, state, action):
        return [cls.TOWN[state[1]], cls.PORT[state[1]]]

    @staticmethod
    def move(state, action, town_demand, port_demand):
        town = min(state[0] + action, 12)
        moved, rented = town - state[0], min(town, town_demand)
        income = 60 * rented + 35 * min(12 - town, port_demand)
        cost = 40 * (moved > 0) + 5 * moved + 3 * (town - rented)
        return (town - rented, (state[1] + 1) % 7), income - cost, False


SUPPLY = [
    Task(
        "TwoSuppliers",
        limited(TwoSuppliers, 120),
        threshold(406.7, 1952.8),
        12_000,
        optimum(TwoSuppliers),
    ),
    Task(
        "RentalDepots",
        limited(RentalDepots, 140),
        threshold(9715.4, 29004.6),
        10_000,
        optimum(RentalDepots),
    ),
]
