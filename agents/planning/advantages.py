"""How a policy should change, from rollouts that try other actions first."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import BoolArray, FloatArray
from ..actions import BoxActions
from .simulator import Policy, Simulator

_RELEASE = 0.6  # The chance at each step that a trial action is let go.
_NUDGES = np.geomspace(0.05, 0.5, 12)  # The sizes of trial changes to a box's actions, in radii.
_DAMPING = 0.3  # Of the median slope; it keeps flat states from taking full steps.
_PULL = 0.3


class Change(NamedTuple):
    """The wanted change of each state's outputs, its weight, and the policy's return from there."""

    steps: FloatArray
    trust: FloatArray
    returns: FloatArray


@dataclass(frozen=True)
class Comparison:
    """Rollouts of `policy` for `length` steps, after which `values` stand for the rest.

    Attributes:
        hold: the most steps for which a trial action is held.
        is_myopic: whether to leave out differences in `values`, which may be more error than truth.
    """

    simulator: Simulator
    policy: Policy
    values: Policy
    length: int
    hold: int
    rng: np.random.Generator
    is_myopic: bool = False

    def change(self, rows: FloatArray) -> Change:
        """Return the direction of improvement at `rows`."""
        actions = self.simulator.dynamics.actions
        return (
            self._newton(rows, actions) if isinstance(actions, BoxActions) else self._natural(rows)
        )

    def action_returns(self, rows: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the (rows, A) returns to compare, and the whole ones, of taking each action first.

        One that is not offered gets the least of the others.
        """
        copies = self.simulator.dynamics.actions.width
        forced = np.repeat(np.arange(copies), len(rows))
        q, whole = self._returns(rows, lambda own, held: np.where(held, forced, own), copies)
        if (offered := self.simulator.dynamics.offered(rows)) is not None:
            q = np.where(offered, q, np.where(offered, q, np.inf).min(axis=1, keepdims=True))
        return q, whole

    def _natural(self, rows: FloatArray) -> Change:
        """Add each action's advantage to its preference, as natural policy gradient does."""
        dynamics, outputs = self.simulator.dynamics, self.policy(rows)
        q, whole = self.action_returns(rows)
        advantages = q - q.mean(axis=1, keepdims=True)
        sizes = np.abs(advantages).mean(axis=1, keepdims=True)
        advantages /= np.median(sizes) + 0.2 * sizes + 0.1 * sizes.mean() + 1e-300
        taken = dynamics.actions.choose(outputs, dynamics.offered(rows))
        spread = np.median(outputs.std(axis=1)) or 1.0
        return Change(spread * advantages, closeness(outputs), whole[np.arange(len(rows)), taken])

    def _newton(self, rows: FloatArray, actions: BoxActions) -> Change:
        """Move each action by a damped Newton step, from rollouts that are nudged either way."""
        size, outputs = actions.width, self.policy(rows)
        shares = self.rng.choice(_NUDGES, (len(rows), 1))
        directions = np.r_[np.zeros((1, size)), np.eye(size), -np.eye(size)]
        offsets = (directions[:, None] * shares * actions.radius).reshape(-1, size)
        q, whole = self._returns(
            rows, lambda own, held: actions.choose(own + held[:, None] * offsets), len(directions)
        )
        up, down = np.hsplit(q[:, 1:] - q[:, :1], 2)
        slopes = (up - down) / 2
        bends = np.maximum(-up - down, 0) + np.abs(slopes)
        bends += _DAMPING * np.median(np.abs(slopes)) + 1e-300
        trust = (bends / shares).mean(axis=1)
        # An output far beyond the box is drawn back, or it would take many steps to matter again.
        inside = outputs.clip(actions.low - actions.radius / 2, actions.high + actions.radius / 2)
        pull = _PULL * (inside - outputs).clip(-actions.radius, actions.radius)
        steps = pull + shares * actions.radius * slopes / bends
        return Change(steps, np.minimum(trust, np.quantile(trust, 0.9)), whole[:, 0])

    def _returns(
        self, rows: FloatArray, deviate: Callable[[Any, BoolArray], NDArray[Any]], copies: int
    ) -> tuple[FloatArray, FloatArray]:
        holds = np.tile(np.minimum(self.rng.geometric(_RELEASE, len(rows)), self.hold), copies)
        follow = self.simulator.follow(self.policy)

        def control(now: FloatArray, step: int) -> NDArray[Any]:
            actions = follow(now, step)
            return deviate(actions, holds > step) if step < self.hold else actions

        draws = self.rng.random((self.length, len(rows)))
        ends = self.simulator.run(np.tile(rows, (copies, 1)), control, draws)
        known = self.values(self.simulator.dynamics.cells.extension.states)
        tails = self.values(ends.rows)[:, 0].clip(
            min(known.min(), self.simulator.loss), known.max()
        )
        compared, whole = (
            (ends.returns + ends.discounts * rest).reshape(copies, -1).T
            for rest in (tails.mean() if self.is_myopic else tails, tails)
        )
        return compared, whole


def closeness(preferences: FloatArray) -> FloatArray:
    """Weigh each state by how close its choice is, since only there does a small change matter."""
    gaps = np.ptp(np.sort(preferences, axis=1)[:, -2:], axis=1)
    return np.asarray(1 / (1 + gaps / (np.median(gaps) + 1e-9 * gaps.max() + 1e-300)) ** 2)
