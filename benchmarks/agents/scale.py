"""The time and peak memory of `learn` up to a million steps, and the time of one `predict`.

    python -m benchmarks.agents.scale MountainCar

The times are CPU seconds, the environment's included. Each length is a fresh agent.
"""

import argparse
import resource
import time
import timeit

from benchmarks.tasks import TASKS
from eigenrl import RPI
from eigenrl.experiments.report import print_table

CALLS = 2_000


def measure(task, steps):
    start = time.process_time()
    agent = RPI(task.make(), gamma=task.gamma).learn(steps)
    seconds = time.process_time() - start
    observation = task.make().reset(seed=0)[0]
    agent.predict(observation)
    timer = timeit.Timer(lambda: agent.predict(observation), timer=time.process_time)
    return {
        "task": task.name,
        "steps": steps,
        "seconds": seconds,
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        "predict, µs": round(1e6 * timer.timeit(CALLS) / CALLS),
        "score": task.score(agent),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--steps", type=int, nargs="+", default=[10**4, 10**5, 10**6])
    args = parser.parse_args()
    task = TASKS[args.task]
    RPI(task.make()).learn(1_000)  # Compiles.
    print_table([measure(task, steps) for steps in args.steps])


if __name__ == "__main__":
    main()
