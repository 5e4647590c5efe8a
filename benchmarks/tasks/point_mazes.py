"""OGBench's point mazes (Park, Frans, Eysenbach and Levine, 2025), with their data made anew.

The mazes draw from NumPy's global stream, so these functions seed it.
"""

import itertools
from functools import cache
from pathlib import Path

import gymnasium as gym
import numpy as np

from eigenrl import Transitions
from eigenrl.core.archive import atomic_write

from .task import EVALUATION_SEED

MAZES = ["medium", "large", "giant", "teleport"]
KINDS = ["navigate", "stitch"]
NOISE = 0.5
STITCH_CELLS = 4


def make_maze(name, seed, **settings):
    np.random.seed(seed)  # noqa: NPY002
    env = gym.make(f"ogbench:pointmaze-{name}-v0", **settings)
    env.reset(seed=seed)
    return env


def maze_data(name, kind, steps, out):
    """Steps by the published protocol, kept in the folder `out`. They have no rewards."""
    path = Path(out) / f"{name}-{kind}-{steps}.npz"
    if not path.exists():
        rows = itertools.islice(noisy_expert(name, kind), steps)
        columns = [np.array(column) for column in zip(*rows, strict=True)]
        with atomic_write(path) as file:
            np.savez(file, *columns)
    with np.load(path) as file:
        before, actions, after, truncated = file.values()
    nothing = np.zeros(steps)
    space = gym.spaces.Box(-1.0, 1.0, (2,))
    return Transitions(before, actions, nothing, after, nothing, truncated, action_space=space)


def noisy_expert(name, kind):
    """Yield (observation, action, next observation, truncated) without end."""
    length = 200 if kind == "stitch" else 2_000 if name == "giant" else 1_000
    env = make_maze(name, 0, terminate_at_goal=False, max_episode_steps=length)
    maze, rng = env.unwrapped, np.random.default_rng(1)
    free = list(map(tuple, np.argwhere(maze.maze_map == 0).tolist()))
    junctions = [cell for cell in free if not is_corridor(maze.maze_map, *cell)]

    @cache
    def route(cell, goal):
        """The centre of the next cell, and every cell's distance to the goal."""
        return maze.get_oracle_subgoal(maze.ij_to_xy(cell), maze.ij_to_xy(goal))

    def pick(cells):
        return cells[rng.integers(len(cells))]

    while True:
        start = pick(free)
        if kind == "stitch":
            distances = route(start, start)[1]
            goal = pick([cell for cell in free if distances[cell] == STITCH_CELLS] or [start])
        else:
            goal = pick(junctions)
        before = env.reset(options={"task_info": {"init_ij": start, "goal_ij": goal}})[0]
        for _ in range(length):
            way = route(maze.xy_to_ij(before), goal)[0] - before
            action = np.clip(way / (np.hypot(*way) + 1e-6) + rng.normal(0, NOISE, 2), -1, 1)
            after, _, _, truncated, info = env.step(action)
            yield before, action.astype(np.float32), after, truncated
            before = after
            if kind == "navigate" and info["success"]:
                goal = pick(junctions)
                maze.set_goal(goal)


def is_corridor(walls, row, column):
    around = walls[row - 1, column], walls[row + 1, column], *walls[row, [column - 1, column + 1]]
    return around in ((0, 0, 1, 1), (1, 1, 0, 0))


def maze_success(agent, name, episodes=50):
    """The share of `episodes`, over the five tasks in turn, in which `for_goal` arrives."""
    env, arrivals = make_maze(name, EVALUATION_SEED), 0.0
    for episode in range(episodes):
        observation, info = env.reset(options={"task_id": 1 + episode % 5})
        policy = agent.for_goal(info["goal"])
        terminated = truncated = False
        while not (terminated or truncated):
            action = policy.predict(observation, deterministic=True)[0]
            observation, _, terminated, truncated, info = env.step(action)
        arrivals += info["success"]
    return arrivals / episodes
