import subprocess
import sys

from eigenrl.core.drafts import atomic_write

KILLED_WHILE_WRITING = """
import os, runpy, sys
with runpy.run_path(sys.argv[1])["atomic_write"](sys.argv[2]) as file:
    file.write(bytes(10**5))
    os._exit(1)
"""


def test_drafts_of_killed_saves_do_not_pile_up(tmp_path):
    source = sys.modules[atomic_write.__module__].__file__
    (tmp_path / ".mine.part").touch()
    for attempt in range(3):
        target = tmp_path / f"checkpoint-{attempt}"
        subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, source, target], check=False)
        assert len(list(tmp_path.iterdir())) == 2
    with atomic_write(tmp_path / "whole") as file:
        file.write(b"whole")
    assert {path.name for path in tmp_path.iterdir()} == {".mine.part", "whole"}


def test_the_draft_of_a_save_in_progress_is_left_alone(tmp_path):
    with atomic_write(tmp_path / "slow") as slow:
        with atomic_write(tmp_path / "quick") as quick:
            quick.write(b"quick")
        slow.write(b"slow")
    assert {path.read_text() for path in tmp_path.iterdir()} == {"slow", "quick"}
