"""Random tabular models, and slow, obvious answers about them."""

import itertools

import numpy as np
from scipy import sparse

from eigenrl import TabularMDP


def dense(mdp):
    return mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, mdp.n_states)


def terminal(*rewards):
    """States that pay once and end."""
    table = np.array(rewards, float).reshape(len(rewards), -1)
    return TabularMDP(sparse.csr_array((table.size, len(table))), table, np.ones(table.shape))


def coarse_model(seed, n=6, n_actions=3, rewards=(0, 0, 0, 1), ending=0.15, missing=0.15):
    """A model in tenths, so that ties, loops and accidental symmetries are common."""
    rng = np.random.default_rng(seed)
    outcomes = np.zeros((n, n_actions, n + 1))
    for row in outcomes.reshape(-1, n + 1):
        for tenths in [[10], [5, 5], [3, 7], [1, 2, 7]][rng.integers(4)]:
            row[n if rng.random() < ending else rng.integers(n)] += tenths / 10
    table = rng.choice(np.array(rewards, float), (n, n_actions))
    table[:, 1:][rng.random((n, n_actions - 1)) < missing] = -np.inf
    return TabularMDP.from_arrays(outcomes[..., :n], table, outcomes[..., n])


def smooth_model(seed, n, n_actions=3, branching=3):
    rng = np.random.default_rng(seed)
    transitions = np.zeros((n, n_actions, n))
    for row in transitions.reshape(-1, n):
        np.add.at(row, rng.integers(n, size=branching), rng.dirichlet(np.ones(branching)))
    return TabularMDP.from_arrays(transitions, rng.random((n, n_actions)))


def with_twins(mdp, copies, seed):
    """Split each state into twins, shuffle states and actions; also return each one's origin."""
    rng = np.random.default_rng(seed)
    origins = rng.permutation(np.repeat(np.arange(mdp.n_states), copies))
    pairs = origins[:, None], rng.random((len(origins), mdp.n_actions)).argsort(axis=1)
    transitions = dense(mdp)[pairs][..., origins]
    for origin in range(mdp.n_states):
        transitions[..., origins == origin] *= rng.dirichlet(np.ones(copies), pairs[1].shape)
    return TabularMDP.from_arrays(transitions, mdp.rewards[pairs], mdp.terminations[pairs]), origins


def values_of(mdp, policy, gamma):
    pairs = np.arange(mdp.n_states), policy
    return np.linalg.solve(np.eye(mdp.n_states) - gamma * dense(mdp)[pairs], mdp.rewards[pairs])


def optimal_values(mdp, gamma):
    """Howard's policy iteration on dense arrays."""
    policy, states = mdp.rewards.argmax(axis=1), np.arange(mdp.n_states)
    while True:
        values = values_of(mdp, policy, gamma)
        worths = mdp.rewards + gamma * dense(mdp) @ values
        better = worths.max(axis=1) > worths[states, policy] + 1e-14 * np.abs(values).max()
        if not better.any():
            return values
        policy[better] = worths.argmax(axis=1)[better]


def all_policies(mdp):
    return itertools.product(*(np.flatnonzero(row > -np.inf) for row in mdp.rewards))


def long_run(mdp, policy):
    """Return the total reward and the chance of not having ended, after 2**24 steps."""
    pairs = np.arange(mdp.n_states), list(policy)
    chain, total = dense(mdp)[pairs], mdp.rewards[pairs]
    for _ in range(24):
        chain, total = chain @ chain, total + chain @ total
    return total, chain.sum(axis=1)


def first_seen(labels):
    """Renumber labels in order of appearance, so that equal partitions give equal lists."""
    numbers = {}
    return [numbers.setdefault(label, len(numbers)) for label in labels]


def block_rows(mdp, blocks):
    """Return (n, A, blocks + 1) probabilities of each block and of terminating."""
    masses = dense(mdp) @ np.eye(max(blocks) + 1)[blocks]
    return np.concatenate([masses, mdp.terminations[..., None]], axis=2)


def coarsest_partition(mdp):
    """Refine round by round, on sets of rounded rows."""
    blocks = [0] * mdp.n_states
    while True:
        rows = np.concatenate([mdp.rewards[..., None], block_rows(mdp, blocks)], axis=2).round(9)
        refined = first_seen(
            (block, frozenset(tuple(row) for row in state if row[0] > -np.inf))
            for block, state in zip(blocks, rows, strict=True)
        )
        if refined == blocks:
            return blocks
        blocks = refined


def deviations(mdp, reduction):
    """Return how far any pair is from its image: in total variation, and in reward."""
    offered, blocks = mdp.rewards > -np.inf, reduction.state_map
    images = blocks[:, None], reduction.action_map
    quotient = block_rows(reduction.mdp, np.arange(reduction.mdp.n_states))
    variation = np.abs(block_rows(mdp, blocks) - quotient[images]).sum(axis=2) / 2
    rewards = mdp.rewards[offered] - reduction.mdp.rewards[images][offered]
    return variation[offered].max(), np.abs(rewards).max()
