"""RPI's share of the way from random actions to a hand rule or the optimum, after one `learn`.

    python -m benchmarks.agents.families development

The held-out tasks are worth something only as long as no design is chosen by their results.
"""

import argparse
import time

import numpy as np

from benchmarks.tasks import DEVELOPMENT, FLOORS
from benchmarks.tasks.held_out import HELD_OUT
from benchmarks.tasks.variants import VARIANTS
from eigenrl import RPI
from eigenrl.experiments.report import print_table

GROUPS = {"development": DEVELOPMENT, "floors": FLOORS, "variants": VARIANTS, "held-out": HELD_OUT}


def measure(task, seeds, episodes):
    scores, seconds = [], []
    for seed in range(seeds):
        start = time.process_time()
        agent = RPI(task.make(), gamma=task.gamma, seed=seed).learn(task.budget)
        seconds.append(time.process_time() - start)
        scores.append(task.score(agent, episodes))
    random, rule = task.score(None, episodes), task.score(task.rule, episodes)
    shares = (np.array(scores) - random) / (rule - random)
    return {
        "task": task.name,
        "steps": task.budget,
        "random": random,
        "rule": rule,
        "RPI": np.median(scores),
        "share": f"{np.median(shares):.1%}",
        "worst seed": f"{shares.min():.1%}",
        "seconds": np.median(seconds),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=GROUPS)
    parser.add_argument("--only", default="", help="run the tasks whose name holds this text")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=20)
    args = parser.parse_args()
    tasks = [task for task in GROUPS[args.group] if args.only in task.name]
    print_table([measure(task, args.seeds, args.episodes) for task in tasks])


if __name__ == "__main__":
    main()
