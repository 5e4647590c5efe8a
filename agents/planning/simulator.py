"""Rollouts in the learned dynamics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import FloatArray
from ..experience import Steps
from ..models.dynamics import Dynamics
from ..models.roughness import Roughness

Policy: TypeAlias = Callable[[FloatArray], FloatArray]
"""Gives a batch of rows the outputs from which `Actions.choose` takes an action."""

Controller: TypeAlias = Callable[[FloatArray, int], NDArray[Any]]
"""Gives the actions for a batch of rows at one step of a rollout."""

_BAD_STEPS = 0.1  # Being lost is like earning this quantile of the rewards for ever.
_DEAD = 1e-3


class Rollouts(NamedTuple):
    """Where each rollout stands, what it has earned, and the discounted chance that it goes on."""

    rows: FloatArray
    returns: FloatArray
    discounts: FloatArray


@dataclass(frozen=True)
class Simulator:
    """Episodes in `dynamics`. An ending scales the later rewards down, and so adds no noise.

    Attributes:
        gamma: the discount.
        is_planning: whether to keep a margin from endings that are losses.
        risk: the chance of getting lost in a step, for each unit of `Outcome.strays`.
        loss: the value of being lost.
        hazard: gives rows and their actions a further chance of getting lost.
        rest: where an episode is not simulated further, and the values that stand for its rest.
    """

    dynamics: Dynamics
    gamma: float
    is_planning: bool = False
    risk: float = 0.0
    loss: float = 0.0
    hazard: Callable[[FloatArray, NDArray[Any]], FloatArray | float] | None = None
    rest: tuple[Roughness, Policy] | None = None

    def follow(self, policy: Policy) -> Controller:
        """Return the controller that takes the policy's choice among the actions on offer."""
        choose, offered = self.dynamics.actions.choose, self.dynamics.offered
        return lambda rows, _: choose(policy(rows), offered(rows))

    def step(
        self, rows: FloatArray, actions: NDArray[Any], draws: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the next states, the rewards with any loss, and the chances of going on."""
        outcome = self.dynamics.step(rows, actions, draws, self.is_planning)
        risks = self.risk * outcome.strays + (self.hazard(rows, actions) if self.hazard else 0)
        onward = 1 - outcome.endings
        lost = onward * np.minimum(risks, 1)
        rewards, onward = outcome.rewards + self.gamma * self.loss * lost, onward - lost
        if self.rest and (stops := self.rest[0](outcome.rows) & (onward > 0)).any():
            rewards[stops] += self.gamma * onward[stops] * self.rest[1](outcome.rows[stops])[:, 0]
            onward[stops] = 0
        return outcome.rows, rewards, onward

    def run(
        self,
        rows: FloatArray,
        controller: Controller,
        draws: FloatArray,
        path: list[Rollouts] | None = None,
    ) -> Rollouts:
        """Take a step for each row of `draws`, and append each stage to `path` if it is given.

        `draws` holds numbers in [0, 1). If it is narrower than the batch it is repeated, so that
        copies of the same starts meet the same noise.
        """
        now = Rollouts(rows, np.zeros(len(rows)), np.ones(len(rows)))
        for step, own in enumerate(np.tile(draws, len(rows) // draws.shape[1])):
            if path is not None:
                path.append(now)
            rows, rewards, onward = self.step(now.rows, controller(now.rows, step), own)
            returns = now.returns + now.discounts * rewards
            now = Rollouts(rows, returns, now.discounts * self.gamma * onward)
            if now.discounts.max() < _DEAD:
                break
        return now


def pessimistic(dynamics: Dynamics, steps: Steps, gamma: float) -> Simulator:
    """Return the simulator to plan in, where leaving the range of the data risks a loss."""
    ended = steps.terminated
    bad = np.quantile(np.where(ended, 0, steps.rewards), _BAD_STEPS) / (1 - gamma)
    loss = min(bad, steps.rewards[ended].min(initial=0))
    return Simulator(dynamics, gamma, True, 1.0, loss)
