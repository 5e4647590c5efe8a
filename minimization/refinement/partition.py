"""A partition of the states whose blocks split in time proportional to the states involved."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...envs.models.kernels import Indices, indices, kernel, signed
from ..solvers.rows import Rows

FIRST, MARKED, END = range(3)
N_BLOCKS, N_TOUCHED, N_MOVED = range(3)


class Partition(NamedTuple):
    """Each block is a run of `members`, with its marked states at the end of the run."""

    members: Indices
    places: Indices
    """Where each state is in `members`."""
    blocks: Indices
    spans: Indices
    """For each block, the places FIRST, MARKED and END."""
    touched: Indices
    """The blocks that have marked states."""
    moved: Indices
    """The states that the latest splits gave a new block."""
    counts: IntArray
    """N_BLOCKS, and the lengths N_TOUCHED and N_MOVED of those lists."""
    keys: FloatArray
    """Room for a number at each place, by which to split."""
    gaps: FloatArray
    """At each place, how far its state is from those before it."""
    limits: Indices
    """Room for where each run ends, while sorting and splitting."""


class Reverse(NamedTuple):
    """The rows that lead to state `s`, at `firsts[s]:firsts[s + 1]`."""

    firsts: Indices
    sources: Indices
    probabilities: FloatArray


def one_block(n: int) -> Partition:
    """Return the partition that has all `n` states together."""
    members = np.arange(n, dtype=np.uint32)
    spans = np.zeros((n, 3), np.uint32)
    spans[0] = 0, n, n
    lists = members, members.copy(), indices(n), spans, indices(n), indices(n)
    return Partition(*lists, np.array([1, 0, 0]), np.empty(n), np.empty(n), indices(n))


def reverse_rows(rows: Rows) -> Reverse:
    """Index the model by successor."""
    matrix = rows.matrix().tocsc()
    return Reverse(matrix.indptr.view(np.uint32), matrix.indices.view(np.uint32), matrix.data)


def numbered_blocks(blocks: Indices, n_blocks: int) -> tuple[IntArray, IntArray]:
    """Number the blocks in the order of their first states; return the numbers and those states."""
    state_map = np.empty(len(blocks), np.int64)
    firsts = np.empty(n_blocks, np.int64)
    _number(blocks, indices(n_blocks), state_map, firsts)
    return state_map, firsts


@kernel
def _number(blocks: Indices, numbers: Indices, state_map: IntArray, firsts: IntArray) -> None:
    count = 0
    for state in range(len(blocks)):
        if numbers[blocks[state]] == 0:
            firsts[count] = state
            count += 1
            numbers[blocks[state]] = count
        state_map[state] = numbers[blocks[state]] - 1


@kernel
def mark(partition: Partition, state: int) -> None:
    """Mark a state, unless it is alone in its block."""
    members, places, blocks, spans, touched, _, counts = partition[:7]
    block = blocks[state]
    place = places[state]
    if place >= spans[block, MARKED] or spans[block, END] - spans[block, FIRST] == 1:
        return
    if spans[block, MARKED] == spans[block, END]:
        touched[counts[N_TOUCHED]] = block
        counts[N_TOUCHED] += 1
    spans[block, MARKED] -= 1
    last = spans[block, MARKED]
    members[place] = members[last]
    places[members[last]] = place
    members[last] = state
    places[state] = last


@kernel
def sort_with_gaps(
    keys: FloatArray,
    items: Indices,
    gaps: FloatArray,
    limits: Indices,
    begin: int,
    end: int,
    resolution: float,
) -> None:
    """Sort a run of `keys` and `items`, and put each key's rise over the last in `gaps`.

    Keys that span no more than `resolution` stay in any order, with gaps of 0. Runs are halved by
    value, so equal keys cost nothing and no input is slow.
    """
    limits[begin] = end
    gaps[begin] = 0.0
    while begin < end:
        stop = signed(limits[begin])
        low = high = keys[begin]
        for i in range(begin + 1, stop):
            low = min(low, keys[i])
            high = max(high, keys[i])
            gaps[i] = 0.0
        if not high - low > resolution:
            begin = stop
            continue
        middle = low + (high - low) / 2
        middle = middle if middle < high else low
        cut = begin
        below = low
        above = high
        for i in range(begin, stop):
            key = keys[i]
            item = items[i]
            keys[i] = keys[cut]
            items[i] = items[cut]
            keys[cut] = key
            items[cut] = item
            below = max(below, key if key <= middle else low)
            above = min(above, high if key <= middle else key)
            cut += key <= middle
        limits[begin] = cut
        limits[cut] = stop
        gaps[cut] = above - below


@kernel
def sort_marked(partition: Partition, block: int, resolution: float) -> None:
    """Sort a block's marked states by their keys. Unmarked states count as having key 0."""
    begin, end = signed(partition.spans[block, MARKED]), signed(partition.spans[block, END])
    least = partition.keys[begin]
    for place in range(begin, end):
        least = min(least, partition.keys[place])
    keys = partition.keys
    members = partition.members
    gaps = partition.gaps
    limits = partition.limits
    sort_with_gaps(keys, members, gaps, limits, begin, end, resolution)
    if begin > partition.spans[block, FIRST]:
        gaps[begin] = least


@kernel
def split(partition: Partition, block: int, threshold: float) -> None:
    """Cut a block before each marked state whose gap exceeds `threshold`, and clear its marks.

    The largest part keeps the block's number, so no state moves more than log2(n) times.
    """
    members, places, blocks, spans, _, moved, counts, _, gaps, limits = partition
    first, end = signed(spans[block, FIRST]), signed(spans[block, END])
    begin = first
    largest = first
    size = 0
    for place in range(spans[block, MARKED], end + 1):
        if place < end:
            places[members[place]] = place
        if place == end or (place > first and gaps[place] > threshold):
            limits[begin] = place
            if place - begin > size:
                largest = begin
                size = place - begin
            begin = place
    while first < end:
        part = block
        stop = signed(limits[first])
        if first != largest:
            part = counts[N_BLOCKS]
            counts[N_BLOCKS] += 1
            for place in range(first, stop):
                blocks[members[place]] = part
                moved[counts[N_MOVED]] = members[place]
                counts[N_MOVED] += 1
        spans[part, FIRST] = first
        spans[part, MARKED] = stop
        spans[part, END] = stop
        first = stop
