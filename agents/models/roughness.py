"""Where a simulation holds for only one step.

The model draws what it misses as fresh noise. Where real misses are large and persist, as in a
contact with something unseen, they are no noise, and a few such draws lead to absurd states.
"""

from dataclasses import dataclass

import numpy as np

from ...bases.extensions.tree import Tree, find_leaves
from ...core.arrays import BoolArray, FloatArray
from ..experience import Steps
from ..fitting.pools import find_pools
from .dynamics import Dynamics

_MAX_NUMBERS, _DRAWS, _MAX_POOLS = 250_000, 6, 12  # The first limits steps times columns.
_MOST, _TIMES, _MOVES = 0.85, 2.0, 0.02  # A large miss: twice that quantile, and not negligible.
_OFTEN = 0.3  # The share of a rough pool's steps that have one.
_PERSISTENCE, _EVIDENCE = 0.12, 3.0  # Their correlation from step to step, and its z-score.
_RARE = 0.15  # With more of the steps rough, values would spread too slowly one step at a time.


@dataclass(frozen=True)
class Roughness:
    """The `flagged` leaves of a tree, and the real `states` in them."""

    tree: Tree
    flagged: BoolArray
    states: FloatArray

    def __call__(self, rows: FloatArray) -> BoolArray:
        """Flag the rough ones of a batch of states."""
        return self.flagged[find_leaves(*self.tree, rows)]


def find_roughness(dynamics: Dynamics, steps: Steps, rng: np.random.Generator) -> Roughness | None:
    """Return the few states where large misses are common, unless those pass for noise."""
    steps = steps.select(slice(-_MAX_NUMBERS // steps.rows.shape[1], None))
    rows, arrivals = steps.rows, steps.next_rows
    draws = rng.random((_DRAWS, len(rows)))
    misses = np.array([arrivals - dynamics.step(rows, steps.actions, own).rows for own in draws])
    sizes, moves = np.abs(misses), np.abs(arrivals - rows).mean(axis=0)
    is_large = sizes > _TIMES * np.quantile(sizes, _MOST, axis=(0, 1)) + _MOVES * moves
    rates = is_large.any(axis=2).mean(axis=0)
    tree = find_pools(rows, lambda members: 10 * rates[members, None], _MAX_POOLS)
    pools = find_leaves(*tree, rows)
    flagged = np.bincount(pools, rates) > _OFTEN * np.bincount(pools)
    rough = np.flatnonzero(flagged[pools])
    if len(rough) >= _RARE * len(rows):
        return None

    # If the model is right, a real step is just one more draw, so a sign says nothing of the next.
    signs = (np.sign(misses) * is_large).mean(axis=0)
    later = np.setdiff1d(rough, steps.firsts())
    products = signs[later] * signs[later - 1]
    by_luck = _EVIDENCE * np.linalg.norm(products, axis=0)
    least = np.maximum(by_luck, _PERSISTENCE * np.square(signs[later]).sum(axis=0))
    return Roughness(tree, flagged, rows[rough]) if (products.sum(axis=0) > least).any() else None
