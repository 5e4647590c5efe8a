"""Matplotlib figures, made without pyplot so that they need no screen and no global state."""

from typing import TYPE_CHECKING, Any

from .archive import PathLike
from .drafts import atomic_write
from .extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def new_figure(
    rows: int = 1, columns: int = 1, panel: tuple[float, float] = (4.8, 3.4), **subplots: Any
) -> tuple["Figure", list["Axes"]]:
    """Return a figure and its axes, row by row, each `panel` inches wide and high."""
    size = panel[0] * columns, panel[1] * rows
    figure = require("matplotlib.figure", "plot").Figure(figsize=size, layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **subplots).flat)


def save_figure(figure: "Figure", path: PathLike) -> None:
    """Write `figure` as a PNG."""
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=110)


def literal(text: str) -> str:
    """Keep Matplotlib from reading `text` as mathematics."""
    return text.replace("$", r"\$")
