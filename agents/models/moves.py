"""Where a step leads: a corrected trend, the regimes that depart from it, and any walls."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...bases.extensions.tree import Tree, find_leaves
from ...bases.products.distances import Distances
from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.compiled import vectorized
from ..experience import Steps
from ..fitting.corrections import Correction, fit_correction
from ..fitting.regression import Regression
from ..states.cells import Cells, build_cells
from .invariants import Flag, Invariants, find_flags, find_invariants, project
from .motion import Motion
from .regimes import Misses, Regimes, add_noise, fit_regimes

_SLIDING = 0.03  # The share of stopped moves that must go part of the way, for walls to be slid to.
_DITHER = 0.8  # At 1 rounding has no bias, but makes noise of a deterministic fit's small errors.
_MARGIN = 0.5  # How far a simulation may go beyond the data, as a share of their range.


class Range(NamedTuple):
    """Each column's least and greatest value in the data, and whether it is always whole."""

    low: FloatArray
    high: FloatArray
    whole: BoolArray


@dataclass(frozen=True)
class Moves:
    """Draws next states.

    Attributes:
        gaps: distances that the correction and the regimes may depend on.
        jump_rates: (cells,) how often steps that aim at each cell jump.
        slides: (size,) whether a stopped move goes up to the wall, or is not made at all.
        bounds: (2, size) limits on where any move may go, besides the walls.
    """

    trend: Regression
    gaps: Distances
    correction: Correction | None
    regimes: list[Regimes]
    jump_rates: FloatArray
    cells: Cells
    slides: BoolArray
    bounds: FloatArray
    seen: Range
    invariants: Invariants
    flags: list[Flag]

    def move(
        self, rows: FloatArray, codes: FloatArray, places: IntArray, draws: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the next states, and how far each strays beyond the data.

        Args:
            rows: a batch of states.
            codes: their actions, as columns.
            places: their cells.
            draws: a number in [0, 1) for each.
        """
        causes, rates = np.concatenate([rows, codes], axis=1), np.zeros((len(rows), 1))
        after = rows + self.trend(causes)
        after, doubts = _corrected(self.correction, self.gaps, causes, after)
        if self.jump_rates.any():
            rates = self.jump_rates[self.cells.extension.vertices(after), None]
        inputs = np.concatenate([causes, after, self.gaps(after), doubts, rates], axis=1)
        landed = add_noise(self.regimes, after, inputs, draws)
        _stop_at_walls(after, landed, rows, places, self.cells.walls, self.slides, self.bounds)
        if len(self.invariants.forms):
            project(after, *self.invariants)
        strays = _confine(after, draws, *self.seen)
        for column, tree, values in self.flags:
            after[:, column] = values[find_leaves(*tree, after)]
        return after, strays


def fit_moves(
    steps: Steps,
    codes: FloatArray,
    motion: Motion,
    tree: Tree,
    gaps: Distances,
    limits: tuple[FloatArray, FloatArray],
    rng: np.random.Generator,
) -> Moves:
    """Account for what the trend misses.

    Args:
        steps: the experience.
        codes: its actions, as columns.
        motion: the trend.
        tree: the cells.
        gaps: distances between columns.
        limits: the least and greatest values that the space allows.
        rng: draws the correction's batches.
    """
    cells = build_cells(steps, tree, motion.aims, motion.stopped, motion.jumped.sum(axis=1) > 0)
    causes, walls = np.hstack([steps.rows, codes]), cells.walls[find_leaves(*tree, steps.rows)]
    expected = steps.rows + motion.trend(causes)
    # What a wall explains is no noise.
    held = motion.stopped & ((expected < walls[:, 0]) | (expected > walls[:, 1]))
    correction = fit_correction(
        _with_gaps(gaps, causes, expected),
        np.where(held, 0.0, steps.next_rows - expected),
        motion.negligible,
        "median",
        rng,
    )
    expected, doubts = _corrected(correction, gaps, causes, expected)
    # A cluster of jumps has a cause there, which the regimes could miss among so many steps.
    aimed, count = find_leaves(*tree, expected), len(cells.visits)
    jumps = np.bincount(aimed, motion.jumped.any(axis=1), count)
    rates = np.maximum(jumps - 1, 0) / np.maximum(np.bincount(aimed, minlength=count), 1)
    residuals = np.where(held, 0.0, steps.next_rows - expected)
    columns = np.arange(residuals.shape[1])
    regimes = fit_regimes(
        np.column_stack([causes, expected, gaps(expected), doubts, rates[aimed]]),
        Misses(columns, residuals, steps.next_rows, motion.jumped, motion.negligible),
    )
    rates *= any(own.reads(-1) for own in regimes)  # Or each step would look them up in vain.

    states, moves = np.concatenate([steps.rows, steps.next_rows]), steps.next_rows - steps.rows
    seen = Range(states.min(axis=0), states.max(axis=0), (states == np.round(states)).all(axis=0))
    margin = _MARGIN * (seen.high - seen.low)
    low = np.maximum(seen.low - margin, np.minimum(limits[0], seen.low))
    high = np.minimum(seen.high + margin, np.maximum(limits[1], seen.high))
    partly = motion.stopped & (moves * motion.aims > np.square(motion.aims) / 10)
    return Moves(
        motion.trend,
        gaps,
        correction,
        regimes,
        rates,
        cells,
        partly.sum(axis=0) > _SLIDING * motion.stopped.sum(axis=0),
        np.array([low, high]),
        seen,
        find_invariants(states, ~seen.whole, np.abs(moves).max(axis=0) > 0),
        find_flags(states, np.count_nonzero(moves, axis=0)),
    )


def _corrected(
    correction: Correction | None, gaps: Distances, causes: FloatArray, aims: FloatArray
) -> tuple[FloatArray, NDArray[Any]]:
    """Return the next states that the trend `aims` at, corrected, and any doubts about them."""
    if correction is None:
        return aims, aims[:, :0]
    changes, doubts = correction(_with_gaps(gaps, causes, aims))
    return aims + changes, doubts


def _with_gaps(gaps: Distances, causes: FloatArray, aims: FloatArray) -> FloatArray:
    return np.concatenate([causes, gaps(causes), gaps(aims)], axis=1)


@vectorized
def _stop_at_walls(
    after: FloatArray,
    landed: BoolArray,
    rows: FloatArray,
    cells: IntArray,
    walls: FloatArray,
    slides: BoolArray,
    bounds: FloatArray,
) -> None:
    """Keep `after` within the walls and the bounds, which only a jump can pass."""
    for i in range(len(after)):
        for j in range(after.shape[1]):
            here, below, above = rows[i, j], walls[cells[i], 0, j], walls[cells[i], 1, j]
            low, high = min(bounds[0, j], here), max(bounds[1, j], here)
            moved = min(max(after[i, j], low), high)
            if here <= above < moved or moved < below <= here:
                moved = (above if moved > here else below) if slides[j] else here
            after[i, j] = after[i, j] if landed[i, j] else moved


@vectorized
def _confine(
    after: FloatArray, draws: FloatArray, low: FloatArray, high: FloatArray, whole: BoolArray
) -> FloatArray:
    """Round the whole columns of `after` in place, and return how far each row strays."""
    strays = np.zeros(len(after))
    for i in range(len(after)):
        for j in range(after.shape[1]):
            if whole[j]:  # Plain rounding would shift the mean. The draw's later digits are unused.
                after[i, j] = np.rint(
                    after[i, j] + _DITHER * (draws[i] * 1e6 * (j + np.pi) % 1 - 0.5)
                )
            excess = max(low[j] - after[i, j], after[i, j] - high[j])
            if excess > 0:
                strays[i] += (excess / (high[j] - low[j])) ** 2
    return strays
