"""The quotient of a partition whose blocks hold states that are close, but not equal."""

import numpy as np
from scipy import sparse

from ..envs.arrays import FloatArray, IntArray
from ..envs.mdp import TabularMDP
from ..envs.mdp_arrays import Matrix, compact_matrix
from .distances import ROUNDING, make_metric, match_actions, reward_range
from .partition import numbered_blocks
from .quotients import block_masses, identity, quotient
from .reduction import Reduction
from .rows import model_rows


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
    everyone, blocks = np.arange(mdp.n_states), state_map.astype(np.uint32)
    masses = block_masses(model_rows(mdp), everyone, blocks, len(firsts))
    weights = np.ones(lift_map.shape) if mdp.counts is None else np.maximum(mdp.counts, 1e-9)

    small = _pool(mdp, masses, state_map, lift_map, weights)
    states, actions = np.nonzero(action_map >= 0)
    images = action_map[states, actions]
    lifted, unpaired = np.nonzero(lift_map >= 0)
    extra = action_map[lifted, lift_map[lifted, unpaired]] != unpaired
    lifted, unpaired = lifted[extra], unpaired[extra]
    states = np.concatenate([states, lifted])
    pairs = states * mdp.n_actions + np.concatenate([actions, lift_map[lifted, unpaired]])
    images = state_map[states] * mdp.n_actions + np.concatenate([images, unpaired])
    strays = states[_apart(mdp, masses, small, pairs, images) > tolerance + ROUNDING]
    if strays.size:
        weights[np.isin(state_map, state_map[strays]) & ~leads] = 0
        small = _pool(mdp, masses, state_map, lift_map, weights)
    return Reduction(small, state_map, action_map, lift_map, mdp, bool(apart.max() <= 1e-15))


def _pool(
    mdp: TabularMDP, masses: Matrix, state_map: IntArray, lift_map: IntArray, weights: FloatArray
) -> TabularMDP:
    """Average, for each action of a block, the rows that it lifts to."""
    shape = masses.shape[1], mdp.n_actions
    states, actions = np.nonzero(lift_map >= 0)
    pairs = states * mdp.n_actions + lift_map[states, actions]
    images, shares = state_map[states] * mdp.n_actions + actions, weights.ravel()[pairs]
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


def _apart(
    mdp: TabularMDP, masses: Matrix, small: TabularMDP, pairs: IntArray, images: IntArray
) -> FloatArray:
    """Return the distances between rows of the model and rows of the quotient."""
    variation = abs(masses[pairs] - small.transitions[images]) @ np.ones(small.n_states)
    variation += np.abs(mdp.terminations.ravel()[pairs] - small.terminations.ravel()[images])
    rewards = np.abs(mdp.rewards.ravel()[pairs] - small.rewards.ravel()[images])
    return np.asarray(np.maximum(variation / 2, rewards / reward_range(mdp.rewards)[1]))
