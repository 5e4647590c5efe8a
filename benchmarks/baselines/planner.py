"""A learned ridge model, and model-predictive control by the cross-entropy method."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from eigenrl.core.seeds import spawn_seeds

COSTS = {"CartPole-v1": (0.3, 0.3, 3.0, 0.1), "InvertedPendulum-v5": (1.0, 3.0, 0.1, 0.03)}
"""Weights on the squared observation. A short plan cannot balance on the reward for surviving."""


class Shaped(gym.Wrapper):
    """Subtracts a hand-made cost from the reward: help that no other agent gets."""

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward - observation**2 @ COSTS[self.unwrapped.spec.id], *rest


def relevance_ridge(features, targets, rounds=10):
    """Ridge weights, with each output's penalty on each feature set by the evidence (MacKay)."""
    gram, columns = features.T @ features, []
    for target in targets.T:
        spread = target.std() or 1.0
        target = target / spread
        moments, precisions, noise = features.T @ target, np.ones(len(gram)), 0.01
        for _ in range(rounds):
            covariance = np.linalg.inv(gram / noise + np.diag(precisions))
            weights = covariance @ moments / noise
            determined = np.clip(1 - precisions * covariance.diagonal(), 1e-9, 1)
            precisions = np.clip(determined / (weights**2 + 1e-18), 1e-3, 1e9)
            residual = np.sum((target - features @ weights) ** 2)
            noise = max(residual / max(len(target) - determined.sum(), 1), 1e-6)
        columns.append(weights * spread)
    return np.array(columns, dtype=np.float32)


class Model:
    """The change of state and the reward, from linear, quadratic and random Fourier features.

    The chance of ending is a logistic function of the next state and its squares. Arrays hold one
    column for each sample, which is the quicker way round for the planner's small batches.
    """

    WAVES = 100
    TAIL = 10
    """The steps for which a plan's last reward and chance of ending are taken to last."""

    def __init__(self, states, actions, rewards, afters, ended, rng):
        inputs = np.vstack([states, actions])
        self.mean = inputs.mean(axis=1, keepdims=True)
        self.scale = inputs.std(axis=1, keepdims=True) + 1e-6
        size = len(inputs)
        lengths = rng.choice([0.5, 1.0, 2.0], (self.WAVES, 1)) * size**0.5
        self.frequencies = np.float32(rng.normal(size=(self.WAVES, size)) / lengths)
        self.phases = np.float32(rng.uniform(0, 2 * np.pi, (self.WAVES, 1)))
        self.pairs = np.triu_indices(size)
        features = np.vstack([self.features(states, actions), np.ones(len(rewards))])
        weights = relevance_ridge(features.T, np.vstack([afters - states, rewards]).T)
        self.weights, self.offsets = weights[:, :-1].copy(), weights[:, -1:]
        # Quadratic terms blow up far from the data, so predictions stay near it.
        margin = np.ptp(afters, axis=1, keepdims=True) / 4
        self.low = afters.min(axis=1, keepdims=True) - margin
        self.high = afters.max(axis=1, keepdims=True) + margin
        self.rewards = rewards.min() - np.ptp(rewards), rewards.max() + np.ptp(rewards)
        self.ending = None
        if 0 < ended.sum() < len(ended):
            self.ending = LogisticRegression(max_iter=1000).fit(self.with_squares(afters).T, ended)

    def features(self, states, actions):
        inputs = (np.concatenate([states, actions]) - self.mean) / self.scale
        products = inputs[self.pairs[0]] * inputs[self.pairs[1]]
        return np.concatenate([inputs, products, np.cos(self.frequencies @ inputs + self.phases)])

    def with_squares(self, states):
        size = states.shape[-2]
        standard = (states - self.mean[:size]) / self.scale[:size]
        return np.concatenate([standard, standard**2], axis=-2)

    def returns(self, states, plans, gamma):
        """The discounted return of each plan, of shape (horizon, action size, plans)."""
        path, rewards = [], []
        for actions in plans:
            outputs = self.weights @ self.features(states, actions) + self.offsets
            states = np.minimum(np.maximum(states + outputs[:-1], self.low), self.high)
            path.append(states)
            rewards.append(outputs[-1])
        rewards = np.clip(rewards, *self.rewards)
        going = np.full(rewards.shape, gamma)
        if self.ending:
            logits = self.ending.coef_[0] @ self.with_squares(np.array(path))
            going *= expit(-logits - self.ending.intercept_) + 1e-12
        weights = np.cumprod(going, axis=0) / going
        weights[-1] *= (1 - going[-1] ** self.TAIL) / (1 - going[-1])
        return np.sum(weights * rewards, axis=0)


class Planner:
    """Plans at each step from the last step's plan, with noise that is smooth in time (iCEM).

    A plan holds a number for each of a `Box`'s columns, in [-1, 1], or for each discrete action, of
    which the largest is taken.
    """

    HORIZON = 20
    CANDIDATES = 64
    ELITES = 8
    ROUNDS = 3
    SMOOTHNESS = 0.7
    RANDOM_STEPS = 30
    RANDOM_SHARE = 0.03
    GROWTH = 1.2
    """The model is fitted again when the data has grown by this factor."""

    def __init__(self, env, gamma, seed):
        env_seed, own_seed = spawn_seeds(seed, 2)
        self.env, self.gamma, self.rng = env, gamma, np.random.default_rng(own_seed)
        self.discrete = isinstance(env.action_space, Discrete)
        self.width = env.action_space.n if self.discrete else env.action_space.shape[0]
        lags = np.arange(self.HORIZON)
        self.smoother = np.linalg.cholesky(self.SMOOTHNESS ** np.abs(lags - lags[:, None]))
        self.plans, self.rows, self.fitted = [], [], 0
        self.observation = env.reset(seed=env_seed)[0]

    def learn(self, steps):
        for _ in range(steps):
            if len(self.rows) >= max(self.RANDOM_STEPS, self.GROWTH * self.fitted):
                self.fit()
            if len(self.rows) < self.RANDOM_STEPS or self.rng.random() < self.RANDOM_SHARE:
                choice = self.rng.uniform(-1, 1, (self.width, 1))
            else:
                choice = self.choose(self.observation[None])
            after, reward, terminated, truncated, _ = self.env.step(self.actions(choice)[0])
            self.rows.append(
                (self.observation, self.inputs(choice)[:, 0], reward, after, terminated)
            )
            self.observation = self.env.reset()[0] if terminated or truncated else after
        self.fit()
        return self

    def predict(self, observations, deterministic=True):
        return self.actions(self.choose(observations)), None

    def fit(self):
        columns = (np.array(column, np.float32).T for column in zip(*self.rows, strict=True))
        self.model, self.fitted = Model(*columns, self.rng), len(self.rows)

    def choose(self, observations):
        """Return the first step of each observation's best plan, as (width, observations)."""
        n = len(observations)
        shape = n, self.CANDIDATES, self.width, self.HORIZON
        best = self.plans if len(self.plans) == n else np.zeros((n, 1, *shape[2:]))
        mean, deviation = best, 1.0
        # Bold candidates find new plans, and timid ones refine the present one.
        deviations = np.geomspace(0.3 if self.discrete else 0.03, 1.5, self.CANDIDATES)[
            :, None, None
        ]
        states = np.repeat(np.float32(observations), self.CANDIDATES, axis=0).T
        for _ in range(self.ROUNDS):
            noise = deviation * deviations * (self.rng.normal(size=shape) @ self.smoother.T)
            plans = np.clip(mean + noise, -1, 1)
            plans[:, :1], plans[:, 1:2] = best, mean
            inputs = self.inputs(plans.reshape(-1, *shape[2:]).T)
            returns = self.model.returns(states, inputs, self.gamma).reshape(n, -1)
            elites = plans[np.arange(n)[:, None], np.argsort(-returns)[:, : self.ELITES]]
            best = elites[:, :1]
            mean = elites.mean(axis=1, keepdims=True)
            deviation = (deviation + elites.std(axis=1, keepdims=True)) / 2
        self.plans = np.concatenate([best[..., 1:], best[..., -1:]], axis=-1)
        return best[:, 0, :, 0].T

    def inputs(self, choices):
        """What the model is told of choices whose last two axes are (width, samples)."""
        if self.discrete:
            choices = choices.argmax(axis=-2, keepdims=True) == np.arange(self.width)[:, None]
        return np.ascontiguousarray(choices, dtype=np.float32)

    def actions(self, choices):
        if self.discrete:
            return choices.argmax(axis=0)
        space = self.env.action_space
        return np.float32(space.low + (choices.T + 1) / 2 * (space.high - space.low))


def shaped_planner(env, gamma, seed):
    return Planner(Shaped(env), gamma, seed)
