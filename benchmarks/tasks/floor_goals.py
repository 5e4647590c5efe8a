"""Goals anywhere on a floor that has no reward."""

import gymnasium as gym
import numpy as np

from .floor import BELTS, TELEPORTERS, WALLS, Floor, is_teleporter
from .task import EVALUATION_SEED

DOORS = """
+-+-+-+-+-+-+
|   |     | |
+ + + + + +-+
|   >     | |
+ + +-+v+-+ +
|   |       |
+-+-+ + + + +
|. .|       |
+-+-+-+-+-+-+
"""
# Not used in developing the method.
WAREHOUSE = """
+-+-+-+-+-+-+-+
|     |A  |   |
+ +-+ + + + + +
|  a| >   <   |
+ +-+ +-+v+-+ +
|     |     | |
+-+^+-+ +-+ + +
|   |   |A|   |
+ + + + +-+ + +
|    < <      |
+-+-+-+-+-+-+-+
"""
LAYOUTS = {
    "walls": WALLS,
    "belts": BELTS,
    "teleporters": TELEPORTERS,
    "doors": DOORS,
    "warehouse": WAREHOUSE,
}
RADIUS = 0.25
LIMIT = 150


class StickyFloor(Floor):
    """A move that meets a wall is not made at all."""

    def step(self, action):
        before, self.was_stopped = list(self.position), False
        outcome = super().step(action)
        if not self.was_stopped:
            return outcome
        self.position = before
        return np.float32(before), 0.0, False, False, {}

    def slide(self, axis, distance):
        aim = self.position[axis] + distance
        super().slide(axis, distance)
        self.was_stopped |= self.position[axis] != aim


def make_floor(name, continuous, sticky):
    floor = (StickyFloor if sticky else Floor)(LAYOUTS[name].replace("G", " "), continuous)
    return gym.wrappers.TimeLimit(floor, 100)


def arriving_cells(floor, goal, needed):
    """The cells that have a way to `goal`, where `needed` (any or all) teleporter exits do."""
    found = {goal}
    for _ in floor.cells:
        for cell, symbol in floor.cells.items():
            if is_teleporter(symbol):
                leads_on = needed(end in found for end in floor.marked(symbol.upper()))
            else:
                leads_on = found.intersection(floor.exits(cell))
            found |= {cell} if leads_on else set()
    return found


def goal_scores(agent, floor, goals):
    """Walk to each goal from three starts that have a sure way, and ask `steps_to` of all cells."""
    floor.reset(seed=EVALUATION_SEED)
    rng, free = floor.np_random, floor.marked(" ")
    arrived, ratios, verdicts = [], [], []
    for cell in map(tuple, rng.choice(free, goals).tolist()):
        goal, starts = (
            cell + rng.uniform(0.3, 0.7, 2),
            free + rng.uniform(0.1, 0.9, (len(free), 2)),
        )
        possible, sure = (arriving_cells(floor, cell, needed) for needed in (any, all))
        promised, policy = agent.steps_to(goal, starts, RADIUS), agent.for_goal(goal)
        verdicts += [
            (own in possible) == (n < np.inf) for own, n in zip(free, promised, strict=True)
        ]
        for index in rng.choice([i for i, own in enumerate(free) if own in sure], 3):
            floor.position, steps = starts[index].tolist(), 0
            while steps < LIMIT and np.hypot(*(floor.position - goal)) > RADIUS:
                floor.step(policy.predict(np.float32(floor.position))[0])
                steps += 1
            arrived.append(steps < LIMIT)
            ratios += [promised[index] / steps] if 0 < steps < LIMIT else []
    return {
        "success, %": 100 * np.mean(arrived),
        "right about inf, %": 100 * np.mean(verdicts),
        "steps_to / real": np.median(ratios),
    }
