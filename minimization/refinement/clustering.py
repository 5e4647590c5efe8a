"""Partition refinement within a tolerance.

One wrong cut between two states that noise has pushed apart makes their predecessors differ too,
and soon nothing is merged. So safe cuts come first: those that leave no two states within the
tolerance on opposite sides. Only when none is left is a block that is still too wide cut anyway,
at its clearest gap.
"""

import numpy as np

from ...core.arrays import IntArray
from ...envs.models.kernels import indices, kernel, signed
from ...envs.models.mdp import TabularMDP
from ..solvers.rows import model_rows
from .distances import ROUNDING, Metric, distance, make_metric, sum_by_block
from .partition import (
    END,
    FIRST,
    MARKED,
    N_BLOCKS,
    N_MOVED,
    Partition,
    one_block,
    reverse_rows,
    sort_marked,
    split,
)
from .splitters import Entries, Notes, follow_splitters

SMALL_BLOCK = 48
"""Up to this size, all of a block's states are compared with each other."""
_DOUBT_VIEW = 2
_N_VIEWS = 6
"""Ways to line up a large block. More find more safe cuts, at a pass over the block each."""


def close_leaders(mdp: TabularMDP, tolerance: float) -> IntArray:
    """Return for each state the leader of its block, which is within `tolerance` of it."""
    rows = model_rows(mdp)
    tolerance = tolerance + ROUNDING
    n = rows.n_states
    partition = one_block(n)
    reverse = reverse_rows(rows)
    metric = make_metric(rows, partition.blocks)
    notes = Notes(np.ones(n, np.bool_), np.zeros(n, np.bool_), indices(n), indices(n))
    room = Entries(np.zeros(len(rows.rewards)), indices(len(rows.rewards)), np.zeros(n))
    while True:
        done = int(partition.counts[N_BLOCKS])
        for pending, force in (notes.stale, False), (notes.wide, True):
            _examine(metric, partition, np.flatnonzero(pending[:done]), tolerance, force, notes)
            if partition.counts[N_BLOCKS] > done:
                break
        else:
            return notes.leaders[partition.blocks].astype(np.int64)
        follow_splitters(metric, reverse, partition, done, tolerance, notes, room)


@kernel
def _examine(
    metric: Metric,
    partition: Partition,
    blocks: IntArray,
    tolerance: float,
    force: bool,
    notes: Notes,
) -> None:
    """Cut those of `blocks` that are too wide: where it is safe, or with `force` in any case."""
    spans = partition.spans
    counts = partition.counts
    stale, wide, leaders, doubts = notes
    for i in range(len(blocks)):
        block = blocks[i]
        first, end = signed(spans[block, FIRST]), signed(spans[block, END])
        stale[block] = wide[block] = False
        leaders[block] = partition.members[first]
        if end - first == 1:
            continue
        for place in range(first, end):
            sum_by_block(metric, signed(partition.members[place]))
        small = end - first <= SMALL_BLOCK
        for view in range(1 if small else _N_VIEWS):
            spans[block, MARKED] = first
            if small:
                width = _line_up_by_links(metric, partition, first, end)
            else:
                leaders[block] = partition.members[end - 1]
                width = _line_up_by_view(metric, partition, block, view, doubts[block])
            if width > tolerance and force:
                _open_clearest_gap(partition, first, end, -np.inf if small else tolerance)
            before = counts[N_BLOCKS]
            counts[N_MOVED] = 0
            split(partition, block, tolerance)
            wide[block] |= width > tolerance
            if counts[N_BLOCKS] > before:
                stale[block] = True
                wide[block] = False
                break
            if wide[block] and view >= _DOUBT_VIEW:
                break  # The distances are costly, and seldom show a safe cut that these did not.


@kernel
def _line_up_by_links(metric: Metric, partition: Partition, first: int, end: int) -> float:
    """Order a block as Prim's spanning tree grows, with the links as gaps; return its diameter."""
    members = partition.members
    gaps = partition.gaps
    for place in range(first, end):
        gaps[place] = np.inf
    diameter = 0.0
    for newest in range(first, end - 1):
        nearest = newest + 1
        for place in range(newest + 1, end):
            apart = distance(metric, signed(members[newest]), signed(members[place]), np.inf)
            diameter = max(diameter, apart)
            gaps[place] = min(gaps[place], apart)
            nearest = place if gaps[place] < gaps[nearest] else nearest
        members[newest + 1], members[nearest] = members[nearest], members[newest + 1]
        gaps[newest + 1], gaps[nearest] = gaps[nearest], gaps[newest + 1]
    return diameter


@kernel
def _line_up_by_view(
    metric: Metric, partition: Partition, block: int, view: int, doubt: int
) -> float:
    """Sort a block by a number that differs no more than its states do; return that one's range.

    The views are the best reward, the worst, the best chance of entering the block `doubt`, and
    then distances from the last state, which each sort leaves at an extreme of the block.
    """
    members = partition.members
    keys = partition.keys
    rows = metric.rows
    first, end = signed(partition.spans[block, FIRST]), signed(partition.spans[block, END])
    for place in range(first, end):
        state = signed(members[place])
        if view > _DOUBT_VIEW:
            keys[place] = distance(metric, state, signed(members[end - 1]), np.inf)
            continue
        keys[place] = 0.0 if view == _DOUBT_VIEW else -np.inf
        for row in range(state * rows.n_actions, (state + 1) * rows.n_actions):
            if view == _DOUBT_VIEW:
                for k in range(rows.starts[row], metric.ends[row]):
                    keys[place] = max(keys[place], metric.masses[k] * (metric.targets[k] == doubt))
            elif rows.rewards[row] > -np.inf:
                keys[place] = max(keys[place], (1 - 2 * view) * rows.rewards[row])
    sort_marked(partition, block, 0.0)
    return float(keys[end - 1] - keys[first])


@kernel
def _open_clearest_gap(partition: Partition, first: int, end: int, beyond: float) -> None:
    """Choose a wide gap, at a key `beyond` the first, leaning towards parts of equal size."""
    best = -1.0
    chosen = end - 1
    for place in range(first + 1, end):
        clarity = partition.gaps[place] * min(place - first, end - place) ** 0.25
        if clarity > best and not partition.keys[place] - partition.keys[first] <= beyond:
            best = clarity
            chosen = place
    partition.gaps[chosen] = np.inf
