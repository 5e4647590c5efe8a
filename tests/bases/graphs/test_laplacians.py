import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from eigenrl.bases import (
    dirichlet_sum,
    graph_laplacian,
    laplacian_eigenpairs,
    perron_vector,
    project,
    sobolev_norm,
)

TRANSIENT = [[0, 1, 0], [0, 0, 1], [0, 0, 1]]


def random_digraph(seed, n, degree):
    """With a low degree it has loops, dangling vertices and several components."""
    rng = np.random.default_rng(seed)
    return rng.uniform(0.1, 2, (n, n)) * (rng.random((n, n)) < degree / n)


digraphs = st.builds(random_digraph, st.integers(0, 999), st.integers(3, 25), st.floats(0, 4))


def stationary(walk):
    values, vectors = np.linalg.eig(walk.T)
    vector = vectors[:, values.real.argmax()].real
    return vector / vector.sum()


@given(digraphs, st.sampled_from([0.01, 0.3]))
def test_the_directed_forms_agree_with_networkx(weights, teleport):
    graph = nx.from_numpy_array(weights, create_using=nx.DiGraph)
    options = {"nodelist": range(len(weights)), "walk_type": "pagerank", "alpha": 1 - teleport}
    google = nx.google_matrix(graph, alpha=1 - teleport)
    np.testing.assert_allclose(perron_vector(weights, teleport), stationary(google), rtol=1e-9)
    oracles = nx.directed_combinatorial_laplacian_matrix, nx.directed_laplacian_matrix
    for normalized, oracle in enumerate(oracles):
        ours = graph_laplacian(sparse.coo_matrix(weights), "directed", normalized, teleport)
        np.testing.assert_allclose(ours.toarray(), oracle(graph, **options), atol=1e-11)
        np.testing.assert_allclose(ours @ weights, ours.toarray() @ weights, atol=1e-12)


@given(digraphs)
def test_the_undirected_forms_agree_with_networkx(w):
    forms = {"average": (w + w.T) / 2, "coupling": w @ w.T, "cocitation": w.T @ w}
    for name, symmetric in forms.items():
        for normalized, oracle in enumerate([nx.laplacian_matrix, nx.normalized_laplacian_matrix]):
            expected = oracle(nx.from_numpy_array(symmetric)).toarray()
            ours = graph_laplacian(w, name, normalized).toarray()
            np.testing.assert_allclose(ours, expected, atol=1e-12)


@pytest.mark.parametrize("teleport", [0.01, 1e-6, 1.0])
@pytest.mark.parametrize("shape", ["sparse", "dense", "shuffled cycle"])
def test_the_perron_vector_of_a_larger_graph_is_stationary_at_every_vertex(shape, teleport):
    weights = random_digraph(0, 400, 1.5 if shape == "sparse" else 8)
    if shape == "shuffled cycle":
        order = np.random.default_rng(0).permutation(400)
        weights[:] = 0
        weights[order, np.roll(order, 1)] = weights[0, 0] = 1
    walk = nx.google_matrix(nx.from_numpy_array(weights, create_using=nx.DiGraph), 1 - teleport)
    perron = perron_vector(weights, teleport)
    np.testing.assert_allclose(perron @ walk, perron, rtol=1e-9)
    assert perron.sum() == pytest.approx(1)


@given(digraphs)
def test_no_teleport_is_the_limit_of_a_little(weights):
    np.testing.assert_allclose(perron_vector(weights, 0), perron_vector(weights, 1e-9), atol=1e-5)


def test_no_teleport_handles_periods_and_steep_drifts():
    np.testing.assert_allclose(perron_vector(np.roll(np.eye(4), 1, axis=1), 0), 0.25)
    drift = 0.9 * np.eye(100, k=1) + 0.1 * np.eye(100, k=-1)
    drift[0, 0], drift[-1, -1] = 0.1, 0.9
    np.testing.assert_allclose(perron_vector(drift, 0), 8 * 9.0 ** np.arange(-100, 0), rtol=1e-9)


@pytest.mark.parametrize("half", [40, 150])
def test_no_teleport_weighs_two_wells_that_the_walk_hardly_ever_leaves(half):
    up = np.r_[np.full(half, 0.1), np.full(half, 0.9)]
    walk = np.diag(up[:-1], 1) + np.diag(1 - up[1:], -1)
    walk += np.diag(1 - walk.sum(axis=1)).round(9)
    expected = np.r_[1, np.cumprod(up[:-1] / (1 - up[1:]))]  # By detailed balance.
    np.testing.assert_allclose(perron_vector(walk, 0), expected / expected.sum(), rtol=1e-9)


def test_transient_states_give_no_nan():
    np.testing.assert_allclose(perron_vector(TRANSIENT), [0.003333, 0.006633, 0.990033], atol=1e-6)
    for normalized, expected in (True, [0, 0.648518, 1.351482]), (False, [0, 0.004983, 0.01155]):
        values, _ = laplacian_eigenpairs(TRANSIENT, 3, normalized=normalized)
        np.testing.assert_allclose(values, expected, atol=1e-6)
    assert perron_vector(TRANSIENT, 0).tolist() == [0, 0, 1]
    with pytest.raises(ValueError, match="vertex 0 is transient"):
        laplacian_eigenpairs(TRANSIENT, 2, normalized=True, teleport=0)


def test_normalized_vectors_carry_the_right_power_of_the_degree():
    path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    for form, first in (True, [0.5, 0.707107, 0.5]), ("random_walk", [0.57735] * 3):
        values, vectors = laplacian_eigenpairs(path, 3, "average", form)
        np.testing.assert_allclose(values, [0, 1, 2], atol=1e-12)
        np.testing.assert_allclose(vectors[:, 0], first, atol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, np.nan], [1, 0]], 1), r"weights\[0, 1\] is nan"),
        ((sparse.csr_array([[0, 1], [-1.0, 0]]), 1), r"weights\[1, 0\] is -1"),
        (([[np.inf]], 1), "finite"),
        (([[1e200]], 1), "rescale"),
        ((np.ones((2, 3)), 1), "square"),
        ((np.ones((0, 0)), 1), "non-empty"),
        ((np.ones((2, 2)), 3), "k is 3, but a graph of 2"),
        ((np.ones((2, 2)), 0), "at least 1"),
        ((np.ones((2, 2)), 1, "symmetric"), "symmetrization must be"),
        ((np.ones((2, 2)), 1, "directed", "yes"), "normalized must be"),
        ((np.ones((2, 2)), 1, "directed", False, 1.5), "teleport"),
        ((sparse.eye_array(100_000), 50_000), "GiB"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        laplacian_eigenpairs(*arguments)


def test_the_callers_matrix_is_left_alone():
    parts = np.array([1.0, 0.0, 2.0, 3.0]), np.array([1, 0, 1, 0]), np.array([0, 3, 4])
    weights = sparse.csr_array(tuple(part.copy() for part in parts))
    laplacian_eigenpairs(weights, 2, normalized=True)
    for before, after in zip(parts, (weights.data, weights.indices, weights.indptr), strict=True):
        np.testing.assert_array_equal(before, after)


def test_the_dirichlet_sum_weighs_each_edge_by_the_flow_along_it():
    weights = random_digraph(1, 8, 6)
    function, walk = np.arange(8.0) ** 2, weights / weights.sum(axis=1, keepdims=True)
    perron = stationary(walk)
    expected = (perron[:, None] * walk * np.subtract.outer(function, function) ** 2).sum() / 2
    laplacian = graph_laplacian(weights, teleport=0)
    assert dirichlet_sum(laplacian, function) == pytest.approx(expected)
    assert sobolev_norm(laplacian, function) ** 2 == pytest.approx(expected + perron @ function**2)
    with pytest.raises(ValueError, match="8 vertices"):
        dirichlet_sum(laplacian, [1.0])


def test_projection_copes_with_dependent_features():
    features = [[1, 0, 2], [1, 1, 2], [1, 2, 2]]
    np.testing.assert_allclose(project(features, [0, 0, 3]), [-0.5, 1, 2.5])
