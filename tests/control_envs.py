"""Small control tasks and wrappers for the agents' tests."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from eigenrl import Transitions


class Reach(gym.Env):
    """A point on a line, which a third action leaves in place, must pass 1. Steps cost 1."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(0.0, 0.1)
        return np.array([self.place]), {}

    def step(self, action):
        assert action in self.action_space
        self.place = max(self.place + 0.1 * action + self.np_random.normal(0, 1e-4), -1.0)
        return np.array([self.place]), -1.0, self.place > 1, False, {}


def reach():
    """The best return is -10."""
    return gym.wrappers.TimeLimit(Reach(), 50)


def observed(env, change, space=None):
    if space is None:
        shape = np.shape(change(env.reset(seed=0)[0]))
        space = spaces.Box(-np.inf, np.inf, shape, np.float64)
    return gym.wrappers.TransformObservation(env, change, space)


class Watched(gym.Wrapper):
    """Counts steps, and raises `error` at step `fail_at`."""

    def __init__(self, env, fail_at=None, error=None):
        super().__init__(env)
        self.steps, self.resets, self.fail_at, self.error = 0, 0, fail_at, error

    def reset(self, **arguments):
        self.resets += 1
        return super().reset(**arguments)

    def step(self, action):
        self.steps += 1
        if self.steps == self.fail_at:
            raise self.error
        return super().step(action)


def mean_return(agent, env, episodes=5, limit=3000):
    total = 0.0
    for seed in range(episodes):
        observation = env.reset(seed=100 + seed)[0]
        for _ in range(limit):
            observation, reward, terminated, truncated, _ = env.step(agent.predict(observation)[0])
            total += reward
            if terminated or truncated:
                break
    return total / episodes


def steps_of(env, rows):
    """Make `Transitions` from (state, action, reward, next, terminated, truncated) rows."""
    return Transitions(*zip(*rows, strict=True), env.observation_space, env.action_space)


def deterministic_model(rng, n, n_actions):
    """Return the dense transitions, rewards and terminations of a random deterministic MDP."""
    terminations = (rng.random((n, n_actions)) < 0.2).astype(float)
    transitions = np.eye(n)[rng.integers(n, size=(n, n_actions))] * (1 - terminations)[..., None]
    return transitions, rng.normal(size=(n, n_actions)), terminations


def optimal_q(transitions, rewards, gamma):
    q = np.zeros_like(rewards)
    for _ in range(400):
        q = rewards + gamma * transitions @ q.max(axis=1)
    return q
