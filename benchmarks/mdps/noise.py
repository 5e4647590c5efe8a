"""Approximate minimization: its speed, its loss bounds, and what it saves in samples.

python -m benchmarks.mdps.noise speed|bounds|samples
"""

import argparse
import time

import gymnasium as gym
import numpy as np

from benchmarks.mdps import families
from eigenrl import MinimizedEnv, TabularMDP, collect, minimize, policy_values, solve
from eigenrl.experiments.papers.noise_model import add_noise, cube, same_partition
from eigenrl.experiments.report import print_table

GAMMA = 0.95


def speed():
    minimize(add_noise(cube(3), 0.1, 0), 0.1)
    for name, make, noise in [
        ("cube", lambda: cube(55), 0.1),
        ("cube", lambda: cube(55), 0.4),
        ("grid", lambda: families.grid(1000), 0.1),
        ("hanoi", lambda: families.hanoi(11), 0.1),
        ("queues", lambda: families.queues(50), 0.05),
        ("planted", lambda: families.planted(100_000), 0.05),
    ]:
        clean = make()
        noisy, truth = add_noise(clean, noise, 0), minimize(clean)
        started = time.process_time()
        found = minimize(noisy, noise)
        yield {
            "family": name,
            "states": clean.n_states,
            "noise": noise,
            "seconds": time.process_time() - started,
            "blocks": found.mdp.n_states,
            "true_blocks": truth.mdp.n_states,
            "same": same_partition(found.state_map, truth.state_map),
        }


def bounds():
    for name, clean, noise in [
        ("cube 7", cube(7), 0.01),
        ("cube 7", cube(7), 0.1),
        ("cube 7", cube(7), 0.4),
        ("queues", families.queues(10), 0.05),
        ("planted", families.planted(1000), 0.1),
    ]:
        mdp = add_noise(clean, noise, 0)
        reduction, best = minimize(mdp, noise), solve(mdp, GAMMA, 1e-10).values
        yield {
            "model": name,
            "noise": noise,
            "range_of_values": np.ptp(best),
            "true_loss": (best - policy_values(mdp, reduction.solve(GAMMA).policy, GAMMA)).max(),
            "loss_bound": reduction.loss_bound(GAMMA),
            "quick": reduction.loss_bound(GAMMA, quick=True),
        }


def samples_needed(env, collecting, plan, seed):
    """Return the fewest random steps, on a scale of 2 ** (1 / 4), that give 95% of the optimum."""
    mdp, data = TabularMDP.from_env(env), collect(collecting, 64_000, seed=seed)
    best = solve(mdp, GAMMA).values.mean()
    for size in (62.5 * 2 ** (np.arange(41) / 4)).astype(int):
        policy = plan(TabularMDP.from_transitions(data[:size]))
        if policy_values(mdp, policy, GAMMA).mean() >= 0.95 * best:
            return size
    return np.inf


def samples():
    env = gym.make("eigenrl/Maze-v0", layout=families.symmetric_maze(3), success=0.7)
    known = minimize(env)

    def minimizing(tolerance):
        return env, lambda estimate: minimize(estimate, tolerance).solve(GAMMA).policy

    for name, (collecting, plan) in {
        "solve the estimate": (env, lambda estimate: solve(estimate, GAMMA).policy),
        "minimize it first, tolerance 0.1": minimizing(0.1),
        "minimize it first, tolerance 0.3": minimizing(0.3),
        "collect through MinimizedEnv": (
            MinimizedEnv(env, known),
            lambda estimate: known.lift(solve(estimate, GAMMA).policy),
        ),
    }.items():
        sizes = sorted(samples_needed(env, collecting, plan, seed) for seed in range(11))
        yield {"recipe": name, "median_samples": sizes[5], "quartiles": (sizes[2], sizes[8])}


if __name__ == "__main__":
    parts = {"speed": speed, "bounds": bounds, "samples": samples}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    print_table(list(parts[parser.parse_args().part]()))
