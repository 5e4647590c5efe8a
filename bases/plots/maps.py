"""A figure with a panel for each of several functions of the state."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import Env, Space, spaces

from ...core.arrays import FloatArray
from ...core.figures import literal, new_figure
from ..graphs.weights import Matrix
from .coordinates import (
    Coordinate,
    best_view,
    chosen_columns,
    column_labels,
    free_coordinates,
    graph_coordinates,
)
from .grids import grid_layout
from .views import DotView, GridView, PlaneView, View, draw_arrows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ACROSS = 4


def draw_functions(
    functions: Mapping[str, FloatArray],
    states: FloatArray,
    space: Space[Any],
    columns: int | Sequence[int] | None = None,
    env: Env[Any, Any] | None = None,
    weights: "Matrix | None" = None,
    arrows: bool = False,
) -> "Figure":
    """Return a figure of the `functions`, each with a colour bar.

    Args:
        functions: by their titles, arrays of one value for each state.
        states: (n, size) rows.
        space: the observation space of the rows.
        columns: the one or two columns to draw them over; by default the most telling view.
        env: gives the map, if it is a grid world.
        weights: the graph on the states, which places them if they are mere numbers.
        arrows: whether to show which way the `weights` lead, in a larger panel.
    """
    across = min(len(functions), _ACROSS)
    size = (6.4, 4.8) if arrows else (3.2, 2.6)
    figure, panels = new_figure(-(-len(functions) // across), across, panel=size)
    numbered = columns is None and isinstance(space, spaces.Discrete)
    view: View
    if numbered and env is not None and (layout := grid_layout(env)):
        view = GridView(layout, states)
        if arrows:
            figure.set_figheight(1 + 5 * min(layout.shape[0] / layout.shape[1], 1))
    elif numbered and weights is not None:
        view = DotView(graph_coordinates(weights))
    else:
        everything = list(map(Coordinate, column_labels(space), states.T))
        if columns is None:
            everything = free_coordinates(everything)
            shown = best_view(everything, np.column_stack(list(functions.values())))
        else:
            shown = chosen_columns(everything, columns)
        hidden = len(shown) == 2 < len(everything)
        view = PlaneView(shown[0], shown[1], hidden) if len(shown) == 2 else DotView(shown)
        if hidden:
            figure.suptitle("Means over the columns that are not shown", fontsize="medium")
    for axes, (title, values) in zip(panels, functions.items(), strict=False):
        figure.colorbar(view.draw(axes, values, **_colours(values)), shrink=0.85)
        axes.set_title(literal(title), fontsize="medium")
        if arrows and weights is not None:
            draw_arrows(axes, np.column_stack([view.places, values])[:, :2], weights)
    for axes in panels[len(functions) :]:
        axes.remove()
    return figure


def _colours(values: FloatArray) -> dict[str, Any]:
    """Make zero white where the sign changes, and otherwise dark."""
    reach = np.abs(values).max() or 1.0
    if values.min() < 0:
        return {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}
    return {"cmap": "viridis", "vmin": 0, "vmax": reach}
