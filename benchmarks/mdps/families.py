"""Families of tabular models for the benchmarks of minimizing and solving."""

import numpy as np
from scipy import sparse

from eigenrl import TabularMDP


def from_outcomes(successors, probabilities, rewards, ends=None):
    """Build a model from (n, A, k) outcomes, of which those marked in `ends` terminate."""
    n, n_actions, k = successors.shape
    probabilities = np.broadcast_to(probabilities, successors.shape)
    ended = probabilities * (0 if ends is None else ends)
    matrix = sparse.csr_array(
        ((probabilities - ended).ravel(), successors.ravel(), np.arange(n * n_actions + 1) * k),
        shape=(n * n_actions, n),
    )
    return TabularMDP.from_arrays(matrix, rewards, ended.sum(axis=2))


def to_goals(successors, probabilities, goals):
    """Entering a goal pays 1 and terminates."""
    ends = np.isin(successors, goals)
    ends[goals] = True
    rewards = (ends * probabilities).sum(axis=2)
    rewards[goals] = 0
    return from_outcomes(successors, probabilities, rewards, ends)


def lattice_moves(side, dimensions):
    states = np.arange(side**dimensions, dtype=np.int32)
    moves = []
    for stride in side ** np.arange(dimensions):
        place = states // stride % side
        moves += [states - stride * (place > 0), states + stride * (place < side - 1)]
    return np.stack(moves, axis=1).astype(np.int32)


def slipping(moves, success, goals):
    n, k = moves.shape
    chances = np.where(np.eye(k), success, (1 - success) / (k - 1))
    return to_goals(np.broadcast_to(moves[:, None], (n, k, k)), chances, goals)


def grid(side, dimensions=2):
    """A move succeeds with probability 0.9, or goes another way; the goal is a corner."""
    return slipping(lattice_moves(side, dimensions), 0.9, [side**dimensions - 1])


def cube(side):
    return grid(side, 3)


def chain(length):
    return grid(length, 1)


def maze(side, seed=0):
    """A grid with a quarter of its cells blocked at random, three goals, and slips of 0.2."""
    rng = np.random.default_rng(seed)
    moves = lattice_moves(side, 2)
    blocked = rng.random(side**2) < 0.25
    moves = np.where(blocked[moves], np.arange(side**2)[:, None], moves)
    return slipping(moves, 0.8, rng.choice(np.flatnonzero(~blocked), 3))


def hanoi(disks):
    """Each action tries the legal move between two pegs, and succeeds with probability 0.9."""
    states = np.arange(3**disks)
    tops = np.full((3, len(states)), disks)
    for disk in reversed(range(disks)):
        tops[states // 3**disk % 3, states] = disk
    moves = []
    for a, b in (0, 1), (0, 2), (1, 2):
        disk = np.minimum(tops[a], tops[b])
        moves.append(states + np.sign(tops[b] - tops[a]) * (b - a) * 3**disk)
    successors = np.stack(np.broadcast_arrays(np.stack(moves, axis=1), states[:, None]), axis=2)
    return to_goals(successors, np.array([0.9, 0.1]), [len(states) - 1])


def queues(capacity, count=3):
    """Identical queues at load 0.9 share a server; the cost is the sum of squared lengths."""
    moves = lattice_moves(capacity, count)
    n = len(moves)
    arrivals = np.broadcast_to(moves[:, None, 1::2], (n, count, count))
    successors = np.concatenate([moves[:, 0::2, None], arrivals], axis=2)
    lengths = np.arange(n)[:, None] // capacity ** np.arange(count) % capacity
    costs = ((lengths / capacity) ** 2).sum(axis=1, keepdims=True)
    chances = np.array([1] + [0.9 / count] * count) / 1.9
    return from_outcomes(successors, chances, -costs.repeat(count, axis=1))


def machines(count, levels=4):
    """Identical machines wear, one a step at most; an action renews one of them, or none."""
    states, strides = np.arange(levels**count), levels ** np.arange(count)
    wear = states[:, None] // strides % levels
    worn = np.c_[states, states[:, None] + strides * (wear < levels - 1)]
    renewed = np.c_[states, states[:, None] - strides * wear]
    output = 1 - (wear**2).mean(axis=1, keepdims=True) / (levels - 1) ** 2
    rewards = output - 0.2 * (np.arange(count + 1) > 0)
    return from_outcomes(worn[renewed], np.array([0.7] + [0.3 / count] * count), rewards)


def planted(n, copies=10, n_actions=4, branching=5, seed=0):
    """A random model whose states each have `copies` twins, with their actions shuffled."""
    rng = np.random.default_rng(seed)
    m = n // copies
    shape = m, n_actions, branching
    labels = rng.permutation(m * copies)
    twins = np.argsort(labels).reshape(m, copies)
    pairs = labels[:, None] // copies, rng.random((m * copies, n_actions)).argsort(axis=1)
    targets = rng.integers(m, size=shape)[pairs]
    successors = twins[targets, rng.integers(copies, size=targets.shape)]
    chances = rng.dirichlet(np.ones(branching), shape[:2])
    return from_outcomes(successors, chances[pairs], rng.random(shape[:2])[pairs])


def random_sparse(n, **options):
    return planted(n, copies=1, **options)


def shuffled(mdp, seed=0):
    """The same model with its states in random order."""
    order = np.random.default_rng(seed).permutation(mdp.n_states)
    rows = (order[:, None] * mdp.n_actions + np.arange(mdp.n_actions)).ravel()
    matrix = mdp.transitions[rows][:, order]
    return TabularMDP.from_arrays(matrix, mdp.rewards[order], mdp.terminations[order])


def symmetric_maze(radius):
    """The text of a square maze with a goal in the middle, and all eight symmetries."""
    rings = np.abs(np.indices((2 * radius + 1,) * 2) - radius)
    cells = np.where((rings.max(axis=0) == radius - 1) & (rings.min(axis=0) > 0), "#", ".")
    cells[radius, radius] = "G"
    return "\n".join(map("".join, cells))


FAMILIES = {
    "grid": lambda pairs: grid(round((pairs / 4) ** (1 / 2))),
    "cube": lambda pairs: cube(round((pairs / 6) ** (1 / 3))),
    "maze": lambda pairs: shuffled(maze(round((pairs / 4) ** (1 / 2)))),
    "hanoi": lambda pairs: hanoi(round(np.log(pairs / 3) / np.log(3))),
    "chain": lambda pairs: chain(pairs // 2),
    "queues": lambda pairs: queues(round((pairs / 3) ** (1 / 3))),
    "machines": lambda pairs: machines(round(np.log(pairs / np.log(pairs) * 1.4) / np.log(4))),
    "planted": lambda pairs: planted(pairs // 4),
    "random": lambda pairs: random_sparse(pairs // 4),
}
"""For each family, a model of about so many state-action pairs."""
