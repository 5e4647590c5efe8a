"""Steps and CPU seconds to a threshold: RPI against PPO and DQN, with defaults and RL Zoo's tuning.

    python benchmarks/versus_sb3.py --out results/versus

Each (task, agent, seed) is kept in --out, so a sweep resumes; --redo runs the chosen ones again.
A peer's run stops at the threshold, at its cap, or once it is past the best peer's median in both
steps and seconds. A peer stops once over half of its runs fell short, which decides the median.
RPI goes on to five times its budget.
"""

import argparse
import ast
import importlib.util
import json
import math
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from versus_tasks import TASKS

import eigenrl
from eigenrl.core.archive import atomic_write
from eigenrl.experiments.comparing.curves import (
    Point,
    Stepwise,
    at_checkpoints,
    first_at,
    learning_curve,
)

PEERS = ["PPO-zoo", "PPO", "DQN-zoo", "DQN"]
OVERTIME = 5


class Median(NamedTuple):
    """`value` is only a lower bound unless `exact`."""

    value: float
    exact: bool

    def text(self, spec):
        return f"{'' if self.exact else '> '}{self.value:{spec}}"


def zoo_settings(agent, env_id):
    zoo = Path(importlib.util.find_spec("rl_zoo3").origin).parent
    name = agent.removesuffix("-zoo").lower()
    return yaml.safe_load((zoo / f"hyperparams/{name}.yml").read_text()).get(env_id)


def peers_of(task):
    return [a for a in PEERS if not a.endswith("-zoo") or zoo_settings(a, task.env_id)]


def tuned(algorithm, env_id):
    """Return RL Zoo's peer for the task, and the steps that its schedules span."""
    from stable_baselines3.common.utils import LinearSchedule

    from eigenrl.experiments.comparing.peers import Peer

    settings = zoo_settings(algorithm, env_id)
    for key, value in settings.items():
        if isinstance(value, str) and value.startswith("lin_"):
            settings[key] = LinearSchedule(float(value.removeprefix("lin_")), 0.0, 1.0)
        elif isinstance(value, str) and value.startswith("dict("):
            keywords = ast.parse(value, mode="eval").body.keywords
            settings[key] = {word.arg: ast.literal_eval(word.value) for word in keywords}
    total = int(settings.pop("n_timesteps"))
    n_envs, normalize = settings.pop("n_envs", 1), settings.pop("normalize", False)
    return Peer(algorithm, settings, n_envs, normalize), total


def checkpoints(task, cap):
    """Four to a doubling, through the budget, from a sixteenth of it."""
    grid = (round(task.budget * 2 ** (k / 4)) for k in range(-16, 60))
    return [*(steps for steps in grid if steps < cap), cap]


def rpi_schedule(task, curve):
    last = OVERTIME * task.budget
    reached = first_at(curve, task.threshold)
    return at_checkpoints([task.budget, last] if reached else checkpoints(task, last), curve)


def peer_schedule(task, cap, best_steps, best_seconds, curve):
    if first_at(curve, task.threshold):
        return None
    if curve and curve[-1].steps >= best_steps and curve[-1].seconds >= best_seconds:
        return None
    return at_checkpoints(checkpoints(task, cap), curve)


def plan(task, agent, runs):
    """Return the contender, the steps to plan for, and its schedule."""
    if agent == "RPI":
        return Stepwise(eigenrl.RPI), OVERTIME * task.budget, partial(rpi_schedule, task)
    from eigenrl.experiments.comparing.peers import Peer

    algorithm = agent.removesuffix("-zoo")
    cap = task.cap
    peer, total = (Peer(algorithm), cap) if agent == algorithm else tuned(algorithm, task.env_id)
    others = [runs[other] for other in PEERS if other != agent]
    best = [
        min((m.value for c in others if (m := median(task, c, what)).exact), default=math.inf)
        for what in ("steps", "seconds")
    ]
    return peer, total, partial(peer_schedule, task, min(cap, total), *best)


def median(task, curves, what):
    """The median over all seeds; `curves` has None for a seed that was not run."""
    hits = [curve and first_at(curve, task.threshold) for curve in curves]
    least = [getattr(hit or c[-1], what) if c else 0 for hit, c in zip(hits, curves, strict=True)]
    most = [getattr(hit, what) if hit else math.inf for hit in hits]
    return Median(np.median(least), np.median(least) == np.median(most))


def run_path(args, task, agent, seed):
    return args.out / task.name / f"{agent}-{seed}.json"


def load(args, task):
    def curve(path):
        return [Point(*point) for point in json.loads(path.read_text())] if path.exists() else None

    return {
        agent: [curve(run_path(args, task, agent, seed)) for seed in range(args.seeds)]
        for agent in ["RPI", *PEERS]
    }


def sweep(args, task, agent):
    for seed in range(args.seeds if args.redo else 0):
        run_path(args, task, agent, seed).unlink(missing_ok=True)
    runs = load(args, task)
    contender, total, schedule = plan(task, agent, runs)
    curves, score = runs[agent], task.scorer(task)
    for seed in range(args.seeds):
        short = sum(first_at(curve, task.threshold) is None for curve in curves if curve)
        if curves[seed] or (agent != "RPI" and short > args.seeds / 2):
            continue
        curves[seed] = learning_curve(agent, contender, task.make_env, seed, total, schedule, score)
        with atomic_write(run_path(args, task, agent, seed)) as file:
            file.write(json.dumps(curves[seed]).encode())
        hit = first_at(curves[seed], task.threshold)
        end = hit or curves[seed][-1]
        print(task.name, agent, seed, "reached" if hit else "short", end, file=sys.stderr)


def score_at(task, curves, steps):
    scores = [point.score for curve in filter(None, curves) for point in curve if point[0] == steps]
    passed = sum(first_at([Point(steps, 0, score)], task.threshold) is not None for score in scores)
    return f"{np.median(scores):.4g} ({passed}/{len(scores)})" if scores else "-"


def headline(task, runs):
    row = [task.name, f"{task.threshold:g}", f"{task.budget:,}"]
    for what, spec in ("steps", ",.0f"), ("seconds", ".2f"):
        ours = median(task, runs["RPI"], what)
        found = [(median(task, runs[agent], what), agent) for agent in peers_of(task)]
        theirs, name = min(found)
        best = theirs.text(spec) + (f" ({name})" if theirs.exact else "")
        ratio = Median(theirs.value / ours.value, theirs.exact).text(".1f") if ours.exact else "-"
        row += [
            ours.text(spec) if any(runs["RPI"]) else "-",
            best,
            ratio,
        ]
    return row + [score_at(task, runs["RPI"], n * task.budget) for n in (1, OVERTIME)]


def detail(task, agent, curves):
    done = [curve for curve in curves if curve]
    reached = sum(first_at(curve, task.threshold) is not None for curve in done)
    best = np.median([max(point.score for point in curve) for curve in done])
    steps, seconds = median(task, curves, "steps"), median(task, curves, "seconds")
    figures = f"{reached} of {len(done)}", steps.text(",.0f"), seconds.text(".2f"), f"{best:.4g}"
    return [task.name, agent, *figures]


def report(args, tasks):
    runs = {task: load(args, task) for task in tasks}
    header = (
        "task | threshold | budget | RPI steps | best peer | ratio | RPI s | best peer | ratio | "
        f"RPI at the budget | at {OVERTIME} times it"
    )
    print_markdown(header, [headline(task, runs[task]) for task in tasks])
    print_markdown(
        "task | agent | runs that reached it | steps | seconds | best score",
        [detail(t, agent, c) for t in tasks for agent, c in runs[t].items() if any(c)],
    )


def print_markdown(header, rows):
    names = header.split(" | ")
    for row in names, ["---"] * len(names), *rows:
        print("|", " | ".join(row), "|")
    print()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    tasks = {task.name.rsplit("-", 1)[0]: task for task in TASKS}
    agents = [*PEERS, "RPI"]
    parser.add_argument("--out", type=Path, default=Path("results/versus"))
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=list(tasks))
    parser.add_argument("--agents", nargs="*", choices=agents, default=agents, help="none: report")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--redo", action="store_true")
    parser.add_argument("--cap", type=int, help="the peers' steps on every task; use with --redo")
    args = parser.parse_args()
    chosen = [replace(tasks[name], cap=args.cap or tasks[name].cap) for name in args.tasks]
    for task in chosen:
        for agent in args.agents:
            if agent == "RPI" or agent in peers_of(task):
                sweep(args, task, agent)
    report(args, chosen)


if __name__ == "__main__":
    main()
