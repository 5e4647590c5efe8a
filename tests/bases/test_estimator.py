import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from eigenrl import FourierBasis, LaplacianBasis, RadialBasis
from eigenrl.bases import LandmarkGraph

CLOUD = np.random.default_rng(0).uniform(-1, 1, (200, 2))
FRAME = pd.DataFrame(CLOUD, index=np.arange(200) + 7, columns=["x", "y"])


@pytest.mark.parametrize("kind", [LaplacianBasis, RadialBasis, FourierBasis])
def test_a_pipeline_gives_frames_when_asked(kind):
    plain = make_pipeline(StandardScaler(), kind(2))
    asked = clone(plain).set_output(transform="pandas")
    asked[1].set_params(n_features=2)
    for pipeline in asked, clone(asked), pickle.loads(pickle.dumps(asked)):
        frame = pipeline.fit_transform(FRAME)
        assert list(frame.columns) == [f"{kind.__name__.lower()}{i}" for i in range(2)]
        assert frame.index.equals(FRAME.index)
        np.testing.assert_allclose(frame, plain.fit_transform(CLOUD))
    with config_context(transform_output="pandas"):
        assert isinstance(plain.transform(CLOUD), pd.DataFrame)


def test_a_basis_knows_its_columns(tmp_path):
    assert not hasattr(RadialBasis(), "n_features_in_")
    RadialBasis(3).fit(FRAME).save(tmp_path / "basis")
    basis = RadialBasis.load(tmp_path / "basis")
    assert (basis.n_features_in_, basis.feature_names_in_.tolist()) == (2, ["x", "y"])
    with pytest.raises(ValueError, match=r"fitted on \['x', 'y'\]"):
        basis.transform(FRAME[["y", "x"]])
    assert not hasattr(basis.fit(CLOUD), "feature_names_in_")


def test_the_graphs_settings_can_be_searched():
    graph = LandmarkGraph(4)
    pipeline = make_pipeline(LaplacianBasis(4, graph=graph), Ridge())
    name = "laplacianbasis__graph__n_landmarks"
    assert pipeline.get_params()[name] == 4
    search = GridSearchCV(pipeline, {name: [4, 40]}, cv=2).fit(CLOUD, CLOUD[:, 0])
    assert len(search.best_estimator_[0].features_) == search.best_params_[name]
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    basis = LaplacianBasis().set_params(graph=graph, graph__n_neighbors=2)
    assert basis.graph == LandmarkGraph(4, 2)
    with pytest.raises(ValueError, match="graph is None"):
        LaplacianBasis().set_params(graph__n_landmarks=9)


def test_a_frames_row_in_another_order_is_refused():
    basis = RadialBasis(4).fit(FRAME)
    np.testing.assert_array_equal(basis.transform(FRAME.iloc[0]), basis.transform([*CLOUD[0]]))
    with pytest.raises(ValueError, match=r"fitted on \['x', 'y'\]"):
        basis.transform(FRAME.iloc[0][["y", "x"]])


def test_the_columns_of_next_observations_are_matched_by_name():
    plain = LaplacianBasis(4).fit(CLOUD[:-1], next_observations=CLOUD[1:])
    named = LaplacianBasis(4).fit(FRAME[:-1], next_observations=FRAME[1:][["y", "x"]])
    np.testing.assert_allclose(named.eigenvalues_, plain.eigenvalues_, atol=1e-12)


def test_a_frame_may_mix_flags_and_nullable_numbers():
    mixed = FRAME.convert_dtypes().assign(on=CLOUD[:, 0] > 0)
    plain = np.c_[CLOUD, CLOUD[:, 0] > 0]
    expected = FourierBasis(4).fit_transform(plain)
    np.testing.assert_allclose(FourierBasis(4).fit_transform(mixed), expected)
