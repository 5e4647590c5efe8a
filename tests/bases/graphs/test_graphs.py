import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from eigenrl import LaplacianBasis, TabularMDP, Transitions, collect
from eigenrl.bases import (
    LandmarkGraph,
    NeighborMean,
    PrunedNeighborGraph,
    TransitionGraph,
    perron_vector,
    project,
)


def steps(observations, next_observations, space=None, actions=None):
    zeros = np.zeros(len(observations), dtype=int)
    actions = zeros if actions is None else actions
    return Transitions(observations, actions, zeros, next_observations, zeros, zeros, space)


def test_seen_transitions_weigh_one_however_often_they_are_seen():
    data = steps([7, 7, 7, 3, 3], [3, 3, 7, 7, 9])
    graph = TransitionGraph(loops="seen").build(data)
    assert graph.extension.states.tolist() == [[3], [7], [9]]
    assert graph.weights.toarray().tolist() == [[0, 1, 1], [1, 1, 0], [0, 0, 0]]


def test_balanced_loops_count_each_wall():
    env = gym.make("eigenrl/Maze-v0", layout="...\n...\n..#", success=0.8)
    for data in collect(env, 2000), TabularMDP.from_env(env):
        weights = TransitionGraph().build(data).weights
        assert weights.diagonal().tolist() == [2, 1, 2, 1, 0, 2, 2, 2]
        np.testing.assert_allclose(perron_vector(weights), 1 / 8)


def test_a_models_only_dead_end_is_where_its_terminations_lead():
    mdp = TabularMDP.from_env(gym.make("eigenrl/Maze-v0", layout="..G"))
    mdp = TabularMDP(mdp.transitions, mdp.rewards, mdp.terminations)
    weights = TransitionGraph(loops="seen").build(mdp).weights
    assert weights.toarray().tolist() == [[1, 1, 0], [1, 1, 1], [0, 0, 0]]


@pytest.mark.parametrize("map_name", ["4x4", "8x8"])
def test_no_feature_of_a_model_is_spent_on_a_dead_end(map_name):
    env = gym.make("FrozenLake-v1", map_name=map_name)
    ends = np.isin(env.unwrapped.desc.ravel(), [b"H", b"G"])
    mdp = TabularMDP.from_env(env)
    mdp = TabularMDP(mdp.transitions, mdp.rewards, mdp.terminations)
    features = LaplacianBasis(5).fit(mdp).transform(np.arange(len(ends)))
    shares = features**2 / np.square(features).sum(axis=0)
    assert shares[ends].max() < 0.5
    assert (np.ptp(features[~ends, 1:], axis=0) > 1).all()


@pytest.mark.parametrize(
    ("name", "settings"),
    [("FrozenLake-v1", {"desc": ["SFH", "HFG"]}), ("eigenrl/Maze-v0", {"layout": "G..\n..G"})],
)
def test_a_model_has_the_graph_of_its_rollouts(name, settings, tmp_path):
    env = gym.make(name, **settings)
    data = collect(env, 2000)
    TabularMDP.from_env(env).save(tmp_path / "model")
    expected = TransitionGraph().build(data).weights.toarray()
    for mdp in TabularMDP.load(tmp_path / "model"), TabularMDP.from_transitions(data):
        np.testing.assert_array_equal(TransitionGraph().build(mdp).weights.toarray(), expected)


def test_counted_edges_weigh_as_often_as_they_are_seen(tmp_path):
    data, graph = steps([7, 7, 7, 3, 3], [3, 3, 7, 7, 9]), TransitionGraph(weights="counts")
    LaplacianBasis(2, graph=graph).fit(data).save(tmp_path / "basis")
    basis = LaplacianBasis.load(tmp_path / "basis")
    assert basis.graph_.weights.toarray().tolist() == [[0, 1, 1], [2, 1, 0], [0, 0, 0]]
    assert basis.graph == graph


@pytest.mark.parametrize("right", [0.5, 0.95])
def test_counted_edges_of_a_model_follow_its_drift(right):
    chain = right * np.eye(6, k=1) + (1 - right) * np.eye(6, k=-1)
    chain[0, 0], chain[-1, -1] = 1 - right, right
    never_offered = np.full(6, -np.inf)
    mdp = TabularMDP(np.stack([chain, np.eye(6)], axis=1), np.c_[np.zeros(6), never_offered])
    weights = TransitionGraph(weights="counts").build(mdp).weights
    np.testing.assert_allclose(weights.toarray(), chain)
    expected = (right / (1 - right)) ** np.arange(6)
    np.testing.assert_allclose(perron_vector(weights, 0), expected / expected.sum())


@pytest.mark.parametrize(
    ("space", "encode"),
    [
        (spaces.Discrete(10**15, start=-5), lambda s: s * 10**14 - 5),
        (spaces.MultiDiscrete([3, 10**9]), lambda s: [s // 2, s % 2]),
        (spaces.MultiBinary(200), lambda s: (np.arange(200) == 40 * s).astype(int)),
        (spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2)]), lambda s: (s // 2, s % 2)),
    ],
)
def test_any_discrete_space_gives_the_cosines_of_a_path(space, encode):
    states = [encode(s) for s in range(5)]
    data = steps(states[:3] + states[1:4], states[1:4] + states[:3], space)
    features = LaplacianBasis(2).fit(data).transform(states)
    cosine = np.sqrt(2) * np.cos(np.pi * (np.arange(4) + 0.5) / 4)
    np.testing.assert_allclose(features[:4, 1] * np.sign(features[0, 1]), cosine)
    np.testing.assert_allclose(features[4], [1, 0], atol=1e-12)  # Unseen.


def slow_pruned_graph(data, scale, spacing, k, sigma, angle):
    starts, ends = data.observations * scale, data.next_observations * scale
    points = []
    for point in np.stack([starts, ends], axis=1).reshape(-1, 2):
        if all(np.linalg.norm(point - other) > spacing for other in points):
            points.append(point)
    weights = np.zeros((len(points),) * 2)
    for i, point in enumerate(points):
        gaps = np.linalg.norm(starts - point, axis=1)
        nearest = [np.where(data.actions == a, gaps, np.inf).argmin() for a in set(data.actions)]
        distances = np.linalg.norm(points - point, axis=1)
        for j in np.argsort(distances)[1 : k + 1]:
            for effect in (ends - starts)[nearest]:
                cosine = effect @ (points[j] - point) / np.linalg.norm(effect) / distances[j]
                if np.degrees(np.arccos(np.clip(cosine, -1, 1))) <= angle:
                    weights[i, j] = np.exp(-distances[j] / sigma)
    return np.array(points), weights


def test_the_pruned_graph_is_the_papers_figure_3():
    rng, scale = np.random.default_rng(0), np.array([3, 1])
    starts = rng.random((80, 2))
    data = steps(starts, starts + rng.normal(0, 0.1, (80, 2)), actions=rng.integers(3, size=80))
    points, weights = slow_pruned_graph(data, scale, 0.2, 10, 1.5, 50)
    graph = PrunedNeighborGraph(scale, n_neighbors=10).build(data)
    np.testing.assert_allclose(graph.extension.states * scale, points)
    np.testing.assert_allclose(graph.weights.toarray(), weights)


@given(st.integers(0, 999), st.integers(1, 300), st.integers(1, 9), st.sampled_from([None, 0.7]))
def test_neighbour_means_agree_with_sorting_the_distances(seed, n, size, sigma):
    rng = np.random.default_rng(seed)
    states, rows, table = rng.random((n, size)), rng.random((5, size)), rng.random((n, 3))
    scale = rng.uniform(0.5, 2, size)
    means = NeighborMean(states, scale, 4, sigma).interpolate(table, rows)
    for row, mean in zip(rows, means, strict=True):
        distances = np.linalg.norm((states - row) * scale, axis=1)
        near = np.argsort(distances)[: 4 if sigma else 5]
        gaps = distances[near]
        weights = np.exp(-gaps / sigma) if sigma else (gaps[-1] ** 2 - gaps**2) ** 2 + 1e-300
        np.testing.assert_allclose(mean, weights @ table[near] / weights.sum(), rtol=1e-6)


def test_the_default_graph_ignores_units_offsets_and_constant_columns():
    data = collect("MountainCar-v0", 3000)
    before, after = data.observations.astype(float), data.next_observations.astype(float)

    def disguise(rows):
        return np.column_stack([rows * [1e-6, 1e9] + [1e-3, 0], np.full(len(rows), 7.0)])

    expected = LaplacianBasis(6).fit(steps(before, after)).transform(before)
    basis = LaplacianBasis(6).fit(steps(disguise(before), disguise(after)))
    np.testing.assert_allclose(basis.transform(disguise(before)), expected, atol=1e-5)
    assert np.isfinite(basis.transform([[1e300, -1e300, 0.0]])).all()


@pytest.mark.parametrize("env", ["CartPole-v1", "eigenrl/NoisyInvertedPendulum-v0"])
def test_default_features_are_smooth_and_of_unit_scale_on_the_data(env):
    data = collect(env, 5000)
    basis = LaplacianBasis().fit(data)
    features, extension = basis.transform(data.observations), basis.graph_.extension
    neighbours = extension.nearest(extension.states, 2)[:, 1]
    assert np.square(basis.features_ - basis.features_[neighbours]).mean() < 0.5  # Noise gives 2.
    assert 0.4 < np.median(features.std(axis=0)) < 1.5
    for column in data.observations.T:
        smooth = np.tanh(column / column.std())
        assert (smooth - project(features, smooth)).var() < 0.1 * smooth.var()


def test_the_default_graph_sees_a_wall_that_no_step_crosses():
    rng = np.random.default_rng(0)
    before = rng.random((8000, 2)) * [2, 1]
    after = before + rng.normal(0, 0.05, before.shape)
    lower, upper = (
        np.all([side * (x[:, 1] - 0.5) > 0.04 for x in (before, after)], 0) for side in (-1, 1)
    )
    before, after = before[lower | upper], after[lower | upper]
    second = LaplacianBasis(2).fit(steps(before, after)).transform([[1, 0.4], [1, 0.6]])[:, 1]
    assert second.prod() < -0.5


def test_builders_refuse_what_they_cannot_use():
    cloud = np.random.default_rng(0).random((20, 2))
    with pytest.raises(ValueError, match="discrete actions"):
        PrunedNeighborGraph().build(cloud)
    with pytest.raises(ValueError, match="3 entries for 2 columns"):
        PrunedNeighborGraph(scale=(1, 1, 1)).build(cloud)
    with pytest.raises(ValueError, match="needs next_observations"):
        TransitionGraph().build(cloud)
    with pytest.raises(ValueError, match="'binary' or 'counts'"):
        TransitionGraph(weights="count")
    with pytest.raises(ValueError, match="sigma must be above 0"):
        PrunedNeighborGraph(sigma=0)
    with pytest.raises(ValueError, match="above 16,384"):
        LandmarkGraph(10**6)


def test_features_of_a_box_of_integers_do_not_leak_through_a_thin_wall():
    rooms = gym.make("eigenrl/DirectedTwoRoom-v0", room_size=4)
    cells = rooms.unwrapped.cells
    numbered = collect(rooms, 3000)
    space = spaces.Box(0, 20, (2,), np.int64)
    placed = steps(cells[numbered.observations], cells[numbered.next_observations], space)
    basis = LaplacianBasis(2).fit(placed)
    expected = LaplacianBasis(2).fit(numbered).transform(np.arange(len(cells)))
    np.testing.assert_allclose(abs(basis.transform(cells)), abs(expected), atol=1e-8)
    np.testing.assert_allclose(basis.transform([3, 9]), basis.transform([3, 7]))


def test_a_builders_class_is_not_taken_for_a_builder():
    with pytest.raises(TypeError, match=r"such as LandmarkGraph\(\)"):
        LaplacianBasis(graph=LandmarkGraph)
