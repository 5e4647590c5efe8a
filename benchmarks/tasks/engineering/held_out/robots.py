"""Small robots: held-out tasks. Do not develop on them."""

import math

import gymnasium as gym
import numpy as np
from gymnasium.spaces import MultiDiscrete

from ...plants import Plant, clip
from ...task import Task, limited
from ..common import box, reading, threshold


class Submersible(gym.Env):
    """Fly a survey submarine 3 m above a rolling sea bed by its stern planes.

    The planes bite with the square of the speed, which differs from dive to dive, and the hull
    is slightly buoyant. Touching the bed, or losing it from sight at 12 m, ends the dive.
    Observation: altitude (m, noisy), pitch (degrees) and its rate, speed (m/s), and the bed's
    slope below and ahead (degrees). Action: the planes' angle in degrees.
    Reward: up to 1 a step for the right altitude less drag, or -20 for an ended dive.
    """

    def __init__(self):
        self.observation_space = box([-1, -60, -30, 1.2, -15, -15], [13, 60, 30, 2.2, 15, 15])
        self.action_space = box([-25], [25])

    def observe(self):
        altitude = self.np_random.normal(self.altitude, 0.04)
        return reading(
            self.observation_space, altitude, self.pitch, self.rate, self.speed, *self.slopes
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.altitude, self.pitch, self.speed = self.np_random.uniform([2, -5, 1.2], [8, 5, 2.2])
        self.rate = 0.0
        self.slopes = (0.0, 0.0)
        return self.observe(), {}

    def step(self, action):
        planes = clip(action[0], -25, 25)
        below, ahead = self.slopes
        swell = self.np_random.normal(0, 0.6)
        dt = 0.125
        for _ in range(4):
            righting = 5 * math.sin(math.radians(self.pitch))
            lift = self.speed * (0.1 * self.speed * planes - 0.45 * self.rate)
            self.rate += dt * (lift - righting + swell)
            self.pitch += dt * self.rate
            self.altitude += dt * (self.speed * math.sin(math.radians(self.pitch - below)) + 0.04)
        below += 0.08 * self.speed * (ahead - below)
        if self.np_random.random() < 0.06:
            ahead = self.np_random.uniform(-15, 15)
        self.slopes = (below, ahead)
        ended = not 0 < self.altitude < 12
        reward = 1 / (1 + abs(self.altitude - 3)) - 0.1 * (planes / 25) ** 2
        return self.observe(), -20.0 if ended else float(reward), ended, False, {}


def submersible_rule(obs, climb=12.5, steepest=28.8, lead=0.2, kp=5.86, kd=3.53):
    """Pitch along the coming slope and towards the altitude, under an inner PD loop."""
    altitude, pitch, rate, speed, below, ahead = obs.tolist()
    aim = below + lead * (ahead - below) + clip(climb * (3 - altitude), -steepest, steepest)
    trim = 50 * math.sin(math.radians(pitch)) / speed**2
    return np.float32([clip(trim + kp * (aim - 2.3 / speed - pitch) - kd * rate, -25, 25)])


class AirCylinder(Plant):
    """Place a slide by a pneumatic cylinder whose two chambers have only on-off valves.

    The seals rub, the slide bounces off both ends of its 300 mm stroke, and the mark jumps.
    Observation: position (mm, noisy), speed (mm/s), the chambers' gauge pressures (bar), and the
    mark (mm). Action: for each chamber, vent, hold or fill for 20 ms.
    Reward: minus the distance from the mark, the air used, and the speed of any impact.
    """

    def __init__(self):
        self.observation_space = box([0, -2000, -1, -1, 30], [300, 2000, 8, 8, 270])
        self.action_space = MultiDiscrete([3, 3])

    @staticmethod
    def coast(slide, valves):
        """The position, speed and pressures after a step, and the speed of any impact."""
        position, speed, rear, front = slide
        impact = 0.0
        dt = 0.005

        def change(pressure, valve, length, growth):
            flow = (-pressure, 0.0, 6 - pressure)[valve]
            return dt * (700 * flow - (pressure + 1) * growth) / (length + 80)

        for _ in range(4):
            rear += change(rear, valves[0], position, speed)
            front += change(front, valves[1], 300 - position, -speed)
            speed += dt * (5000 * (rear - front) - 6 * speed)
            speed = math.copysign(max(abs(speed) - dt * 900, 0), speed)
            position += dt * speed
            if not 0 <= position <= 300:
                position = clip(position, 0, 300)
                impact += abs(speed)
                speed *= -0.2
        return (position, speed, rear, front), impact

    def start(self):
        position, pressure, mark = self.np_random.uniform([0, 1, 30], [300, 4, 270]).tolist()
        return (position, 0.0, pressure, pressure), mark

    def advance(self, action):
        slide, mark = self.state
        valves = [int(valve) for valve in action]
        slide, impact = self.coast(slide, valves)
        cost = abs(slide[0] - mark) / 100 + 0.03 * valves.count(2) + impact / 200
        if self.np_random.random() < 0.015:
            mark = self.np_random.uniform(30, 270)
        return (slide, mark), -cost

    def observe(self):
        slide, mark = self.state
        seen = self.np_random.normal(slide, [0.2, 2, 0.01, 0.01])
        return reading(self.observation_space, *seen, mark)


def cylinder_rule(obs, lead=0.0465, push=7.45, air=1.17, vent=0.0394, charge=0.497):
    """Take the valves that bring the slide nearest to a sliding surface one step ahead."""
    *slide, mark = obs.tolist()

    def cost(valves):
        (position, speed, rear, front), _ = AirCylinder.coast(slide, valves)
        surface = position - mark + lead * speed + push * (rear - front)
        wear = air * valves.count(2) + vent * valves.count(0)
        return abs(surface) + wear + charge * abs(rear + front - 6)

    return np.array(min(np.ndindex(3, 3), key=cost))


ROBOTS = [
    Task("Submersible", limited(Submersible, 160), threshold(10.9, 149.4), 7_000, submersible_rule),
    Task("AirCylinder", limited(AirCylinder, 150), threshold(-143.8, -22.8), 18_000, cylinder_rule),
]
