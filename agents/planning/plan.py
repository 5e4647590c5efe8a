"""What one pass of the loop gives."""

import math
from abc import ABC, abstractmethod
from enum import Enum
from typing import NamedTuple

import numpy as np

from ...core.arrays import FloatArray
from ..experience import Steps
from ..models.dynamics import Reward
from ..models.graph_model import GraphModel
from ..models.maps import Map
from ..states.cells import Cells
from ..values import LinearQ
from .representation import Representation
from .simulator import Policy, Simulator


class Progress(Enum):
    """How the search for a policy stands."""

    AIMLESS = "no policy could earn more than another"
    IMPROVING = "this plan bettered the last"
    SETTLED = "it could not"
    PERFECT = "no policy could earn more than this one"


class Purpose(Enum):
    """What a plan is for."""

    INTERIM = "to gather the next steps by"
    FINAL = "to be the agent's policy"
    REVISED = "to replace a final one, after only a few more steps"
    FROM_LOG = "to be final, within what the steps can vouch for as a log"


class Shifts(NamedTuple):
    """The `share` of the exploring turns that shift the policy, by each column's `spread`."""

    share: float
    spread: FloatArray


class Guide(NamedTuple):
    """What the explorer goes by.

    Attributes:
        model: where each pair of the graph leads.
        tries: (vertices, A) how often each pair was tried; inf for one that is not offered.
        steps: for how many steps the guide holds.
        policy: a policy, if one is worth trying.
        coverage: the share of the steps that should then explore instead.
        patience: after how many steps an episode of that policy has gone wrong.
        cells: the cells that the vertices stand for, if they are not single states.
        shifts: how to shift the policy, if that is worth doing.
    """

    model: GraphModel
    tries: FloatArray
    steps: float
    policy: Policy | None
    coverage: float
    patience: float = math.inf
    cells: Cells | None = None
    shifts: Shifts | None = None


class Earlier(NamedTuple):
    """What a plan hands on to the next, or a loaded file to the first."""

    policy: Policy
    values: Policy | None = None
    simulator: Simulator | None = None
    progress: Progress = Progress.IMPROVING


class Plan(ABC):
    """A model of some experience, its representation, and the best policy that was found in it.

    Attributes:
        states: "counted" or "interpolated".
        policy: the best policy.
        expected_return: its discounted return in the model, from where episodes began.
        basis_size: the number of smooth features that it was given or chose.
        estimate: a guess at its values, for the next plan to start from.
        simulator: what it planned in, for the next plan to check its result by.
    """

    states: str
    representation: Representation
    policy: Policy
    expected_return: float
    basis_size: int
    estimate: Policy | None = None
    simulator: Simulator | None = None
    progress: Progress = Progress.IMPROVING

    @abstractmethod
    def guide(self, steps: Steps, rng: np.random.Generator) -> Guide:
        """Return the explorer's guide, given the experience as it now is."""

    @abstractmethod
    def model_error(self, steps: Steps) -> float:
        """Return how far a draw from the model misses these steps: 0 never, and 1 wholly."""

    @abstractmethod
    def values(self) -> LinearQ:
        """Return the policy in its basis, with its expected returns if the actions are finite."""

    @abstractmethod
    def for_reward(self, reward: Reward, gamma: float) -> LinearQ:
        """Do `values` for another reward."""

    @property
    @abstractmethod
    def map(self) -> Map:
        """Return the model in which to find ways to goals."""

    @abstractmethod
    def vouches_for(self, policy: Policy) -> bool:
        """Tell whether the data show that `policy` does no worse than the behaviour behind them."""


def shows_a_preference(steps: Steps) -> bool:
    """Tell whether any policy could earn more than another, by the rewards and endings so far."""
    return bool(np.ptp(steps.rewards) or (steps.rewards[0] and steps.terminated.any()))
