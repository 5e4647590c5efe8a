import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mdp_oracles import dense, optimal_values
from scipy import sparse

from eigenrl import TabularMDP
from eigenrl.minimization.solvers.planning import optimal_q_values


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.integers(1, 30), st.sampled_from([0, 0.9, 0.999]), st.booleans())
def test_untidy_rows_give_the_optimal_q_values(seed, n, gamma, warm):
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet(np.ones(4), 2 * n) * rng.choice([1, 1, 0.5, 0], (2 * n, 1))
    columns, starts = rng.integers(n, size=8 * n), np.arange(0, 8 * n + 1, 4)
    arrays = chances.ravel(), columns.astype(np.int32), starts.astype(np.int32)
    matrix = sparse.csr_array(arrays, (2 * n, n))
    rewards = rng.normal(size=(n, 2)) * rng.integers(2, size=(n, 1))
    rewards[rng.random(n) < 0.2, 0] = -np.inf
    ends = np.maximum(1 - chances.sum(axis=1), 0).reshape(n, 2)
    mdp = TabularMDP.from_arrays(matrix.toarray().reshape(n, 2, n), rewards, ends)
    expected = rewards + gamma * dense(mdp) @ optimal_values(mdp, gamma)
    start = rng.normal(size=n) * 10 if warm else None
    found = optimal_q_values(matrix, rewards, gamma, 1e-5, start)
    assert found == pytest.approx(expected, abs=1e-5)
