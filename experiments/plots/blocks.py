"""The picture of a reduction on a grid world."""

import numpy as np

from ...bases.plots.grids import Layout, draw_grid
from ...core.archive import PathLike
from ...core.arrays import FloatArray, IntArray
from ...core.figures import new_figure, save_figure

_MOST_NUMBERED = 20


def draw_blocks(grid: Layout, state_map: IntArray, values: FloatArray, path: PathLike) -> None:
    """Draw the blocks, one colour each and white for a state on its own, beside the values."""
    figure, (left, right) = new_figure(columns=2, panel=(4.4, 4.0))
    sizes = np.bincount(state_map)
    # Steps of the golden ratio keep the colours of neighbouring blocks far apart.
    hues = np.where(sizes > 1, np.arange(len(sizes)) * 0.618034 % 1, -1)[state_map]
    title = f"{len(state_map):,} states in {len(sizes):,} blocks"
    image = draw_grid(left, grid, hues, title, cmap="rainbow", vmin=0, vmax=1)
    image.set_cmap(image.get_cmap().with_extremes(under="white"))
    if max(grid.shape) <= _MOST_NUMBERED:
        for (row, column), block in zip(grid.cells, state_map, strict=True):
            left.text(column, row, str(block), ha="center", va="center", fontsize=6)
    figure.colorbar(draw_grid(right, grid, values, "optimal values"), shrink=0.8)
    save_figure(figure, path)
