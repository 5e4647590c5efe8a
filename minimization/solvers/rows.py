"""A model as the plain arrays that compiled kernels take."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.compiled import compiled
from ...envs.models.canonical import Matrix, compact_matrix
from ...envs.models.mdp import TabularMDP

Indices: TypeAlias = NDArray[np.uint32]
"""Unsigned, which spares compiled loops a test for negative indices on every access."""

# Conversions inside kernels. Numba compiles a callee anew for each integer type and each literal
# that it is given, and its `int` does not widen.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint32)

ROUNDOFF = 2.0**-53
"""The greatest relative error of one operation."""
LARGEST_VALUE = 1e290
"""Values are refused from here on, since their sums might overflow."""

_Scalar = TypeVar("_Scalar", bound=np.generic)
_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a function that neither allocates nor returns an array: it counts no references."""
    return compiled(function, _nrt=False, no_cfunc_wrapper=True, fastmath={"contract"})


def inlined(function: _Function) -> _Function:
    """Compile like `kernel` a small function that inner loops call."""
    return compiled(function, _nrt=False, no_cfunc_wrapper=True, forceinline=True, fastmath=False)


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
        return frozen_rows(arrays, self.n_states, self.n_actions)

    def following(self, actions: IntArray) -> "Rows":
        """Return the model in which each state has only its one of `actions`."""
        taken = self.numbers(actions)
        tables = self.rewards[taken, None], self.terminations[taken, None]
        return matrix_rows(self.matrix()[taken], *tables)

    def numbers(self, actions: IntArray) -> IntArray:
        """Return the row of each state's action."""
        return actions + np.arange(0, len(self.rewards), self.n_actions)

    def by_state(self, table: NDArray[_Scalar]) -> NDArray[_Scalar]:
        """Return something with an entry for each row as `(n, A)`."""
        return table.reshape(self.n_states, self.n_actions)

    def owners(self) -> IntArray:
        """Return the state of each row."""
        return np.repeat(np.arange(self.n_states), self.n_actions)

    def matrix(self) -> Matrix:
        """Return the transitions as a SciPy matrix that shares these arrays."""
        columns = self.successors.view(np.int32)
        starts = self.starts.view(np.int32)
        return compact_matrix(self.probabilities, columns, starts, self.n_states)


class Optimum(NamedTuple):
    """Values, actions, and a bound on the error of the one and the loss of the other."""

    values: FloatArray
    actions: IntArray
    error: float


def too_large() -> ValueError:
    """Return the error for values that may overflow."""
    return ValueError(f"the values exceed {LARGEST_VALUE:g}; scale the rewards down")


def model_rows(mdp: TabularMDP) -> Rows:
    """Return views of the model's arrays."""
    return matrix_rows(mdp.transitions, mdp.rewards, mdp.terminations)


def matrix_rows(matrix: Matrix, rewards: FloatArray, terminations: FloatArray) -> Rows:
    """Return views of a matrix and of two `(n, A)` tables."""
    starts = matrix.indptr.astype(np.int32, copy=False).view(np.uint32)
    successors = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return frozen_rows((starts, successors, matrix.data, rewards, terminations), *rewards.shape)


def frozen_rows(arrays: Iterable[NDArray[Any]], n_states: int, n_actions: int) -> Rows:
    """Return `Rows` of read-only views of its five arrays."""
    starts, successors, probabilities, rewards, terminations = map(_frozen, arrays)
    return Rows(starts, successors, probabilities, rewards, terminations, n_states, n_actions)


def indices(size: int) -> Indices:
    """Return zeroed room for `size` indices."""
    return np.zeros(size, np.uint32)


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Return a flat read-only view: a kernel is compiled anew for each kind of array it meets."""
    view = array.ravel()
    view.setflags(write=False)
    return view
