"""The time and peak memory of `learn` up to a million steps, and the time of one `predict`.

    python benchmarks/rpi_scale.py MountainCar-v0

The times are CPU seconds, the environment's included. Each length is a fresh agent.
"""

import argparse
import resource
import time
import timeit

import gymnasium as gym
from versus_sb3 import print_markdown
from versus_tasks import EVALUATION_SEEDS

from eigenrl import RPI
from eigenrl.experiments.evaluation import Episodes, greedy_policy, horizon_of


def measure(env_id, steps):
    start = time.process_time()
    agent = RPI(env_id).learn(steps)
    seconds = time.process_time() - start
    observation = agent.env.reset()[0]
    timer = timeit.Timer(lambda: agent.predict(observation), timer=time.process_time)
    episodes = Episodes(lambda: gym.make(env_id), horizon_of(agent.env))
    returns = episodes.returns(greedy_policy(agent, agent.observation_space), EVALUATION_SEEDS)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    figures = seconds, megabytes, 1e6 * timer.timeit(5_000) / 5_000, returns.mean()
    return [env_id, f"{steps:,}", *map(format, figures, (".1f", ".0f", ".0f", ".4g"))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env_id")
    parser.add_argument("--steps", type=int, nargs="+", default=[10**4, 10**5, 10**6])
    args = parser.parse_args()
    RPI(args.env_id).learn(1_000)  # Compiles.
    rows = [measure(args.env_id, steps) for steps in args.steps]
    print_markdown("task | steps | seconds | peak MB | predict, µs | return", rows)


if __name__ == "__main__":
    main()
