import copy
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eigenrl import Basis, FourierBasis, LaplacianBasis, RadialBasis, Transitions, collect
from eigenrl.bases import (
    PrunedNeighborGraph,
    TableBasis,
    as_basis,
    basis_from_state,
    is_fitted,
)
from eigenrl.core.archive import save_archive

FIXTURE = Path(__file__).parents[1] / "fixtures" / "basis.npz"
KINDS = [LaplacianBasis, RadialBasis, FourierBasis]
CLOUD = np.random.default_rng(0).uniform(-1, 1, (400, 2))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("env", ["FrozenLake-v1", "Blackjack-v1", "Pendulum-v1"])
def test_every_basis_keeps_the_protocol_and_survives_copying(kind, env, tmp_path):
    data, basis = collect(env, 400), kind(5)
    assert isinstance(basis, Basis)
    assert basis.fit(data) is basis
    features = basis.transform(data.observations)
    assert features.shape == (400, 5)
    assert basis.transform(data.observations[:0]).shape == (0, 5)
    np.testing.assert_allclose(features[:, 0], 1)
    np.testing.assert_allclose(basis.transform(data.observations[3]), features[3])
    basis.save(tmp_path / "basis")
    copies = kind.load(tmp_path / "basis"), basis_from_state(basis.to_state())
    for other in (*copies, copy.deepcopy(basis), pickle.loads(pickle.dumps(basis))):
        np.testing.assert_array_equal(other.transform(data.observations), features)
        assert other.get_params() == basis.get_params()


@pytest.mark.parametrize("kind", KINDS)
def test_bad_input_is_named(kind, tmp_path):
    for use in (lambda: kind().transform(CLOUD)), (lambda: kind().save(tmp_path / "basis")):
        with pytest.raises(ValueError, match="not fitted"):
            use()
    with pytest.raises(ValueError, match="n_features must be at least 1"):
        kind(0)
    with pytest.raises(ValueError, match="empty"):
        kind(2).fit(CLOUD[:0])
    with pytest.raises(ValueError, match="finite"):
        kind(2).fit([[0.0], [np.inf]])
    with pytest.raises(TypeError, match="fitted on Transitions"):
        kind(2).fit("CartPole-v1")
    basis = kind(2).fit(CLOUD)
    with pytest.raises(ValueError, match="nan"):
        basis.transform([0.0, np.nan])
    with pytest.raises(ValueError, match="shape"):
        basis.transform(np.zeros((4, 3)))


@pytest.mark.parametrize("kind", KINDS)
def test_constant_data_gives_a_constant(kind):
    assert kind(1).fit(np.ones((9, 2))).transform([[5.0, 1.0]]).tolist() == [[1.0]]


def test_a_failed_fit_names_both_sizes_and_keeps_the_old_one():
    basis = LaplacianBasis(4).fit(np.arange(6))
    before = basis.transform(np.arange(6))
    with pytest.raises(ValueError, match=r"n_features is 4, but .* only 2 states"):
        basis.fit([0, 1])
    np.testing.assert_array_equal(basis.transform(np.arange(6)), before)


def test_plain_arrays_give_the_same_basis_as_transitions():
    for env in "FrozenLake-v1", "MountainCar-v0":
        data = collect(env, 500)
        before, after = data.observations, data.next_observations
        expected = LaplacianBasis(4).fit(data).transform(before)
        for basis in (
            LaplacianBasis(4).fit(before, next_observations=after),
            LaplacianBasis(4).fit(before, after),
            LaplacianBasis(4).fit((before, after)),
        ):
            np.testing.assert_array_equal(basis.transform(before), expected)


def test_a_target_that_may_be_next_observations_is_not_dropped_in_silence():
    with pytest.raises(ValueError, match="next_observations="):
        LaplacianBasis(2).fit([0, 2, 1, 0], [1, 3, 2, 1])
    with pytest.warns(UserWarning, match="next_observations="):
        LaplacianBasis(2).fit(CLOUD, CLOUD + 0.01)


@pytest.mark.parametrize("kind", [RadialBasis, FourierBasis])
def test_features_too_large_for_memory_are_refused(kind):
    with pytest.raises(ValueError, match="smaller batches"):
        kind(1200).fit(CLOUD[:, :1]).transform(np.zeros((10**6, 1)))


def test_a_replay_buffer_is_data():
    from stable_baselines3 import DQN

    buffer = DQN("MlpPolicy", "CartPole-v1", buffer_size=300, learning_starts=999).learn(400)
    expected = LaplacianBasis(4).fit(Transitions.from_replay_buffer(buffer.replay_buffer))
    np.testing.assert_array_equal(
        LaplacianBasis(4).fit(buffer.replay_buffer).features_, expected.features_
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_dataset_is_data(tmp_path, monkeypatch):
    import minari

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    recorder = minari.DataCollector(gym.make("CartPole-v1"))
    expected = LaplacianBasis(4).fit(collect(recorder, n_episodes=4))
    recorder.create_dataset("walk-v0")
    basis = LaplacianBasis(4).fit(minari.load_dataset("walk-v0"))
    np.testing.assert_array_equal(basis.features_, expected.features_)


@pytest.mark.parametrize("kind", KINDS)
def test_a_pipeline_can_be_cloned_and_searched(kind):
    target, name = np.sin(2 * CLOUD[:, 0]) + CLOUD[:, 1], kind.__name__.lower()
    pipeline = make_pipeline(StandardScaler(), kind(), Ridge(1e-3))
    search = GridSearchCV(pipeline, {f"{name}__n_features": [2, 26]}, cv=2).fit(CLOUD, target)
    assert search.best_params_ == {f"{name}__n_features": 26}
    assert search.best_score_ > 0.95
    assert not is_fitted(clone(search.best_estimator_[1]))
    assert make_pipeline(kind(3)).fit(CLOUD).transform(CLOUD).shape == (400, 3)
    assert search.best_estimator_[:2].get_feature_names_out()[-1] == f"{name}25"


def test_a_pipeline_takes_transitions_with_a_target():
    data = collect("Pendulum-v1", 2000)
    pipeline = make_pipeline(LaplacianBasis(), Ridge()).fit(data, data.rewards)
    assert pipeline.score(data.observations, data.rewards) > 0.9


def test_hand_made_features_by_hand():
    radial = RadialBasis(10, low=-1, high=1).fit(CLOUD).transform([0.0, 1.0])
    np.testing.assert_allclose(-2 * np.log(radial), [0, 5, 2, 1, 4, 1, 0, 5, 2, 1], atol=1e-12)
    fourier = FourierBasis(6, low=0, high=[3, 1]).fit(CLOUD).transform([1.0, 1.0])
    np.testing.assert_allclose(fourier, [1, -1, 0.5, -0.5, 1, -0.5])


def test_a_table_must_have_one_row_for_each_state():
    space = gym.spaces.Discrete(3, start=5)
    assert as_basis(np.eye(3), space).transform([6]).tolist() == [[0, 1, 0]]
    with pytest.raises(ValueError, match=r"6 rows, but .* 3 states"):
        as_basis(np.eye(6), space)
    with pytest.raises(ValueError, match="shape"):
        TableBasis([1.0, 2.0])


def test_a_saved_basis_gives_the_same_features_in_a_new_process(tmp_path):
    graph = PrunedNeighborGraph(scale=(3, 1))
    basis = LaplacianBasis(8, graph=graph).fit(collect("eigenrl/NoisyInvertedPendulum-v0", 300))
    basis.save(tmp_path / "basis.npz")
    script = (
        "import eigenrl; basis = eigenrl.LaplacianBasis.load('basis.npz');"
        "print(basis.transform([0.1, 0.2]).tolist(), basis.graph)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.strip() == f"{basis.transform([0.1, 0.2]).tolist()} {graph}"


def test_the_saved_fixture_holds_the_path_of_four_states():
    basis = LaplacianBasis.load(FIXTURE)
    np.testing.assert_allclose(basis.eigenvalues_, [0, 2 - np.sqrt(2)], atol=1e-12)
    np.testing.assert_allclose(abs(basis.transform(0)), [1, np.sqrt(2) * np.cos(np.pi / 8)])


@pytest.mark.parametrize(
    "damage",
    [
        lambda fitted: fitted.update(features=fitted["features"][:-1]),
        lambda fitted: fitted.update(features=fitted["features"] * np.nan),
        lambda fitted: fitted["edges"].update(targets=fitted["edges"]["targets"] + 10**6),
        lambda fitted: fitted["extension"].update(scale=np.ones(5)),
        lambda fitted: fitted["extension"].update(n_neighbors=-1),
        lambda fitted: fitted["extension"].update(kind="Other"),
    ],
)
def test_a_damaged_file_is_refused_before_compiled_code_reads_it(damage, tmp_path):
    state = LaplacianBasis(3).fit(CLOUD).to_state()
    damage(state["fitted"])
    save_archive(tmp_path / "basis.npz", "basis", state)
    with pytest.raises(ValueError, match="cannot load"):
        LaplacianBasis.load(tmp_path / "basis.npz")


def test_a_file_of_another_kind_is_refused():
    with pytest.raises(ValueError, match="holds a LaplacianBasis, not a RadialBasis"):
        RadialBasis.load(FIXTURE)
