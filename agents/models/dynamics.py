"""A simulator learned from the steps: motion within walls, endings, rewards and masks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...bases.extensions.tree import find_leaves
from ...bases.products.factors import hinge_factors
from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.compiled import vectorized
from ...core.spaces import column_ranges
from ..actions import Actions
from ..experience import Steps
from ..states.cells import Cells, build_cells, cut_space
from ..task import Task
from .invariants import Invariants, find_invariants, project
from .motion import fit_motion
from .noise import Noise, fit_noise
from .payoffs import Payoffs, fit_payoffs
from .regression import Regression, Selection, quadratic_terms, regress

_MAX_STEPS = 150_000  # For the cells and the noise.
_MAX_SAMPLE, _MAX_NUMBERS = 12_000, 120_000  # For the regressions: steps, and steps times columns.
_MASK = Selection(penalty=10.0)
_SLIDING = 0.03  # The share of stopped moves that must go part of the way, for walls to be slid to.
_DITHER = 0.8  # At 1 rounding has no bias, but makes noise of a deterministic fit's small errors.
_MARGIN = 0.5  # How far a simulation may go beyond the data, as a share of their range.

Reward: TypeAlias = Callable[[FloatArray], FloatArray]
"""The rewards for arriving at a batch of rows."""


class Outcome(NamedTuple):
    """One simulated step from each of a batch of states.

    Attributes:
        rows: the next states.
        rewards: the expected rewards.
        endings: the chances that the episode ends.
        strays: the squared distances beyond the range of the data, as shares of that range.
    """

    rows: FloatArray
    rewards: FloatArray
    endings: FloatArray
    strays: FloatArray


class Range(NamedTuple):
    """Each column's least and greatest value in the data, and whether it is always whole."""

    low: FloatArray
    high: FloatArray
    whole: BoolArray


@dataclass(frozen=True)
class Dynamics:
    """A trend, the noise about it and the walls in its way, and what follows from the move.

    Attributes:
        jump_rates: (cells,) how often steps that aim at each cell jump.
        slides: (size,) whether a stopped move goes up to the wall, or is not made at all.
        may_end: (cells,) false beside a wall, unless episodes ended nearby on that side of it.
        bounds: (cells, 2, size) limits on the moves from each cell, besides the walls.
        mask: about how likely each action is to be on offer, or None if all always were.
        given_reward: stands in for the rewards that were learnt.
    """

    actions: Actions
    trend: Regression
    noise: Noise
    jump_rates: FloatArray
    cells: Cells
    slides: BoolArray
    may_end: BoolArray
    bounds: FloatArray
    seen: Range
    invariants: Invariants
    payoffs: Payoffs
    mask: Regression | None
    given_reward: Reward | None = None

    def step(
        self, rows: FloatArray, actions: NDArray[Any], draws: FloatArray, softness: float = 1.0
    ) -> Outcome:
        """Take a step from each row. `softness` blurs the edge at which episodes end."""
        codes = self.actions.codes(actions)
        causes = np.concatenate([rows, codes], axis=1)
        after = rows + self.trend(causes)
        find = self.cells.extension.vertices
        cells = find(rows)
        rates = self.jump_rates[find(after)] if self.jump_rates.any() else np.zeros(len(rows))
        drawn = self.noise.draw(np.concatenate([causes, after, rates[:, None]], axis=1), draws)
        _add_noise(
            after,
            drawn,
            self.noise.outcomes,
            self.noise.landed,
            rows,
            cells,
            self.cells.walls,
            self.slides,
            self.bounds,
        )
        if len(self.invariants.forms):
            project(after, *self.invariants)
        strays = _confine(after, draws, *self.seen)
        rewards, endings = self.payoffs(rows, codes, after, softness, self.may_end[cells])
        return Outcome(
            after, self.given_reward(after) if self.given_reward else rewards, endings, strays
        )

    def offered(self, rows: FloatArray) -> BoolArray | None:
        """Return which actions each row is thought to offer, or None if all always are."""
        if self.mask is None:
            return None
        chances = self.mask(rows)
        return np.asarray(chances >= np.minimum(chances.max(axis=1, keepdims=True), 0.5))


def fit_dynamics(task: Task, steps: Steps, rng: np.random.Generator) -> Dynamics:
    """Learn the simulator. Where steps are many, those of crowded cells are thinned out."""
    actions, size = task.actions, task.codec.size
    tree = cut_space(steps)
    ranks = _ranks(find_leaves(*tree, steps.rows), rng)
    steps = steps.select(np.argsort(ranks, kind="stable")[:_MAX_STEPS])
    sample = np.arange(min(len(steps.rows), _MAX_SAMPLE, _MAX_NUMBERS // size))
    codes = actions.codes(steps.actions)
    causes, places = np.hstack([steps.rows, codes]), find_leaves(*tree, steps.rows)
    shares = 1 / np.bincount(places[sample])[places[sample]]
    moves = steps.next_rows - steps.rows
    motion = fit_motion(causes, moves, sample, shares)
    cells = build_cells(steps, tree, motion.aims, motion.stopped, motion.jumped.sum(axis=1) > 0)
    expected = steps.rows + motion.trend(causes)
    residuals = steps.next_rows - expected
    # What a wall explains is no noise.
    held = motion.stopped & (
        (expected < cells.walls[places, 0]) | (expected > cells.walls[places, 1])
    )
    # A cluster of jumps has a cause there, which the pools could miss among so many steps.
    aimed, count = find_leaves(*tree, expected), len(cells.visits)
    jumps = np.bincount(aimed, motion.jumped.any(axis=1), count)
    rates = np.maximum(jumps - 1, 0) / np.maximum(np.bincount(aimed, minlength=count), 1)
    noise = fit_noise(
        np.column_stack([causes, expected, rates[aimed]]),
        np.where(held, 0.0, residuals),
        steps.next_rows,
        motion.jumped,
        motion.negligible,
    )

    states, limits = np.concatenate([steps.rows, steps.next_rows]), column_ranges(task.codec.space)
    seen = Range(states.min(axis=0), states.max(axis=0), (states == np.round(states)).all(axis=0))
    margin = _MARGIN * (seen.high - seen.low)
    low = np.maximum(seen.low - margin, np.minimum(limits[0], seen.low))
    high = np.minimum(seen.high + margin, np.maximum(limits[1], seen.high))
    bounds = np.tile([low, high], (len(cells.visits), 1, 1))

    partly = motion.stopped & (moves * motion.aims > np.square(motion.aims) / 10)
    endings = np.bincount(places, steps.terminated, count)
    fitted = steps.select(sample)
    return Dynamics(
        actions,
        motion.trend,
        noise,
        rates,
        cells,
        partly.sum(axis=0) > _SLIDING * motion.stopped.sum(axis=0),
        np.isinf(cells.walls).all(axis=(1, 2)) | (cells.near @ (cells.near @ endings) > 0),
        bounds,
        seen,
        find_invariants(states, ~seen.whole, np.abs(moves).max(axis=0) > 0),
        fit_payoffs(fitted, codes[sample]),
        None if fitted.offered.all() else _fit_mask(fitted),
    )


def _ranks(groups: IntArray, rng: np.random.Generator) -> IntArray:
    """Number the members of each group from 0, in a random order."""
    order = np.lexsort([rng.random(len(groups)), groups])
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _fit_mask(steps: Steps) -> Regression:
    terms = quadratic_terms(steps.rows.shape[1])
    return regress(hinge_factors(steps.rows), steps.rows, steps.offered.astype(float), terms, _MASK)


@vectorized
def _add_noise(
    after: FloatArray,
    drawn: IntArray,
    outcomes: FloatArray,
    landed: BoolArray,
    rows: FloatArray,
    cells: IntArray,
    walls: FloatArray,
    slides: BoolArray,
    bounds: FloatArray,
) -> None:
    """Add the drawn steps' residuals to `after`, within the bounds that only a jump can pass."""
    for i, step in enumerate(drawn):
        for j in range(after.shape[1]):
            here, below, above = rows[i, j], walls[cells[i], 0, j], walls[cells[i], 1, j]
            low, high = min(bounds[cells[i], 0, j], here), max(bounds[cells[i], 1, j], here)
            moved = min(max(after[i, j] + outcomes[step, j], low), high)
            if here <= above < moved or moved < below <= here:
                moved = (above if moved > here else below) if slides[j] else here
            after[i, j] = outcomes[step, j] if landed[step, j] else moved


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
