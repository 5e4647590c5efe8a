"""Mazes and graphs for the benchmarks of bases."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from eigenrl.envs.grids import Maze


def maze(rooms, room_size, loops=0.0, seed=0):
    """Text of rooms × rooms square rooms, with doors along a random tree and a share of the rest.

    Rooms of size 1 with no loops make a perfect maze.
    """
    rng = np.random.default_rng(seed)
    pitch = room_size + 1
    line = sparse.eye_array(rooms, k=1)
    walls = sparse.coo_array(sparse.kronsum(line, line))
    walls.data = 1 + rng.random(walls.nnz)
    doors = csgraph.minimum_spanning_tree(walls.tocsr())
    walls.data = (rng.random(walls.nnz) < loops) * 1.0
    first, second = (doors + walls).nonzero()
    inside = np.arange(rooms * pitch - 1) % pitch < room_size
    free = inside[:, None] & inside
    (row, column) = np.divmod(first, rooms)
    across = second == first + 1
    offset = rng.integers(room_size, size=len(first))
    rows = np.where(across, offset, room_size)
    columns = np.where(across, room_size, offset)
    free[row * pitch + rows, column * pitch + columns] = True
    return "\n".join(map("".join, np.where(free, ".", "#")))


def maze_graph(text):
    """One unit of weight for each move; a bump into a wall is a loop."""
    moves = Maze(text).moves.astype(np.int32)
    starts = np.arange(len(moves) + 1, dtype=np.int32) * 4
    graph = sparse.csr_array((np.ones(moves.size), moves.ravel(), starts))
    graph.sum_duplicates()
    return graph


def neighbour_graph(n, dimensions, k=10, seed=0):
    """Edges from uniformly random points to their k nearest."""
    points = np.random.default_rng(seed).random((n, dimensions))
    targets = KDTree(points).query(points, k + 1)[1][:, 1:].astype(np.int32)
    starts = np.arange(n + 1, dtype=np.int32) * k
    return sparse.csr_array((np.ones(n * k), targets.ravel(), starts), shape=(n, n))


# By name, a function of about how many vertices the graph should have.
GRAPHS = {
    "rooms": lambda n: maze_graph(maze(round((n / 101) ** 0.5), 10, loops=0.5)),
    "perfect maze": lambda n: maze_graph(maze(round((n / 2) ** 0.5), 1)),
    "open square": lambda n: maze_graph(maze(1, round(n**0.5))),
    "neighbours 2-D": lambda n: neighbour_graph(n, 2),
    "neighbours 4-D": lambda n: neighbour_graph(n, 4),
}
