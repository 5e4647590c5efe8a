"""Small robots that work on a part: a polishing head and a welding arm."""

import math

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Dict

from ..plants import clip
from ..task import Task, limited
from .common import box, reading, threshold


def wrap(angle):
    return (angle + math.pi) % math.tau - math.pi


class Polisher(gym.Env):
    """Bring a sprung polishing head onto a part and press with the force that is asked for.

    There is no force until contact. The part's surface drifts as it turns, the asked force
    jumps now and then, and more than 60 N ruins the part and ends the episode.
    Observation: gap to the surface (mm, negative when pressed), speed (mm/s), measured force
    (N), asked force (N). Action: speed command in mm/s, followed with a lag.
    Reward: up to 1 a step for the right force, or -10 for a ruined part.
    """

    def __init__(self):
        self.observation_space = box([-10, -20, -5, 10], [25, 20, 90, 40])
        self.action_space = box([-20], [20])

    def observe(self):
        force = self.force() + self.np_random.normal(0, 0.4)
        return reading(self.observation_space, round(self.gap, 1), self.speed, force, self.asked)

    def force(self):
        return max(-9 * self.gap - 0.15 * self.speed, 0.0) if self.gap < 0 else 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.gap, self.asked = self.np_random.uniform([2, 10], [12, 40])
        self.speed = 0.0
        return self.observe(), {}

    def step(self, action):
        rng = self.np_random
        self.speed += 0.5 * (clip(action[0], -20, 20) - self.speed)
        self.gap += 0.1 * self.speed + rng.normal(0, 0.05)
        if self.gap > 25:  # the upper end stop
            self.gap, self.speed = 25.0, 0.0
        ruined = bool(self.force() > 60)
        reward = -10.0 if ruined else max(1 - abs(self.force() - self.asked) / self.asked, 0.0)
        if rng.random() < 0.03:
            self.asked = rng.uniform(10, 40)
        return self.observe(), float(reward), ruined, False, {}


def polisher_rule(obs, kp=14.7, kd=0.9):
    """PD control of the gap towards the depth that gives the asked force."""
    gap, speed, _, asked = obs
    return np.float32([clip(kp * (-asked / 9 - gap) - kd * speed, -20, 20)])


class Spotter(gym.Env):
    """Move the tip of a planar two-link arm to one weld spot after another.

    The links are 0.4 m and 0.3 m long. The shoulder turns freely and its angle wraps; the
    elbow has end stops. Each drive ignores commands below 0.05 rad/s.
    Observation: the joint angles (rad), and the tip's and the spot's coordinates (m).
    Action: the two joint speeds in rad/s.
    Reward: 2 for coming within 4 cm of the spot, which then moves, less distance and effort.
    """

    def __init__(self):
        self.observation_space = Dict(
            {
                "joints": box([-math.pi, 0.2], [math.pi, 2.7]),
                "spot": box([-0.7] * 2, [0.7] * 2),
                "tip": box([-0.7] * 2, [0.7] * 2),
            }
        )
        self.action_space = box([-1.5] * 2, [1.5] * 2)

    @staticmethod
    def tip(joints):
        angles = np.cumsum(joints)
        return np.array([np.cos(angles), np.sin(angles)]) @ [0.4, 0.3]

    def pose(self):
        return self.np_random.uniform([-math.pi, 0.6], [math.pi, 2.3])

    def observe(self):
        parts = {"joints": self.joints, "spot": self.spot, "tip": self.tip(self.joints)}
        return {key: reading(self.observation_space[key], *x) for key, x in parts.items()}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.joints, self.spot = self.pose(), self.tip(self.pose())
        return self.observe(), {}

    def step(self, action):
        speeds = np.clip(np.asarray(action, float), -1.5, 1.5)
        shoulder, elbow = self.joints + 0.15 * speeds * (abs(speeds) >= 0.05)
        self.joints = np.array([wrap(shoulder), clip(elbow, 0.2, 2.7)])
        miss = float(np.linalg.norm(self.tip(self.joints) - self.spot))
        reward = 2.0 * (miss < 0.04) - 0.3 * miss - 0.005 * float(speeds @ speeds)
        if miss < 0.04:
            self.spot = self.tip(self.pose())
        return self.observe(), reward, False, False, {}


def spotter_rule(obs):
    """Drive each joint at full speed to the inverse-kinematics solution."""
    x, y = map(float, obs["spot"])
    elbow = math.acos(clip((x * x + y * y - 0.25) / 0.24, -1, 1))
    shoulder = math.atan2(y, x) - math.atan2(0.3 * math.sin(elbow), 0.4 + 0.3 * math.cos(elbow))
    error = np.array([wrap(shoulder - obs["joints"][0]), elbow - obs["joints"][1]])
    return np.clip(error / 0.15, -1.5, 1.5).astype(np.float32)


ARMS = [
    Task("Polisher", limited(Polisher, 100), threshold(1.6, 93.0), 8_000, polisher_rule),
    Task("Spotter", limited(Spotter, 100), threshold(-22.7, 10.9), 20_000, spotter_rule),
]
