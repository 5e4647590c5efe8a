"""Sensors and thresholds, which the tasks of all subjects share."""

import numpy as np
from gymnasium.spaces import Box


def box(low, high):
    return Box(np.array(low, np.float32), np.array(high, np.float32))


def reading(space, *values):
    """Sensor values, saturated at the ends of their ranges."""
    return np.clip(np.array(values, np.float32), space.low, space.high)


def threshold(random, rule):
    """The score 95% of the way from the mean return of random actions to that of the rule."""
    return random + 0.95 * (rule - random)
