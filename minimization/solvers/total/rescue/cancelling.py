"""Cycles whose rewards cancel, as after shaping by a potential, and those that truly gain.

Rounding leaves such a cycle a gain near 10^-16, which a policy could collect for ever, or for 10^30
steps. Nobody means that, so an advantage that rounding of the rewards explains counts as none.
"""

import numpy as np

from .....core.arrays import FloatArray
from ...precision import WORST_ERROR
from ...rows import ROUNDOFF
from ..cycles import end_components
from ..iteration import Effort, iterate
from .task import Task

_SHARE = 1e-12
"""Rewards around a cycle that add up to less than this share of their size add up to nothing."""


def refuse_gains(task: Task) -> None:
    """Raise if the advantages show a cycle that gains. They do so whatever the values are."""
    gains, sizes = task.advantages()
    noise = _noise(task, gains, sizes) + _SHARE * sizes + 64 * ROUNDOFF**2 * task.scale
    task.refuse_cycles(gains >= -noise, gains > 1e3 * noise)


def solve_shaped(task: Task, effort: Effort) -> float:
    """Solve again with the advantages as rewards, so that the cycles pay exactly nothing.

    Return the error; infinity if there are no such cycles, or the proof fails all the same.
    """
    gains, sizes = task.advantages()
    level = ~task.ends & (np.abs(gains) <= _noise(task, gains, sizes))
    rewards = task.rewards[level]
    unused = level.copy()
    unused[task.policy] = False
    if not (unused.any() and rewards.min() < 0 < rewards.max()):
        return np.inf
    # What the policy's own rows lose by being levelled adds up over its episodes.
    lost = np.abs(np.where(level, gains, 0))[task.policy]
    if not task.eliminate(lost):
        return np.inf
    potential = task.values[:, 0].copy()
    task.rewards[:] = np.where(level, 0, gains)
    task.sizes[:] = np.where(level, 0, sizes)
    task.values[:] = 0
    error, _ = iterate(task.component, task.room, effort, task.goal)
    task.values[:, 0] = potential + task.values.sum(axis=1)
    task.values[:, 1] = 0
    error += lost.max() + task.n_states * np.abs(gains[level]).max() + 4 * ROUNDOFF * task.scale
    return float(error) if error <= WORST_ERROR * task.scale else np.inf


def _noise(task: Task, gains: FloatArray, sizes: FloatArray) -> FloatArray:
    """Return the advantage that rounding explains: of a row's own terms, or of its cycle's."""
    largest = np.abs(task.rewards[task.policy]).max()
    tied = ~task.ends & (np.abs(gains) <= _SHARE * largest)
    circling, labels = end_components(task.matrix, task.owners, tied)
    classes = labels[task.owners]
    of_class = np.zeros(task.n_states)
    np.maximum.at(of_class, classes[circling], np.abs(task.rewards[circling]))
    return np.asarray(_SHARE * np.maximum(np.minimum(sizes, largest), circling * of_class[classes]))
