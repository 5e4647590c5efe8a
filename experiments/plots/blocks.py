"""The picture of a reduction on a grid world."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from ...core.archive import PathLike
from ...core.arrays import FloatArray, IntArray
from .figures import draw_grid, new_figure, save_figure

_MOST_NUMBERED = 20


def as_grid(env: Any) -> Any:
    """Return `env` in the form that `draw_grid` takes, or None if its states are not cells."""
    inner = env.unwrapped
    if hasattr(inner, "cells"):
        return env
    # Gymnasium's CliffWalking has a shape, and its FrozenLake rows and columns.
    shape = getattr(inner, "shape", (getattr(inner, "nrow", 0), getattr(inner, "ncol", 0)))
    if np.shape(shape) != (2,) or np.prod(shape) != inner.observation_space.n:
        return None
    return SimpleNamespace(
        unwrapped=SimpleNamespace(shape=shape, cells=np.argwhere(np.ones(shape)))
    )


def draw_blocks(grid: Any, state_map: IntArray, values: FloatArray, path: PathLike) -> None:
    """Draw the blocks, one colour each and white for a state on its own, beside the values."""
    figure, (left, right) = new_figure(columns=2, panel=(4.4, 4.0))
    sizes = np.bincount(state_map)
    # Steps of the golden ratio keep the colours of neighbouring blocks far apart.
    hues = np.where(sizes > 1, np.arange(len(sizes)) * 0.618034 % 1, -1)[state_map]
    title = f"{len(state_map):,} states in {len(sizes):,} blocks"
    image = draw_grid(left, grid, hues, title, cmap="rainbow", vmin=0, vmax=1)
    image.set_cmap(image.get_cmap().with_extremes(under="white"))
    if max(grid.unwrapped.shape) <= _MOST_NUMBERED:
        for (row, column), block in zip(grid.unwrapped.cells, state_map, strict=True):
            left.text(column, row, str(block), ha="center", va="center", fontsize=6)
    figure.colorbar(draw_grid(right, grid, values, "optimal values"), shrink=0.8)
    save_figure(figure, path)
