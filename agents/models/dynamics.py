"""A simulator learned from the steps: motion within walls, endings, rewards and masks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ...bases.extensions.tree import find_leaves
from ...bases.graphs.samples import column_ranges
from ...bases.products.factors import hinge_factors
from ...bases.products.terms import single_factors
from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.compiled import vectorized
from ..actions import Actions
from ..experience import Steps
from ..states.cells import Cells, build_cells, cut_space
from ..task import Task
from .distances import distances, find_distances
from .invariants import Invariants, find_invariants, project
from .logistic import classify
from .motion import fit_motion
from .noise import Noise, fit_noise
from .regression import Regression, Selection, quadratic_terms, regress

_MAX_STEPS = 150_000  # For the cells and the noise.
_MAX_SAMPLE, _MAX_NUMBERS = 12_000, 120_000  # For the regressions: steps, and steps times columns.
_REWARD, _FINAL, _MASK = Selection(rounds=5), Selection(rounds=1, limit=12), Selection(penalty=10.0)
_HOPE = 0.02  # How far a reward may exceed the best that was seen, as a share of their range.
_SHARP = 0.25  # The softness that suits endings which the state mostly determines.
_ENDING_RIDGE = 1e-3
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
    """The regressions after `motion` see the next state, the action, the state and the move."""

    actions: Actions
    trend: Regression
    noise: Noise
    jump_rates: FloatArray
    cells: Cells
    bounds: FloatArray
    seen: Range
    invariants: Invariants
    sides: IntArray
    ending: Regression
    sharpest: float
    ongoing_reward: Regression
    final_reward: Regression | None
    reward_range: tuple[float, float]
    final_range: tuple[float, float]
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
        rates = self.jump_rates[find(after)] if self.jump_rates.any() else np.zeros(len(rows))
        drawn = self.noise.draw(np.concatenate([causes, after, rates[:, None]], axis=1), draws)
        _add_noise(
            after,
            drawn,
            self.noise.outcomes,
            self.noise.landed,
            rows,
            find(rows),
            self.cells.walls,
            self.bounds,
        )
        if len(self.invariants.forms):
            project(after, *self.invariants)
        strays, inputs = _confine(after, codes, rows, draws, *self.seen)
        if len(self.sides):
            inputs = np.concatenate(
                [inputs, distances(after, self.sides), distances(rows, self.sides)], axis=1
            )
        endings = (
            expit(self.ending(inputs)[:, 0] / softness)
            if self.final_reward
            else np.zeros(len(rows))
        )
        if self.given_reward:
            return Outcome(after, self.given_reward(after), endings, strays)
        rewards = self.ongoing_reward(inputs)[:, 0].clip(*self.reward_range)
        if self.final_reward:
            rewards += endings * (self.final_reward(inputs)[:, 0].clip(*self.final_range) - rewards)
        return Outcome(after, rewards, endings, strays)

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
    motion = fit_motion(causes, steps.next_rows - steps.rows, sample, shares)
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

    steps, codes = steps.select(sample), codes[sample]
    rewards, ended = steps.rewards[:, None], steps.terminated
    ongoing = ~ended | ended.all()
    sides = find_distances(
        steps.rows[ongoing], steps.next_rows[ongoing], codes[ongoing], steps.rewards[ongoing]
    )
    moves, gaps = (
        steps.next_rows - steps.rows,
        [distances(rows, sides) for rows in (steps.next_rows, steps.rows)],
    )
    inputs = np.hstack([steps.next_rows, codes, steps.rows, moves, *gaps])
    factors = hinge_factors(inputs)
    terms = np.r_[quadratic_terms(size + codes.shape[1]), single_factors(inputs.shape[1] + 1)]
    spread = np.ptp(rewards[ongoing])
    ending = classify(factors, inputs, ended, quadratic_terms(size), _ENDING_RIDGE)
    return Dynamics(
        actions,
        motion.trend,
        noise,
        rates,
        cells,
        bounds,
        seen,
        find_invariants(states, ~seen.whole, np.abs(moves).max(axis=0) > 0),
        sides,
        ending,
        _SHARP if np.abs(expit(ending(inputs)[:, 0]) - ended).sum() < ended.sum() else 1.0,
        regress(factors, inputs[ongoing], rewards[ongoing], terms, _REWARD),
        regress(factors, inputs[ended], rewards[ended], terms, _FINAL) if ended.any() else None,
        (rewards[ongoing].min() - spread, rewards[ongoing].max() + _HOPE * spread),
        (rewards[ended].min(), rewards[ended].max()) if ended.any() else (0.0, 0.0),
        None if steps.offered.all() else _fit_mask(steps),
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
    bounds: FloatArray,
) -> None:
    """Add the drawn steps' residuals to `after`, within the bounds that only a jump can pass."""
    for i, step in enumerate(drawn):
        for j in range(after.shape[1]):
            here, below, above = rows[i, j], walls[cells[i], 0, j], walls[cells[i], 1, j]
            low = max(min(bounds[cells[i], 0, j], here), below if here >= below else -np.inf)
            high = min(max(bounds[cells[i], 1, j], here), above if here <= above else np.inf)
            moved = min(max(after[i, j] + outcomes[step, j], low), high)
            after[i, j] = outcomes[step, j] if landed[step, j] else moved


@vectorized
def _confine(
    after: FloatArray,
    codes: FloatArray,
    rows: FloatArray,
    draws: FloatArray,
    low: FloatArray,
    high: FloatArray,
    whole: BoolArray,
) -> tuple[FloatArray, FloatArray]:
    """Round `after` in place. Return how far each strays, and the regressions' inputs."""
    n, size = rows.shape
    first = size + codes.shape[1]
    strays, inputs = np.zeros(n), np.empty((n, first + 2 * size))
    for i in range(n):
        for j in range(size):
            value = after[i, j]
            if whole[j]:  # Plain rounding would shift the mean. The draw's later digits are unused.
                value = np.rint(value + _DITHER * (draws[i] * 1e6 * (j + np.pi) % 1 - 0.5))
            after[i, j] = inputs[i, j] = value
            inputs[i, first + j] = rows[i, j]
            inputs[i, first + size + j] = value - rows[i, j]
            excess = max(low[j] - value, value - high[j])
            if excess > 0:
                strays[i] += (excess / (high[j] - low[j])) ** 2
        for j in range(codes.shape[1]):
            inputs[i, size + j] = codes[i, j]
    return strays, inputs
