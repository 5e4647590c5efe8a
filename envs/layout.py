"""Mazes from text."""

import os
import re
import textwrap
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..core.checks import check_memory

FOUR_ROOMS = """
#############
#S....#.....#
#.....#.....#
#...........#
#.....#.....#
#.....#.....#
##.####.....#
#.....###.###
#.....#.....#
#.....#.....#
#...........#
#.....#....G#
#############
"""

_SYMBOLS = str.maketrans("Xx sg", "##.SG")
_LEGEND = "X or # is a wall, a space or . is free, S a start and G a goal"


def read_layout(layout: str | os.PathLike[str]) -> NDArray[np.bytes_]:
    r"""Return the maze in a text or a file as a 2-D array of `#`, `.`, `S` and `G`.

    Letter case, line ends, a byte-order mark, blank lines around the maze and spaces at the end of
    a line make no difference. Short lines are filled up with free cells.

    >>> [row.tobytes() for row in read_layout("\r\ns x\r\ng\r\n")]
    [b'S.#', b'G..']
    """
    if isinstance(layout, os.PathLike):
        source = str(layout)
        text = Path(layout).expanduser().read_text(encoding="utf-8", errors="replace")
    elif isinstance(layout, str):
        source, text = "the maze", layout
    else:
        raise TypeError(f"layout must be a maze's text or a Path, not {type(layout).__name__}")
    lines = [line.rstrip(" \t") for line in re.split("\r\n?|\n", text.removeprefix("\ufeff"))]
    for number, line in enumerate(lines, start=1):
        if unknown := re.search("[^Xx#. SsGg]", line):
            named_file = text is layout and re.fullmatch(r".*\.\w+", text)
            raise ValueError(
                f"unknown character {unknown[0]!r} at line {number}, column {unknown.end()} of "
                f"{source}; {'pass a file as a pathlib.Path' if named_file else _LEGEND}"
            )
    lines = _unindent("\n".join(lines).strip("\n"))
    width = max(map(len, lines))
    check_memory(source, width * len(lines) * 200, "use a smaller maze")
    symbols = "".join(line.ljust(width) for line in lines).translate(_SYMBOLS)
    if not symbols.strip("#G"):
        raise ValueError(f"{source} has no free cell to start in; {_LEGEND}")
    return np.frombuffer(symbols.encode(), dtype="S1").reshape(len(lines), width)


def _unindent(text: str) -> list[str]:
    """Split into lines, dropping the indentation of a maze that is walled all round.

    Anywhere else, leading spaces are free cells.
    """
    lines = textwrap.dedent(text).split("\n")
    frame = lines[0] + lines[-1] + "".join(line[:1] + line[-1:] or " " for line in lines)
    return lines if len(lines) > 2 and not frame.strip("Xx#") else text.split("\n")
