"""Cosine similarity of 11 eigenvectors from sampled transitions to the true ones.

    python -m benchmarks.bases.public_mazes FOLDER

FOLDER holds the mazes of github.com/tarod13/laplacian_dual_dynamics as text files. The published
figures are from Table 1 of "Proper Laplacian Representation Learning" (arXiv 2310.10833), which
trains a network on 1,000,000 transitions. The truth here is the dense eigendecomposition of I − P
for the uniformly random policy, where a bump into a wall stays in place. A vector whose eigenvalue
repeats is compared with its whole eigenspace.
"""

import argparse
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

from benchmarks.bases.mazes import maze_graph
from eigenrl import LaplacianBasis, collect
from eigenrl.experiments.report import print_table

PUBLISHED = {
    "GridMaze-19": 0.9989,
    "GridRoom-4": 0.9965,
    "GridRoom-16": 0.9990,
    "GridRoomSym-4": 0.8411,
}


def mean_cosine(features, walk):
    values, vectors = np.linalg.eigh(np.eye(len(walk)) - walk)
    overlaps = vectors.T @ (features / np.linalg.norm(features, axis=0))
    same = np.abs(values[:, None] - values[: features.shape[1]]) < 1e-9
    return np.linalg.norm(overlaps * same, axis=0).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    LaplacianBasis(11).fit(np.arange(400))  # Loads the compiled code.
    rows = []
    for name, published in PUBLISHED.items():
        path = args.folder / f"{name}.txt"
        env = gym.make("eigenrl/Maze-v0", layout=path, max_episode_steps=50)
        walk = maze_graph(path).toarray() / 4
        runs = []
        for seed in range(args.seeds):
            start = time.process_time()
            data = collect(env, args.steps, seed=seed)
            collected = time.process_time()
            basis = LaplacianBasis(11).fit(data)
            seconds = collected - start, time.process_time() - collected
            runs.append((mean_cosine(basis.transform(np.arange(len(walk))), walk), *seconds))
        _, collecting, fitting = np.median(runs, axis=0)
        cosines = {"published": published, "ours, worst seed": f"{min(runs)[0]:.6f}"}
        rows.append({"maze": name, **cosines, "collect, s": collecting, "fit, s": fitting})
    print_table(rows)


if __name__ == "__main__":
    main()
