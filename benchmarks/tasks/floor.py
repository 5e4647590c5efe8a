"""A point on a floor with thin walls, belts, one-way doors and teleporters."""

import math
from functools import cached_property

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

from .plants import clip
from .task import Task, limited

ARROWS = {"^": (0, -1), ">": (1, 0), "v": (0, 1), "<": (-1, 0)}
HEADINGS = tuple(ARROWS.values())


class Floor(gym.Env):
    """The observation is (x, y) in cells, with y downwards. Entering `G` pays 1 and ends.

    In `layout`, cells are at odd lines and columns, with their edges between them. An edge is open
    if blank, a one-way door if an arrow, and else a wall. In a cell, an arrow is a belt that is
    faster than the point, and a small letter jumps to a random cell with its capital. Episodes
    start anywhere in the blank cells; `.` is floor where none starts.

    The actions are up, right, down and left, or with `continuous` a velocity in [-1, 1]².
    """

    SPEED = 0.25
    BELT = 0.35
    NOISE = 0.03

    def __init__(self, layout, continuous=False):
        self.lines = layout.strip().splitlines()
        size = len(self.lines[0]) // 2, len(self.lines) // 2
        self.cells = {(x, y): self.lines[2 * y + 1][2 * x + 1] for x, y in np.ndindex(size)}
        self.continuous = continuous
        self.observation_space = Box(np.zeros(2, np.float32), np.float32(size))
        self.action_space = Box(-1.0, 1.0, (2,)) if continuous else Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.somewhere_in(" ")
        return np.float32(self.position), {}

    def step(self, action):
        push = [clip(u, -1, 1) for u in action] if self.continuous else HEADINGS[action]
        belt = ARROWS.get(self.symbol(), (0, 0))
        for axis in 0, 1:
            drift = self.BELT * belt[axis] + self.np_random.normal(0, self.NOISE)
            self.slide(axis, self.SPEED * push[axis] + drift)
        if is_teleporter(self.symbol()):
            self.position = self.somewhere_in(self.symbol().upper())
        arrived = self.symbol() == "G"
        return np.float32(self.position), float(arrived), arrived, False, {}

    def symbol(self):
        return self.cells[cell_of(self.position)]

    def marked(self, symbol):
        return [cell for cell, found in self.cells.items() if found == symbol]

    def somewhere_in(self, symbol):
        return (self.np_random.choice(self.marked(symbol)) + self.np_random.random(2)).tolist()

    def slide(self, axis, distance):
        cell = cell_of(self.position)
        self.position[axis] += distance
        if not self.is_open(cell, HEADINGS[(1 + axis) if distance > 0 else (3 + axis) % 4]):
            # The margin keeps a float32 observation on its own side of the wall.
            margin = cell[axis] + (0.99 if distance > 0 else 0.01)
            self.position[axis] = (min if distance > 0 else max)(self.position[axis], margin)

    def is_open(self, cell, heading):
        edge = self.lines[2 * cell[1] + 1 + heading[1]][2 * cell[0] + 1 + heading[0]]
        return edge == " " or ARROWS.get(edge) == heading

    def exits(self, cell):
        """The cells that the point can get to next, by its own choice."""
        belt = ARROWS.get(self.cells[cell])
        return [
            (cell[0] + dx, cell[1] + dy)
            for dx, dy in HEADINGS
            if self.is_open(cell, (dx, dy)) and (-dx, -dy) != belt
        ]

    @cached_property
    def values(self):
        """Value iteration on whole cells, in which a teleporter's exit is luck."""
        values = dict.fromkeys(self.cells, 0.0)
        for _ in self.cells:
            for cell, symbol in self.cells.items():
                if symbol == "G":
                    values[cell] = 1.0
                elif is_teleporter(symbol):
                    values[cell] = np.mean([values[end] for end in self.marked(symbol.upper())])
                else:
                    values[cell] = 0.98 * max(map(values.get, self.exits(cell)), default=0)
        return values

    def rule(self, observation):
        """Head for the middle of the best neighbouring cell."""
        cell = cell_of(observation)
        way = np.add(max(self.exits(cell), key=self.values.get, default=cell), 0.5) - observation
        if self.continuous:
            return np.float32(way / np.abs(way).max())
        return int(np.argmax(np.dot(HEADINGS, way)))


def cell_of(position):
    return math.floor(position[0]), math.floor(position[1])


def is_teleporter(symbol):
    return symbol.islower() and symbol not in ARROWS


WALLS = """
+-+-+-+-+-+-+
|   |     |G|
+ + + + + + +
|   |   |   |
+ + +-+ +-+-+
|     |     |
+-+-+ + + + +
|     |     |
+ +-+-+-+-+ +
|           |
+ + + + + + +
|           |
+-+-+-+-+-+-+
"""
BELTS = """
+-+-+-+-+-+-+-+
|    < < <   G|
+ + +-+-+-+ + +
|   |     <   |
+ + + + + +-+^+
|   >     |   |
+ + + + + + + +
|   |     |   |
+^+-+-+v+-+ + +
|   |     |   |
+ + +-+ +-+ + +
|    <    |   |
+-+-+-+ +-+ + +
|. . .   > >  |
+-+-+-+-+-+-+-+
"""
TELEPORTERS = """
+-+-+-+-+-+-+-+
|    a|A|A   G|
+ + + +-+ + + +
|     |B|     |
+ +-+-+ +-+-+ +
|   |         |
+ + + + +-+-+-+
|   |   >     |
+ + +-+-+ + + +
|      b|     |
+ + + + + + + +
|       <     |
+-+-+-+-+-+-+-+
"""


def floor_task(name, layout, steps, continuous=False):
    """The score is the share of episodes that arrive within `steps`."""
    make = limited(Floor, steps, layout=layout, continuous=continuous)
    return Task(name, make, 0.9, 10_000, Floor(layout, continuous).rule)


FLOORS = [
    floor_task("FloorWalls", WALLS, 150),
    floor_task("FloorBelts", BELTS, 150),
    floor_task("FloorTeleporters", TELEPORTERS, 150),
    floor_task("FloorBeltsContinuous", BELTS, 150, continuous=True),
]
