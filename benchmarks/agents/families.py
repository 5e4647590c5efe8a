"""RPI's share of the way from random actions to a hand rule or the optimum, after one `learn`.

    python -m benchmarks.agents.families development

The held-out tasks are worth something only as long as no design is chosen by their results.
"""

import argparse
import sys
import time

import numpy as np

from benchmarks.tasks import DEVELOPMENT, FLOORS
from benchmarks.tasks.engineering.held_out import HELD_OUT
from benchmarks.tasks.variants import VARIANTS
from eigenrl import RPI
from eigenrl.experiments.report import format_value, print_table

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
    parser.add_argument(
        "--only", nargs="+", default=[""], help="run the tasks whose name holds any of these texts"
    )
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=20)
    args = parser.parse_args()
    tasks = [task for task in GROUPS[args.group] if any(text in task.name for text in args.only)]
    rows = []
    for task in tasks:
        row = measure(task, args.seeds, args.episodes)
        cells = (f"{name}: {format_value(value)}" for name, value in row.items())
        print(*cells, sep="  ", file=sys.stderr)
        rows.append(row)
    print_table(rows)


if __name__ == "__main__":
    main()
