"""A few actions that stand for many, since comparing all by rollouts costs their number squared."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ..actions import FiniteActions
from .representation import Function
from .simulator import Simulator
from .trials import Trial

MAX_COMPARED = 24
_MARGIN = 1e-6  # Of a policy's outputs, by which an action falls short of its stand-in.


@dataclass(frozen=True)
class Shortlist:
    """The actions that are `kept`, and for every action the place among them of its stand-in."""

    kept: IntArray
    stand_ins: IntArray

    @classmethod
    def covering(cls, gaps: FloatArray) -> "Shortlist":
        """Choose greedily the actions that lose least, by (vertices, A) `gaps` to the best."""
        kept: list[int] = []
        best = np.full(len(gaps), gaps.min())
        for _ in range(MAX_COMPARED):
            gains = np.maximum(gaps - best[:, None], 0).sum(axis=0)
            gains[kept] = -1
            kept.append(int(gains.argmax()))
            best = np.maximum(best, gaps[:, kept[-1]])
        stand_ins = (2 * gaps.T @ gaps[:, kept] - np.square(gaps[:, kept]).sum(axis=0)).argmax(
            axis=1
        )
        stand_ins[kept] = np.arange(len(kept))
        return cls(np.array(kept), stand_ins)

    def simulator(self, simulator: Simulator) -> Simulator:
        """Return the simulator with only the kept actions, numbered from 0."""
        dynamics, choice = simulator.dynamics, np.eye(len(self.stand_ins))[:, self.kept]
        assert isinstance(dynamics.actions, FiniteActions)
        mask = dynamics.mask and dynamics.mask.mixed(choice)
        hazard = simulator.hazard
        return replace(
            simulator,
            dynamics=replace(dynamics, actions=dynamics.actions.only(self.kept), mask=mask),
            hazard=hazard and (lambda rows, actions: hazard(rows, self.kept[actions])),
        )

    def narrow(self, trial: Trial) -> Trial:
        """Return the trial of a policy over all actions, as one over those kept."""
        return trial._replace(policy=lambda rows: trial.policy(rows)[:, self.kept])

    def widen(self, trial: Trial) -> Trial:
        """Undo `narrow` for a policy that is a regression."""
        assert isinstance(trial.policy, Function)
        wide = trial.policy.mixed(np.eye(len(self.kept))[:, self.stand_ins])
        assert wide.regression
        is_dropped = self.kept[self.stand_ins] != np.arange(len(self.stand_ins))
        offset = wide.regression.offset - _MARGIN * wide.regression.unit.max() * is_dropped
        return trial._replace(
            policy=replace(wide, regression=replace(wide.regression, offset=offset))
        )
