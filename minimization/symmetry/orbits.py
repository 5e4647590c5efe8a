"""The orbits of tuples under the permutation of some of their positions."""

import itertools
import math
import operator
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

State: TypeAlias = tuple[Any, ...]


class Symmetry:
    """Groups of positions in states of one `length`. Within a group, values may be permuted."""

    def __init__(self, groups: Iterable[Iterable[int]], length: int) -> None:
        self.groups = _checked_groups(groups, length)
        self._length = length
        moving = [position for group in self.groups for position in group]
        fixed = sorted(set(range(length)) - set(moving))
        self._is_one_group = len(self.groups) == 1 and not fixed
        self._read_fixed = _reader(fixed)
        self._read_groups = [_reader(group) for group in self.groups]
        # States are put together as the fixed values and then each group's; this undoes that.
        self._restore = _reader(sorted(range(length), key=(fixed + moving).__getitem__))

    def representative(self, state: State) -> State:
        """Return the member of `state`'s orbit in which each group's values are sorted.

        >>> Symmetry([[0, 2]], 3).representative((5, "fixed", 1))
        (1, 'fixed', 5)
        """
        if not self.groups:
            return tuple(state)
        if len(state) != self._length:
            raise ValueError(f"{state} has {len(state)} values, but the start has {self._length}")
        if self._is_one_group:  # The usual case, which needs no taking apart.
            return tuple(_in_order(state))
        values = list(self._read_fixed(state))
        for read in self._read_groups:
            values += _in_order(read(state))
        return tuple(self._restore(values))

    def random_member(self, state: State, rng: random.Random) -> State:
        """Draw from `state`'s orbit."""
        return self._assemble(state, [rng.sample(part, len(part)) for part in self._parts(state)])

    def members(self, state: State) -> Iterator[State]:
        """List `state`'s orbit."""
        orders = [_arrangements(Counter(part)) for part in self._parts(state)]
        return (self._assemble(state, parts) for parts in itertools.product(*orders))

    def orbit_size(self, state: State) -> int:
        """Count `state`'s orbit, as a product of multinomial coefficients."""
        return math.prod(
            math.factorial(len(part)) // math.prod(map(math.factorial, Counter(part).values()))
            for part in self._parts(state)
        )

    def _parts(self, state: State) -> list[Sequence[Any]]:
        return [read(state) for read in self._read_groups]

    def _assemble(self, state: State, parts: Iterable[Sequence[Any]]) -> State:
        return tuple(self._restore([*self._read_fixed(state), *itertools.chain(*parts)]))


def _checked_groups(groups: Iterable[Iterable[int]], length: int) -> list[list[int]]:
    try:
        lists = [sorted(map(operator.index, group)) for group in groups]
    except TypeError:
        raise TypeError(
            f"interchangeable must be a list of groups of positions, such as [range({length})] "
            f"or [[0, 1], [2, 3]], not {groups!r}"
        ) from None
    for position, count in Counter(itertools.chain(*lists)).items():
        if not 0 <= position < length:
            raise ValueError(
                f"interchangeable lists position {position}, but the start has 0 to {length - 1}"
            )
        if count > 1:
            raise ValueError(f"interchangeable lists position {position} twice; join its groups")
    return [group for group in lists if len(group) > 1]


def _in_order(values: Sequence[Any]) -> list[Any]:
    try:
        return sorted(values)
    except TypeError:  # Such as None among numbers. Any fixed order will do.
        return sorted(values, key=repr)


def _reader(positions: list[int]) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """Return a function that picks the values at `positions`, by a slice where it can."""
    first = positions[0] if positions else 0
    if positions == list(range(first, first + len(positions))):
        return operator.itemgetter(slice(first, first + len(positions)))
    return operator.itemgetter(*positions)


def _arrangements(counts: Counter[Any]) -> list[State]:
    """List the distinct orders of a multiset, by choosing places for one value after another."""
    orders: list[State] = [()]
    for value, count in counts.items():
        places = range(len(orders[0]) + 1)
        cuts = list(itertools.combinations_with_replacement(places, count))
        orders = [_inserted(order, value, cut) for order in orders for cut in cuts]
    return orders


def _inserted(order: State, value: Any, places: Sequence[int]) -> State:
    values = list(order)
    for place in reversed(places):
        values.insert(place, value)
    return tuple(values)
