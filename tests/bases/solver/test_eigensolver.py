import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from eigenrl.bases import graph_laplacian, laplacian_eigenpairs

METHODS = ["sparse", "iterative"]


def matrix(graph):
    return nx.to_scipy_sparse_array(graph, dtype=float)


def path(n):
    return matrix(nx.path_graph(n))


def check(weights, k, *form, **options):
    dense = graph_laplacian(weights, *form).toarray()
    size = np.abs(dense).max() or 1.0
    values, vectors = laplacian_eigenpairs(weights, k, *form, **options)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(dense)[:k], atol=1e-10 * size)
    np.testing.assert_allclose(dense @ vectors, vectors * values, atol=1e-7 * size)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(k), atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_no_copy_of_a_repeated_eigenvalue_is_missed(method):
    cube, paths = matrix(nx.hypercube_graph(7)), sparse.block_diag([path(30)] * 4)
    first = 2 - 2 * np.cos(np.pi / 30)
    cases = (cube, [0] + [2] * 7), (paths, [0] * 4), (paths, [0] * 4 + [first] * 4)
    for seed in range(10):
        for weights, expected in cases:
            options = {"seed": seed, "method": method}
            values, _ = laplacian_eigenpairs(weights, len(expected), "average", **options)
            np.testing.assert_allclose(values, expected, atol=1e-10)


GRAPHS = {
    "star": lambda: matrix(nx.star_graph(200)),
    "complete": lambda: np.ones((100, 100)),
    "no edges": lambda: sparse.csr_array((100, 100)),
    "torus": lambda: matrix(nx.grid_graph([6, 6, 6], periodic=True)),
    "tree": lambda: matrix(nx.balanced_tree(3, 4)),
    "barbell": lambda: matrix(nx.barbell_graph(70, 20)),
    "one-way chain": lambda: sparse.eye_array(200, k=1),
    "faintly joined": lambda: sparse.block_diag([path(20)] * 8) + 1e-14 * path(160),
    "tiny weights": lambda: 1e-100 * matrix(nx.barabasi_albert_graph(200, 2, seed=0)),
}


@pytest.mark.parametrize("method", ["dense", *METHODS])
@pytest.mark.parametrize("name", GRAPHS)
def test_awkward_graphs_agree_with_the_dense_spectrum(name, method):
    for form in ("directed", False), ("directed", True), ("average", False):
        check(GRAPHS[name](), 12, *form, method=method)


@given(
    st.integers(0, 999),
    st.floats(1, 6),
    st.integers(1, 20),
    st.sampled_from(["directed", "average", "coupling"]),
    st.booleans(),
    st.sampled_from(METHODS),
)
def test_random_digraphs_agree_with_the_dense_spectrum(seed, degree, k, name, normalized, method):
    weights = sparse.random_array((150, 150), density=degree / 150, rng=seed)
    weights.data += 0.1
    check(weights, k, name, normalized, method=method, seed=seed)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", [("average",), ("coupling",), ("directed", True)])
def test_weights_over_thirty_orders_of_magnitude_give_the_dense_answer(form, seed):
    for weights in path(400), matrix(nx.grid_2d_graph(20, 20)):
        weights.data = 10 ** np.random.default_rng(seed).uniform(-15, 15, weights.nnz)
        check(weights, 16, *form)
    check(sparse.triu(weights), 16, *form)
    check(weights, 16, "directed", False, 0)


def test_a_cluster_behind_a_hub_is_resolved():
    n = 2000
    fan = sparse.lil_array(path(n + 1))
    fan[n, :n] = fan[:n, n] = 1
    values, _ = laplacian_eigenpairs(fan, 9, "average")
    np.testing.assert_allclose(values[1:], 3 - 2 * np.cos(np.pi * np.arange(1, 9) / n), atol=1e-10)


def test_a_shallow_graph_with_faint_vertices_changes_to_a_factor():
    core = nx.random_regular_graph(6, 1600, seed=0)
    weights = matrix(core).tolil()
    weights[:3], weights[:, :3] = weights[:3] * 1e-5, weights[:, :3] * 1e-5
    weights[3:40], weights[:, 3:40] = weights[3:40] * 1e-4, weights[:, 3:40] * 1e-4
    check(weights, 6, "average")


def test_a_large_grid_has_its_known_spectrum_and_repeats_from_a_seed():
    side = 100
    grid = sparse.kronsum(path(side), path(side))
    line = 2 - 2 * np.cos(np.pi * np.arange(side) / side)
    values, vectors = laplacian_eigenpairs(grid, 32, "average", seed=3)
    np.testing.assert_allclose(values, np.sort(np.add.outer(line, line), None)[:32], atol=1e-13)
    np.testing.assert_array_equal(vectors, laplacian_eigenpairs(grid, 32, "average", seed=3)[1])


def test_simple_eigenvectors_do_not_depend_on_the_seed_or_the_solver():
    expected = laplacian_eigenpairs(path(120), 6, method="dense")[1]
    for seed, method in enumerate(METHODS):
        vectors = laplacian_eigenpairs(path(120), 6, seed=seed, method=method)[1]
        np.testing.assert_allclose(vectors, expected, atol=1e-7)


def test_the_first_vector_of_a_disconnected_graph_is_constant():
    _, vectors = laplacian_eigenpairs(sparse.block_diag([path(3), path(6)]), 3, "average")
    np.testing.assert_allclose(vectors[:, 0], 1 / 3)
