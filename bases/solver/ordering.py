"""Orders of the vertices: breadth first for locality, least degree first for little fill."""

from typing import Any

import numpy as np

from ...core.compiled import compiled


@compiled
def breadth_first(starts: Any, targets: Any) -> tuple[Any, int]:
    """Return the vertices in breadth-first order, and the depth of the deepest component."""
    n = len(starts) - 1
    order, depths = np.empty(n, np.int32), np.zeros(n, np.int32)
    done = found = deepest = 0
    for root in range(n):
        if depths[root] == 0:
            order[found], depths[root] = root, 1
            found += 1
        while done < found:
            vertex = order[done]
            done += 1
            deepest = max(deepest, depths[vertex])
            for entry in range(starts[vertex], starts[vertex + 1]):
                if depths[targets[entry]] == 0:
                    order[found], depths[targets[entry]] = targets[entry], depths[vertex] + 1
                    found += 1
    return order, deepest


# What `minimum_degree` keeps for each node, side by side so that one cache line holds it all. A
# node is first a variable, which stands for _WEIGHT indistinguishable vertices. Once eliminated it
# is a clique, which stands for the fill among its _DEGREE neighbours.
_START, _CLIQUES, _LENGTH, _WEIGHT, _DEGREE, _OUTSIDE, _SEEN, _NEXT, _PREVIOUS, _OWNER = range(10)
_NONE = -1


@compiled
def minimum_degree(
    starts: Any, targets: Any, hub: int, max_work: float, max_fill: float
) -> tuple[Any, Any]:
    """Eliminate vertices by approximate minimum degree (Amestoy, Davis and Duff, 1996).

    Return the pivots in order, and each node's owner: the variable or pivot that a vertex was
    merged into, or the clique that absorbed a pivot's. Vertices with over `hub` entries would make
    this quadratic, and are left out with no owner. The pivots are empty if the factor would pass
    either limit.
    """
    n = len(starts) - 1
    nodes, lists, heads, left = _variables(starts, targets, hub)
    pivots, buckets = np.empty(n, np.int32), np.full(n, _NONE, np.int32)
    used, count, least, work, fill = len(targets), 0, 0, 0.0, 0.0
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
        work, fill = work + width * height * height, fill + width * height
        if work + height**3 / 3 > max_work or fill > max_fill:
            count = 0
            break
    return pivots[:count], nodes[:, _OWNER].copy()


@compiled
def _variables(starts: Any, targets: Any, hub: int) -> tuple[Any, Any, Any, int]:
    """Return the nodes, their adjacency lists, the first node of each degree, and their number."""
    n = len(starts) - 1
    nodes, heads = np.zeros((n, 10), np.int32), np.full(n + 1, _NONE, np.int32)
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
        nodes[vertex, _START], nodes[vertex, _WEIGHT] = starts[vertex], 1
        nodes[vertex, _LENGTH] = nodes[vertex, _DEGREE] = length
        _enlist(nodes, heads, vertex)
        count += 1
    return nodes, lists, heads, count


@compiled
def _enlist(nodes: Any, heads: Any, node: int) -> None:
    following = heads[nodes[node, _DEGREE]]
    nodes[node, _NEXT], nodes[node, _PREVIOUS] = following, _NONE
    heads[nodes[node, _DEGREE]] = node
    if following != _NONE:
        nodes[following, _PREVIOUS] = node


@compiled
def _form_clique(nodes: Any, lists: Any, heads: Any, pivot: int, used: int) -> int:
    """List the pivot's neighbours at `used`, absorbing its cliques; return how many there are."""
    heads[nodes[pivot, _DEGREE]] = nodes[pivot, _NEXT]
    if nodes[pivot, _NEXT] != _NONE:
        nodes[nodes[pivot, _NEXT], _PREVIOUS] = _NONE
    nodes[pivot, _SEEN] = pivot
    start, cliques, size = nodes[pivot, _START], nodes[pivot, _CLIQUES], 0
    for part in range(cliques + 1):
        first, last = start + cliques, start + nodes[pivot, _LENGTH]
        if part < cliques:
            clique = lists[start + part]
            first, last = nodes[clique, _START], nodes[clique, _START] + nodes[clique, _LENGTH]
            nodes[clique, _OWNER] = pivot
        for entry in range(first, last):
            member = lists[entry]
            if nodes[member, _WEIGHT] == 0 or nodes[member, _SEEN] == pivot:
                continue
            nodes[member, _SEEN], lists[used + size] = pivot, member
            size += 1
            previous, following = nodes[member, _PREVIOUS], nodes[member, _NEXT]
            if following != _NONE:
                nodes[following, _PREVIOUS] = previous
            if previous != _NONE:
                nodes[previous, _NEXT] = following
            else:
                heads[nodes[member, _DEGREE]] = following
    return size


@compiled
def _update_members(nodes: Any, lists: Any, buckets: Any, pivot: int, used: int, size: int) -> None:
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
        start, cliques = nodes[member, _START], nodes[member, _CLIQUES]
        end, degree, code = start + 0, 0, 0
        for entry in range(start, start + cliques):
            clique = lists[entry]
            if nodes[clique, _OWNER] == _NONE and nodes[clique, _OUTSIDE] == 0:
                nodes[clique, _OWNER] = pivot
            if nodes[clique, _OWNER] == _NONE:
                lists[end] = clique
                end, degree, code = end + 1, degree + nodes[clique, _OUTSIDE], code + clique
        middle = end
        for entry in range(start + cliques, start + nodes[member, _LENGTH]):
            other = lists[entry]
            if nodes[other, _WEIGHT] > 0 and nodes[other, _SEEN] != pivot:
                lists[end] = other
                end, degree, code = end + 1, degree + nodes[other, _WEIGHT], code + other
        if end == start:  # Its only neighbours are the clique's, so it goes with the pivot.
            nodes[pivot, _WEIGHT] += nodes[member, _WEIGHT]
            nodes[member, _WEIGHT], nodes[member, _OWNER] = 0, pivot
            continue
        # The pivot, or a clique that it absorbed, has left the list, so there is room for one more.
        lists[end] = lists[middle]
        lists[middle] = pivot
        nodes[member, _CLIQUES], nodes[member, _LENGTH] = middle + 1 - start, end + 1 - start
        nodes[member, _DEGREE] = min(nodes[member, _DEGREE], degree)
        bucket = code % min(len(buckets), 4 * size + 1)
        nodes[member, _PREVIOUS], nodes[member, _OUTSIDE] = bucket, code & 0x7FFFFFFF
        nodes[member, _NEXT], buckets[bucket] = buckets[bucket], member


@compiled
def _merge_twins(nodes: Any, lists: Any, buckets: Any, used: int, size: int) -> None:
    """Merge the members of the new clique whose lists are equal, and empty the hash buckets."""
    for place in range(used, used + size):
        member = lists[place]
        if nodes[member, _WEIGHT] == 0:
            continue
        buckets[nodes[member, _PREVIOUS]] = _NONE
        start, length, other = nodes[member, _START], nodes[member, _LENGTH], nodes[member, _NEXT]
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
                nodes[other, _WEIGHT], nodes[other, _OWNER] = 0, member
            other = nodes[other, _NEXT]


@compiled
def _finish_clique(
    nodes: Any, lists: Any, heads: Any, pivot: int, used: int, size: int, left: int
) -> int:
    """Turn the pivot into a clique, enlist its members again, and return their least degree."""
    length = total = 0
    for place in range(used, used + size):
        if nodes[lists[place], _WEIGHT] > 0:
            lists[used + length] = lists[place]
            length, total = length + 1, total + nodes[lists[place], _WEIGHT]
    nodes[pivot, _START], nodes[pivot, _LENGTH] = used, length
    nodes[pivot, _DEGREE], nodes[pivot, _WEIGHT] = total, 0
    least = left
    for place in range(used, used + length):
        member = lists[place]
        degree = min(nodes[member, _DEGREE] + total, left) - nodes[member, _WEIGHT]
        nodes[member, _DEGREE], least = degree, min(least, degree)
        _enlist(nodes, heads, member)
    return least
