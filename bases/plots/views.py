"""Ways to draw a function of a set of states on one pair of axes."""

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from scipy.spatial import KDTree

from ...core.arrays import FloatArray
from ...core.figures import literal
from ..graphs.weights import Matrix
from .coordinates import Coordinate
from .grids import Layout, draw_grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable

_EMPTY_COLOUR = "#d9dce1"
_PIXELS = 96  # Along an axis, unless it has fewer whole values.
_ARROWS = 22  # Along an axis, at most.
_AVERAGED = 12  # States behind a pixel, where some coordinate is hidden. More would blur the map.


class View(Protocol):
    """A placement of states. `places` is (states, 2), or (states, 1) if heights show values."""

    places: FloatArray

    def draw(self, axes: "Axes", values: FloatArray, **colours: Any) -> "ScalarMappable":
        """Draw one value for each state, and return what a colour bar takes."""


class GridView:
    """The `states` of a grid world on its map. Other cells are drawn like walls."""

    def __init__(self, layout: Layout, states: FloatArray) -> None:
        self._layout = layout._replace(cells=layout.cells[states[:, 0].astype(int)])
        self.places = self._layout.cells[:, ::-1].astype(float)

    def draw(self, axes: "Axes", values: FloatArray, **colours: Any) -> "ScalarMappable":
        """Colour each state's cell."""
        image = draw_grid(axes, self._layout, values, **colours)
        rows, columns = (range(0, n, -(-n // 5)) for n in self._layout.shape)
        axes.set(xlabel="column", ylabel="row", xticks=columns, yticks=rows)
        return image


class DotView:
    """A dot for each state, placed by two coordinates, or by one and its value."""

    def __init__(self, coordinates: list[Coordinate]) -> None:
        self._coordinates = coordinates
        self.places = np.column_stack([each.values for each in coordinates])

    def draw(self, axes: "Axes", values: FloatArray, **colours: Any) -> "ScalarMappable":
        """Colour each state's dot."""
        x, y = [*self._coordinates, Coordinate("value", values)][:2]
        axes.set(xlabel=literal(x.label), ylabel=literal(y.label), facecolor=_EMPTY_COLOUR)
        area = float(np.clip(4000 / len(values), 1, 60))
        return axes.scatter(x.values, y.values, area, values, linewidths=0, **colours)


class PlaneView:
    """A map over two coordinates, left empty where no state is near.

    A pixel shows its nearest state. If the states also differ in `hidden` coordinates, it shows
    the mean of the few nearest. A table of whole numbers shows the mean of each of its cells.
    """

    def __init__(self, x: Coordinate, y: Coordinate, hidden: bool) -> None:
        self._labels = {"xlabel": literal(x.label), "ylabel": literal(y.label)}
        self.places = np.column_stack([x.values, y.values])
        self._ticks = _pixel_centres(x.values), _pixel_centres(y.values)
        places, self._place_of = np.unique([x.values, y.values], axis=1, return_inverse=True)
        spans = np.ptp(places, axis=1) + (np.ptp(places, axis=1) == 0)
        tree = KDTree(places.T / spans)
        pixels = np.stack(np.meshgrid(*self._ticks), axis=-1) / spans
        tabular = max(map(len, self._ticks)) < _PIXELS
        count = min(_AVERAGED, tree.n) if hidden and not tabular else 1
        gaps, nearest = tree.query(pixels, list(range(1, count + 1)))
        self._nearest = np.asarray(nearest)
        # Random points leave holes as wide as the way to their fourth neighbour; those are filled.
        spacing = np.median(tree.query(tree.data, [min(5, tree.n)])[0])
        self._empty = np.asarray(gaps)[..., 0] > (1e-9 if tabular else max(spacing, 1 / _PIXELS))

    def draw(self, axes: "Axes", values: FloatArray, **colours: Any) -> "ScalarMappable":
        """Colour the pixels."""
        means = np.bincount(self._place_of, values) / np.bincount(self._place_of)
        picture = np.where(self._empty, np.nan, means[self._nearest].mean(axis=-1))
        axes.set(facecolor=_EMPTY_COLOUR, **self._labels)
        return axes.pcolormesh(*self._ticks, picture, rasterized=True, **colours)


def draw_arrows(axes: "Axes", places: FloatArray, moves: Matrix) -> None:
    """Show the mean direction of the (states, states) `moves` from each part of the picture."""
    spans = np.ptp(places, axis=0) + (np.ptp(places, axis=0) == 0)
    if axes.get_aspect() == 1:
        spans[:] = spans.max()
    ways = _unit((moves @ places - places * moves.sum(axis=1)[:, None]) / spans)
    _, parts = np.unique(np.round(places / spans * _ARROWS), axis=0, return_inverse=True)
    sums = [np.bincount(parts, column) for column in np.hstack([places, ways]).T]
    means = np.transpose(sums / np.bincount(parts))
    means = means[means[:, 2:].any(axis=1)]
    arrows = 0.8 * _unit(means[:, 2:]) * spans / _ARROWS
    style: dict[str, Any] = {"color": "white", "edgecolor": "black", "linewidth": 0.2}
    axes.quiver(
        *means[:, :2].T, *arrows.T, angles="xy", scale_units="xy", scale=1, pivot="mid", **style
    )


def _unit(vectors: FloatArray) -> FloatArray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-300))


def _pixel_centres(values: FloatArray) -> FloatArray:
    low = values.min()
    high = values.max()
    if high - low < _PIXELS - 2 and ((values - low) % 1 == 0).all():
        return np.arange(low, max(high, low + 1) + 0.5)
    return np.linspace(low, high, _PIXELS)
