"""Tabular posterior sampling (PSRL; Strens, 2000, and Osband, Russo and Van Roy, 2013)."""

from collections import Counter

import numpy as np
from gymnasium import spaces
from scipy import sparse

from eigenrl import TabularMDP, solve
from eigenrl.core.seeds import spawn_seeds


def sizes_of(space):
    """The number of values in each column of a finite space, or None for any other."""
    if isinstance(space, spaces.Tuple):
        return [part.n for part in space]
    return [space.n] if isinstance(space, spaces.Discrete) else getattr(space, "nvec", None)


class PosteriorSampling:
    """Follows the optimal policy of a model drawn from the posterior, and predicts by the counts.

    The transitions' prior is a sparse Dirichlet: a draw puts its mass on one seen state, or on
    ending. Rewards are normal, with a prior whose scale comes from those seen. Masks are obeyed.
    It draws again whenever a pair's count doubles, so that it never waits in a loop.
    """

    PRIOR = 0.03
    """The prior's worth in samples. More explores for longer; less can settle too early."""
    ENDING = 0.1
    """The prior chance that a step ends the episode."""
    PERIOD = 25
    """The most steps between draws. Fewer follow the evidence sooner; more explore deeper."""

    def __init__(self, env, gamma, seed):
        env_seed, own_seed = spawn_seeds(seed, 2)
        self.env, self.gamma, self.rng = env, gamma, np.random.default_rng(own_seed)
        self.sizes = sizes_of(env.observation_space)
        self.n_states = int(np.prod(self.sizes))
        shape = self.n_states, env.action_space.n
        self.tries, self.sums, self.squares = np.zeros((3, *shape))
        self.offered = np.ones(shape, dtype=bool)
        self.seen = np.zeros(self.n_states, dtype=bool)
        self.outcomes = Counter()  # By (pair, next state), where `n_states` stands for ending.
        self.steps_left = 0
        self.state = self.visit(*env.reset(seed=env_seed))

    def visit(self, observation, info):
        state = int(np.ravel_multi_index(np.atleast_1d(observation), self.sizes))
        self.seen[state] = True
        self.offered[state] = info.get("action_mask", True)
        return state

    def learn(self, steps):
        for _ in range(steps):
            if self.steps_left == 0:
                self.explorer, self.steps_left = self.draw_policy(), self.PERIOD
            state, action = self.state, int(self.explorer[self.state])
            if not self.offered[state, action]:
                action = int(self.rng.choice(np.flatnonzero(self.offered[state])))
            observation, reward, terminated, truncated, info = self.env.step(action)
            after = self.n_states if terminated else self.visit(observation, info)
            self.outcomes[state * self.tries.shape[1] + action, after] += 1
            self.tries[state, action] += 1
            self.sums[state, action] += reward
            self.squares[state, action] += reward**2
            doubled = int(self.tries[state, action]).bit_count() == 1
            self.steps_left = 0 if doubled else self.steps_left - 1
            self.state = self.visit(*self.env.reset()) if terminated or truncated else after
        self.policy = self.best_policy()
        return self

    def predict(self, observations, deterministic=True):
        columns = observations if isinstance(observations, tuple) else observations.T
        return self.policy[np.ravel_multi_index(np.atleast_2d(columns), self.sizes)], None

    def draw_policy(self):
        tried = self.tries > 0
        means = self.sums / np.maximum(self.tries, 1)
        centre, scale = (np.median(means[tried]), means[tried].std()) if tried.any() else (0, 0)
        weight = self.tries + self.PRIOR
        scatter = np.maximum(self.squares - self.sums * means, 0) + self.PRIOR * (scale or 1) ** 2
        rewards = self.rng.normal(np.where(tried, means, centre), np.sqrt(scatter) / weight)
        if scale:
            rewards = np.minimum(rewards, means[tried].max())
        guesses = self.rng.choice(np.flatnonzero(self.seen), tried.size)
        guesses[self.rng.random(tried.size) < self.ENDING] = self.n_states
        prior = self.matrix(np.arange(tried.size), guesses, np.full(tried.size, self.PRIOR))
        weights = self.counts() + prior
        weights.data = self.rng.gamma(weights.data) + 1e-100  # A tiny shape can draw a zero.
        return self.plan(weights, np.where(self.offered, rewards, -np.inf))

    def best_policy(self):
        """Plan on the counts. A state where nothing was tried ends, on the worst reward seen."""
        untried = self.tries == 0
        means = self.sums / np.maximum(self.tries, 1)
        unknown = untried.all(axis=1, keepdims=True) & self.offered
        rewards = np.where(untried, np.where(unknown, means.min(), -np.inf), means)
        pairs = np.flatnonzero(untried)
        ends = self.matrix(pairs, np.full(len(pairs), self.n_states), np.ones(len(pairs)))
        return self.plan(self.counts() + ends, rewards)

    def counts(self):
        pairs, afters = np.array(list(self.outcomes), dtype=int).reshape(-1, 2).T
        return self.matrix(pairs, afters, np.fromiter(self.outcomes.values(), float))

    def matrix(self, pairs, afters, weights):
        return sparse.csr_array((weights, (pairs, afters)), (self.tries.size, self.n_states + 1))

    def plan(self, weights, rewards):
        chances = sparse.diags_array(1 / weights.sum(axis=1)) @ weights
        ends = chances[:, [-1]].toarray().reshape(rewards.shape)
        return solve(TabularMDP(chances[:, :-1], rewards, ends), self.gamma).policy
