"""The random walk on a directed graph, and its stationary distribution."""

from contextlib import suppress

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ...core.arrays import FloatArray
from ...core.checks import check_fraction
from .weights import Matrix, Weights, check_weights, entry_rows, row_sums, with_entries

_DENSE_SIZE = 256
_ELIMINATION_SIZE = 4096
_SAFE_TELEPORT = 1e-9
_MOST_VISITS = 1e11  # The visits from all vertices are the condition number of the system.


def perron_vector(weights: Weights, teleport: float = 0.01) -> FloatArray:
    """Return ψ, the stationary distribution of the teleporting walk on a directed graph.

    With probability `teleport` (the paper's 1 − η), and always from a vertex with no edge out, the
    walk jumps to a uniformly random vertex. `teleport=0` gives the limit of ψ as teleporting
    vanishes, which is 0 on the vertices that the walk leaves for good.

    >>> perron_vector([[0, 1, 0], [0, 0, 1], [0, 0, 1]]).round(6).tolist()
    [0.003333, 0.006633, 0.990033]
    """
    return stationary(random_walk(check_weights(weights)), check_fraction("teleport", teleport))


def random_walk(weights: Matrix) -> Matrix:
    """Return D⁻¹W. The row of a vertex with no edge out stays empty."""
    degrees = np.repeat(row_sums(weights), np.diff(weights.indptr))
    return with_entries(weights, weights.data / degrees)


def stationary(walk: Matrix, teleport: float) -> FloatArray:
    """Return the Perron vector of the result of `random_walk`."""
    if teleport < 1e-14:  # Less than this is lost in the rounding of 1 - teleport.
        mass = _long_run_mass(walk)
        mass += teleport * mass.mean()
    else:
        # Every jump lands uniformly, so ψ is proportional to the visits between two jumps.
        (mass,) = _visits(walk, teleport)
    return np.asarray(mass / mass.sum())


def _visits(walk: Matrix, teleport: float, *others: FloatArray) -> list[FloatArray]:
    """Return the expected visits to each vertex before the walk jumps, or finds no edge out.

    The first result is for one walk from each vertex, and the rest are for the `others` starts.
    """
    starts = [np.ones(walk.shape[0]), *others]
    leaky_walk = with_entries(walk, (1 - teleport) * walk.data)
    with suppress(RuntimeError, np.linalg.LinAlgError):  # Rounding can make the system singular.
        visits = [_solve_visits(leaky_walk, each) for each in starts]
        if teleport >= _SAFE_TELEPORT or np.abs(visits[0]).max() <= _MOST_VISITS:
            return list(map(np.maximum, visits, starts))
    if walk.shape[0] <= _ELIMINATION_SIZE:
        leaks = np.where(row_sums(walk) > 0, teleport, 1.0)
        with suppress(FloatingPointError), np.errstate(all="raise", under="ignore"):
            return list(_eliminate_visits(leaky_walk.toarray(), leaks, np.array(starts)))
    raise ValueError(
        "the walk leaves some part of the graph too rarely for its stationary distribution to be "
        f"found; set teleport to {_SAFE_TELEPORT} or more"
    )


def _solve_visits(leaky_walk: Matrix, starts: FloatArray) -> FloatArray:
    n = len(starts)
    if n <= _DENSE_SIZE:
        return np.asarray(np.linalg.solve(np.eye(n) - leaky_walk.toarray().T, starts))
    from .visits import iterate_visits

    visits = iterate_visits(leaky_walk, starts)
    if visits is None:  # The walk mixes slowly, so the graph has narrow cuts and a sparse factor.
        system = sparse.csc_array((sparse.eye_array(n, format="csr") - leaky_walk).T)
        visits = splu(system, permc_spec="COLAMD", diag_pivot_thresh=0).solve(starts)
    return visits


def _eliminate_visits(moves: FloatArray, leaks: FloatArray, visits: FloatArray) -> FloatArray:
    """Turn rows of starts into `visits`, with no subtraction (Grassmann, Taksar and Heyman)."""
    for vertex in reversed(range(len(moves))):
        leaving = leaks[vertex] + moves[vertex, :vertex].sum()
        visits[:, vertex] /= leaving
        moves[:vertex, vertex] /= leaving
        sources = np.flatnonzero(moves[:vertex, vertex])
        moves[sources, :vertex] += np.outer(moves[sources, vertex], moves[vertex, :vertex])
        leaks[sources] += moves[sources, vertex] * leaks[vertex]
        visits[:, :vertex] += np.outer(visits[:, vertex], moves[vertex, :vertex])
    for vertex in range(len(moves)):
        visits[:, vertex] += visits[:, :vertex] @ moves[:vertex, vertex]
    return visits


def _long_run_mass(walk: Matrix) -> FloatArray:
    """Return a multiple of the time that a walk from a uniform start spends at each vertex."""
    from ...envs.models.searches import end_components

    n = walk.shape[0]
    recurrent, labels = end_components(walk, np.arange(n), row_sums(walk) > 0)
    closed = np.bincount(labels, recurrent) > 0
    if not closed.any():
        return _visits(walk, 0.0)[0]

    # Cut the walk at one root in each closed class. A much visited root keeps the system well
    # conditioned even where ψ spans hundreds of orders of magnitude.
    ranking = np.argsort(-stationary(walk, _SAFE_TELEPORT), kind="stable")
    roots = ranking[np.unique(labels[ranking], return_index=True)[1][closed]]
    is_root = np.isin(np.arange(n), roots)
    cut = with_entries(walk, np.where(is_root[entry_rows(walk)], 0.0, walk.data))
    from_all, from_roots = _visits(cut, 0.0, is_root @ walk)
    excursion = np.where(recurrent, from_roots, 0.0)
    share = np.zeros(len(closed))
    share[closed] = from_all[roots] / np.bincount(labels, excursion)[closed]
    return np.asarray(excursion * share[labels])
