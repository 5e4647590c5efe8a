"""Command-line options that several commands take."""

import argparse
import ast
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...core.checks import check_count
from ...envs.making import as_env
from ...envs.registration import MAZE


def whole_number(minimum: int = 1) -> Callable[[str], int]:
    """Return an argparse `type` for counts, which may be written 5000, 5_000 or 5e3."""

    def parse(text: str) -> int:
        try:
            return check_count("it", _literal(text), minimum)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse


def add_env_arguments(
    parser: argparse.ArgumentParser,
    default: str | None = None,
    metavar: str = "ENV",
    help: str = "a Gymnasium id, or a maze's text file",
) -> None:
    """Add the positional `env`, optional if it has a `default`, and `--set KEY=VALUE`."""
    if default is None:
        parser.add_argument("env", metavar=metavar, help=help)
    else:
        help = f"{help} (default: {default})"
        parser.add_argument("env", metavar=metavar, nargs="?", default=default, help=help)
    parser.add_argument(
        "--set",
        dest="env_kwargs",
        action="append",
        type=_keyword,
        default=[],
        metavar="KEY=VALUE",
        help="a keyword for gymnasium.make, such as success=0.8; may be repeated",
    )


def add_jobs_argument(parser: argparse.ArgumentParser) -> None:
    """Add `--jobs`, whose default, -1, means every core."""
    parser.add_argument(
        "--jobs", type=whole_number(), default=-1, help="processes to use (default: one a core)"
    )


def env_recipe(args: argparse.Namespace) -> tuple[str, dict[str, Any]]:
    """Return the id and keywords of the environment that `add_env_arguments`'s options name."""
    kwargs = dict(args.env_kwargs)
    if (path := Path(args.env).expanduser()).is_file():
        return MAZE, {"layout": path, **kwargs}
    if path.suffix == ".txt":
        raise FileNotFoundError(f"there is no file {args.env}")
    return args.env, kwargs


def make_env(args: argparse.Namespace) -> Any:
    """Make the environment that `add_env_arguments`'s options name."""
    env_id, kwargs = env_recipe(args)
    with warnings.catch_warnings():
        # The error for an id that is out of date says so too, and bad input gets one line.
        warnings.simplefilter("ignore", DeprecationWarning)
        try:
            return as_env(env_id, **kwargs)
        except (AssertionError, AttributeError, LookupError) as error:
            raise ValueError(f"cannot make {env_id} with {kwargs}: {error!r}") from error


def _keyword(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not (equals and key.isidentifier()):
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    if key == "layout" and value.strip("Xx#. SsGg\r\n"):
        return key, Path(value)
    return key, _literal(value)


def _literal(text: str) -> Any:
    """Read a Python literal; any other text stands for itself."""
    if text.lower() in ("true", "false", "none"):
        text = text.capitalize()
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
    return text if value is Ellipsis else value
