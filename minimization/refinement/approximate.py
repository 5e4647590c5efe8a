"""The quotient of a partition whose blocks hold states that are close, but not equal."""

import numpy as np
from scipy import sparse

from ...core.arrays import FloatArray, IntArray
from ...envs.models.canonical import Matrix, compact_matrix
from ...envs.models.kernels import kernel
from ...envs.models.mdp import TabularMDP
from ..quotients import block_masses, identity, quotient
from ..reduction import Reduction
from ..solvers.rows import Rows, matrix_rows, model_rows
from .distances import ROUNDING, make_metric, match_actions, reward_scale
from .exact import verified
from .partition import numbered_blocks


def nearest_actions(mdp: TabularMDP, leaders: IntArray) -> tuple[IntArray, IntArray, FloatArray]:
    """Given each state's leader, return the action map, its way back, and the states' distances."""
    metric = make_metric(model_rows(mdp), leaders.astype(np.uint32))
    action_map, lift_map = np.empty((2, *mdp.rewards.shape), np.int64)
    apart = np.empty(mdp.n_states)
    match_actions(metric, leaders, action_map, lift_map, apart)
    return action_map, lift_map, apart


def pooled_reduction(mdp: TabularMDP, leaders: IntArray, tolerance: float) -> Reduction:
    """Merge the states that share a leader, each of which is within `tolerance` of it.

    A block's rows are the means of its states' rows, weighted by their samples if the model was
    estimated. Where a mean is beyond the tolerance from a state, the block keeps its leader's.
    """
    leads = leaders == np.arange(mdp.n_states)
    if leads.all():
        return identity(mdp)
    labels = (np.cumsum(leads) - 1)[leaders].astype(np.uint32)
    state_map, firsts = numbered_blocks(labels, int(leads.sum()))
    action_map, lift_map, apart = nearest_actions(mdp, leaders)
    everyone = np.arange(mdp.n_states)
    blocks = state_map.astype(np.uint32)
    if apart.max() <= ROUNDING:
        reduction, unlike = verified(mdp, blocks, len(firsts), np.zeros(mdp.rewards.size))
        if not unlike.any():
            return reduction
    masses = block_masses(model_rows(mdp), everyone, blocks, len(firsts))
    weights = np.ones(lift_map.shape) if mdp.counts is None else np.maximum(mdp.counts, 1e-9)

    small = _pool(mdp, masses, state_map, lift_map, weights)
    scale = reward_scale(mdp.rewards)
    maps = (action_map, lift_map)
    summed = matrix_rows(masses, scale.scaled(mdp.rewards), mdp.terminations)
    means = model_rows(small).paying(scale.scaled(small.rewards))
    drifts = np.zeros(mdp.n_states)
    _drifts(summed, means, state_map, maps, np.zeros(len(firsts)), drifts)
    strays = np.flatnonzero(drifts > tolerance + ROUNDING)
    if strays.size:
        weights[np.isin(state_map, state_map[strays]) & ~leads] = 0
        small = _pool(mdp, masses, state_map, lift_map, weights)
    return Reduction(small, state_map, action_map, lift_map, mdp, exact=False)


def _pool(
    mdp: TabularMDP, masses: Matrix, state_map: IntArray, lift_map: IntArray, weights: FloatArray
) -> TabularMDP:
    """Average, for each action of a block, the rows that it lifts to."""
    shape = masses.shape[1], mdp.n_actions
    states, actions = np.nonzero(lift_map >= 0)
    pairs = states * mdp.n_actions + lift_map[states, actions]
    images = state_map[states] * mdp.n_actions + actions
    shares = weights.ravel()[pairs]
    totals = np.bincount(images, shares, shape[0] * shape[1])
    mean = sparse.csr_array(
        (shares / totals[images], (images, pairs)), shape=(len(totals), masses.shape[0])
    )
    product = mean @ masses
    matrix = compact_matrix(product.data, product.indices, product.indptr, shape[0])
    matrix.sort_indices()
    rewards = np.where(totals > 0, mean @ mdp.rewards.ravel(), -np.inf).reshape(shape)
    ends = np.where(totals > 0, mean @ mdp.terminations.ravel(), 1).reshape(shape)
    return quotient(mdp, state_map, matrix, rewards, ends)


@kernel
def _drifts(
    summed: Rows,
    small: Rows,
    state_map: IntArray,
    maps: tuple[IntArray, IntArray],
    dense: FloatArray,
    drifts: FloatArray,
) -> None:
    """Find how far each state's rows, summed by block, are from those they map to or lift from."""
    action_map, lift_map = maps
    n_actions = small.n_actions
    for state in range(len(state_map)):
        for i in range(2 * n_actions):
            if i < n_actions:
                own = i
                image = action_map[state, i]
            else:
                own = lift_map[state, i - n_actions]
                image = i - n_actions
            if min(own, image) < 0 or (i >= n_actions and action_map[state, own] == image):
                continue
            own = state * n_actions + own
            image = state_map[state] * n_actions + image
            for k in range(summed.starts[own], summed.starts[own + 1]):
                dense[summed.successors[k]] = summed.probabilities[k]
            shared = min(summed.terminations[own], small.terminations[image])
            for k in range(small.starts[image], small.starts[image + 1]):
                shared += min(dense[small.successors[k]], small.probabilities[k])
            for k in range(summed.starts[own], summed.starts[own + 1]):
                dense[summed.successors[k]] = 0.0
            payoff = abs(summed.rewards[own] - small.rewards[image])
            drifts[state] = max(drifts[state], 1 - shared, payoff)
