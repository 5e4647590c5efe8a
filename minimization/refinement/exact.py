"""The coarsest exact homomorphism: refine on fingerprints, then verify pair by pair."""

import warnings

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...envs.models.mdp import TabularMDP
from ..quotients import block_masses, identity, quotient, sum_row
from ..reduction import Reduction
from ..solvers.rows import Indices, Rows, indices, kernel, model_rows, signed
from .fingerprints import KEY_GAP, Refinement
from .partition import numbered_blocks

RELATIVE = 1e-12
"""Numbers are equal if they differ by this share, plus a few roundings of 1."""
_ABSOLUTE = 2e-15
_MAX_REPAIRS = 100


def exact_reduction(mdp: TabularMDP) -> Reduction:
    """Return the coarsest reduction in which every pair equals its image."""
    rows = model_rows(mdp)
    refinement, repairs = Refinement(rows, _reward_scale(rows.rewards)), 0
    while True:
        refinement.run()
        if refinement.n_blocks == mdp.n_states:
            return identity(mdp)
        blocks, scores = refinement.partition.blocks, refinement.prints.scores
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
    room = np.zeros(len(leaders)), indices(len(leaders) + 1)
    models = rows, model_rows(small), blocks, _reward_floor(rows.rewards)
    _match(models, leaders, scores, room, action_map, lift_map, unlike)
    return Reduction(small, state_map, action_map, lift_map, mdp, exact=True), unlike


@kernel
def _match(
    models: tuple[Rows, Rows, Indices, float],
    leaders: IntArray,
    scores: FloatArray,
    room: tuple[FloatArray, Indices],
    action_map: IntArray,
    lift_map: IntArray,
    unlike: FloatArray,
) -> None:
    """Pair each state's actions with equal ones of its block: one to one first, then the rest."""
    rows, _, blocks, _ = models
    n_actions = rows.n_actions
    for state in range(rows.n_states):
        block = blocks[state]
        own, led, image = state * n_actions, leaders[block] * n_actions, block * n_actions
        if own == led:
            for a in range(n_actions):
                if rows.rewards[own + a] > -np.inf:
                    action_map[state, a] = lift_map[state, a] = a
            continue
        for needed in 2, 1:
            for a in range(n_actions):
                for b in range(n_actions):
                    if (
                        abs(scores[own + a] - scores[led + b]) <= KEY_GAP
                        and (action_map[state, a] < 0) + (lift_map[state, b] < 0) >= needed
                        and _equal(models, own + a, image + b, room)
                    ):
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


@kernel
def _equal(
    models: tuple[Rows, Rows, Indices, float],
    row: int,
    image: int,
    room: tuple[FloatArray, Indices],
) -> bool:
    """Tell whether a row of the model equals one of the quotient."""
    (rows, small, blocks, floor), (masses, reached) = models, room
    same = _close(rows.rewards[row], small.rewards[image], floor)
    same &= _close(rows.terminations[row], small.terminations[image], _ABSOLUTE)
    size = sum_row(rows, row, blocks, masses, reached, signed(0))
    for k in range(small.starts[image], small.starts[image + 1]):
        same &= _close(masses[small.successors[k]], small.probabilities[k], _ABSOLUTE)
        masses[small.successors[k]] = 0
    for i in range(size):
        same &= masses[reached[i]] <= _ABSOLUTE
        masses[reached[i]] = 0
    return same


@kernel
def _close(first: float, second: float, floor: float) -> bool:
    # The smaller magnitude keeps a finite reward from being close to one that is not offered.
    return abs(first - second) <= RELATIVE * min(abs(first), abs(second)) + floor
