"""What the state graph buys: RPI with other functions in place of its eigenvectors, or a part out.

    python -m benchmarks.agents.ablation bases
    python -m benchmarks.agents.ablation parts
    python -m benchmarks.agents.ablation rooms

Each cell is the median score of the seeds after one call of `learn`.
"""

import argparse
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from itertools import chain
from unittest.mock import patch

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.tasks import TASKS
from eigenrl import RPI
from eigenrl.agents.fitting import corrections
from eigenrl.agents.models import counted, dynamics, moves, regimes
from eigenrl.agents.planning import interpolated_plan, representation
from eigenrl.agents.planning.improvement import PolicyIteration
from eigenrl.agents.states import cells
from eigenrl.bases import laplacian_eigenpairs
from eigenrl.bases.products.distances import Distances
from eigenrl.experiments.report import print_table


class Undirected(RPI):
    def spectrum(self, graph, k, normalized):
        return laplacian_eigenpairs(graph.weights, k, "average", normalized)


class Radial(RPI):
    """Gaussian bumps on the observation's own coordinates, which know of no edge."""

    def spectrum(self, graph, k, normalized):
        states = graph.extension.states
        points = (states - states.mean(axis=0)) / (states.std(axis=0) + 1e-12)
        centres = points[np.linspace(0, len(points) - 1, k).astype(int)]
        bumps = np.exp(-cdist(points, centres, "sqeuclidean") * k ** (2 / points.shape[1]) / 16)
        bumps[:, 0] = 1
        return np.ones(k), bumps / np.linalg.norm(bumps, axis=0)


class Table(RPI):
    """No smooth function on any graph, and no prior from one: each vertex learns alone."""

    def spectrum(self, graph, k, normalized):
        return np.ones(1), np.full((graph.weights.shape[0], 1), graph.weights.shape[0] ** -0.5)

    def learn(self, steps):
        with ExitStack() as stack:
            stack.enter_context(
                patch.object(counted, "_likeliest_prior", return_value=counted.Prior())
            )
            stack.enter_context(patch.object(counted, "_leaning", no_leaning))
            stack.enter_context(without("policy iteration"))
            return super().learn(steps)


def no_leaning(edges, places):
    return np.ones(edges.counts.shape)


def no_walls(steps, landmarks, spacing):
    return np.tile([[-np.inf], [np.inf]], (len(landmarks), 1, landmarks.shape[1]))


def no_invariants(states, smooth, moving, find=moves.find_invariants):
    return find(states, smooth & False, moving)


def no_circles(steps):
    return np.zeros(steps.rows.shape[1])


def no_distances(*data):
    return Distances(np.empty((0, 4), int), data[-1])


def one_regime(inputs, targets, most, find=regimes.find_pools):
    return find(inputs, targets, 1)


BASES = {"directed": RPI, "undirected": Undirected, "radial": Radial, "table": Table}
PARTS = {
    "walls": [patch.object(cells, "find_walls", no_walls)],
    "distances": [patch.object(dynamics, "find_distances", no_distances)],
    "invariants": [
        patch.object(moves, "find_invariants", no_invariants),
        patch.object(moves, "find_flags", return_value=[]),
    ],
    "regimes": [patch.object(regimes, "find_pools", one_regime)],
    "groups": [patch.object(regimes, "_LINKED", -1.0)],
    "corrections": [
        patch.object(stage, "fit_correction", return_value=None) for stage in (moves, corrections)
    ],
    "roughness": [patch.object(interpolated_plan, "find_roughness", return_value=None)],
    "circles": [patch.object(dynamics, "find_periods", no_circles)],
    "shifts": [patch.object(interpolated_plan, "_SHIFTS", (0, 0))],
    "eigenvectors": [patch.multiple(representation, _READ_ALONG=0, _READ_ACROSS=0)],
    "policy iteration": [patch.object(PolicyIteration, "improve", return_value=[])],
}
BASIS_TASKS = ["WideTwoRoom", "FloorWalls", "FloorTeleporters", "MountainCar", "Pendulum"]
PART_TASKS = {
    "eigenvectors": ["FloorBeltsContinuous", "FloorTeleporters", "PuckPush"],
    "corrections": ["PuckPush", "ChargingBays"],
    "groups": ["ChargingBays", "TwoEchelon"],
    "policy iteration": ["Pendulum", "Turntable"],
    "walls": ["FloorWalls", "FloorBelts"],
    "distances": ["Reach", "Turntable"],
    "circles": ["Turntable", "BranchCash"],
    "regimes": ["FloorTeleporters", "TwoEchelon"],
    "invariants": ["Reacher", "InvertedDoublePendulum"],
    "roughness": ["LunarLander", "LunarLanderContinuous", "Spotter"],
    "shifts": ["LunarLanderContinuous", "BranchCash"],
}


@contextmanager
def without(*parts):
    with ExitStack() as stack:
        for change in chain(*(PARTS[part] for part in parts)):
            stack.enter_context(change)
        yield


def median(args, name, kind=RPI, steps=None):
    task = TASKS[name]
    agents = (kind(task.make(), gamma=task.gamma, seed=seed) for seed in range(args.seeds))
    return np.median([task.score(agent.learn(steps or task.budget), 50) for agent in agents])


def bases(args):
    for name in args.tasks or BASIS_TASKS:
        scores = {label: median(args, name, kind) for label, kind in BASES.items()}
        yield {"task": name, "steps": TASKS[name].budget, **scores}


def parts(args):
    whole = cache(partial(median, args))
    for part, names in PART_TASKS.items():
        for name in filter(lambda name: name in (args.tasks or names), names):
            with without(part):
                score = median(args, name)
            yield {"part": part, "task": name, "with": whole(name), "without": score}


def rooms(args):
    for steps in 5_000, 6_000, 7_000, 8_000, 10_000, 12_000, 14_000:
        scores = {
            label: median(args, "WideTwoRoom", BASES[label], steps)
            for label in ("directed", "table")
        }
        yield {"steps": steps, **scores}


def main():
    jobs = {job.__name__: job for job in (bases, parts, rooms)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, metavar="TASK")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    print_table(list(jobs[args.job](args)))


if __name__ == "__main__":
    main()
