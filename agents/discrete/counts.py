"""The model that counting outcomes gives, kept up to date step by step."""

from typing import Any, NamedTuple

import numpy as np

from ...envs.arrays import FloatArray, IntArray
from ...envs.compiled import compiled
from ..experience import Steps, with_room

# Columns of `Tallies.pairs` and `Tallies.edges`.
VISITS, REWARD, FIRST_EDGE = 0, 1, 2
TARGET, COUNT, NEXT_EDGE = 0, 1, 2


class Tallies(NamedTuple):
    """Counts by state and action, each with a linked list of the states that followed it.

    Edge 0 ends a list. A termination is a visit with no edge.
    """

    pairs: FloatArray
    edges: IntArray


class Counts:
    """Numbers the states as they are met, and tallies what followed each action."""

    def __init__(self, n_actions: int) -> None:
        self._numbers: dict[bytes, int] = {}
        self.tallies = Tallies(np.zeros((64, n_actions, 3)), np.zeros((64, 3), dtype=np.int64))
        self.n_edges, self.n_steps = 1, 0

    @property
    def n_states(self) -> int:
        """The number of states met."""
        return len(self._numbers)

    def number(self, row: FloatArray) -> int:
        """Return the number of a state, giving it one if it is new."""
        state = self._numbers.setdefault((row + 0.0).tobytes(), len(self._numbers))
        if state == len(self.tallies.pairs):
            self.tallies = self.tallies._replace(pairs=with_room(self.tallies.pairs, state + 1))
        return state

    def states(self) -> FloatArray:
        """Return the row of each state."""
        return np.frombuffer(b"".join(self._numbers)).reshape(self.n_states, -1)

    def add(self, state: int, action: int, reward: float, target: int) -> None:
        """Tally one step; a `target` of -1 means that it terminated."""
        if self.n_edges == len(self.tallies.edges):
            self.tallies = self.tallies._replace(
                edges=with_room(self.tallies.edges, self.n_edges + 1)
            )
        self.n_edges = _tally(*self.tallies, self.n_edges, state, action, reward, target)
        self.n_steps += 1

    def catch_up(self, steps: Steps) -> None:
        """Tally those of `steps` that come after the ones already counted."""
        new = steps.select(slice(self.n_steps, None))
        scalars = (column.tolist() for column in (new.actions, new.rewards, new.terminated))
        for row, next_row, action, reward, ended in zip(
            new.rows, new.next_rows, *scalars, strict=True
        ):
            state, target = self.number(row), self.number(next_row)
            self.add(state, action, reward, -1 if ended else target)


@compiled
def _tally(
    pairs: Any, edges: Any, n_edges: int, state: int, action: int, reward: float, target: int
) -> int:
    pair = pairs[state, action]
    pair[VISITS] += 1
    pair[REWARD] += reward
    if target < 0:
        return n_edges
    edge = int(pair[FIRST_EDGE])
    while edge and edges[edge, TARGET] != target:
        edge = edges[edge, NEXT_EDGE]
    if not edge:
        edge, n_edges = n_edges, n_edges + 1
        edges[edge, TARGET], edges[edge, NEXT_EDGE] = target, pair[FIRST_EDGE]
        pair[FIRST_EDGE] = edge
    edges[edge, COUNT] += 1
    return n_edges
