"""Building the model on the blocks of a partition."""

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..envs.models.canonical import Matrix, compact_matrix
from ..envs.models.kernels import Indices, indices, kernel, signed, unsigned
from ..envs.models.mdp import TabularMDP
from .reduction import Reduction
from .solvers.rows import Rows


def identity(mdp: TabularMDP) -> Reduction:
    """Return the reduction that merges nothing."""
    actions = np.where(mdp.rewards > -np.inf, np.arange(mdp.n_actions), -1)
    same = quotient(mdp, np.arange(mdp.n_states), mdp.transitions, mdp.rewards, mdp.terminations)
    return Reduction(same, np.arange(mdp.n_states), actions, actions, mdp, exact=True)


def block_masses(rows: Rows, states: IntArray, blocks: Indices, n_blocks: int) -> Matrix:
    """Return, for each action of `states`, its probabilities of reaching each block."""
    firsts = rows.starts[:: rows.n_actions]
    size = int((firsts[1:] - firsts[:-1])[states].sum()) + 1
    starts = indices(len(states) * rows.n_actions + 1)
    targets = indices(size)
    masses = np.empty(size)
    _sum_rows(rows, states, blocks, np.zeros(n_blocks), (starts, targets, masses))
    used = slice(starts[-1])
    matrix = compact_matrix(masses[used], targets[used], starts, n_blocks)
    matrix.sort_indices()
    return matrix


def quotient(
    mdp: TabularMDP, state_map: IntArray, masses: Matrix, rewards: FloatArray, ends: FloatArray
) -> TabularMDP:
    """Return the model on the blocks that has these rows, and starts where `mdp` does."""
    start = None if mdp.start is None else np.bincount(state_map, mdp.start).astype(float)
    return TabularMDP._trusted(masses, rewards, ends, start)


@kernel
def sum_row(
    rows: Rows, row: int, blocks: Indices, dense: FloatArray, targets: Indices, begin: int
) -> int:
    """Add a row up by block in `dense`, list the blocks from `targets[begin]`, return the end."""
    end = unsigned(begin)
    for k in range(rows.starts[row], rows.starts[row + 1]):
        block = targets[end] = blocks[rows.successors[k]]
        end = unsigned(end + (dense[block] == 0))
        dense[block] += rows.probabilities[k]
    return signed(end)


@kernel
def _sum_rows(
    rows: Rows,
    states: IntArray,
    blocks: Indices,
    dense: FloatArray,
    result: tuple[Indices, Indices, FloatArray],
) -> None:
    starts, targets, masses = result
    for i in range(len(states)):
        for action in range(rows.n_actions):
            row = states[i] * rows.n_actions + action
            image = i * rows.n_actions + action
            starts[image + 1] = sum_row(rows, row, blocks, dense, targets, signed(starts[image]))
            for k in range(starts[image], starts[image + 1]):
                masses[k] = dense[targets[k]]
                dense[targets[k]] = 0.0
