"""Small robots: tasks whose rules see only the observation."""

import math

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from ..plants import Plant, clip
from ..task import Task, limited
from .common import box, reading, threshold
from .drawn import Tabular, coin, grid, optimum


def wrap(degrees):
    return (degrees + 180.0) % 360.0 - 180.0


class Crane(gym.Env):
    """Carry a swinging load to a mark that moves now and then, on a rail with end stops."""

    def __init__(self):
        # trolley m, m/s, sway rad, rad/s, mark m, rope m
        self.observation_space = box([0, -2, -3.2, -8, 0, 1.5], [8, 2, 3.2, 8, 8, 3])
        self.action_space = box([-1], [1])  # m/s2

    def observe(self):
        return reading(self.observation_space, self.x, self.v, self.a, self.w, self.mark, self.rope)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        u = self.np_random.uniform
        self.x, self.v, self.a, self.w = u(1, 7), 0.0, u(-0.15, 0.15), 0.0
        self.mark, self.rope = u(1, 7), u(1.5, 3)
        return self.observe(), {}

    def step(self, action):
        u, hit, dt = clip(action[0], -1, 1), False, 0.05
        for _ in range(5):
            v = clip(self.v + dt * u, -1.5, 1.5)
            if not 0 <= self.x + dt * v <= 8:
                v, hit = -0.3 * v, True
            torque = 9.81 * dt * math.sin(self.a) + (v - self.v) * math.cos(self.a)
            self.w -= torque / self.rope + 0.05 * dt * self.w
            self.x, self.v, self.a = self.x + dt * v, v, self.a + dt * self.w
        miss = abs(self.x + self.rope * math.sin(self.a) - self.mark)
        reward = -miss - 3 * abs(self.a) - 0.1 * u * u - 2.0 * hit
        if self.np_random.random() < 0.015:
            self.mark = self.np_random.uniform(1, 7)
        return self.observe(), reward, False, False, {}


def crane_rule(o, kp=1.0, kd=1.8, ka=3.8, kw=1.7):
    return np.float32([clip(kp * (o[4] - o[0]) - kd * o[1] + ka * o[2] + kw * o[3], -1, 1)])


class Turntable(gym.Env):
    """Point an antenna at a bearing that jumps. Angles wrap, and the bearing sticks."""

    def __init__(self):
        # azimuth deg, deg/s, bearing deg, supply volts
        self.observation_space = box([0, -150, 0, 22], [360, 150, 360, 26])
        self.action_space = box([-4], [4])  # N m

    def observe(self):
        volts = self.np_random.normal(24, 0.3)
        return reading(self.observation_space, round(self.az, 1), self.rate, self.bearing, volts)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.az, self.bearing = map(float, self.np_random.uniform(0, 360, 2))
        self.rate = 0.0
        return self.observe(), {}

    def step(self, action):
        torque, dt = clip(action[0], -4, 4), 0.05
        for _ in range(4):
            if self.rate or abs(torque) > 1.0:  # breakaway torque; sliding friction is 0.7
                rate = self.rate + dt * (30 * torque - 0.8 * self.rate)
                self.rate = math.copysign(max(abs(rate) - dt * 30 * 0.7, 0), rate)
            self.az = (self.az + dt * self.rate) % 360
        miss = abs(wrap(self.bearing - self.az))
        reward = 0.5 * (miss < 3) - miss / 90 - 0.005 * torque**2
        if self.np_random.random() < 0.025:
            self.bearing = self.np_random.uniform(0, 360)
        return self.observe(), reward, False, False, {}


def turntable_rule(o, kp=0.34, kd=0.12):
    error = wrap(o[2] - o[0])
    if abs(error) < 1.5 and abs(o[1]) < 3:
        return np.float32([0])
    return np.float32([clip(kp * error - kd * o[1] + 0.8 * np.sign(error), -4, 4)])


class Tugger(Tabular):
    """Fetch totes from A, B or C to the dock D, around racks and along one-way aisles."""

    MAP = ("A..<...B", ".##.##^.", ".#..#...", "v#.##.#.", "..>...#C", "D#...<..")
    STOPS = ((0, 0), (0, 7), (4, 7), (5, 0))
    MOVES = (-1, 0), (0, 1), (1, 0), (0, -1)
    ARROWS = "^>v<"
    SIZES = (6, 8, 4)  # row, column, next stop
    ACTIONS = range(4)

    def __init__(self):
        self.observation_space = MultiDiscrete(self.SIZES)
        self.action_space = Discrete(4)

    @classmethod
    def free(cls, s, a):
        r, c = s[0] + cls.MOVES[a][0], s[1] + cls.MOVES[a][1]
        return 0 <= r < 6 and 0 <= c < 8 and cls.MAP[r][c] not in "#" + cls.ARROWS[a - 2]

    def info(self):
        return {"action_mask": np.array([self.free(self.state, a) for a in range(4)], np.int8)}

    def start(self):
        cells = [(r, c) for r, c in grid((6, 8)) if self.MAP[r][c] == "."]
        return *cells[self.np_random.integers(len(cells))], self.np_random.integers(4)

    @staticmethod
    def odds(s, a):
        return [coin(0.1), [1 / 3] * 3]

    @classmethod
    def move(cls, s, a, held_up, order):
        r, c, stop = s
        if cls.free(s, a) and not held_up:
            r, c = r + cls.MOVES[a][0], c + cls.MOVES[a][1]
        if (r, c) != cls.STOPS[stop]:
            return (r, c, stop), -0.05, False
        return ((r, c, order), 10.0, False) if stop == 3 else ((r, c, 3), -0.05, False)


class Hopper(gym.Env):
    """Make a one-legged hopper peak at a set height. Its leg pushes only on the ground."""

    def __init__(self):
        self.observation_space = box([0, -8, 0.6], [3, 8, 1.2])  # height m, m/s, target m
        self.action_space = box([0], [60])  # leg thrust, N

    def observe(self):
        return reading(self.observation_space, self.z, self.v, self.target)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.z, self.v = self.np_random.uniform(0.55, 1.1), 0.0
        self.target = self.np_random.uniform(0.65, 1.15)
        return self.observe(), {}

    def step(self, action):
        thrust, dt = clip(action[0], 0, 60), 0.005
        reward = -0.05 * thrust / 60
        for _ in range(10):  # a 3 kg body on a 0.5 m spring leg
            leg = max(500 * (0.5 - self.z) - 6 * self.v + thrust, 0) if self.z < 0.5 else 0.0
            v = self.v + dt * (leg / 3 - 9.81)
            if self.v > 0 >= v and self.z > 0.5:
                reward += 2 * math.exp(-abs(self.z - self.target) / 0.1)
            self.z, self.v = self.z + dt * v, v
            if self.z < 0.1:  # the leg bottoms out
                self.z, self.v, reward = 0.1, -0.3 * self.v, reward - 1
        return self.observe(), reward, False, False, {}


def hopper_rule(o, k=230.0, loss=0.045):
    z, v, target = map(float, o)
    if z >= 0.5 or v < -1.0:
        return np.float32([0])
    peak = z + v * v / 19.62 + 250 * (0.5 - z) ** 2 / 29.43
    return np.float32([clip(k * (target - peak + loss * (0.5 - z) * 10 * target), 0, 60)])


class Rover(Plant):
    """Park a two-wheeled robot at the origin. Each wheel goes backwards, stands or goes forwards.

    The observation is the position and the heading's cosine and sine.
    """

    def __init__(self):
        self.observation_space = Box(-np.inf, np.inf, (4,))
        self.action_space = MultiDiscrete([3, 3])

    def start(self):
        return *self.np_random.uniform(-1, 1, 2).tolist(), self.np_random.uniform(0, 2 * math.pi)

    def advance(self, action):
        x, y, heading = self.state
        left, right = ((int(wheel) - 1) * self.np_random.normal(1, 0.1) for wheel in action)
        heading += 0.15 * (right - left)
        x += 0.03 * (left + right) * math.cos(heading)
        y += 0.03 * (left + right) * math.sin(heading)
        return (x, y, heading), -math.hypot(x, y) - 0.01 * (abs(left) + abs(right))

    def observe(self):
        x, y, heading = self.state
        return np.float32([x, y, math.cos(heading), math.sin(heading)])


def turn_and_drive(observation):
    """Point whichever end is nearer at the origin, and drive that way."""
    x, y, cosine, sine = observation
    if math.hypot(x, y) < 0.035:
        return np.array([1, 1])
    ahead, to_left = -x * cosine - y * sine, x * sine - y * cosine
    way = 1 if ahead > 0 else -1
    bearing = math.atan2(way * to_left, way * ahead)
    turn = 1 if bearing > 0 else -1
    if abs(bearing) > 0.8:
        return np.array([1 - turn, 1 + turn])
    if abs(bearing) > 0.4:
        return np.array([1 + (way - turn) // 2, 1 + (way + turn) // 2])
    return np.array([1 + way, 1 + way])


ROBOTS = [
    Task("Crane", limited(Crane, 150), threshold(-470.9, -55.5), 10_000, crane_rule),
    Task("Turntable", limited(Turntable, 150), threshold(-163.1, 36.6), 12_000, turntable_rule),
    Task("Tugger", limited(Tugger, 150), threshold(-2.8, 56.5), 8_000, optimum(Tugger)),
    Task("Hopper", limited(Hopper, 200), threshold(-1.6, 19.0), 20_000, hopper_rule),
    Task("Rover", limited(Rover, 60), -11.3, 5_000, turn_and_drive),
]
