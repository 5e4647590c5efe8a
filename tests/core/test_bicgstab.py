import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from eigenrl.core.bicgstab import ROOM, SplitSystem, Triangle, bicgstab, forward_sweep


def triangle(dense):
    rows = sparse.csr_array(dense)
    return Triangle(rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32), rows.data)


@given(st.integers(0, 999), st.integers(1, 30))
def test_the_solution_is_that_of_a_dense_solver(seed, n):
    rng = np.random.default_rng(seed)
    lower, upper = np.tril(rng.random((n, n)), -1) / n, np.triu(rng.random((n, n)), 1) / n
    diagonal, vector = rng.uniform(1, 2, n), rng.normal(size=n)
    expected = np.linalg.solve(np.diag(diagonal) - lower - upper, vector)
    system = SplitSystem(diagonal, triangle(lower), triangle(upper))
    forward_sweep(system.lower, vector)
    assert not bicgstab(system, vector.copy(), 1e-12, 0, np.empty((ROOM, n)))
    assert bicgstab(system, vector, 1e-12, 100, np.empty((ROOM, n)))
    np.testing.assert_allclose(vector, expected, atol=1e-10)
