import json

import pytest

from eigenrl import LaplacianBasis
from eigenrl.experiments.cli import main


@pytest.mark.parametrize(
    ("env", "features"),
    [("eigenrl/Maze-v0", 3), ("FrozenLake-v1", None), ("MountainCar-v0", 2), ("Taxi-v4", 1)],
)
def test_basis_saves_and_draws(env, features, tmp_path, capsys):
    arguments = ["basis", env, "--steps", "1500", "--out", str(tmp_path), "--json"]
    assert main(arguments + (["--features", str(features)] if features else [])) == 0
    report, basis = json.loads(capsys.readouterr().out), LaplacianBasis.load(tmp_path / "basis.npz")
    assert report["eigenvalues"] == basis.eigenvalues_.tolist()
    assert basis.n_features == (features or report["vertices"])
    assert (tmp_path / "basis.png").read_bytes().startswith(b"\x89PNG")
    assert main(arguments) == 2


def test_too_many_features_get_one_line(tmp_path, capsys):
    options = ["--features", "99", "--steps", "50", "--out", str(tmp_path)]
    assert main(["basis", "FrozenLake-v1", *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "n_features is 99" in line
