"""Things that fly, roll or slide, with noisy sensors."""

import math

import numpy as np
from gymnasium.spaces import Discrete

from ..plants import clip
from ..task import Task, limited
from .common import Sim, box, threshold


class Quadrotor(Sim):
    """Fly a planar 0.5 kg quadrotor to the origin in gusts, without flipping or leaving a cage."""

    NOISE = np.array([0.005, 0.005, 0.003, 0.01, 0.01, 0.01])

    def __init__(self):
        high = np.array([3, 3, 2.5, 10, 10, 20])  # x, z, tilt, and their rates
        self.observation_space = box(-high, high)
        self.action_space = box([0, 0], [5, 5])  # N

    def start(self, rng):
        return rng.uniform(-1, 1, 6) * [1.2, 1.2, 0.2, 0.3, 0.3, 0.3]

    def advance(self, action, rng):
        x, z, a, vx, vz, w = self.state
        left, right = clip(action[0], 0, 5), clip(action[1], 0, 5)
        push, dt = (left + right) / 0.5, 0.025
        gx, gz = rng.normal(0, 0.4, 2).tolist()
        for _ in range(2):
            vx += dt * (push * math.sin(a) - 0.2 * vx + gx)
            vz += dt * (push * math.cos(a) - 9.81 - 0.2 * vz + gz)
            w += dt * (10 * (left - right) - 0.3 * w)
            x, z, a = x + dt * vx, z + dt * vz, a + dt * w
        crash = max(abs(x), abs(z)) > 2.5 or abs(a) > 1.4
        reward = math.exp(-math.hypot(x, z)) - 0.005 * w * w
        return [x, z, a, vx, vz, w], -5 if crash else reward, crash


def quadrotor_rule(o, kx=12.4, dx=4.77, kz=36.5, dz=9.0, ka=12.9, da=0.977, tilt=0.339):
    x, z, a, vx, vz, w = o.tolist()
    ax, az = -kx * x - dx * vx, max(9.81 - kz * z - dz * vz, 2.0)
    turn = clip(ka * (clip(math.atan2(ax, az), -tilt, tilt) - a) - da * w, -5, 5) / 2
    each = clip(0.25 * (ax * math.sin(a) + az * math.cos(a)), abs(turn), 5 - abs(turn))
    return np.float32([each + turn, each - turn])


class BallBeam(Sim):
    """Roll a ball to a mark that jumps, by a slow servo. It can fall off the one-metre beam."""

    NOISE = np.array([0.1, 0.5, 0, 0])

    def __init__(self):
        # ball cm, cm/s, beam degrees, mark cm
        self.observation_space = box([-60, -200, -15, -35], [60, 200, 15, 35])
        self.action_space = box([-15], [15])

    def start(self, rng):
        return rng.uniform(-1, 1, 4) * [30, 10, 2, 35]

    def advance(self, action, rng):
        x, v, a, mark = self.state
        for _ in range(4):
            rate = clip(10 * (clip(action[0], -15, 15) - a), -60, 60)
            a += 0.02 * rate
            v += 0.02 * (
                5 / 7 * (981 * math.sin(math.radians(a)) + x * math.radians(rate) ** 2) - 0.1 * v
            )
            x += 0.02 * v
        fell, reward = abs(x) > 50, 1 - abs(x - mark) / 40 - 0.001 * a * a
        if rng.random() < 0.02:
            mark = rng.uniform(-35, 35)
        return [x, v, a, mark], -20 if fell else reward, fell


def beam_rule(o, kp=0.936, kd=0.508, ka=0.36):
    x, v, a, mark = o.tolist()
    return np.float32([clip(kp * (mark - x) - kd * v - ka * a, -15, 15)])


class LaneKeeping(Sim):
    """Keep a car (dynamic bicycle model) in a winding lane by five rates of steering."""

    NOISE = np.array([0.01, 0.001, 0.01, 0.002, 0, 0, 0, 0])
    RATES = (-0.08, -0.02, 0.0, 0.02, 0.08)

    def __init__(self):
        # offset m, heading rad, side speed, yaw rate, wheel rad, speed, curvature here and ahead
        high = [2.5, 0.6, 4, 1, 0.12, 28, 0.006, 0.006]
        self.observation_space = box([-2.5, -0.6, -4, -1, -0.12, 14, -0.006, -0.006], high)
        self.action_space = Discrete(5)

    def start(self, rng):
        u = rng.uniform
        return u(-0.7, 0.7), u(-0.02, 0.02), 0, 0, 0, u(14, 28), 0, u(-0.006, 0.006)

    def advance(self, action, rng):
        y, psi, vy, r, wheel, v, bend, ahead = self.state
        rate, wind, dt = self.RATES[int(action)], rng.normal(0, 0.3), 0.025
        for _ in range(4):
            wheel = clip(wheel + dt * rate, -0.12, 0.12)
            front, rear = 8e4 * (wheel - (vy + 1.2 * r) / v), -9e4 * (vy - 1.5 * r) / v
            vy += dt * ((front + rear) / 1500 - v * r + wind)
            r += dt * (1.2 * front - 1.5 * rear) / 2500
            psi += dt * (r - v * bend)
            y += dt * (vy + v * math.sin(psi))
        bend += 0.1 * (ahead - bend)
        if rng.random() < 0.03:
            ahead = rng.uniform(-0.006, 0.006)
        out = abs(y) > 1.75
        reward = -10 if out else 1 - abs(y) / 1.75 - 15 * rate**2
        return [y, psi, vy, r, wheel, v, bend, ahead], reward, out


def lane_rule(o, ky=0.0498, kv=0.0425, kr=0.134, lead=0.156, gain=5.82):
    y, psi, vy, r, wheel, v, bend, ahead = o.tolist()
    bend += lead * (ahead - bend)
    aim = (2.7 + 0.003 * v * v) * bend - ky * y - kv * (vy + v * psi) - kr * (r - v * bend)
    rate = gain * (aim - wheel)
    return min(range(5), key=lambda i: abs(LaneKeeping.RATES[i] - rate))


class PuckPush(Sim):
    """Push a puck onto the table's centre with a round finger. They touch at 6 cm."""

    NOISE = 0.0005

    def __init__(self):
        self.observation_space = box([-0.4] * 4, [0.4] * 4)  # finger and puck, m
        self.action_space = box([-0.25] * 2, [0.25] * 2)  # m/s

    def start(self, rng):
        a, b = rng.uniform(0, math.tau, 2)
        far, gap = rng.uniform([0.1, 0.07], [0.22, 0.14])
        x, y = far * math.cos(a), far * math.sin(a)
        return x + gap * math.cos(b), y + gap * math.sin(b), x, y

    def advance(self, action, rng):
        fx, fy, x, y = self.state
        ux, uy = clip(action[0], -0.25, 0.25), clip(action[1], -0.25, 0.25)
        for _ in range(3):
            fx, fy = clip(fx + ux / 30, -0.4, 0.4), clip(fy + uy / 30, -0.4, 0.4)
            gap = math.hypot(x - fx, y - fy)
            if gap < 0.06:
                way = math.atan2(y - fy, x - fx) + rng.normal(0, 0.1)
                x = clip(x + (0.06 - gap) * math.cos(way), -0.32, 0.32)
                y = clip(y + (0.06 - gap) * math.sin(way), -0.32, 0.32)
        cost = 5 * math.hypot(x, y) + math.hypot(x - fx, y - fy) + 0.3 * (ux * ux + uy * uy)
        return [fx, fy, x, y], -cost, False


def puck_rule(o, near=0.00416, cone=1.23, swing=0.597, orbit=0.062, steer=0.687, push=0.989):
    finger, puck = complex(o[0], o[1]), complex(o[2], o[3])
    if abs(puck) < near:
        return np.zeros(2, np.float32)
    back = puck / abs(puck)
    side = (finger - puck) / back
    off = math.atan2(side.imag, side.real)
    if abs(off) < cone:
        depth = min(push * abs(puck), 0.025)
        aim = puck + back * complex(0.06 - depth, -steer * 0.02 * off)
    else:
        angle = off - clip(off, -swing, swing)
        aim = puck + back * orbit * complex(math.cos(angle), math.sin(angle))
    u = (aim - finger) / 0.1
    u /= max(abs(u.real) / 0.25, abs(u.imag) / 0.25, 1)
    return np.float32([u.real, u.imag])


VEHICLES = [
    Task("Quadrotor", limited(Quadrotor, 150), threshold(1.7, 141.8), 15_000, quadrotor_rule),
    Task("BallBeam", limited(BallBeam, 150), threshold(-9.3, 133.5), 6_000, beam_rule),
    Task("LaneKeeping", limited(LaneKeeping, 200), threshold(7.0, 195.8), 10_000, lane_rule),
    Task("PuckPush", limited(PuckPush, 60), threshold(-58.2, -9.8), 20_000, puck_rule),
]
