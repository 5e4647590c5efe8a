"""Tallies of what followed each state and action, kept up to date step by step."""

from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.checks import check_memory
from ...core.compiled import compiled
from ..experience import Steps, with_room

SOURCE, TARGET, NEXT = 0, 1, 2


class Tallies(NamedTuple):
    """The edges of the state graph, each counted separately for every action.

    Attributes:
        first: for each state, the first edge in its linked list; edge 0 ends a list.
        links: each edge's SOURCE, TARGET and NEXT edge. An edge that terminates has ~TARGET.
        counts: (edges, actions) times taken.
        sums: (edges, actions) total rewards.
        visits: (states, actions) times taken.
        squares: (states, actions) total squared deviation of rewards from their edge's mean.
    """

    first: IntArray
    links: IntArray
    counts: FloatArray
    sums: FloatArray
    visits: FloatArray
    squares: FloatArray

    def resized(self, resize: Any, n_states: int, n_edges: int) -> "Tallies":
        """Return `resize(array, its length)` of each array."""
        lengths = n_states, n_edges, n_edges, n_edges, n_states, n_states
        return Tallies._make(map(resize, self, lengths))


class Counts:
    """Numbers the states as they are met. `room` has spare rows, and `tallies()` has none."""

    def __init__(self, n_actions: int) -> None:
        self._numbers: dict[bytes, int] = {}
        graph = np.zeros(1, dtype=np.int64), np.zeros((1, 3), dtype=np.int64)
        self.room = Tallies(*graph, *np.zeros((4, 1, n_actions)))
        self.n_states, self.n_edges, self.n_steps = 0, 1, 0

    def tallies(self) -> Tallies:
        """Return views of the rows in use."""
        return self.room.resized(lambda array, n: array[:n], self.n_states, self.n_edges)

    def states(self) -> FloatArray:
        """Return the row of each state."""
        return np.frombuffer(b"".join(self._numbers)).reshape(self.n_states, -1)

    def number(self, row: FloatArray) -> int:
        """Return the number of a state, giving it one if it is new."""
        state = self._numbers.setdefault((row + 0.0).tobytes(), self.n_states)
        if state == self.n_states:
            self.n_states += 1
            self._make_room()
        return state

    def add(self, state: int, action: int, reward: float, target: int, terminated: bool) -> None:
        """Tally one step."""
        self._make_room()
        target = ~target if terminated else target
        self.n_edges = _tally(*self.room, self.n_edges, state, action, reward, target)
        self.n_steps += 1

    def catch_up(self, steps: Steps) -> None:
        """Tally those of `steps` that come after the ones already counted."""
        new = steps.select(slice(self.n_steps, None))
        scalars = (column.tolist() for column in (new.actions, new.rewards, new.terminated))
        for row, next_row, action, reward, ended in zip(
            new.rows, new.next_rows, *scalars, strict=True
        ):
            self.add(self.number(row), action, reward, self.number(next_row), ended)

    def _make_room(self) -> None:
        if self.n_states > len(self.room.first) or self.n_edges >= len(self.room.links):
            size = 64 * (self.n_states + self.n_edges) * self.room.counts.shape[1]
            check_memory("the counts of the transitions seen", size, "use a coarser observation")
            self.room = self.room.resized(with_room, self.n_states, self.n_edges + 1)


@compiled
def _tally(
    first: Any,
    links: Any,
    counts: Any,
    sums: Any,
    visits: Any,
    squares: Any,
    n_edges: int,
    state: int,
    action: int,
    reward: float,
    target: int,
) -> int:
    edge = first[state]
    while edge and links[edge, TARGET] != target:
        edge = links[edge, NEXT]
    if not edge:
        edge, n_edges = n_edges, n_edges + 1
        links[edge, SOURCE], links[edge, TARGET], links[edge, NEXT] = state, target, first[state]
        first[state] = edge
    count = counts[edge, action]
    if count:
        squares[state, action] += (reward - sums[edge, action] / count) ** 2 * count / (count + 1)
    counts[edge, action] += 1
    sums[edge, action] += reward
    visits[state, action] += 1
    return n_edges
