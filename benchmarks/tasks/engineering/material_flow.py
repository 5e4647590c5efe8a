"""Queues of jobs and pallets in a factory, each with an exact optimum."""

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from ..task import Task, limited
from .common import box, threshold
from .drawn import Tabular, coin, grid, optimum


class ReentrantLine(Tabular):
    """Run a line whose jobs visit a shared tool, then a test bench, then the tool again.

    The tool serves the first or the last pass in a step, and the bench now and then breaks
    down. A full buffer blocks the stage before it. Jobs cost more to hold the further they are.
    Observation: the three buffers, and whether the bench is down.
    Action: whether to release a new job, and the tool's work (idle, first pass, last pass).
    Reward: 10 for each finished job, less holding costs.
    """

    SIZES = (7, 7, 7, 2)
    ACTIONS = grid((2, 3))

    def __init__(self):
        self.observation_space = box([0, 0, 0, 0], [6, 6, 6, 1])
        self.action_space = MultiDiscrete([2, 3])

    def start(self):
        return self.np_random.integers([3, 3, 3, 1])

    @staticmethod
    def odds(state, action):
        return [coin(0.8), coin(0.5), coin(0.15 if state[3] else 0.015)]

    @staticmethod
    def move(state, action, tool_done, bench_done, flip):
        first, bench, last, down = state
        release, work = action
        started = int(work == 1 and tool_done and first > 0 and bench < 6)
        tested = int(bench_done and not down and bench > 0 and last < 6)
        finished = int(work == 2 and tool_done and last > 0)
        first = min(first - started + release, 6)
        bench, last = bench + started - tested, last + tested - finished
        reward = 10 * finished - 0.15 * first - 0.25 * bench - 0.4 * last
        return (first, bench, last, down ^ flip), reward, False


class GoodsLift(Tabular):
    """Carry pallets from three upper floors to the ground in a lift that holds three.

    Pallets arrive at random, and each landing has room for three. A step is one floor of
    travel or one stop, which loads on an upper floor and unloads on the ground.
    Observation: floor, load, and the pallets at each landing.
    Action: down, stop or up, masked at the ends of the shaft.
    Reward: minus the costs of waiting, travel, and pallets turned away.
    """

    SIZES = (4,) * 5
    ACTIONS = range(3)
    ARRIVALS = tuple(coin(p) for p in (0.06, 0.04, 0.1))

    def __init__(self):
        self.observation_space = MultiDiscrete(self.SIZES)
        self.action_space = Discrete(3)

    @staticmethod
    def allowed(state):
        return np.array([state[0] > 0, True, state[0] < 3], np.int8)

    def info(self):
        return {"action_mask": self.allowed(self.state)}

    def start(self):
        return self.np_random.integers([4, 1, 3, 3, 3])

    @classmethod
    def odds(cls, state, action):
        return cls.ARRIVALS

    @staticmethod
    def move(state, action, *arrivals):
        floor, load, *waiting = state
        if action != 1:
            floor = min(max(floor + action - 1, 0), 3)
        elif floor == 0:
            load = 0
        else:
            taken = min(waiting[floor - 1], 3 - load)
            waiting[floor - 1] -= taken
            load += taken
        waiting = [n + new for n, new in zip(waiting, arrivals, strict=True)]
        refused = sum(n > 3 for n in waiting)
        cost = load + sum(waiting) + 0.2 * (action != 1) + 5 * refused
        return (floor, load, *(min(n, 3) for n in waiting)), -cost, False


MATERIAL_FLOW = [
    Task(
        "ReentrantLine",
        limited(ReentrantLine, 200),
        threshold(-2.2, 578.4),
        12_000,
        optimum(ReentrantLine),
    ),
    Task(
        "GoodsLift", limited(GoodsLift, 200), threshold(-1504.4, -339.1), 15_000, optimum(GoodsLift)
    ),
]
