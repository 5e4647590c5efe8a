"""The choice of actions while learning."""

from typing import Any

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ..actions import BoxActions
from ..planning.plan import Guide
from ..task import Task
from .coverage import Coverage

_NOISE = 0.3  # The most that is added to a policy's actions, so that the model sees their effect.
_PERSISTENCE = 0.8  # The chance of keeping to an action beyond the map.
_TIE = 1e-9
_SHORTEST_EPISODE = 25
_EPISODES, _AIMLESS_EPISODES = 5, 2  # An episode may take one in this many of the steps so far.


class Explorer:
    """Takes turns between covering the graph and trying the guide's policy.

    It cuts episodes short. That shows many starts early, and keeps a task that never ends from
    drifting away.
    """

    def __init__(self, task: Task) -> None:
        self._task = task
        self._guide: Guide | None = None
        self._coverage: Coverage | None = None
        self._began_at = self._held = self._probe = 0
        self._is_covering = True
        self._noise = self._owed = 0.0

    def follow(self, guide: Guide, starts: FloatArray) -> None:
        """Go by `guide` from now on. `starts` are the rows at which episodes began."""
        self._guide, self._coverage = guide, Coverage(guide, starts)
        self._take_turn()

    def act(self, row: FloatArray, offered: BoolArray | None, first: bool) -> Any:
        """Choose an action; `first` marks the start of an episode."""
        actions, rng = self._task.actions, self._task.rng
        guide, coverage = self._guide, self._coverage
        if first:
            self._began_at = len(self._task.experience)
            self._take_turn()
        if guide is None or coverage is None:
            return actions.random(rng, offered)
        if guide.policy:
            self._owed += guide.coverage
        may_go_on = not first and (offered is None or offered[self._probe])
        if not (self._held and may_go_on):
            if guide.policy and not self._is_covering and not coverage.has_untried(row):
                outputs = guide.policy(row[None])[0]
                if guide.cells:
                    return actions.perturb(
                        actions.choose(outputs, offered), self._noise, rng, offered
                    )
                # Where the actions tie, the policy knows of no way to a reward.
                if np.ptp(outputs[outputs > -np.inf]) > _TIE * abs(outputs.max()):
                    return actions.choose(outputs, offered)
            vertex, self._held = coverage.vertex(row), guide.model.stride
            # Beyond the map nothing is known, and keeping on gets further than dithering.
            if not (vertex < 0 and guide.cells and may_go_on and rng.random() < _PERSISTENCE):
                self._probe = coverage.choose(vertex, offered, rng)
        self._owed -= guide.policy is not None
        probe = actions.probes[self._probe]
        return actions.perturb(probe, _NOISE, rng) if isinstance(actions, BoxActions) else probe

    def wants_reset(self) -> bool:
        """Note that a step was taken, and tell whether to cut the episode there."""
        self._held = max(self._held - 1, 0)
        guide, length = self._guide, len(self._task.experience) - self._began_at
        self._is_covering |= guide is not None and length > guide.patience
        episodes = _EPISODES if guide and guide.policy else _AIMLESS_EPISODES
        return length >= max(_SHORTEST_EPISODE, self._began_at // episodes)

    def _take_turn(self) -> None:
        self._is_covering, self._held = self._owed > 0, 0
        self._noise = _NOISE * self._task.rng.random()
