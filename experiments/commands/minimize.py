"""`eigenrl minimize`: shrink a tabular model, solve it, and save the quotient and the policy."""

import argparse
import time
import zipfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ...bases.plots.grids import grid_layout
from ...core.archive import atomic_write
from ...core.checks import check_fraction
from ...core.progress import progress
from ...envs.models.mdp import TabularMDP
from ...minimization.minimizing import METHODS, minimize
from ...minimization.reduction import Reduction
from ...minimization.solvers.solving import Solution
from ..outputs import output_paths
from ..plots.blocks import draw_blocks
from ..report import print_report
from .options import add_env_arguments, make_env


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    add_env_arguments(
        parser,
        metavar="ENV_OR_FILE",
        help="a Gymnasium id with a table, a maze's text file, or a model saved by TabularMDP.save",
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        default=0.0,
        help="how far merged states may differ, from 0 to 1 (default: 0, exact)",
    )
    parser.add_argument(
        "--method", choices=METHODS, default=METHODS[0], help="default: %(default)s"
    )
    parser.add_argument("--gamma", type=float, default=0.95, help="discount (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    """Minimize and solve; with `--out`, also write the quotient, the policy and a picture."""
    check_fraction("--gamma", args.gamma)
    check_fraction("--tolerance", args.tolerance)
    env = None if _names_a_model(args) else make_env(args)
    mdp = TabularMDP.load(args.env) if env is None else TabularMDP.from_env(env)
    names = ["quotient.npz", "policy.npz"]
    grid = None if env is None else grid_layout(env)
    if grid is not None and find_spec("matplotlib"):
        names.append("blocks.png")
    paths = output_paths(args.out, *names) if args.out else []

    started = time.perf_counter()
    with progress("minimizing and solving (the first run also compiles)"):
        reduction = minimize(mdp, args.tolerance, args.method)
        solution = reduction.solve(args.gamma)
        loss_bound = reduction.loss_bound(args.gamma)
    result = {
        "states": mdp.n_states,
        "blocks": reduction.mdp.n_states,
        "actions": mdp.n_actions,
        "method": args.method,
        "tolerance": args.tolerance,
        "gamma": args.gamma,
        "mean_value": solution.values.mean(),
        "start_value": None if mdp.start is None else mdp.start @ solution.values,
        "loss_bound": loss_bound,
        "seconds": time.perf_counter() - started,
    }
    if paths:
        _save(grid, reduction, solution, *paths)
        result["files"] = [str(path) for path in paths] if args.json else ", ".join(map(str, paths))
    if not args.json:
        del result["states"], result["blocks"]
        result["gamma"], result["loss_bound"] = str(args.gamma), f"{loss_bound:.4g}"
    print_report(args.json, result, f"{args.env}: {mdp.n_states} → {reduction.mdp.n_states} states")


def _names_a_model(args: argparse.Namespace) -> bool:
    path = Path(args.env).expanduser()
    is_model = path.suffix == ".npz" or (path.is_file() and zipfile.is_zipfile(path))
    if is_model and args.env_kwargs:
        raise ValueError("--set applies to an environment, not to a saved model")
    return is_model


def _save(
    grid: Any,
    reduction: Reduction,
    solution: Solution,
    quotient: Path,
    policy: Path,
    picture: Path | None = None,
) -> None:
    reduction.mdp.save(quotient)
    with atomic_write(policy) as file:
        np.savez(
            file,
            policy=solution.policy,
            values=solution.values,
            state_map=reduction.state_map,
            action_map=reduction.action_map,
            lift_map=reduction.lift_map,
        )
    if picture:
        draw_blocks(grid, reduction.state_map, solution.values, picture)
