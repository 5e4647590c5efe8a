"""Cycles whose rewards cancel, as after shaping by a potential, and those that truly gain.

Rounding leaves such a cycle a gain near 10^-16, which a policy could collect for ever, or for 10^30
steps. Nobody means that, so an advantage that rounding of the rewards explains counts as none.
"""

import numpy as np

from ....core.arrays import BoolArray, FloatArray
from ....envs.models.searches import end_components
from ..precision import ROUNDOFF, WORST_ERROR, advantages
from .component import Component, Estimate
from .elimination import MAX_PRODUCTS, factorize, substitute
from .iteration import LOCAL, iterate

_SHARE = 1e-12
"""Rewards around a cycle that add up to less than this share of their size add up to nothing."""


def not_finite(state: int, reason: str) -> ValueError:
    """Return the error for a state whose rewards never stop."""
    return ValueError(
        f"with gamma = 1 the value of state {state} is not finite: {reason}; use gamma < 1, a "
        f"horizon, or solve_average"
    )


def refuse_cycles(component: Component, harmless: BoolArray, gaining: BoolArray) -> None:
    """Raise if a policy can circle through `harmless` rows alone, and some are `gaining`."""
    rows = component.rows
    owners = component.graph.owners
    circling, _ = end_components(rows.matrix(), owners, harmless & (rows.terminations == 0))
    if (states := component.members[owners[circling & gaining]]).size:
        raise not_finite(states.min(), "it lies on a cycle that gains reward for ever")


def refuse_gains(component: Component, estimate: Estimate) -> None:
    """Raise if the advantages show a cycle that gains. They do so whatever the values are."""
    gains, sizes, noise = _advantages(component, estimate)
    noise += _SHARE * sizes + 64 * ROUNDOFF**2 * estimate.scale
    refuse_cycles(component, gains >= -noise, gains > 1e3 * noise)


def solve_shaped(component: Component, estimate: Estimate) -> float:
    """Solve again with the advantages as rewards, so that the cycles pay exactly nothing.

    Return the error; infinity if there are no such cycles, or the proof fails all the same.
    """
    rows = component.rows
    values, policy, _ = estimate
    gains, sizes, noise = _advantages(component, estimate)
    level = (rows.terminations == 0) & (np.abs(gains) <= noise)
    rewards = rows.rewards[level]
    if not (level.sum() > level[policy].sum() and rewards.min() < 0 < rewards.max()):
        return np.inf
    factors, work = factorize(rows, policy, MAX_PRODUCTS)
    if work < 0:
        return np.inf
    # What the policy's own rows lose by being levelled adds up over its episodes.
    lost = np.abs(np.where(level, gains, 0))[policy]
    substitute(factors, lost)
    potential = values[:, 0].copy()
    levelled = rows._replace(rewards=np.where(level, 0, gains))
    shaped = component._replace(rows=levelled, sizes=np.where(level, 0, sizes))
    error, _ = iterate(shaped, estimate, MAX_PRODUCTS, LOCAL, None)
    values[:, 0] = potential + values.sum(axis=1)
    values[:, 1] = 0
    error += lost.max() + len(lost) * np.abs(gains[level]).max() + 4 * ROUNDOFF * estimate.scale
    return float(error) if error <= WORST_ERROR * estimate.scale else np.inf


def _advantages(component: Component, estimate: Estimate) -> tuple[FloatArray, ...]:
    """Return Q - V, the size of its terms, and what rounding explains: its own, or its cycle's."""
    rows = component.rows
    owners = component.graph.owners
    gains, sizes = advantages(rows, estimate.values, owners)
    sizes += component.sizes - np.abs(rows.rewards)
    largest = np.abs(rows.rewards[estimate.policy]).max()
    tied = (rows.terminations == 0) & (np.abs(gains) <= _SHARE * largest)
    circling, labels = end_components(rows.matrix(), owners, tied)
    classes = labels[owners]
    of_class = np.zeros(rows.n_states)
    np.maximum.at(of_class, classes[circling], np.abs(rows.rewards[circling]))
    explained = np.maximum(np.minimum(sizes, largest), circling * of_class[classes])
    return gains, sizes, _SHARE * explained
