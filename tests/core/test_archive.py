import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigenrl.core import archive
from eigenrl.core.archive import open_archive, save_archive

STATE = {"table": np.arange(6.0).reshape(2, 3), "nested": {"seed": 2**70, "none": None, "x": [0.1]}}


def load(path, kind="thing"):
    with open_archive(path, kind) as state:
        return {key: state[key] for key in STATE}


def rewrite(path, name, content):
    with zipfile.ZipFile(path) as old:
        entries = {entry: old.read(entry) for entry in old.namelist()} | {name: content}
    with zipfile.ZipFile(path, "w") as new:
        for entry, data in entries.items():
            new.writestr(entry, data)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.fixture
def saved(tmp_path):
    save_archive(tmp_path / "thing.zip", "thing", STATE)
    return tmp_path / "thing.zip"


def test_a_state_returns_exactly_from_exactly_its_path(saved):
    np.testing.assert_equal(load(saved), STATE)
    assert list(saved.parent.iterdir()) == [saved]


@given(st.data())
def test_damage_is_reported_or_harmless(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    save_archive(path, "thing", STATE)
    content = bytearray(path.read_bytes())
    for place in data.draw(st.lists(st.integers(1, len(content)), min_size=1, max_size=3)):
        content[-place] ^= 0xFF
    path.write_bytes(content)
    try:
        outcome = load(path)
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert outcome.startswith("cannot load")
    else:
        np.testing.assert_equal(outcome, STATE)


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.99])
def test_a_truncated_file(saved, share):
    saved.write_bytes(saved.read_bytes()[: int(share * saved.stat().st_size)])
    with pytest.raises(ValueError, match="truncated"):
        load(saved)


def test_a_foreign_file_and_another_kind(saved, tmp_path):
    np.savez(tmp_path / "foreign.npz", x=[1])
    with pytest.raises(ValueError, match="not saved by eigenrl"):
        load(tmp_path / "foreign.npz")
    with pytest.raises(ValueError, match="holds a saved thing"):
        load(saved, "agent")


def test_a_newer_file(saved):
    header = json.dumps({"version": archive.FORMAT_VERSION + 1}).encode()
    rewrite(saved, "eigenrl.json.npy", npy(np.frombuffer(header, dtype=np.uint8)))
    with pytest.raises(ValueError, match="upgrade eigenrl"):
        load(saved)


def test_pickle_is_neither_written_nor_read(saved):
    objects = np.array([{}], dtype=object)
    with pytest.raises(TypeError, match="pickle"):
        save_archive(saved, "thing", {"table": objects})
    rewrite(saved, "array_0.npy", npy(objects))
    with pytest.raises(ValueError, match="pickle"):
        load(saved)


def test_a_claim_of_an_enormous_array(saved):
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(file, header)
    rewrite(saved, "array_0.npy", file.getvalue())
    with pytest.raises(ValueError, match="claims shape"):
        load(saved)


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_whole(saved, monkeypatch, failure):
    def fail_halfway(file, **arrays):
        file.write(b"PK half a file")
        raise failure

    monkeypatch.setattr(np, "savez", fail_halfway)
    with pytest.raises(type(failure)):
        save_archive(saved, "thing", {"table": np.ones(1)})
    np.testing.assert_equal(load(saved), STATE)
    assert list(saved.parent.iterdir()) == [saved]
