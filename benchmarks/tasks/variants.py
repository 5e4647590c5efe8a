"""The classic tasks with other constants, sensors or maps."""

from dataclasses import replace
from functools import partial

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from gymnasium.wrappers import TransformObservation, TransformReward

from .registered import CLASSIC, tabular

PENDULUM, _, CART, CAR, ACROBOT, LAKE, *_ = CLASSIC


def altered(task, label, **constants):
    def make():
        env = task.make()
        vars(env.unwrapped).update(constants)
        return env

    return replace(task, name=f"{task.name}/{label}", make=make)


def disguised(task):
    """Reverse, rescale and shift the columns, drop the bounds, and multiply rewards by 1,000."""
    (size,) = task.make().observation_space.shape
    scale = np.geomspace(1e-3, 1e4, size) * (-1) ** np.arange(size)
    space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float64)

    def make():
        env = TransformObservation(task.make(), lambda x: (x[::-1] + 50.0) * scale, space)
        return TransformReward(env, lambda reward: 1000 * reward)

    def rule(observation):
        return task.rule((observation / scale - 50)[::-1])

    name = f"{task.name}/disguised"
    return replace(task, name=name, make=make, threshold=1000 * task.threshold, rule=rule)


def noisy(task, deviation):
    def make():
        env = task.make()
        return TransformObservation(env, lambda x: env.np_random.normal(x, deviation), None)

    return replace(task, name=f"{task.name}/noisy-sensors", make=make)


def lake(size, seed):
    make = partial(gym.make, "FrozenLake8x8-v1", desc=generate_random_map(size, 0.9, seed))
    return tabular(f"FrozenLake/map-{size}", make, LAKE.threshold, LAKE.budget)


VARIANTS = [
    disguised(PENDULUM),
    noisy(PENDULUM, 0.02),
    disguised(CART),
    altered(CART, "long-pole", length=1.0, masspole=0.5, total_mass=1.5, polemass_length=0.5),
    altered(CART, "gravity-20", gravity=20.0, force_mag=15.0),
    altered(CART, "half-step", tau=0.01),
    noisy(CART, 0.01),
    disguised(CAR),
    altered(CAR, "weak-engine", force=0.0007),
    altered(CAR, "steep", gravity=0.0035),
    disguised(ACROBOT),
    altered(ACROBOT, "heavy-tip", LINK_MASS_2=1.6),
    altered(ACROBOT, "noisy-torque", torque_noise_max=0.7),
    lake(8, seed=11),
    lake(12, seed=12),
]
"""They keep their originals' thresholds, which some cannot reach; judge them by their rules."""
