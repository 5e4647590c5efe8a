"""Functions of the state, drawn on the map of a grid world."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from gymnasium import Env, spaces
from numpy.typing import ArrayLike

from ...core.arrays import IntArray
from ...core.figures import literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

_WALL_COLOUR = "#343a46"


class Layout(NamedTuple):
    """Where the states of a grid world lie.

    Attributes:
        shape: the numbers of rows and columns.
        cells: the (n, 2) row and column of each state.
        divided: whether a thin wall runs down the middle, as between the two rooms.
    """

    shape: tuple[int, int]
    cells: IntArray
    divided: bool = False


def grid_layout(env: Env[Any, Any]) -> Layout | None:
    """Return the map of `env`, or None if its observations are not the cells of one."""
    inner: Any = env.unwrapped
    space = env.observation_space
    if not isinstance(space, spaces.Discrete) or space != inner.observation_space or space.start:
        return None
    # Gymnasium's CliffWalking has a shape, and its FrozenLake rows and columns.
    shape = getattr(inner, "shape", (getattr(inner, "nrow", 0), getattr(inner, "ncol", 0)))
    if np.shape(shape) != (2,):
        return None
    cells = inner.cells if hasattr(inner, "cells") else np.argwhere(np.ones(shape))
    fits = np.shape(cells) == (space.n, 2)
    return Layout(shape, np.asarray(cells), hasattr(inner, "doors")) if fits else None


def draw_grid(
    axes: "Axes", layout: Layout, values: ArrayLike, title: str = "", **imshow: Any
) -> "AxesImage":
    """Colour each cell by its state's value, and return the image."""
    picture = np.full(layout.shape, np.nan)
    picture[tuple(layout.cells.T)] = values
    axes.set(xticks=[], yticks=[], facecolor=_WALL_COLOUR)
    axes.set_title(literal(title), fontsize="medium")
    image = axes.imshow(picture, **{"interpolation": "nearest", **imshow})
    if layout.divided:
        rows, columns = layout.shape
        axes.plot([columns / 2 - 0.5] * 2, [0.5, rows - 1.5], color=_WALL_COLOUR, linewidth=2)
    return image
