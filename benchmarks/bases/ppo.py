"""Steps that PPO needs to solve 90% of a maze's starts, with and without a Laplacian basis.

    python -m benchmarks.bases.ppo [--seeds 5] [--mazes NAME ...] [--recipes NAME ...]

PPO keeps Stable-Baselines3's defaults, with each update's 2,048 steps from 8 copies of the maze.
The recipe was chosen on the maze "tuning". The goal is the cell farthest from the first; episodes
start anywhere and last 200 steps. A start is solved if the greedy policy gets from it to the goal
in time, which is checked after every update. The basis's own samples are counted.
"""

import argparse
import time
from functools import partial

import gymnasium as gym
import numpy as np
import torch
from scipy.sparse import csgraph
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

import eigenrl
from benchmarks.bases.mazes import maze, maze_graph
from eigenrl import LaplacianBasis, LaplacianShaping, collect
from eigenrl.experiments.report import print_table

LIMIT = 200
SAMPLES_PER_STATE = 20
MAZES = {
    "tuning": maze(3, 4, loops=0.2, seed=0),
    "16 rooms": maze(4, 4, loops=0.3, seed=2),
    "corridors": maze(7, 1, seed=3),
}
RECIPES = {
    "recipe": {"distance": "resolvent", "gae_lambda": 0.0},
    "one-hot": {},
    "one-hot, gae_lambda=0": {"gae_lambda": 0.0},
    "features": {"features": True},
    "recipe with features": {"features": True, "distance": "resolvent", "gae_lambda": 0.0},
    "recipe, commute distance": {"distance": "commute", "gae_lambda": 0.0},
    "recipe, gae_lambda=0.95": {"distance": "resolvent"},
}


def with_goal(text):
    goal = int(csgraph.dijkstra(maze_graph(text), indices=0, unweighted=True).argmax())
    place = [index for index, symbol in enumerate(text) if symbol == "."][goal]
    return f"{text[:place]}G{text[place + 1 :]}", goal


def share_solved(model, moves, goal):
    states = np.arange(len(moves))
    following = moves[states, model.predict(states, deterministic=True)[0]]
    following[goal] = goal
    for _ in range(LIMIT):
        states = following[states]
    return np.delete(states == goal, goal).mean()


def steps_to_solve(text, seed, cap, features=False, distance=None, gae_lambda=0.95):
    """Return the steps taken, and the share of starts solved by then."""
    layout, goal = with_goal(text)
    make = partial(gym.make, "eigenrl/Maze-v0", layout=layout, max_episode_steps=LIMIT)
    moves = make().unwrapped.moves
    samples = 0
    policy = None
    if features or distance:
        data = explore(make(max_episode_steps=10), SAMPLES_PER_STATE * len(moves), goal, seed)
        basis = LaplacianBasis(32).fit(data)
        samples = len(data)
    if features:
        policy = eigenrl.bases.sb3.policy_kwargs(basis)

    def shaped():
        return LaplacianShaping(make(), basis, goal, 0.99, distance=distance)

    envs = DummyVecEnv([shaped if distance else make] * 8)
    model = PPO(
        "MlpPolicy", envs, n_steps=256, gae_lambda=gae_lambda, policy_kwargs=policy, seed=seed
    )
    share = 0.0
    while share < 0.9 and samples + model.num_timesteps < cap:
        model.learn(2048, reset_num_timesteps=False)
        share = share_solved(model, moves, goal)
    return samples + model.num_timesteps, share


def explore(env, steps, goal, seed):
    """Take random steps, and a few more for as long as the goal has not been seen."""
    data = collect(env, steps, seed=seed)
    while goal not in data.next_observations:
        data += collect(env, steps // 4, seed=len(data) + seed)
    return data


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cap", type=int, default=32_000, help="steps after which a run stops")
    parser.add_argument("--mazes", nargs="+", choices=MAZES, default=list(MAZES)[1:])
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    args = parser.parse_args()
    torch.set_num_threads(1)
    rows = []
    for name in args.mazes:
        for recipe in args.recipes:
            start = time.process_time()
            text = MAZES[name]
            runs = [steps_to_solve(text, s, args.cap, **RECIPES[recipe]) for s in range(args.seeds)]
            median = np.median([steps if share >= 0.9 else np.inf for steps, share in runs])
            shown = f"{median:,.0f}" if np.isfinite(median) else f"over {args.cap:,}"
            each = ", ".join(f"{steps:,} ({share:.2f})" for steps, share in runs)
            setting = {"maze": name, "cells": text.count("."), "recipe": recipe}
            results = {"median steps": shown, "each seed's steps (share solved)": each}
            rows.append(setting | results | {"CPU s": round(time.process_time() - start)})
    print_table(rows)


if __name__ == "__main__":
    main()
