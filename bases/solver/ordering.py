"""An order of elimination that keeps a sparse factor small."""

import numpy as np

from ...core.arrays import Int32Array
from ...core.compiled import compiled

# What `minimum_degree` keeps for each node, side by side so that one cache line holds it all. A
# node is first a variable, which stands for _WEIGHT indistinguishable vertices. Once eliminated it
# is a clique, which stands for the fill among its _DEGREE neighbours.
_START, _CLIQUES, _LENGTH, _WEIGHT, _DEGREE, _OUTSIDE, _SEEN, _NEXT, _PREVIOUS, _OWNER = range(10)
_NONE = -1


@compiled
def minimum_degree(
    starts: Int32Array, targets: Int32Array, hub: int, max_work: float, max_fill: float
) -> tuple[Int32Array, Int32Array]:
    """Eliminate vertices by approximate minimum degree (Amestoy, Davis and Duff, 1996).

    Return the pivots in order, and each node's owner: the variable or pivot that a vertex was
    merged into, or the clique that absorbed a pivot's. Vertices with over `hub` entries would make
    this quadratic, and are left out with no owner. The pivots are empty if the factor would pass
    either limit.
    """
    n = len(starts) - 1
    nodes, lists, heads, left = _variables(starts, targets, hub)
    pivots = np.empty(n, np.int32)
    buckets = np.full(n, _NONE, np.int32)
    used = len(targets)
    count = 0
    least = 0
    work = 0.0
    fill = 0.0
    while left > 0:
        while heads[least] == _NONE:
            least += 1
        pivot = heads[least]
        if used + n > len(lists):
            lists = np.concatenate((lists, lists))
        size = _form_clique(nodes, lists, heads, pivot, used)
        _update_members(nodes, lists, buckets, pivot, used, size)
        _merge_twins(nodes, lists, buckets, used, size)
        width = nodes[pivot, _WEIGHT]
        left -= width
        least = min(least, _finish_clique(nodes, lists, heads, pivot, used, size, left))
        used += nodes[pivot, _LENGTH]
        pivots[count] = pivot
        count += 1
        height = nodes[pivot, _DEGREE] + width / 2
        work += width * height * height
        fill += width * height
        if work + height**3 / 3 > max_work or fill > max_fill:
            count = 0
            break
    return pivots[:count], nodes[:, _OWNER].copy()


@compiled
def _variables(
    starts: Int32Array, targets: Int32Array, hub: int
) -> tuple[Int32Array, Int32Array, Int32Array, int]:
    """Return the nodes, their adjacency lists, the first node of each degree, and their number."""
    n = len(starts) - 1
    nodes = np.zeros((n, 10), np.int32)
    heads = np.full(n + 1, _NONE, np.int32)
    lists = np.empty(2 * len(targets) + 2 * n, np.int32)
    count = 0
    for vertex in range(n):
        nodes[vertex, _OWNER] = nodes[vertex, _SEEN] = _NONE
        if starts[vertex + 1] - starts[vertex] > hub:
            continue
        length = 0
        for entry in range(starts[vertex], starts[vertex + 1]):
            other = targets[entry]
            if other != vertex and starts[other + 1] - starts[other] <= hub:
                lists[starts[vertex] + length] = other
                length += 1
        nodes[vertex, _START] = starts[vertex]
        nodes[vertex, _WEIGHT] = 1
        nodes[vertex, _LENGTH] = nodes[vertex, _DEGREE] = length
        _enlist(nodes, heads, vertex)
        count += 1
    return nodes, lists, heads, count


@compiled
def _enlist(nodes: Int32Array, heads: Int32Array, node: int) -> None:
    following = heads[nodes[node, _DEGREE]]
    nodes[node, _NEXT] = following
    nodes[node, _PREVIOUS] = _NONE
    heads[nodes[node, _DEGREE]] = node
    if following != _NONE:
        nodes[following, _PREVIOUS] = node


@compiled
def _form_clique(
    nodes: Int32Array, lists: Int32Array, heads: Int32Array, pivot: int, used: int
) -> int:
    """List the pivot's neighbours at `used`, absorbing its cliques; return how many there are."""
    heads[nodes[pivot, _DEGREE]] = nodes[pivot, _NEXT]
    if nodes[pivot, _NEXT] != _NONE:
        nodes[nodes[pivot, _NEXT], _PREVIOUS] = _NONE
    nodes[pivot, _SEEN] = pivot
    start = nodes[pivot, _START]
    cliques = nodes[pivot, _CLIQUES]
    size = 0
    for part in range(cliques + 1):
        first = start + cliques
        last = start + nodes[pivot, _LENGTH]
        if part < cliques:
            clique = lists[start + part]
            first = nodes[clique, _START]
            last = nodes[clique, _START] + nodes[clique, _LENGTH]
            nodes[clique, _OWNER] = pivot
        for entry in range(first, last):
            member = lists[entry]
            if nodes[member, _WEIGHT] == 0 or nodes[member, _SEEN] == pivot:
                continue
            nodes[member, _SEEN] = pivot
            lists[used + size] = member
            size += 1
            previous = nodes[member, _PREVIOUS]
            following = nodes[member, _NEXT]
            if following != _NONE:
                nodes[following, _PREVIOUS] = previous
            if previous != _NONE:
                nodes[previous, _NEXT] = following
            else:
                heads[nodes[member, _DEGREE]] = following
    return size


@compiled
def _update_members(
    nodes: Int32Array, lists: Int32Array, buckets: Int32Array, pivot: int, used: int, size: int
) -> None:
    """Prune each member's list, bound its degree outside the new clique, and hash the list."""
    for place in range(used, used + size):
        member = lists[place]
        for entry in range(nodes[member, _START], nodes[member, _START] + nodes[member, _CLIQUES]):
            clique = lists[entry]
            if nodes[clique, _SEEN] != pivot:
                nodes[clique, _SEEN], nodes[clique, _OUTSIDE] = pivot, nodes[clique, _DEGREE]
            nodes[clique, _OUTSIDE] -= nodes[member, _WEIGHT]
    for place in range(used, used + size):
        member = lists[place]
        start = nodes[member, _START]
        cliques = nodes[member, _CLIQUES]
        end = start + 0
        degree = 0
        code = 0
        for entry in range(start, start + cliques):
            clique = lists[entry]
            if nodes[clique, _OWNER] == _NONE and nodes[clique, _OUTSIDE] == 0:
                nodes[clique, _OWNER] = pivot
            if nodes[clique, _OWNER] == _NONE:
                lists[end] = clique
                end += 1
                degree += nodes[clique, _OUTSIDE]
                code += clique
        middle = end
        for entry in range(start + cliques, start + nodes[member, _LENGTH]):
            other = lists[entry]
            if nodes[other, _WEIGHT] > 0 and nodes[other, _SEEN] != pivot:
                lists[end] = other
                end += 1
                degree += nodes[other, _WEIGHT]
                code += other
        if end == start:  # Its only neighbours are the clique's, so it goes with the pivot.
            nodes[pivot, _WEIGHT] += nodes[member, _WEIGHT]
            nodes[member, _WEIGHT] = 0
            nodes[member, _OWNER] = pivot
            continue
        # The pivot, or a clique that it absorbed, has left the list, so there is room for one more.
        lists[end] = lists[middle]
        lists[middle] = pivot
        nodes[member, _CLIQUES] = middle + 1 - start
        nodes[member, _LENGTH] = end + 1 - start
        nodes[member, _DEGREE] = min(nodes[member, _DEGREE], degree)
        bucket = code % min(len(buckets), 4 * size + 1)
        nodes[member, _PREVIOUS] = bucket
        nodes[member, _OUTSIDE] = code & 0x7FFFFFFF
        nodes[member, _NEXT] = buckets[bucket]
        buckets[bucket] = member


@compiled
def _merge_twins(
    nodes: Int32Array, lists: Int32Array, buckets: Int32Array, used: int, size: int
) -> None:
    """Merge the members of the new clique whose lists are equal, and empty the hash buckets."""
    for place in range(used, used + size):
        member = lists[place]
        if nodes[member, _WEIGHT] == 0:
            continue
        buckets[nodes[member, _PREVIOUS]] = _NONE
        start = nodes[member, _START]
        length = nodes[member, _LENGTH]
        other = nodes[member, _NEXT]
        while other != _NONE:
            equal = nodes[other, _WEIGHT] > 0 and nodes[other, _LENGTH] == length
            equal = equal and nodes[other, _OUTSIDE] == nodes[member, _OUTSIDE]
            for entry in range(start, start + length if equal else start):
                for twin in range(nodes[other, _START], nodes[other, _START] + length):
                    if lists[twin] == lists[entry]:
                        break
                else:
                    equal = False
                    break
            if equal:
                nodes[member, _WEIGHT] += nodes[other, _WEIGHT]
                nodes[other, _WEIGHT] = 0
                nodes[other, _OWNER] = member
            other = nodes[other, _NEXT]


@compiled
def _finish_clique(
    nodes: Int32Array,
    lists: Int32Array,
    heads: Int32Array,
    pivot: int,
    used: int,
    size: int,
    left: int,
) -> int:
    """Turn the pivot into a clique, enlist its members again, and return their least degree."""
    length = total = 0
    for place in range(used, used + size):
        if nodes[lists[place], _WEIGHT] > 0:
            lists[used + length] = lists[place]
            length += 1
            total += nodes[lists[place], _WEIGHT]
    nodes[pivot, _START] = used
    nodes[pivot, _LENGTH] = length
    nodes[pivot, _DEGREE] = total
    nodes[pivot, _WEIGHT] = 0
    least = left
    for place in range(used, used + length):
        member = lists[place]
        degree = min(nodes[member, _DEGREE] + total, left) - nodes[member, _WEIGHT]
        nodes[member, _DEGREE] = degree
        least = min(least, degree)
        _enlist(nodes, heads, member)
    return least
