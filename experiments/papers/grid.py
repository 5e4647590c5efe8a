"""Johns and Mahadevan's two rooms: the return against the number of basis functions."""

import argparse
import warnings
from collections.abc import Mapping, Sequence

import gymnasium as gym
import numpy as np

from ...agents.rpi import LSPI
from ...bases.graphs.builders import TransitionGraph
from ...bases.laplacian_basis import LaplacianBasis
from ...bases.protocol import Basis
from ...core.arrays import FloatArray, IntArray
from ...core.extras import require
from ...core.seeds import spawn_seeds
from ...envs.data.rollouts import collect
from ...envs.models.mdp import TabularMDP
from ...envs.registration import TWO_ROOMS
from ...minimization import solve
from ..evaluation import values_within
from ..outputs import output_paths, write_csv
from ..parallel import parallel_map
from ..report import Row, print_report
from . import grid_figures
from .grid_figures import GAMMA
from .quartiles import select, summarize

RUNS = 100
RIDGE = 0.05  # Not in the paper. With less LSPI cycles, and with more its policies get worse.
GOALS = ("near_a", "near_b")
SIZES = tuple(range(5, 51, 5))
BASES = {
    name: LaplacianBasis(max(SIZES), name, graph=TransitionGraph(loops="seen"))
    for name in ("directed", "average")
}


def trial(
    seed: int,
    goals: Sequence[str] = GOALS,
    sizes: Sequence[int] = SIZES,
    bases: Mapping[str, Basis] = BASES,
    ridge: float = RIDGE,
) -> list[Row]:
    """Make one run: learn from 800 random episodes, with the first few features of each basis."""
    records: list[Row] = []
    for goal in goals:
        env = gym.make(TWO_ROOMS, goal=goal)
        copies = gym.make_vec(TWO_ROOMS, 800, goal=goal, max_episode_steps=20)
        mdp = TabularMDP.from_env(env)
        data = collect(copies, n_episodes=800, seed=seed)
        states = np.arange(mdp.n_states)
        for name, basis in bases.items():
            table = basis.fit(data).transform(states)
            for size in sizes:
                # A run where LSPI never settles counts like any other.
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    agent = LSPI(env, table[:, :size], GAMMA, ridge=ridge, recipe="paper").fit(data)
                score = mean_return(mdp, agent.predict(states)[0])
                setting = {"goal": goal, "basis": name, "functions": size}
                records.append({**setting, "seed": seed, "return": score})
    return records


def mean_return(mdp: TabularMDP, policy: IntArray, horizon: int = 100) -> float:
    """Return the expected discounted reward within `horizon` steps, averaged over all starts."""
    return float(values_within(mdp, horizon, policy, GAMMA).mean())


def claims(summary: Sequence[Row], optima: Mapping[str, float]) -> list[Row]:
    """Return what the paper says beside what we measure."""

    def column(name: str, **setting: str) -> FloatArray:
        return np.array([row[name] for row in select(summary, **setting)])

    sizes = np.array(SIZES)
    rows: list[tuple[str, str | None, str]] = []
    for goal, paper in zip(GOALS, ("above", "above, by less"), strict=True):
        directed, average = (column("median", goal=goal, basis=name) for name in BASES)
        gaps = (directed - average)[sizes >= 25]
        ours = f"above at {(gaps > 0).sum()} of {len(gaps)} sizes, by {gaps.mean():.1f} on average"
        rows.append((f"{goal}: directed median against undirected, 25 to 50", paper, ours))
        ours = f"{directed[-1]:.1f}, {directed[-1] / optima[goal]:.1%} of {optima[goal]:.2f}"
        rows.append((f"{goal}: directed median at 50", None, ours))
        rows.append((f"{goal}: undirected median at 50", None, f"{average[-1]:.1f}"))
    ours_only = {"goal": GOALS[0], "basis": "directed"}
    best = column("median", goal=GOALS[0])[np.tile(sizes, len(BASES)) < 20].max()
    rows.append(
        ("near_a: best median below 20", "poor", f"{best / optima[GOALS[0]]:.0%} of optimal")
    )
    spread = column("third_quartile", **ours_only) - column("first_quartile", **ours_only)
    ours = f"{spread[sizes < 30].mean():.1f}, {spread[sizes > 30].mean():.1f}"
    rows.append(("near_a: directed quartile range below 30, above 30", "wide, narrow", ours))
    for teleport in (0.01, 0.001):
        ours = "{:.5f}, {:.5f}".format(*grid_figures.door_probabilities(teleport))
        rows.append((f"psi(S_A), psi(S_B) at teleport {teleport}", "0.0021, 0.0079", ours))
    return [dict(zip(("quantity", "paper", "ours"), row, strict=True)) for row in rows]


def run(args: argparse.Namespace) -> None:
    """Run the protocol, write its files and print the table."""
    require("matplotlib", "plot")
    names = "grid-runs.csv", "grid.csv", "grid-claims.csv", "grid.png", "grid-analysis.png"
    runs_csv, summary_csv, claims_csv, curves, analysis = output_paths(args.out, *names)
    seeds = spawn_seeds(args.seed, args.runs or RUNS)
    records = [row for rows in parallel_map(trial, seeds, "two rooms", args.jobs) for row in rows]
    summary = summarize(records, "return")
    optima = {g: float(solve(gym.make(TWO_ROOMS, goal=g), GAMMA).values.mean()) for g in GOALS}
    table = claims(summary, optima)
    for path, rows in (runs_csv, records), (summary_csv, summary), (claims_csv, table):
        write_csv(path, rows)
    grid_figures.draw_returns(summary, optima, curves)
    grid_figures.draw_analysis(analysis)
    print_report(args.json, table, f"The two rooms over {len(seeds)} runs; files are in {args.out}")
