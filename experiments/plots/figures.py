"""Matplotlib figures, made without pyplot so that they need no screen and no global state."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...core.archive import PathLike, atomic_write
from ..extras import require

_WALL_COLOUR = "#343a46"


def new_figure(
    rows: int = 1, columns: int = 1, panel: tuple[float, float] = (4.8, 3.4), **subplots: Any
) -> tuple[Any, Any]:
    """Return a figure and a flat array of its axes, each `panel` inches wide and high."""
    size = panel[0] * columns, panel[1] * rows
    figure = require("matplotlib.figure", "plot").Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **subplots).ravel()


def save_figure(figure: Any, path: PathLike) -> None:
    """Write `figure` as a PNG."""
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=110)


def literal(text: str) -> str:
    """Keep Matplotlib from reading `text` as mathematics."""
    return text.replace("$", r"\$")


def draw_grid(axes: Any, env: Any, values: ArrayLike, title: str = "", **imshow: Any) -> Any:
    """Colour each cell of a grid world by its state's value, and return the image."""
    grid = env.unwrapped
    picture = np.full(grid.shape, np.nan)
    picture[tuple(grid.cells.T)] = values
    axes.set(xticks=[], yticks=[], facecolor=_WALL_COLOUR)
    axes.set_title(literal(title), fontsize="medium")
    image = axes.imshow(picture, **{"interpolation": "nearest", **imshow})
    if hasattr(grid, "doors"):
        rows, columns = grid.shape
        axes.plot([columns / 2 - 0.5] * 2, [0.5, rows - 1.5], color=_WALL_COLOUR, linewidth=2)
    return image
