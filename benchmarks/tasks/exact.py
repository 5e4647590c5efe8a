"""Finite tasks: an environment made from its outcomes, and scores and optima without sampling."""

import itertools
from functools import cache
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from eigenrl import TabularMDP, solve
from eigenrl.experiments.evaluation import horizon_of

from .task import choices


class Finite(gym.Env):
    """A task that never ends, on `MultiDiscrete` states, which agents can only sample.

    A subclass sets the spaces and `start`, and lists `(probability, next state, reward)` in
    `outcomes(state, action)`. If it has `action_mask(state)`, the mask is put in `info`.
    """

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.start
        return np.array(self.state), self._info()

    def step(self, action):
        draw = self.np_random.random()
        for outcome in self.outcomes(self.state, int(action)):
            draw -= outcome[0]
            if draw < 0:
                break
        _, self.state, reward = outcome
        return np.array(self.state), float(reward), False, False, self._info()

    def _info(self):
        return {"action_mask": self.action_mask(self.state)} if hasattr(self, "action_mask") else {}

    def enumerate(self):
        """Return the states, and the model in which they are numbered in that order."""
        states = list(itertools.product(*map(range, self.observation_space.nvec)))
        number = {state: index for index, state in enumerate(states)}
        pairs = list(itertools.product(states, range(self.action_space.n)))
        transitions, rewards = sparse.dok_array((len(pairs), len(states))), np.zeros(len(pairs))
        for row, pair in enumerate(pairs):
            for probability, after, reward in self.outcomes(*pair):
                transitions[row, number[after]] += probability
                rewards[row] += probability * reward
        start = np.arange(len(states)) == number[self.start]
        return states, TabularMDP(
            transitions.tocsr(), rewards.reshape(len(states), -1), start=start
        )


class Table(NamedTuple):
    env: gym.Env
    states: list
    mdp: TabularMDP
    masks: np.ndarray | None


@cache
def table(make):
    env = make()
    inner = env.unwrapped
    if isinstance(inner, Finite):
        states, mdp = inner.enumerate()
    else:
        mdp = TabularMDP.from_env(env)
        states = list(range(mdp.n_states))
    masked = hasattr(inner, "action_mask")
    masks = np.array([inner.action_mask(state) for state in states], bool) if masked else None
    return Table(env, states, mdp, masks)


@cache
def solution(make, gamma):
    return solve(table(make).mdp, gamma)


def optimum(make, gamma=0.99):
    """Return the optimal policy as a function of one observation; it is solved when first asked."""

    def rule(observation):
        sizes = getattr(table(make).env.observation_space, "nvec", None)
        state = observation if sizes is None else np.ravel_multi_index(observation, sizes)
        return int(solution(make, gamma).policy[state])

    return rule


def chain(task, policy, noise):
    """Return the transitions and rewards under `policy`, mixed with random offered actions."""
    env, states, mdp, masks = table(task.make)
    offered = np.ones(mdp.rewards.shape) if masks is None else masks
    chances = noise * offered / offered.sum(axis=1, keepdims=True)
    if policy is not None:
        actions = choices(policy, env.observation_space, states, masks)
        chances[np.arange(len(states)), actions] += 1 - noise
    bounds = np.arange(0, chances.size + 1, mdp.n_actions)
    mixture = sparse.csr_array((chances.ravel(), np.arange(chances.size), bounds))
    return mixture @ mdp.transitions, mixture @ mdp.rewards.ravel()


def expected_return(task, policy, noise):
    """The expected return within the time limit."""
    transitions, rewards = chain(task, policy, noise)
    values = np.zeros(len(rewards))
    for _ in range(horizon_of(table(task.make).env)):
        values = rewards + transitions @ values
    return table(task.make).mdp.start @ values


def share_of_optimum(task, policy, noise):
    """The mean discounted value of all states, over the optimal one."""
    transitions, rewards = chain(task, policy, noise)
    values = spsolve(sparse.eye_array(len(rewards)) - task.gamma * transitions, rewards)
    return values.mean() / solution(task.make, task.gamma).values.mean()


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


def blackjack_return(task, policy, noise):
    """The expected return of Blackjack-v1, which has no table."""
    states = [(n, shown, ace) for n in range(4, 22) for shown in CARDS for ace in (0, 1)]
    actions = choices(policy or (lambda state: 0), task.make().observation_space, states)
    hits = dict(zip(states, actions, strict=True))

    @cache
    def value(total, ace, shown, dealt):
        mine = points(total, ace)
        if mine > 21:
            return -1
        hit = sum(p * value(total + c, ace or c == 1, shown, False) for c, p in CARDS.items())
        if dealt and mine == 21:  # A natural wins unless the dealer has one too.
            stay = 1 - {1: CARDS[10], 10: CARDS[1]}.get(shown, 0)
        else:
            stay = stick(mine, shown, shown == 1)
        chance = (1 - noise) * hits[mine, shown, int(mine > total)] + noise / 2
        return chance * hit + (1 - chance) * stay

    return sum(
        CARDS[a] * CARDS[b] * CARDS[shown] * value(a + b, 1 in (a, b), shown, True)
        for a in CARDS
        for b in CARDS
        for shown in CARDS
    )
