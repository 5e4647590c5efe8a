"""Safe cuts within a tolerance, found from the states that may enter each new block."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...envs.models.kernels import Indices, kernel, signed, unsigned
from .distances import Metric, distance, sum_by_block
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
    sort_marked,
    split,
)

_MAX_COMPARISONS = 4096
"""Pairs compared across one cut. More prove more cuts safe, in time that grows with them."""


class Notes(NamedTuple):
    """What is known of each block."""

    stale: BoolArray
    """It, or a block that it leads to, has changed since it was examined."""
    wide: BoolArray
    """It is wider than the tolerance, and has no safe cut."""
    leaders: Indices
    doubts: Indices
    """The last block by which a cut of this one was considered, and found unsafe."""


class Entries(NamedTuple):
    """Room for what leads into one block."""

    masses: FloatArray
    """Each row's chance of entering it."""
    entering: Indices
    """The rows that may."""
    chances: FloatArray
    """Each state's best chance."""


@kernel
def follow_splitters(
    metric: Metric,
    reverse: Reverse,
    partition: Partition,
    splitter: int,
    tolerance: float,
    notes: Notes,
    room: Entries,
) -> None:
    """For each new block in turn, cut others safely by their best chance of entering it."""
    members = partition.members
    spans = partition.spans
    counts = partition.counts
    while splitter < counts[N_BLOCKS]:
        _mark_entering(reverse, metric.rows.n_actions, partition, splitter, tolerance, notes, room)
        for i in range(counts[N_TOUCHED]):
            block = signed(partition.touched[i])
            for place in range(spans[block, MARKED], spans[block, END]):
                partition.keys[place] = room.chances[members[place]]
            sort_marked(partition, block, 0.0)
            if not _confirm_cut(metric, partition, block, tolerance):
                notes.doubts[block] = splitter
            counts[N_MOVED] = 0
            split(partition, block, tolerance)
        counts[N_TOUCHED] = 0
        splitter += 1


@kernel
def _mark_entering(
    reverse: Reverse,
    n_actions: int,
    partition: Partition,
    splitter: int,
    tolerance: float,
    notes: Notes,
    room: Entries,
) -> None:
    """Mark the states that may enter `splitter`, in blocks where one does so beyond `tolerance`."""
    members = partition.members
    spans = partition.spans
    masses, entering, chances = room
    size = 0
    for place in range(spans[splitter, FIRST], spans[splitter, END]):
        for k in range(reverse.firsts[members[place]], reverse.firsts[members[place] + 1]):
            if masses[reverse.sources[k]] == 0:
                entering[size] = reverse.sources[k]
                size += 1
            masses[reverse.sources[k]] += reverse.probabilities[k]
    for i in range(size):
        state = signed(entering[i] // unsigned(n_actions))
        chances[state] = 0.0
        notes.stale[partition.blocks[state]] = True
        if masses[entering[i]] > tolerance:
            mark(partition, state)
    for i in range(size):
        state = signed(entering[i] // unsigned(n_actions))
        if spans[partition.blocks[state], MARKED] < spans[partition.blocks[state], END]:
            mark(partition, state)
        chances[state] = max(chances[state], masses[entering[i]])
        masses[entering[i]] = 0.0


@kernel
def _confirm_cut(metric: Metric, partition: Partition, block: int, tolerance: float) -> bool:
    """Widen the gap before the first key above the tolerance, unless a close pair lies across."""
    members = partition.members
    keys = partition.keys
    spans = partition.spans
    begin, end = signed(spans[block, MARKED]), signed(spans[block, END])
    base = keys[begin] if begin == spans[block, FIRST] else 0.0
    cut = begin
    while cut < end and keys[cut] - base <= tolerance:
        cut += 1
    if cut == end or partition.gaps[cut] > tolerance:
        return True
    while begin < cut and keys[cut] - keys[begin] > tolerance:
        begin += 1
    while end > cut and keys[end - 1] - keys[cut - 1] > tolerance:
        end -= 1
    if (cut - begin) * (end - cut) > _MAX_COMPARISONS:
        return False
    for place in range(begin, end):
        sum_by_block(metric, signed(members[place]))
    for high in range(cut, end):
        for low in range(begin, cut):
            first, second = signed(members[high]), signed(members[low])
            if (
                keys[high] - keys[low] <= tolerance
                and distance(metric, first, second, tolerance) <= tolerance
            ):
                return False
    partition.gaps[cut] = np.inf
    return True
