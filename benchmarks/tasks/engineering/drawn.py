"""Finite tasks whose step is a function of a few independent draws, and their optimal policies.

Unlike `exact.Finite`, these may start at random, end, and use any spaces. An optimum is that of
the discounted task, and is solved when first asked.
"""

import itertools
import math
from functools import cache

import gymnasium as gym
import numpy as np


def poisson(mean, top):
    """Probabilities of min(Poisson(mean), top)."""
    p = [math.exp(-mean) * mean**k / math.factorial(k) for k in range(top)]
    return [*p, 1.0 - sum(p)]


def coin(p):
    return [1.0 - p, p]


def grid(sizes):
    return list(itertools.product(*map(range, sizes)))


@cache
def solve(cls, gamma=0.99):
    """Value iteration over cls.move(state, action, *draws), with draws from cls.odds."""
    states = grid(cls.SIZES)
    index = {s: i for i, s in enumerate(states)}
    reward = np.full((len(states), len(cls.ACTIONS)), -np.inf)
    edges = []
    for (i, s), (j, a) in itertools.product(enumerate(states), enumerate(cls.ACTIONS)):
        if hasattr(cls, "allowed") and not cls.allowed(s)[j]:
            continue
        odds, reward[i, j], reach = cls.odds(s, a), 0.0, {}
        for draws in grid(map(len, odds)):
            p = math.prod(o[d] for o, d in zip(odds, draws, strict=True))
            after, r, done = cls.move(s, a, *draws)
            reward[i, j] += p * r
            if not done:
                reach[after] = reach.get(after, 0.0) + p
        edges += [(i * len(cls.ACTIONS) + j, index[t], p) for t, p in reach.items()]
    row, col, prob = map(np.array, zip(*edges, strict=True))
    value = np.zeros(len(states))
    for _ in range(3000):
        q = reward + gamma * np.bincount(row, prob * value[col], reward.size).reshape(reward.shape)
        change, value = q.max(1) - value, q.max(1)
        if np.ptp(change) < 1e-7:
            break
    return {s: cls.ACTIONS[j] for s, j in zip(states, q.argmax(1), strict=True)}


def optimum(cls):
    def rule(obs):
        action = solve(cls)[cls.decode(obs)]
        return np.array(action) if isinstance(action, tuple) else action

    return rule


class Tabular(gym.Env):
    """Runs the same model that solve() reads. Subclasses give start, odds and move."""

    def observe(self):
        return np.array(self.state, self.observation_space.dtype)

    @staticmethod
    def decode(obs):
        return tuple(int(x) for x in obs)

    def info(self):
        return {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = tuple(int(x) for x in self.start())
        return self.observe(), self.info()

    def step(self, action):
        a = tuple(int(x) for x in action) if self.action_space.shape else int(action)
        draws = [int(self.np_random.choice(len(p), p=p)) for p in self.odds(self.state, a)]
        self.state, reward, done = self.move(self.state, a, *draws)
        return self.observe(), float(reward), bool(done), False, self.info()
