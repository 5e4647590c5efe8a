"""The finished runs of a comparison, kept in a folder so that it can resume."""

import importlib.util
import json
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from ...core.archive import PathLike
from ...core.drafts import atomic_write
from ..outputs import output_paths, write_csv
from .curves import Contender, Curve, Fixed, Point
from .results import Comparison, Run

_Saved = TypeVar("_Saved")
_FILES = ("settings.json", "runs", "curves.csv", "summary.csv", "curves.png")


class Sweep:
    """The runs of `agents` and `seeds`, in memory and, unless it is None, in `folder`."""

    def __init__(
        self,
        folder: PathLike | None,
        settings: Mapping[str, Any],
        agents: Mapping[str, Contender],
        seeds: Sequence[int],
    ) -> None:
        self._folder = Path(folder).expanduser() if folder else None
        self._runs = [(agent, seed) for agent in agents for seed in seeds]
        self._curves: dict[Run, Curve] = {}
        if self._folder:
            claim = {**settings, "version": version("eigenrl"), "seeds": seeds}
            _claim(self._folder, json.loads(json.dumps(claim)))
            for run in self._runs:
                path = _run_path(self._folder, run)
                # No description of a fixed policy is complete, and scoring it again costs little.
                if path.exists() and not isinstance(agents[run[0]], Fixed):
                    self._curves[run] = _read(path, lambda points: [Point(*p) for p in points])

    def missing(self) -> list[Run]:
        """Return the runs that are still to do, seed by seed."""
        return sorted((run for run in self._runs if run not in self._curves), key=lambda r: r[1])

    def add(self, run: Run, curve: Curve) -> None:
        """Keep a finished run."""
        self._curves[run] = curve
        if self._folder:
            _write(_run_path(self._folder, run), curve)

    def curves(self) -> dict[Run, Curve]:
        """Return every run's curve, agent by agent."""
        return {run: self._curves[run] for run in self._runs}

    def publish(self, result: Comparison) -> None:
        """Write the tables, and the plot if Matplotlib is installed."""
        if self._folder:
            result.to_csv(self._folder / "curves.csv")
            write_csv(self._folder / "summary.csv", result.summary())
            if importlib.util.find_spec("matplotlib"):
                result.plot(self._folder / "curves.png")


def _claim(folder: Path, settings: dict[str, Any]) -> None:
    """Record `settings`, which must be those of the folder's sweep or add agents and seeds."""
    path = folder / _FILES[0]
    if not path.exists():
        output_paths(folder, *_FILES)
    else:
        earlier = _read(path, lambda saved: {key: saved[key] for key in settings})
        for key, old in earlier.items():
            new = settings[key]
            if key == "agents":
                kept = all(new.get(name) == agent for name, agent in old.items())
            else:
                kept = set(old) <= set(new) if key == "seeds" else old == new
            if not kept:
                raise FileExistsError(
                    f"{folder} holds a comparison that differs in its {key}; repeat the settings "
                    f"in {path} to resume it, or choose another folder"
                )
    _write(path, settings)


def _run_path(folder: Path, run: Run) -> Path:
    return folder / "runs" / f"{quote(run[0], safe='')}-{run[1]}.json"


def _read(path: Path, rebuild: Callable[[Any], _Saved]) -> _Saved:
    try:
        return rebuild(json.loads(path.read_bytes()))
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{path} is damaged or is not eigenrl's: {error!r}") from error


def _write(path: Path, value: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(value, indent=1).encode())
