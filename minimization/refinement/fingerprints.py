"""Partition refinement on fingerprints, with Hopcroft's rule that the largest part stays.

Each block has a random weight. A pair's score is its expected weight plus a function of its
reward, and a state's key is a function of the set of its scores. Both are continuous, so rounding
cannot part equivalent states: blocks are cut only at gaps between keys that rounding cannot
explain. Keys may coincide by chance, which is why `exact.py` verifies the result.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import FloatArray
from ...envs.models.kernels import Indices, indices, kernel, signed, unsigned
from ..solvers.rows import Rows
from .partition import (
    END,
    FIRST,
    MARKED,
    N_BLOCKS,
    N_MOVED,
    N_TOUCHED,
    Partition,
    Reverse,
    mark,
    one_block,
    reverse_rows,
    sort_marked,
    sort_with_gaps,
    split,
)

KEY_GAP = 1e-11
"""Keys closer than this stay together. Less would part equals; more leaves work for verifying."""
_FEW_ACTIONS = 16
"""Up to here, sorting by insertion is quicker."""
_FEW_MOVED = 1 / 16
"""Below this share of the states, following their predecessors beats rescoring all."""
_CHEAP_ROUND = 4096
"""So many outcomes can be rescored in the time that setting up the predecessors takes."""


class _Sorting(NamedTuple):
    """Room for sorting one state's scores with `sort_with_gaps`."""

    ordered: FloatArray
    items: Indices
    gaps: FloatArray
    limits: Indices


class Fingerprints(NamedTuple):
    """The numbers that tell states apart."""

    block_weights: FloatArray
    state_weights: FloatArray
    scores: FloatArray
    keys: FloatArray
    room: _Sorting


class Refinement:
    """Splits the blocks of `partition` until the keys agree within each."""

    def __init__(self, rows: Rows, reward_scale: float) -> None:
        n, n_actions = rows.n_states, rows.n_actions
        self.rows = rows
        self.reward_scale = reward_scale
        self.partition = one_block(n)
        room = _Sorting(
            np.empty(n_actions), indices(n_actions), np.empty(n_actions), indices(n_actions)
        )
        self.prints = Fingerprints(
            block_weights(n), np.empty(n), np.empty(n * n_actions), np.empty(n), room
        )
        self._reverse: Reverse | None = None

    @property
    def n_blocks(self) -> int:
        """The number of blocks so far."""
        return int(self.partition.counts[N_BLOCKS])

    def run(self) -> None:
        """Rescore all pairs while much changes, and then only those that lead to a moved state."""
        n = self.rows.n_states
        before = 0
        cheap_rounds = _CHEAP_ROUND // (len(self.rows.successors) + len(self.rows.rewards))
        while self.n_blocks < n:
            _score(self.rows, self.reward_scale, self.partition, self.prints)
            moved = self.split_by(self.prints.keys)
            if moved == 0 or self.n_blocks == n:
                return
            if moved < _FEW_MOVED * n and 4 * moved > before and cheap_rounds <= 0:
                self._reverse = self._reverse or reverse_rows(self.rows)
                _follow(self._reverse, self.rows.n_actions, self.partition, self.prints)
                return
            before = moved
            cheap_rounds = cheap_rounds - 1

    def split_by(self, keys: FloatArray) -> int:
        """Split every block by its states' keys, and return how many states moved."""
        _mark_all(self.partition)
        _split_touched(self.partition, keys)
        return int(self.partition.counts[N_MOVED])


def block_weights(n: int) -> FloatArray:
    """Return a weight for each block that there may be. The partition does not depend on them."""
    return np.random.default_rng(0).random(n)


@kernel
def _score(rows: Rows, reward_scale: float, partition: Partition, prints: Fingerprints) -> None:
    starts, successors, probabilities, rewards, _, n_states, n_actions = rows
    blocks = partition.blocks
    spans = partition.spans
    weights = prints.state_weights
    for state in range(n_states):
        weights[state] = prints.block_weights[blocks[state]]
    for state in range(n_states):
        if spans[blocks[state], END] - spans[blocks[state], FIRST] == 1:
            continue
        for action in range(n_actions):
            row = unsigned(state * n_actions + action)
            score = rewards[row]
            if score > -np.inf:
                score /= abs(score) + reward_scale
            for k in range(starts[row], starts[row + 1]):
                score += probabilities[k] * weights[successors[k]]
            prints.scores[row] = score
        prints.keys[state] = _key(prints, state * n_actions, n_actions)


@kernel
def _key(prints: Fingerprints, first: int, n_actions: int) -> float:
    """Sum a staircase over the sorted scores, in which a repeated score has no width."""
    ordered, items, gaps, limits = prints.room
    for action in range(n_actions):
        score = prints.scores[first + action]
        if n_actions <= _FEW_ACTIONS:
            for i in range(action):
                ordered[i], score = min(ordered[i], score), max(ordered[i], score)
        ordered[action] = max(score, -2.0)
    if n_actions > _FEW_ACTIONS:
        sort_with_gaps(ordered, items, gaps, limits, signed(0), n_actions, 0.0)
    key = 0.0
    last = -2.0
    for action in range(n_actions):
        # An action that is not offered has been raised to -2 at most, where the staircase starts.
        score = max(ordered[action], -2.0)
        key += (score - last) * (score + 3) * (score + 3) / 25
        last = score
    return key


@kernel
def _mark_all(partition: Partition) -> None:
    spans = partition.spans
    counts = partition.counts
    for block in range(counts[N_BLOCKS]):
        if spans[block, END] - spans[block, FIRST] > 1:
            spans[block, MARKED] = spans[block, FIRST]
            partition.touched[counts[N_TOUCHED]] = block
            counts[N_TOUCHED] += 1


@kernel
def _split_touched(partition: Partition, keys: FloatArray) -> None:
    """Split by the keys of the marked states. The unmarked states of a block share one key."""
    members = partition.members
    spans = partition.spans
    counts = partition.counts
    counts[N_MOVED] = 0
    for i in range(counts[N_TOUCHED]):
        block = signed(partition.touched[i])
        origin = keys[members[spans[block, FIRST]]]
        for place in range(spans[block, MARKED], spans[block, END]):
            partition.keys[place] = abs(keys[members[place]] - origin)
        sort_marked(partition, block, KEY_GAP)
        split(partition, block, KEY_GAP)
    counts[N_TOUCHED] = 0


@kernel
def _follow(reverse: Reverse, n_actions: int, partition: Partition, prints: Fingerprints) -> None:
    """Pass each moved state's change of weight back to its predecessors, until none moves."""
    members = partition.members
    spans = partition.spans
    counts = partition.counts
    while counts[N_MOVED] > 0:
        for i in range(counts[N_MOVED]):
            state = partition.moved[i]
            weight = prints.block_weights[partition.blocks[state]]
            change = weight - prints.state_weights[state]
            prints.state_weights[state] = weight
            last = -1
            for k in range(reverse.firsts[state], reverse.firsts[state + 1]):
                prints.scores[reverse.sources[k]] += reverse.probabilities[k] * change
                if reverse.sources[k] >= (last + 1) * n_actions:
                    last = signed(reverse.sources[k] // unsigned(n_actions))
                    mark(partition, last)
        for i in range(counts[N_TOUCHED]):
            block = partition.touched[i]
            for place in range(spans[block, MARKED], spans[block, END]):
                prints.keys[members[place]] = _key(prints, members[place] * n_actions, n_actions)
        _split_touched(partition, prints.keys)
