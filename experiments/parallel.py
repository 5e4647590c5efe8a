"""Independent runs on every core, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config

from ..core.extras import require
from .report import progress

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
_CONNECT_SECONDS = 10


def parallel_map(
    function: Callable[[_Task], _Result],
    tasks: Iterable[_Task],
    description: str,
    n_jobs: int = -1,
) -> list[_Result]:
    """Return `function` of each task, in order, showing progress on a terminal."""
    results = dict(as_finished(function, tasks, description, n_jobs))
    return [results[index] for index in range(len(results))]


def as_finished(
    function: Callable[[_Task], _Result],
    tasks: Iterable[_Task],
    description: str,
    n_jobs: int = -1,
    scheduler: str | None = None,
) -> Iterator[tuple[int, _Result]]:
    """Yield each task's position and result as soon as it is there."""
    calls = [delayed(_numbered)(function, index, task) for index, task in enumerate(tasks)]
    if not calls:
        return
    with _backend(scheduler), progress(description, len(calls)) as advance:
        n_jobs = -1 if scheduler else 1 if len(calls) == 1 else n_jobs
        for result in Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(calls):
            advance(1)
            yield result


def _numbered(function: Callable[[Any], Any], index: int, task: Any) -> tuple[int, Any]:
    return index, function(task)


@contextmanager
def _backend(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    distributed = require("distributed", "cluster")
    client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    with client, parallel_config(backend="dask", client=client):
        yield
