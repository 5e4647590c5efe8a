"""Writing a file by way of a draft, so that a failure leaves the old one whole."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_DRAFTS = "." + "[0-9a-f]" * 32 + ".part"


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Open a binary file that replaces `path` only once it is whole.

    Drafts that killed processes left in the same folder are removed.
    """
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    for draft in target.parent.glob(_DRAFTS):
        with suppress(OSError), _locked(draft, wait=False):
            draft.unlink()
    with _new_draft(target.parent) as draft:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def _new_draft(folder: Path) -> Iterator[Path]:
    while True:
        draft = folder / f".{uuid.uuid4().hex}.part"
        try:
            with _locked(draft, wait=True):
                if draft.exists():  # Another writer may have cleared it before it was locked.
                    yield draft
                    return
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _locked(draft: Path, wait: bool) -> Iterator[None]:
    """Hold a lock that ends with the process, and so tells a live draft from an abandoned one."""
    if sys.platform == "win32":  # It refuses to delete a file that is open, which does as well.
        draft.touch()
        yield
        return
    import fcntl

    with draft.open("ab") as file:
        if wait:
            with suppress(OSError):  # Where a file system has no locks, nothing is cleared either.
                fcntl.flock(file, fcntl.LOCK_EX)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
