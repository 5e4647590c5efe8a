"""Pictures of the environments, drawn with NumPy alone."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import IntArray

Frame: TypeAlias = NDArray[np.uint8]

_WALL, _FREE, _GOAL, _AGENT, _DOOR = range(5)
_COLOURS = np.array(
    [[52, 58, 70], [246, 246, 242], [46, 160, 90], [40, 105, 210], [240, 160, 40]], dtype=np.uint8
)
_LONGEST_SIDE = 640


def grid_text(
    shape: tuple[int, int], cells: IntArray, moves: IntArray, goals: IntArray, agent: int | None
) -> str:
    """Write a grid with `A` for the agent; a partition is `|`, and a one-way door `>` or `<`."""
    letters = np.array(list("#.GA"))[_kinds(shape, cells, goals, agent)]
    partition, signs = _partition(cells, moves)
    if len(partition):
        letters = np.insert(letters, partition[0, 1] + 1, signs, axis=1)
    return "".join("".join(row) + "\n" for row in letters.tolist())


def grid_frame(
    shape: tuple[int, int], cells: IntArray, moves: IntArray, goals: IntArray, agent: int | None
) -> Frame:
    """Draw a grid: the agent blue, goals green, and one-way doors as orange arrowheads."""
    scale = int(np.clip(_LONGEST_SIDE // max(shape), 1, 32))
    pixels = _kinds(shape, cells, goals, agent).repeat(scale, axis=0).repeat(scale, axis=1)
    depth = max(scale // 4, 1)
    heights, depths = np.ogrid[-1 : 1 : scale * 1j, 0 : 1 : 2 * depth * 1j]
    for (row, column), sign in zip(*_partition(cells, moves), strict=True):
        band = pixels[row * scale : (row + 1) * scale]
        edge = (column + 1) * scale
        if sign == "|":
            band[:, edge - max(depth // 4, 1) : edge + depth // 4] = _WALL
        else:
            arrow = abs(heights) <= (1 - depths if sign == ">" else depths)
            band[:, edge - depth : edge + depth][arrow] = _DOOR
    return _COLOURS.take(pixels, axis=0)


def pendulum_frame(angle: float) -> Frame:
    """Draw the cart, with the pole `angle` radians clockwise from upright."""
    y, x = np.ogrid[190:-50:-1, -180:180]
    along = x * np.sin(angle) + y * np.cos(angle)
    across = x * np.cos(angle) - y * np.sin(angle)
    pixels = np.full(along.shape, _FREE)
    pixels[((abs(x) < 45) & (y < 0) & (y > -28)) | (abs(y + 30) < 2)] = _WALL
    pixels[(abs(across) < 5) & (along > 0) & (along < 160)] = _AGENT
    pixels[x**2 + y**2 < 64] = _DOOR
    return _COLOURS.take(pixels, axis=0)


def _kinds(shape: tuple[int, int], cells: IntArray, goals: IntArray, agent: int | None) -> Frame:
    kinds = np.full(shape, _WALL, dtype=np.uint8)
    kinds[tuple(cells.T)] = _FREE
    kinds[tuple(cells[goals].T)] = _GOAL
    if agent is not None:
        kinds[tuple(cells[agent])] = _AGENT
    return kinds


def _partition(cells: IntArray, moves: IntArray) -> tuple[IntArray, NDArray[np.str_]]:
    """Return the cells whose way to a free cell on their right is not two-way, and its sign."""
    left = np.flatnonzero((np.diff(cells, axis=0) == (0, 1)).all(axis=1))
    ways = (moves[left, 1] == left + 1) + 2 * (moves[left + 1, 3] == left)
    return cells[left[ways < 3]], np.array(list("|><"))[ways[ways < 3]]
