"""Steps that tabular Q-learning and PPO need on a symmetric maze, with and without MinimizedEnv.

    python -m benchmarks.mdps.learning

The goal is a greedy policy with 95% of the optimal mean value, computed exactly from the model.
"""

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO

from benchmarks.mdps.families import symmetric_maze
from eigenrl import MinimizedEnv, minimize, policy_values, solve
from eigenrl.experiments.report import print_table

GAMMA = 0.95
MAX_STEPS = 100_000


def q_learning(env, seed):
    """Yield the steps so far and the greedy policy: step size 0.5, ε = 0.1, random ties."""
    rng, table = np.random.default_rng(seed), np.zeros((env.observation_space.n, 4))
    state, _ = env.reset(seed=seed + 1000)
    for steps in range(1, MAX_STEPS + 1):
        best = np.flatnonzero(table[state] == table[state].max())
        action = rng.integers(4) if rng.random() < 0.1 else best[rng.integers(len(best))]
        after, reward, terminated, truncated, _ = env.step(action)
        target = reward + GAMMA * table[after].max() * (not terminated)
        table[state, action] += 0.5 * (target - table[state, action])
        state = env.reset()[0] if terminated or truncated else after
        if steps % 100 == 0:
            yield steps, table.argmax(axis=1)


def ppo(env, seed):
    """Do the same for Stable-Baselines3's PPO with its defaults, but for the discount."""
    model = PPO("MlpPolicy", env, gamma=GAMMA, seed=seed, device="cpu")
    while model.num_timesteps < MAX_STEPS:
        model.learn(model.n_steps, reset_num_timesteps=False)
        states = np.arange(env.observation_space.n)
        yield model.num_timesteps, model.predict(states, deterministic=True)[0]


def steps_needed(learner, minimized, seed):
    env = gym.make("eigenrl/Maze-v0", layout=symmetric_maze(4))
    reduction, goal = minimize(env), 0.95 * solve(env, GAMMA).values.mean()
    for steps, policy in learner(MinimizedEnv(env, reduction) if minimized else env, seed):
        lifted = reduction.lift(policy) if minimized else policy
        if policy_values(reduction.original, lifted, GAMMA).mean() >= goal:
            return steps
    return np.inf


if __name__ == "__main__":
    torch.set_num_threads(1)
    rows = []
    for learner, seeds in (q_learning, 11), (ppo, 5):
        for minimized in False, True:
            steps = [steps_needed(learner, minimized, seed) for seed in range(seeds)]
            setting = {"learner": learner.__name__, "minimized": minimized, "seeds": seeds}
            rows.append(setting | {"median": np.median(steps), "range": (min(steps), max(steps))})
    print_table(rows)
