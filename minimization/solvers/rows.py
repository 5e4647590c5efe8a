"""A model as the plain arrays that compiled kernels take."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import FloatArray, IntArray
from ...core.compiled import compiled
from ...envs.models.canonical import Matrix, compact_matrix
from ...envs.models.mdp import TabularMDP

Indices: TypeAlias = NDArray[np.uint32]
"""Unsigned, which spares compiled loops a test for negative indices on every access."""

# Conversions inside kernels. Numba compiles a callee anew for each integer type and each literal
# that it is given, and its `int` does not widen.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint32)

EPSILON = float(np.finfo(np.float64).eps)

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a function that allocates nothing, and so needs no reference counting."""
    return compiled(function, _nrt=False, no_cfunc_wrapper=True, fastmath={"contract"})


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

    def numbers(self, actions: IntArray) -> Indices:
        """Return the row of each state's action."""
        return (actions + np.arange(0, len(self.rewards), self.n_actions)).astype(np.uint32)

    def matrix(self) -> Matrix:
        """Return the transitions as a SciPy matrix that shares these arrays."""
        columns, starts = self.successors.view(np.int32), self.starts.view(np.int32)
        return compact_matrix(self.probabilities, columns, starts, self.n_states)


def model_rows(mdp: TabularMDP) -> Rows:
    """Return views of the model's arrays."""
    return matrix_rows(mdp.transitions, mdp.rewards, mdp.terminations)


def matrix_rows(matrix: Matrix, rewards: FloatArray, terminations: FloatArray) -> Rows:
    """Return views of a matrix with 32-bit indices and of two `(n, A)` tables."""
    starts, successors = matrix.indptr.view(np.uint32), matrix.indices.view(np.uint32)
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
