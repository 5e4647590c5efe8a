"""A progress bar on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Advance(Protocol):
    """Moves a bar on."""

    def __call__(self, count: int, total: int | None = None) -> None:
        """Add `count` to what is done; `total` revises how much there is to do."""


@contextmanager
def progress(description: str, total: int | None = None, shown: bool = True) -> Iterator[Advance]:
    """Show a bar, on a terminal only, and give the function that advances it.

    Args:
        description: the text before the bar.
        total: how much there is to do; with None, the bar only shows that time passes.
        shown: False hides the bar on a terminal too.
    """
    if not (shown and sys.stderr.isatty()):
        yield lambda count, total=None: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn()
    counts = [bars.MofNCompleteColumn()] if total else []
    with bars.Progress(
        *columns, *counts, bars.TimeElapsedColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda count, total=None: bar.update(task, advance=count, total=total)
