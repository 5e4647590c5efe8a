"""The choice of actions while learning."""

from typing import Any

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ..actions import BoxActions
from ..planning.plan import Guide
from ..task import Task
from .coverage import Coverage, cover

_NOISE = 0.3  # The most that is added to a policy's actions, so that the model sees their effect.
_QUIET = 1 / 3  # The share of turns with none, since some things happen only at rest.
_TURN = 500  # Steps, after which the way of acting is chosen again where there may be shifts.
_SHIFTED = 0.4  # The share of the columns that a shift moves. All at once would lose the way.
_PERSISTENCE = 0.8  # The chance of keeping to an action beyond the map.
_TIE = 1e-9
_SHORTEST_EPISODE = 25
_EPISODES, _AIMLESS_EPISODES = 5, 2  # An episode may take one in this many of the steps so far.


class Explorer:
    """Takes turns between exploring and trying the guide's policy.

    To explore is to cover the graph, or to show the policy a shifted state: that moves its set
    point, so it goes to new places under control.

    It cuts episodes short. That shows many starts early, and keeps a task that never ends from
    drifting away.
    """

    def __init__(self, task: Task) -> None:
        self._task = task
        self._guide: Guide | None = None
        self._coverage: Coverage | None = None
        self._began_at = self._held = self._probe = 0
        self._is_covering = True
        self._shift: FloatArray | None = None
        self._noise = self._owed = 0.0

    def follow(self, guide: Guide, starts: FloatArray) -> None:
        """Go by `guide` from now on. `starts` are the rows at which episodes began."""
        self._guide, self._coverage = guide, cover(guide, starts)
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
                self._owed -= self._shift is not None
                outputs = guide.policy((row if self._shift is None else row + self._shift)[None])[0]
                if guide.cells:
                    return actions.perturb(
                        actions.choose(outputs, offered), self._noise, rng, offered
                    )
                # Where the actions tie, the policy knows of no way to a reward.
                if np.ptp(outputs[outputs > -np.inf]) > _TIE * abs(outputs.max()):
                    return actions.choose(outputs, offered)
            vertex, self._held = coverage.vertex(row), guide.model.stride
            # Beyond the map nothing is known, and keeping on gets further than dithering.
            if not (vertex < 0 and may_go_on and rng.random() < _PERSISTENCE):
                self._probe = coverage.choose(vertex, offered, self._probe, rng)
        self._owed -= guide.policy is not None
        probe = actions.probes[self._probe]
        return actions.perturb(probe, _NOISE, rng) if isinstance(actions, BoxActions) else probe

    def wants_reset(self) -> bool:
        """Note that a step was taken, and tell whether to cut the episode there."""
        self._held = max(self._held - 1, 0)
        guide, length = self._guide, len(self._task.experience) - self._began_at
        if guide and guide.shifts and length % _TURN == 0:
            self._take_turn()
        self._is_covering |= guide is not None and length > guide.patience
        episodes = _EPISODES if guide and guide.policy else _AIMLESS_EPISODES
        return length >= max(_SHORTEST_EPISODE, self._began_at // episodes)

    def _take_turn(self) -> None:
        shifts, rng = self._guide and self._guide.shifts, self._task.rng
        self._is_covering, self._held, self._shift = self._owed > 0, 0, None
        self._noise = _NOISE * max(rng.random() - _QUIET, 0) / (1 - _QUIET)
        if self._is_covering and shifts and rng.random() < shifts.share:
            size, self._is_covering = len(shifts.spread), False
            self._shift = shifts.spread * rng.standard_normal(size) * (rng.random(size) < _SHIFTED)
