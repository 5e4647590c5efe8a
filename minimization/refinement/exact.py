"""The coarsest exact homomorphism: refine on fingerprints, then verify pair by pair."""

import warnings
from typing import NamedTuple

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...envs.models.kernels import Indices, indices, inlined, kernel, signed
from ...envs.models.mdp import TabularMDP
from ..quotients import block_masses, identity, quotient, sum_row
from ..reduction import Reduction
from ..solvers.precision import ROUNDOFF
from ..solvers.rows import Rows, model_rows
from .fingerprints import KEY_GAP, Refinement
from .partition import numbered_blocks

RELATIVE = 1e-12
"""Numbers are equal if they differ by this share, plus a few roundings of 1."""
_ABSOLUTE = 2e-15
_MAX_REPAIRS = 100
"""Each verifies the whole model, and parts the states that fingerprints could not."""


class _Models(NamedTuple):
    """A model and its quotient."""

    rows: Rows
    small: Rows
    blocks: Indices
    reward_floor: float


class _Sums(NamedTuple):
    """Room for one row's chance of each block, and for the blocks that it reaches."""

    masses: FloatArray
    reached: Indices


def exact_reduction(mdp: TabularMDP) -> Reduction:
    """Return the coarsest reduction in which every pair equals its image."""
    rows = model_rows(mdp)
    refinement = Refinement(rows, _reward_scale(rows.rewards))
    repairs = 0
    while True:
        refinement.run()
        if refinement.n_blocks == mdp.n_states:
            return identity(mdp)
        blocks = refinement.partition.blocks
        scores = refinement.prints.scores
        reduction, unlike = verified(mdp, blocks, refinement.n_blocks, scores)
        if not unlike.any():
            return reduction
        repairs += 1
        if repairs == _MAX_REPAIRS:
            warnings.warn(
                "many states differ by barely more than rounding, and those are left unmerged; "
                "a small tolerance such as 1e-9 would merge them",
                RuntimeWarning,
                stacklevel=3,
            )
        refinement.split_by(unlike if repairs < _MAX_REPAIRS else unlike * np.cumsum(unlike))


def _reward_floor(rewards: FloatArray) -> float:
    """Return the difference of rewards that rounding near 0 may explain."""
    largest = max(rewards.max(), -rewards.min(initial=0, where=rewards > -np.inf))
    # A huge penalty on some actions must not hide the differences among the others.
    return _ABSOLUTE * min(float(largest), 1e3)


def _reward_scale(rewards: FloatArray) -> float:
    """Return a typical magnitude, large enough that rewards within the floor score alike."""
    sizes = rewards[rewards != 0]
    sizes = np.sort(np.abs(sizes[:: 1 + sizes.size // 64]))
    sizes = sizes[sizes < np.inf]
    typical = float(sizes[len(sizes) // 2]) if sizes.size else 0.0
    return max(typical, 10 * _reward_floor(rewards) / RELATIVE) or 1.0


def verified(
    mdp: TabularMDP, blocks: Indices, n_blocks: int, scores: FloatArray
) -> tuple[Reduction, FloatArray]:
    """Build the quotient from each block's first state; also flag the states unlike theirs.

    Only pairs whose `scores` agree are compared.
    """
    rows = model_rows(mdp)
    state_map, leaders = numbered_blocks(blocks, n_blocks)
    blocks = state_map.astype(np.uint32)
    masses = block_masses(rows, leaders, blocks, n_blocks)
    small = quotient(mdp, state_map, masses, mdp.rewards[leaders], mdp.terminations[leaders])
    action_map, lift_map = np.full(mdp.rewards.shape, -1), np.full(mdp.rewards.shape, -1)
    unlike = np.zeros(mdp.n_states)
    room = _Sums(np.zeros(len(leaders)), indices(len(leaders) + 1))
    models = _Models(rows, model_rows(small), blocks, _reward_floor(rows.rewards))
    mismatch = _match(models, leaders, scores, room, action_map, lift_map, unlike)
    return Reduction(small, state_map, action_map, lift_map, mdp, True, mismatch), unlike


@kernel
def _match(
    models: _Models,
    leaders: IntArray,
    scores: FloatArray,
    room: _Sums,
    action_map: IntArray,
    lift_map: IntArray,
    unlike: FloatArray,
) -> float:
    """Pair each state's actions with equal ones of its block: one to one first, then the rest.

    Return the greatest share by which paired numbers may differ.
    """
    rows, _, blocks, _ = models
    n_actions = rows.n_actions
    mismatch = 0.0
    longest = 0
    for row in range(len(rows.rewards)):
        longest = max(longest, signed(rows.starts[row + 1] - rows.starts[row]))
    for state in range(rows.n_states):
        block = blocks[state]
        own = state * n_actions
        led = leaders[block] * n_actions
        image = block * n_actions
        if own == led:
            for a in range(n_actions):
                if rows.rewards[own + a] > -np.inf:
                    action_map[state, a] = lift_map[state, a] = a
            continue
        for needed in 2, 1:
            for a in range(n_actions):
                for b in range(n_actions):
                    unpaired = (action_map[state, a] < 0) + (lift_map[state, b] < 0)
                    if unpaired < needed or not abs(scores[own + a] - scores[led + b]) <= KEY_GAP:
                        continue
                    share = _mismatch(models, own + a, image + b, room)
                    if share < np.inf:
                        mismatch = max(mismatch, share)
                        if action_map[state, a] < 0:
                            action_map[state, a] = b
                        if lift_map[state, b] < 0:
                            lift_map[state, b] = a
            missing = False
            for a in range(n_actions):
                missing |= action_map[state, a] < 0 and rows.rewards[own + a] > -np.inf
                missing |= lift_map[state, a] < 0 and rows.rewards[led + a] > -np.inf
            unlike[state] = missing
            if not missing:
                break
    # Summing a row by block rounds it too.
    return mismatch + longest * ROUNDOFF


@kernel
def _mismatch(models: _Models, row: int, image: int, room: _Sums) -> float:
    """Return the share by which a row differs from one of the quotient; infinity if not equal."""
    rows, small, blocks, floor = models
    masses, reached = room
    worst = _share(rows.rewards[row], small.rewards[image], floor)
    worst = max(worst, _share(rows.terminations[row], small.terminations[image], _ABSOLUTE))
    size = sum_row(rows, row, blocks, masses, reached, signed(0))
    for k in range(small.starts[image], small.starts[image + 1]):
        worst = max(worst, _share(masses[small.successors[k]], small.probabilities[k], _ABSOLUTE))
        masses[small.successors[k]] = 0
    for i in range(size):
        worst = max(worst, _share(masses[reached[i]], 0.0, _ABSOLUTE))
        masses[reached[i]] = 0
    return worst


@inlined
def _share(first: float, second: float, floor: float) -> float:
    """Return the difference as a share, up to 1, of the smaller number; infinity if not equal."""
    if first == second and first > -np.inf:
        return 0.0
    # The smaller magnitude keeps a finite reward from being close to one that is not offered.
    smaller = min(abs(first), abs(second))
    apart = abs(first - second)
    return min(apart / smaller, 1.0) if apart <= RELATIVE * smaller + floor else np.inf
