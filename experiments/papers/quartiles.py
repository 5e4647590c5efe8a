"""Medians and quartiles over runs, as Johns and Mahadevan plot them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..report import Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def summarize(records: Sequence[Row], value: str) -> list[Row]:
    """Return the quartiles of `value` over the records that differ only in it and in "seed"."""
    groups = defaultdict(list)
    for record in records:
        setting = tuple(item for item in record.items() if item[0] not in ("seed", value))
        groups[setting].append(record[value])
    names = "first_quartile", "median", "third_quartile"
    return [
        dict(setting) | dict(zip(names, np.percentile(values, [25, 50, 75]).tolist(), strict=True))
        for setting, values in groups.items()
    ]


def select(rows: Sequence[Row], **setting: Any) -> list[Row]:
    """Return the rows that have this setting."""
    return [row for row in rows if setting.items() <= row.items()]


def draw_quartiles(axes: "Axes", summary: Sequence[Row], x: str) -> None:
    """Plot each basis's median against the column `x`, in a band between the quartiles."""
    for basis in dict.fromkeys(row["basis"] for row in summary):
        columns = x, "first_quartile", "median", "third_quartile"
        xs, low, median, high = ([row[c] for row in select(summary, basis=basis)] for c in columns)
        (line,) = axes.plot(xs, median, "-o", markersize=4, label=basis)
        axes.fill_between(xs, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.legend(frameon=False)
