"""A simulator learned from the steps: motion within walls, endings, rewards and masks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...bases.extensions.tree import find_leaves
from ...bases.products.factors import hinge_factors
from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.spaces import column_ranges
from ..actions import Actions
from ..experience import Steps
from ..fitting.corrections import Corrected, correct
from ..fitting.regression import Selection, quadratic_terms, regress
from ..states.cells import cut_space
from ..states.circles import find_periods
from ..task import Task
from .distances import find_distances
from .motion import fit_motion
from .moves import Moves, fit_moves
from .payoffs import Payoffs, fit_payoffs

_MAX_STEPS = 150_000  # For the cells and the noise.
_MAX_SAMPLE, _MAX_NUMBERS = 12_000, 120_000  # For the regressions: steps, and steps times columns.
_MASK = Selection(penalty=10.0)
_DRIFT = 5  # Negligible errors, by which a simulated state is off even where nothing moves.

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


@dataclass(frozen=True)
class Dynamics(Moves):
    """The moves, and what follows from them.

    Attributes:
        may_end: (cells,) false beside a wall, unless episodes ended nearby on that side of it.
        mask: about how likely each action is to be on offer, or None if all always were.
        given_reward: stands in for the rewards that were learnt.
    """

    actions: Actions
    may_end: BoolArray
    payoffs: Payoffs
    mask: Corrected | None
    given_reward: Reward | None = None

    def step(
        self, rows: FloatArray, actions: NDArray[Any], draws: FloatArray, is_planning: bool = False
    ) -> Outcome:
        """Take a step from each row. Planning keeps a margin from endings that are losses."""
        codes, places = self.actions.codes(actions), np.zeros(len(rows), np.int64)
        if self._has_walls:
            places = self.cells.extension.vertices(rows)
        after, strays = self.move(rows, codes, places, draws)
        rewards, endings = self.payoffs(rows, codes, after, is_planning, self.may_end[places])
        return Outcome(
            after, self.given_reward(after) if self.given_reward else rewards, endings, strays
        )

    @cached_property
    def _has_walls(self) -> bool:
        """Without any, all cells are alike to a step."""
        return bool(np.isfinite(self.cells.walls).any())

    def offered(self, rows: FloatArray) -> BoolArray | None:
        """Return which actions each row is thought to offer, or None if all always are."""
        if self.mask is None:
            return None
        chances = self.mask(rows)
        return np.asarray(chances >= np.minimum(chances.max(axis=1, keepdims=True), 0.5))


def fit_dynamics(task: Task, steps: Steps, rng: np.random.Generator) -> Dynamics:
    """Learn the simulator. Where steps are many, those of crowded cells are thinned out."""
    tree, periods = cut_space(steps), find_periods(steps)
    ranks = _ranks(find_leaves(*tree, steps.rows), rng)
    steps = steps.select(np.argsort(ranks, kind="stable")[:_MAX_STEPS])
    sample = np.arange(min(len(steps.rows), _MAX_SAMPLE, _MAX_NUMBERS // task.codec.size))
    codes, places = task.actions.codes(steps.actions), find_leaves(*tree, steps.rows)
    shares = 1 / np.bincount(places[sample])[places[sample]]
    causes = np.hstack([steps.rows, codes])
    motion = fit_motion(causes, steps.next_rows - steps.rows, sample, shares, periods)
    usual = sample[~steps.terminated[sample] | steps.terminated[sample].all()]
    gaps = find_distances(
        steps.rows[usual], steps.next_rows[usual], codes[usual], steps.rewards[usual], periods
    )
    moves = fit_moves(steps, codes, motion, tree, gaps, column_ranges(task.codec.space), rng)

    def simulate() -> tuple[FloatArray, FloatArray]:
        # A simulation never comes to a state exactly, so it must not take that to end an episode.
        errors = _DRIFT * motion.negligible * rng.standard_normal(steps.rows.shape)
        errors[:, moves.seen.whole] = 0
        drawn = moves.move(steps.rows, codes, places, rng.random(len(places)))[0]
        return steps.rows + errors, drawn + errors

    cells, endings = moves.cells, np.bincount(places, steps.terminated, len(moves.cells.visits))
    return Dynamics(
        **vars(moves),
        actions=task.actions,
        may_end=np.isinf(cells.walls).all(axis=(1, 2)) | (cells.near @ (cells.near @ endings) > 0),
        payoffs=fit_payoffs(steps, codes, gaps, simulate, len(sample), task.gamma, rng),
        mask=None if steps.offered.all() else _fit_mask(steps.select(sample), rng),
    )


def _ranks(groups: IntArray, rng: np.random.Generator) -> IntArray:
    """Number the members of each group from 0, in a random order."""
    order = np.lexsort([rng.random(len(groups)), groups])
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _fit_mask(steps: Steps, rng: np.random.Generator) -> Corrected:
    factors, offered = hinge_factors(steps.rows), steps.offered.astype(float)
    terms = quadratic_terms(factors, steps.rows.shape[1])
    return correct(regress(factors, steps.rows, offered, terms, _MASK), steps.rows, offered, rng)
