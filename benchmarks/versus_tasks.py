"""The tasks of `versus_sb3.py`, and how each is scored. The score is the same for every agent."""

import math
from dataclasses import dataclass
from functools import cache, partial

import gymnasium as gym
import numpy as np

import eigenrl
from eigenrl.core.seeds import spawn_seeds
from eigenrl.envs.registration import PENDULUM, TWO_ROOMS
from eigenrl.experiments.evaluation import Episodes, exact_return, horizon_of, tabulate

EVALUATION_SEEDS = spawn_seeds(2007, 100)


def sampled(task):
    """The mean return of 100 episodes; a policy that is plainly short is dropped after 5 or 20."""
    episodes = Episodes(task.make_env, horizon_of(task.make_env()))

    def score(policy):
        returns = np.empty(0)
        for n in 5, 20, len(EVALUATION_SEEDS):
            returns = np.append(
                returns, episodes.returns(policy, EVALUATION_SEEDS[len(returns) : n])
            )
            likely = returns.mean() + 4 * returns.std(ddof=1) / math.sqrt(n)
            possible = task.ceiling + (returns - task.ceiling).sum() / len(EVALUATION_SEEDS)
            if min(likely, possible) < task.threshold:
                break
        return returns.mean()

    return score


def exact(task):
    """The expected return within the time limit, from the table."""
    env = task.make_env()
    mdp = eigenrl.TabularMDP.from_env(env)
    return lambda policy: exact_return(mdp, horizon_of(env), tabulate(policy, mdp))


def share_of_optimum(task, gamma=0.95):
    """The mean value of all states, over the optimal one."""
    mdp = eigenrl.TabularMDP.from_env(task.make_env())
    best = eigenrl.solve(mdp, gamma).values.mean()
    return lambda policy: eigenrl.policy_values(mdp, tabulate(policy, mdp), gamma).mean() / best


CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}


def points(total, ace):
    return total + 10 if ace and total <= 11 else total


@cache
def stick(mine, total, ace):
    """The payoff of `mine` points against a dealer who holds `total`, counting aces as 1."""
    dealer = points(total, ace)
    if dealer >= 17:
        return 1 if dealer > 21 else np.sign(mine - dealer)
    return sum(p * stick(mine, total + card, ace or card == 1) for card, p in CARDS.items())


def blackjack(policy):
    """The exact expected return of Blackjack-v1, which has no table."""
    states = [(n, shown, ace) for n in range(4, 22) for shown in CARDS for ace in (0, 1)]
    hits = dict(zip(states, policy(states), strict=True))

    @cache
    def value(total, ace, shown, dealt):
        mine = points(total, ace)
        if mine > 21:
            return -1
        if hits[mine, shown, int(mine > total)]:
            return sum(p * value(total + c, ace or c == 1, shown, False) for c, p in CARDS.items())
        if dealt and mine == 21:  # A natural wins unless the dealer has one too.
            return 1 - {1: CARDS[10], 10: CARDS[1]}.get(shown, 0)
        return stick(mine, shown, shown == 1)

    return sum(
        CARDS[a] * CARDS[b] * CARDS[shown] * value(a + b, 1 in (a, b), shown, True)
        for a in CARDS
        for b in CARDS
        for shown in CARDS
    )


@dataclass(frozen=True)
class Task:
    env_id: str
    threshold: float
    budget: int  # RPI's steps.
    cap: int  # A peer's steps, unless --cap says otherwise.
    scorer: object = sampled
    ceiling: float = 1e6  # No episode returns more.

    @property
    def name(self):
        return self.env_id.removeprefix("eigenrl/")

    @property
    def make_env(self):
        return partial(gym.make, self.env_id)


TASKS = [
    Task(PENDULUM, 0, 300, 30_000, ceiling=0),
    Task(TWO_ROOMS, 0.95, 4_000, 20_000, share_of_optimum),
    Task("CartPole-v1", 475, 1_000, 50_000, ceiling=500),
    Task("MountainCar-v0", -110, 5_000, 15_000),
    Task("Acrobot-v1", -100, 3_000, 30_000),
    Task("FrozenLake8x8-v1", 0.8, 30_000, 80_000, exact),
    Task("CliffWalking-v1", -13, 1_000, 10_000, exact),
    Task("Taxi-v4", 7.5, 15_000, 50_000, exact),
    Task("Blackjack-v1", -0.06, 50_000, 50_000, lambda task: blackjack),
    Task("LunarLander-v3", 200, 10_000, 10_000),
]
