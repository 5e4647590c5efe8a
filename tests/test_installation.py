"""The package in a new process: its imports, a read-only install and a memory cap."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import eigenrl

PARTS = ("agents", "bases", "core", "envs", "experiments", "minimization")


def python(script, cwd, **variables):
    environment = {k: v for k, v in {**os.environ, **variables}.items() if v is not None}
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_environments_and_rollouts_need_no_heavy_import(tmp_path):
    script = """
        import sys, gymnasium
        env = gymnasium.make("eigenrl:eigenrl/Maze-v0")
        sys.modules["eigenrl"].collect(env, 10)
        print(*sys.modules)
    """
    heavy = {"torch", "numba", "scipy", "matplotlib", "rich", "joblib", "stable_baselines3"}
    assert not heavy & set(python(script, tmp_path).split())


def test_every_public_name_imports_without_the_extras(tmp_path):
    script = """
        import sys
        sys.modules.update(dict.fromkeys(["torch", "stable_baselines3", "matplotlib", "sklearn"]))
        from eigenrl import *
        from eigenrl.experiments.cli import COMMANDS, parse
        print(*(parse([name, "grid"]).command for name in COMMANDS))
    """
    assert python(script, tmp_path).split() == [
        "train",
        "minimize",
        "basis",
        "compare",
        "reproduce",
    ]


def test_a_read_only_install_with_no_home_still_solves(tmp_path):
    site, uncached = tmp_path / "site", shutil.ignore_patterns("__pycache__", *PARTS)
    shutil.copytree(Path(eigenrl.__file__).parent, site / "eigenrl", ignore=uncached)
    for part in PARTS:
        source = Path(getattr(eigenrl, part).__file__).parent
        shutil.copytree(source, site / "eigenrl" / part, ignore=uncached)
    # Permissions do not stop root, but nobody can make a folder where a file stands.
    for package in list(site.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    script = """
        import eigenrl
        print(eigenrl.solve("CliffWalking-v1", 0.9).values[36], eigenrl.minimization.__file__)
    """
    places = {"HOME": str(home), "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}
    value, location = python(script, tmp_path, PYTHONPATH=str(site), **places).split(maxsplit=1)
    assert float(value) == pytest.approx(-7.458134, abs=2e-6)
    assert location.startswith(str(site))
    assert not list(tmp_path.rglob("*.nbi"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_enormous_requests_are_refused_under_a_memory_cap(tmp_path):
    script = """
        import resource, zipfile
        import gymnasium as gym, numpy as np, eigenrl
        from eigenrl.core.archive import open_archive, save_archive

        def load_claiming(n_bytes):
            save_archive("small.npz", "model", {"table": np.zeros(1)})
            with zipfile.ZipFile("small.npz") as old, zipfile.ZipFile("lying.npz", "w") as new:
                new.writestr("eigenrl.json.npy", old.read("eigenrl.json.npy"))
                with new.open("array_0.npy", "w") as file:
                    header = {"descr": "|u1", "fortran_order": False, "shape": (n_bytes - 999,)}
                    np.lib.format.write_array_header_1_0(file, header)
                new.getinfo("array_0.npy").file_size = n_bytes
            with open_archive("lying.npz", "model"):
                pass

        requests = [
            lambda: load_claiming(2**45),
            lambda: load_claiming(2**31),
            lambda: eigenrl.collect("CartPole-v1", 10**10),
            lambda: gym.make("eigenrl/DirectedTwoRoom-v0", room_size=10**5),
            lambda: gym.make_vec("eigenrl/Maze-v0", 10**10),
        ]
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        for request in requests:
            try:
                request()
            except ValueError:
                print("refused")
    """
    assert python(script, tmp_path).split() == ["refused"] * 5
