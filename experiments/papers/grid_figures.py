"""The figures of Johns and Mahadevan's two rooms."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...bases.graphs.perron import perron_vector
from ...bases.graphs.smoothness import project
from ...bases.graphs.weights import Matrix, edge_weights
from ...bases.plots.grids import Layout, draw_grid
from ...bases.solver.eigenpairs import laplacian_eigenpairs
from ...core.arrays import FloatArray
from ...core.figures import new_figure, save_figure
from ...envs.grids import DirectedTwoRoom
from ...minimization import solve
from ..report import Row
from .quartiles import draw_quartiles, select

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GAMMA = 0.95


def room_graph(rooms: DirectedTwoRoom) -> Matrix:
    """Return the whole graph: a unit of weight for each move, and the goal an ordinary vertex."""
    n, n_moves = rooms.moves.shape
    return edge_weights(np.arange(n).repeat(n_moves), rooms.moves.ravel(), n)


def door_probabilities(teleport: float) -> list[float]:
    """Return ψ(S_A) and ψ(S_B)."""
    rooms = DirectedTwoRoom()
    perron = perron_vector(room_graph(rooms), teleport)
    return [float(perron[state]) for state in rooms.doors[0]]


def draw_returns(summary: Sequence[Row], optima: Mapping[str, float], path: Path) -> None:
    """Draw Figure 4, for each place of the goal."""
    figure, panels = new_figure(1, len(optima), sharey=True)
    for axes, (goal, optimum) in zip(panels, optima.items(), strict=True):
        axes.axhline(optimum, color="black", linestyle="--", linewidth=1, label="optimal")
        draw_quartiles(axes, select(summary, goal=goal), "functions")
        axes.set(title=f"Figure 4, goal {goal}", xlabel="basis functions")
    panels[0].set(ylabel="mean discounted reward", ylim=(0, None))
    save_figure(figure, path)


def draw_analysis(path: Path) -> None:
    """Draw Figures 1, 2, 6, 7 and 8."""
    rooms = DirectedTwoRoom()
    layout = Layout(rooms.shape, rooms.cells, divided=True)
    weights = room_graph(rooms)
    values = solve(rooms, GAMMA).values
    figure, panels = new_figure(4, 2, panel=(4.8, 2.3))
    _draw_layout(panels[0], rooms, layout)
    maps: list[tuple[Axes, FloatArray, str, dict[str, Any]]] = [
        (panels[1], values, "Figure 2: optimal values", {}),
        (panels[2], perron_vector(weights), "Figure 6: Perron vector", {}),
    ]
    door = panels[3]
    door.set(xlabel="column", xticks=range(0, 20, 3))
    door.set_title("Figure 8 along the top row", fontsize="medium")
    door.plot(values[:20], "k--", linewidth=1, label="optimal")
    for column, name in reversed(list(enumerate(("average", "directed")))):
        vectors = laplacian_eigenpairs(weights, 10, name)[1]
        second = vectors[:, 1] * np.sign(vectors[0, 1])
        projection = project(vectors, values)
        colours = {"cmap": "RdBu_r", "vmin": -0.13, "vmax": 0.13}
        maps.append((panels[4 + column], second, f"Figure 7: second eigenvector, {name}", colours))
        title = f"Figure 8: values on 10 eigenvectors, {name}"
        maps.append((panels[6 + column], projection, title, {"vmin": 0, "vmax": values.max()}))
        door.plot(projection[:20], label=name)
    door.legend(frameon=False, fontsize="small")
    for axes, function, title, colours in maps:
        figure.colorbar(draw_grid(axes, layout, function, title, **colours), shrink=0.8)
    save_figure(figure, path)


def _draw_layout(axes: "Axes", rooms: DirectedTwoRoom, layout: Layout) -> None:
    chequers = rooms.cells.sum(axis=1) % 2
    draw_grid(axes, layout, chequers, "Figure 1: the rooms", cmap="Greys", vmin=0, vmax=10)
    places = rooms.cells[:, ::-1]
    marks = zip("ABG", (*rooms.doors[0], rooms.goals[0]), (-0.2, 0.25, -0.1), strict=True)
    for label, state, nudge in marks:
        x, y = places[state]
        axes.text(x + nudge, y, label, ha="center", va="center", fontsize="small")
    for start, end in rooms.doors:
        marker = ">" if end > start else "<"
        axes.plot(*places[[start, end]].mean(axis=0), marker, color="crimson")
