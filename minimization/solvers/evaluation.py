"""The values of one policy, to the precision of the arithmetic."""

import numpy as np
from scipy import sparse

from ...core.arrays import FloatArray
from .krylov import Krylov
from .rows import Indices, Rows
from .sweeps import advantages

LARGEST_VALUE = 1e100


def evaluate(rows: Rows, gamma: float, policy: Indices, values: FloatArray, room: Krylov) -> None:
    """Turn the guess `values` into the policy's values. At `gamma` = 1 the policy must finish."""
    for reduction in 1e-8, 1e-5, 1e-5, 1e-5:
        before = values.copy()
        if not room.improve(rows, gamma, policy, values, reduction):
            break
        if np.abs(values - before).max() <= 1e-10 * np.abs(values).max():
            return
    evaluate_directly(rows, gamma, policy, values)


def evaluate_directly(rows: Rows, gamma: float, policy: Indices, values: FloatArray) -> None:
    """Do the same by sparse elimination, which is slow on large models but always ends."""
    from scipy.sparse.linalg import splu

    system = sparse.eye_array(rows.n_states) - gamma * rows.matrix()[policy]
    try:
        factors = splu(sparse.csc_array(system))
    except RuntimeError as error:
        raise ValueError(
            "episodes last too long for their values to be computed in double precision; "
            "use a smaller gamma"
        ) from error
    for _ in range(2):
        values += factors.solve(advantages(rows, gamma, values).ravel()[policy])
    check_magnitude(float(np.abs(values).max()))


def check_magnitude(size: float) -> None:
    """Refuse values whose squares might overflow."""
    if not size < LARGEST_VALUE:
        raise ValueError(f"the values exceed {LARGEST_VALUE:g}; scale the rewards down")
