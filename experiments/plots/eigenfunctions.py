"""Pictures of a Laplacian basis."""

from typing import Any

import numpy as np

from ...bases.graphs.perron import perron_vector
from ...bases.laplacian_basis import LaplacianBasis
from ...core.archive import PathLike
from ...core.arrays import FloatArray
from .figures import draw_grid, new_figure, save_figure

_ROWS, _COLUMNS = 3, 4


def draw_basis(basis: LaplacianBasis, env: Any, path: PathLike) -> None:
    """Draw the Perron vector and the first eigenfunctions, on a grid world or on a plane."""
    maps: list[tuple[str, FloatArray, dict[str, Any]]] = [
        ("Perron vector", perron_vector(basis.graph_.weights, basis.teleport), {"vmin": 0})
    ]
    for index, feature in enumerate(basis.features_.T[: _ROWS * _COLUMNS - 1]):
        reach = np.abs(feature).max()
        title = f"feature {index + 1}, λ = {basis.eigenvalues_[index]:.3g}"
        maps.append((title, feature, {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}))
    figure, panels = new_figure(-(-len(maps) // _COLUMNS), _COLUMNS, panel=(2.4, 2.2))
    for axes, (title, values, colours) in zip(panels, maps, strict=False):
        if hasattr(env.unwrapped, "cells"):
            on_cells = np.full(len(env.unwrapped.cells), np.nan)
            on_cells[basis.graph_.extension.states[:, 0].astype(int)] = values
            draw_grid(axes, env, on_cells, title, **colours)
        else:
            axes.scatter(*_plane(basis, env).T, c=values, s=min(8000 / len(values), 120), **colours)
            axes.set_title(title, fontsize="medium")
            axes.set(facecolor="#d9dce1")
            axes.tick_params(labelsize="x-small")
    for axes in panels[len(maps) :]:
        axes.set_axis_off()
    save_figure(figure, path)


def _plane(basis: LaplacianBasis, env: Any) -> FloatArray:
    """Place the vertices by their first two columns, by a toy-text map, or else by the basis."""
    states = basis.graph_.extension.states
    if states.shape[1] > 1:
        return states[:, :2]
    if not basis.codec.discrete:
        return np.column_stack([states, np.zeros(len(states))])
    shape = getattr(env.unwrapped, "shape", np.shape(getattr(env.unwrapped, "desc", ())))
    if np.shape(shape) == (2,) and np.prod(shape) == basis.codec.n_states:
        rows, columns = np.divmod(states[:, 0], shape[1])
        return np.column_stack([columns, -rows])
    return basis.features_.take([1, 2], axis=1, mode="clip")
