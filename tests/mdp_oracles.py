"""Random tabular models, and slow, obvious answers about them."""

import itertools
from fractions import Fraction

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


def harsh_model(seed, kind, n=None, n_actions=2, rewards="mixed"):
    """A small model that is "slow", "scaled" or "reducible", in which every policy ends."""
    rng = np.random.default_rng(seed)
    n = n or int(rng.integers(2, 25 if kind == "slow" else 9))
    outcomes = np.zeros((n, n_actions, n + 1))
    odds = 10 ** rng.uniform(0, rng.choice([0.5, 1, 3]))
    bottoms = rng.integers(n, size=2)
    for state, action in np.ndindex(n, n_actions):
        row = outcomes[state, action]
        if (
            kind == "slow"
        ):  # A walk that drifts to the nearer of two wells, and ends beyond the top.
            up = rng.choice([1, 2]) * odds ** np.sign(
                bottoms[np.abs(bottoms - state).argmin()] - state
            )
            row[state + 1] += up
            row[max(state - 1, 0)] += 1
        elif kind == "scaled":
            row[rng.integers(n + 1, size=3)] = 10.0 ** -rng.integers(0, 14, 3)
            row[rng.integers(state + 1, n + 1)] += 10.0 ** -rng.integers(0, 14)
        else:  # Groups of three, with faint links between them.
            group = np.flatnonzero(np.arange(n) // 3 == state // 3)
            row[group] = rng.random(len(group))
            row[[rng.integers(n), n]] += 10.0 ** -rng.integers(8, 22, 2)
    outcomes /= outcomes.sum(axis=2, keepdims=True)
    ends = outcomes[..., n]
    sizes = 10.0 ** rng.integers(-8, 8, ends.shape) if kind == "scaled" else 1
    table = {
        "mixed": rng.normal(size=ends.shape) * sizes,
        "costs": -rng.integers(1, 3, ends.shape) * sizes,
        "chance": ends * rng.choice([0, 0.5, 1], ends.shape),
    }[rewards]
    return TabularMDP.from_arrays(outcomes[..., :n], table, ends)


def fraction_rows(mdp):
    """Return (n, A, n) exact probabilities. Staying in place takes up the rounding of a row."""
    exact = np.frompyfunc(Fraction, 1, 1)
    rows = exact(dense(mdp))
    states = np.arange(mdp.n_states)
    rows[states, :, states] += 1 - rows.sum(axis=2) - exact(mdp.terminations)
    return rows


def fraction_solve(matrix, vector):
    """Gauss-Jordan elimination, for a regular matrix or a consistent system."""
    table = np.c_[matrix, vector]
    pivots = []
    for column in range(matrix.shape[1]):
        rest = [i for i in range(len(table)) if table[i, column] and i not in dict(pivots)]
        if rest:
            pivots.append((rest[0], column))
            table[rest[0]] /= table[rest[0], column]
            for i in np.flatnonzero(table[:, column]):
                if i != rest[0]:
                    table[i] -= table[i, column] * table[rest[0]]
    result = np.full(matrix.shape[1], Fraction(0))
    for row, column in pivots:
        result[column] = table[row, -1]
    return result


def fraction_values(mdp, policy, gamma):
    pairs = np.arange(mdp.n_states), policy
    system = np.eye(mdp.n_states, dtype=int) - Fraction(gamma) * fraction_rows(mdp)[pairs]
    return fraction_solve(system, [Fraction(reward) for reward in mdp.rewards[pairs]])


def fraction_optimum(mdp, gamma, policy):
    """Howard's policy iteration from `policy`, for a model that offers every action."""
    rewards, rows = np.frompyfunc(Fraction, 1, 1)(mdp.rewards), fraction_rows(mdp)
    while True:
        values = fraction_values(mdp, policy, gamma)
        worths = rewards + Fraction(gamma) * (rows @ values)
        better = worths.max(axis=1) > values
        if not better.any():
            return values
        policy = np.where(better, worths.argmax(axis=1), policy)


def fraction_gain_and_bias(mdp, policy):
    """Solve (I - P) g = 0, g + (I - P) h = r and h + (I - P) w = 0, which fix g and h."""
    n, pairs = mdp.n_states, (np.arange(mdp.n_states), list(policy))
    one = np.eye(n, dtype=int) * Fraction(1)
    step, zero = one - fraction_rows(mdp)[pairs], 0 * one
    system = np.block([[step, zero, zero], [one, step, zero], [zero, one, step]])
    sides = np.r_[zero[0], [Fraction(reward) for reward in mdp.rewards[pairs]], zero[0]]
    return fraction_solve(system, sides)[: 2 * n].reshape(2, n)


def distance(values, fractions):
    return max(abs(Fraction(value) - exact) for value, exact in zip(values, fractions, strict=True))


def walk(n, ups, cost=1.0, prize=0.0):
    """A row of states where action `a` goes up with chance `ups[a]`; leaving the top ends."""
    ups, states = np.array(ups), np.arange(n)
    pairs = np.arange(n * len(ups))
    chances = np.tile(ups, n)
    ends = chances * (pairs // len(ups) == n - 1)
    targets = np.repeat([np.maximum(states - 1, 0), np.minimum(states + 1, n - 1)], len(ups), 1)
    entries = np.r_[1 - chances, chances - ends], (np.tile(pairs, 2), targets.ravel())
    tables = (prize * ends - cost).reshape(n, -1), ends.reshape(n, -1)
    return TabularMDP.from_arrays(sparse.coo_array(entries, (len(pairs), n)), *tables)
