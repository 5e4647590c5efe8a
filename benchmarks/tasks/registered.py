"""Environments that have a Gymnasium id, with their usual thresholds."""

import math
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import numpy as np

from eigenrl.envs.registration import PENDULUM, TWO_ROOMS

from .exact import blackjack_return, expected_return, optimum, share_of_optimum
from .task import Task


def by_id(env_id, threshold, budget, rule=None, **fields):
    name = env_id.removeprefix("eigenrl/").rsplit("-", 1)[0]
    return Task(name, partial(gym.make, env_id), threshold, budget, rule, **fields)


def tabular(name, make, threshold, budget, gamma=0.99, exact=expected_return):
    return Task(name, make, threshold, budget, optimum(make, gamma), gamma, exact)


def catch(observation):
    """Push the cart under the noisy pendulum, or leave it while it is nearly upright."""
    lean = observation[0] + 0.25 * observation[1]
    return 1 if abs(lean) < 0.1 else 2 * int(lean > 0)


def balance(observation):
    """Push the cart by a weighted sum of position, velocity, angle and angular velocity."""
    return int(np.dot(observation, (0.1, 0.3, 3.0, 1.0)) > 0)


def balance_smoothly(observation):
    """The same for MuJoCo's cart, whose positions come before its velocities."""
    return np.clip([np.dot(observation, (0.5, 8.0, 0.8, 1.2))], -3, 3).astype(np.float32)


def pump(column):
    """Push the way that a velocity points."""
    return lambda observation: 2 * int(observation[column] > 0)


def pump_smoothly(observation):
    return np.array([0.6 if observation[1] > 0 else -0.6], dtype=np.float32)


def swing_up(observation):
    """Bring the energy to that of standing upright, and catch the pendulum by a PD rule."""
    cosine, sine, speed = observation
    if cosine > 0.85:
        torque = -10 * math.atan2(sine, cosine) - 2 * speed
    else:
        torque = (15 * (1 - cosine) - speed**2 / 2) * math.copysign(1, speed)
    return np.clip([torque], -2, 2).astype(np.float32)


def land(continuous):
    """Gymnasium's own heuristic, which asks its environment only for the kind of action."""

    def rule(observation):
        from gymnasium.envs.box2d.lunar_lander import heuristic

        return heuristic(
            SimpleNamespace(unwrapped=SimpleNamespace(continuous=continuous)), observation
        )

    return rule


def basic_strategy(observation):
    total, shown, ace = observation
    if ace:
        return int(total < (19 if shown in (1, 9, 10) else 18))
    return int(total < (12 if 4 <= shown <= 6 else 13 if shown in (2, 3) else 17))


ROOMS = partial(gym.make, TWO_ROOMS)
WIDE_ROOMS = partial(gym.make, TWO_ROOMS, room_size=20, success=0.6)

CLASSIC = [
    by_id(PENDULUM, 0, 300, catch),
    tabular("DirectedTwoRoom", ROOMS, 0.95, 4_000, 0.95, share_of_optimum),
    by_id("CartPole-v1", 475, 1_000, balance),
    by_id("MountainCar-v0", -110, 5_000, pump(1)),
    by_id("Acrobot-v1", -100, 3_000, pump(5)),
    tabular("FrozenLake8x8", partial(gym.make, "FrozenLake8x8-v1"), 0.8, 30_000),
    tabular("CliffWalking", partial(gym.make, "CliffWalking-v1"), -13, 1_000),
    tabular("Taxi", partial(gym.make, "Taxi-v4"), 7.5, 15_000),
    by_id("Blackjack-v1", -0.06, 50_000, basic_strategy, exact=blackjack_return),
]
HARDER = [
    by_id("Pendulum-v1", -200, 600, swing_up),
    by_id("InvertedPendulum-v5", 950, 500, balance_smoothly),
    by_id("MountainCarContinuous-v0", 90, 3_000, pump_smoothly),
    by_id("Reacher-v5", -5, 2_000),
    by_id("InvertedDoublePendulum-v5", 9_100, 2_500),
    by_id("LunarLander-v3", 200, 30_000, land(continuous=False)),
    by_id("LunarLanderContinuous-v3", 200, 30_000, land(continuous=True)),
    # The real target is relative: half the steps of a table with the same explorer.
    tabular("WideTwoRoom", WIDE_ROOMS, 0.75, 16_000, 0.98, share_of_optimum),
]
