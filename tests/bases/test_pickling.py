import io
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from eigenrl import LaplacianBasis
from eigenrl.bases import StateGraph, TransitionGraph
from eigenrl.bases.pickling import unpickle_basis

# For each kind of basis, `policy_kwargs` as release 0.1.0 pickled them, and some features it gave.
FIXTURE = Path(__file__).parents[1] / "fixtures" / "policy-kwargs-0.1.0.npz"
OLD = dict(np.load(FIXTURE))
KINDS = sorted({name.split(".")[0] for name in OLD})


def names_in(data):
    names = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Watcher(io.BytesIO(data)).load()
    return {name for name in names if name.startswith("eigenrl")}


@pytest.mark.parametrize("kind", KINDS)
def test_old_policies_keep_their_features_and_are_pickled_anew_under_fixed_names(kind):
    old = pickle.loads(OLD[f"{kind}.pickle"].tobytes())
    again = pickle.dumps(old)
    for options in old, pickle.loads(again):
        basis = options["features_extractor_kwargs"]["basis"]
        extractor = options["features_extractor_class"](basis.codec.space, basis)
        features = extractor.basis.transform(OLD[f"{kind}.observations"])
        np.testing.assert_allclose(features, OLD[f"{kind}.features"], atol=1e-6)
    assert names_in(again) == {
        "eigenrl.bases.pickling.unpickle_basis",
        "eigenrl.bases.sb3_extractor.BasisExtractor",
    }


def test_an_old_pickle_opens_with_nothing_imported_beforehand():
    radial = OLD["radial.pickle"].tobytes()
    script = """if True:
        import pickle, sys, types
        sys.modules["eigenrl.bases.sb3_extractor"] = types.SimpleNamespace(BasisExtractor=object)
        print(pickle.load(sys.stdin.buffer)["features_extractor_kwargs"]["basis"].n_features_in_)
    """  # The stand-in spares importing torch.
    assert subprocess.check_output([sys.executable, "-c", script], input=radial).strip() == b"2"


class OwnExtension:
    states = np.zeros((2, 1))

    def interpolate(self, table, rows):
        return table[rows[:, 0].astype(int)]


@dataclass
class OwnBuilder:
    own_extension: bool

    def build(self, data):
        graph = TransitionGraph().build(data)
        return StateGraph(graph.weights, OwnExtension()) if self.own_extension else graph


@pytest.mark.parametrize("own_extension", [False, True])
def test_a_users_own_parts_survive_pickling(own_extension):
    basis = LaplacianBasis(2, graph=OwnBuilder(own_extension)).fit([0, 1, 0])
    other = pickle.loads(pickle.dumps(basis))
    assert other.graph == basis.graph
    np.testing.assert_array_equal(other.transform([1]), basis.transform([1]))


def test_a_newer_pickle_is_refused():
    with pytest.raises(ValueError, match="newer eigenrl"):
        unpickle_basis(999, LaplacianBasis().to_state())
