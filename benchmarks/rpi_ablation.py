"""RPI's default recipe with only its basis swapped, and without its search for tilts.

    python benchmarks/rpi_ablation.py

Every basis has the same vertices, size and extension. The radial and random ones are made
orthonormal, and damped by their Dirichlet sums, as eigenvectors are by their eigenvalues.
"""

import argparse
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from scipy.spatial.distance import cdist
from tasks import CLASSIC

from eigenrl import RPI
from eigenrl.agents.continuous.arena import Arena
from eigenrl.agents.continuous.cells import spacing
from eigenrl.bases import graph_laplacian, laplacian_eigenpairs
from eigenrl.experiments.report import print_table


class Undirected(RPI):
    def spectrum(self, graph, k, normalized):
        return laplacian_eigenpairs(graph.weights, k, "average", normalized)


def by_roughness(graph, functions):
    """Orthonormalize a constant and `functions`, and return their Dirichlet sums with them."""
    vectors = np.linalg.qr(np.c_[np.ones(len(functions)), functions[:, :-1]])[0]
    laplacian = graph_laplacian(graph.weights)
    sums = np.sum(vectors * (laplacian @ vectors), axis=0) / (laplacian.degrees @ vectors**2)
    return sums, vectors


class Radial(RPI):
    def spectrum(self, graph, k, normalized):
        # Landmarks come farthest first, so the first k are spread evenly.
        frame = getattr(graph.extension, "frame", None)
        points = graph.extension.states if frame is None else frame.columns.T.astype(float)
        distances = cdist(points, points[:k]) / spacing(points[:k])
        return by_roughness(graph, np.exp(-(distances**2) / 2))


class Random(RPI):
    def spectrum(self, graph, k, normalized):
        return by_roughness(
            graph, np.random.default_rng(k).normal(size=(graph.weights.shape[0], k))
        )


def scores(task, agent_class, seeds, steps):
    agents = (agent_class(task.make(), seed=seed).learn(steps) for seed in range(seeds))
    found = np.array([task.score(agent) for agent in agents])
    return f"{np.median(found):.3g} ({np.sum(found >= task.threshold)})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--share", type=float, default=0.5, help="of each task's budget")
    args = parser.parse_args()
    for search in True, False:
        rows = []
        with nullcontext() if search else patch.object(Arena, "improve", return_value=[]):
            for task in CLASSIC[:5]:
                if search or task.make().observation_space.shape:
                    steps, kinds = int(args.share * task.budget), (RPI, Undirected, Radial, Random)
                    cells = [scores(task, kind, args.seeds, steps) for kind in kinds]
                    rows.append([task.name, f"{steps:,}", *cells])
        title = "task" if search else "task, with no search"
        names = title, "steps", "directed", "undirected", "radial", "random"
        print_table([dict(zip(names, row, strict=True)) for row in rows])


if __name__ == "__main__":
    main()
