"""A model as the plain arrays that compiled kernels take."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...envs.models.canonical import Matrix, compact_matrix
from ...envs.models.kernels import Indices, indices, kernel, signed, unsigned
from ...envs.models.mdp import TabularMDP

_Scalar = TypeVar("_Scalar", bound=np.generic)


class Rows(NamedTuple):
    """One row for each state-action pair, numbered `state * n_actions + action`."""

    starts: Indices
    successors: Indices
    probabilities: FloatArray
    rewards: FloatArray
    terminations: FloatArray
    n_states: int
    n_actions: int

    def paying(self, rewards: FloatArray) -> "Rows":
        """Return the same dynamics with other rewards."""
        return self._replace(rewards=_frozen(rewards))

    def discounted(self, gamma: float) -> "Rows":
        """Return the model in which each step also ends the episode with chance 1 - `gamma`."""
        if gamma == 1:
            return self
        return self._replace(
            probabilities=_frozen(gamma * self.probabilities),
            terminations=_frozen(1 - gamma + gamma * self.terminations),
        )

    def ending(self, ends: BoolArray, rewards: FloatArray) -> "Rows":
        """Return the model with other rewards, in which the rows marked in `ends` end at once."""
        lengths = np.diff(self.starts)
        kept = np.repeat(~ends, lengths)
        starts = np.append(0, np.cumsum(lengths * ~ends)).astype(np.uint32)
        moves = starts, self.successors[kept], self.probabilities[kept]
        arrays = *moves, rewards, np.where(ends, 1.0, self.terminations)
        return _frozen_rows(arrays, self.n_states, self.n_actions)

    def padded(self, slots: IntArray, n_actions: int) -> "Rows":
        """Return a model with these rows at the rising `slots`, and no other action offered."""
        starts = indices(self.n_states * n_actions + 1)
        starts[slots + 1] = self.starts[1:]
        np.maximum.accumulate(starts, out=starts)
        rewards = np.full(len(starts) - 1, -np.inf)
        rewards[slots] = self.rewards
        ends = np.ones(len(rewards))
        ends[slots] = self.terminations
        arrays = starts, self.successors, self.probabilities, rewards, ends
        return _frozen_rows(arrays, self.n_states, n_actions)

    def excerpt(self, firsts: Indices, n_actions: int, names: Indices) -> "Rows":
        """Return a copy in which state `s` is `names[s]`, with the rows from `firsts[s]` on."""
        n = self.n_states
        size = n * n_actions
        outcomes = np.empty_like(self.successors), np.empty_like(self.probabilities)
        copy = Rows(indices(size + 1), *outcomes, np.empty(size), np.empty(size), n, n_actions)
        end = _copy(self, firsts, names, indices(n + 1), copy)
        arrays = copy.starts, copy.successors[:end], copy.probabilities[:end], *copy[3:5]
        return _frozen_rows(arrays, n, n_actions)

    def following(self, actions: IntArray) -> "Rows":
        """Return the model in which each state has only its one of `actions`."""
        states = np.arange(self.n_states, dtype=np.uint32)
        return self.excerpt(self.numbers(actions).astype(np.uint32), 1, states)

    def numbers(self, actions: IntArray) -> IntArray:
        """Return the row of each state's action."""
        return actions + np.arange(0, len(self.rewards), self.n_actions)

    def by_state(self, table: NDArray[_Scalar]) -> NDArray[_Scalar]:
        """Return something with an entry for each row as `(n, A)`."""
        return table.reshape(self.n_states, self.n_actions)

    def owners(self) -> Indices:
        """Return the state of each row."""
        return np.repeat(np.arange(self.n_states, dtype=np.uint32), self.n_actions)

    def matrix(self) -> Matrix:
        """Return the transitions as a SciPy matrix that shares these arrays."""
        columns = self.successors.view(np.int32)
        starts = self.starts.view(np.int32)
        return compact_matrix(self.probabilities, columns, starts, self.n_states)


def model_rows(mdp: TabularMDP) -> Rows:
    """Return views of the model's arrays."""
    return matrix_rows(mdp.transitions, mdp.rewards, mdp.terminations)


def matrix_rows(matrix: Matrix, rewards: FloatArray, terminations: FloatArray) -> Rows:
    """Return views of a matrix and of two `(n, A)` tables."""
    starts = matrix.indptr.astype(np.int32, copy=False).view(np.uint32)
    successors = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return _frozen_rows((starts, successors, matrix.data, rewards, terminations), *rewards.shape)


def _frozen_rows(arrays: Iterable[NDArray[Any]], n_states: int, n_actions: int) -> Rows:
    return Rows._make((*map(_frozen, arrays), n_states, n_actions))


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Return a flat read-only view: a kernel is compiled anew for each kind of array it meets."""
    view = array.ravel()
    view.setflags(write=False)
    return view


@kernel
def _copy(rows: Rows, firsts: Indices, names: Indices, offsets: Indices, copy: Rows) -> int:
    """Read in sequence and scatter the writes, which the processor need not wait for."""
    starts, successors, probabilities, rewards, terminations, n_states, n_actions = copy
    for state in range(n_states):
        first = firsts[state]
        offsets[names[state] + 1] = rows.starts[unsigned(first + n_actions)] - rows.starts[first]
    for name in range(n_states):
        offsets[name + 1] += offsets[name]
    for state in range(n_states):
        first = firsts[state]
        end = offsets[names[state]]
        for action in range(n_actions):
            old = unsigned(first + action)
            new = unsigned(names[state] * n_actions + action)
            starts[new + 1] = end + rows.starts[old + 1] - rows.starts[first]
            rewards[new] = rows.rewards[old]
            terminations[new] = rows.terminations[old]
        for k in range(rows.starts[first], rows.starts[unsigned(first + n_actions)]):
            successors[end] = names[rows.successors[k]]
            probabilities[end] = rows.probabilities[k]
            end = unsigned(end + 1)
    return signed(offsets[n_states])
