"""The search for a policy in one model: where to begin, by which method, and for how long."""

from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import FloatArray
from ..actions import FiniteActions
from .evolution import evolve
from .improvement import Effort, PolicyIteration
from .plan import Earlier, Leads, Progress
from .representation import Function, Representation
from .shortlist import MAX_COMPARED, Shortlist
from .simulator import Policy, Simulator
from .trials import Judge, Trial, best_of

_FROM_NOTHING, _ONCE_SETTLED = Effort(iterations=30, patience=5), Effort(patience=2)
_FIRST_GENERATIONS, _MORE_GENERATIONS = 30, 12
_MAX_WEIGHTS = 400  # Of a linear policy. So few generations would not find more.
_CLOSE = 0.15  # A linear policy that is further behind, by share of the score, waits for a restart.


@dataclass(frozen=True)
class Search:
    """Evolves linear policies, and refines the best policy so far by policy iteration.

    Attributes:
        gaps: (vertices, probes) how much worse than the best each probe is, on the graph.
        hold: as in `PolicyIteration`.
        most: a limit on its iterations.
    """

    simulator: Simulator
    judge: Judge
    space: Representation
    gaps: FloatArray
    hold: int
    most: int

    def run(
        self, first: Trial | None, guess: Policy, earlier: Earlier | None, is_log: bool
    ) -> tuple[list[Trial], Leads]:
        """Improve on `first`. Now and then start afresh too, since that finds only a local best.

        Args:
            first: the best policy so far, if there is one.
            guess: the graph's values.
            earlier: what the last plan found.
            is_log: whether the steps are a log, for which no later plan will go on searching.
        """
        leads = (earlier and earlier.leads) or Leads(guess)
        values = leads.values if first and earlier and first.policy is earlier.policy else guess
        # A policy that was perfect in the last model needs at most a little mending.
        was_perfect = earlier and earlier.progress is Progress.PERFECT
        may_gain = not (first and (was_perfect or self.judge.is_perfect(first)))
        is_stale = may_gain and (not first or bool(earlier and earlier.is_stale))
        effort = _FROM_NOTHING
        if earlier and not is_log:
            effort = Effort() if earlier.progress is Progress.IMPROVING else _ONCE_SETTLED
        actions = self.simulator.dynamics.actions
        if isinstance(actions, FiniteActions) and actions.width > MAX_COMPARED:
            few = Shortlist.covering(self.gaps)
            simulator = few.simulator(self.simulator)
            narrow = replace(self, simulator=simulator, judge=self.judge.within(simulator))
            start = first and (few.narrow(first), values, effort)
            trials, values = narrow._iterate(start, guess, is_stale)
            return [few.widen(trial) for trial in trials], Leads(values)
        linear = self._evolve(leads, is_stale) if first and may_gain else []
        if first and linear:
            best = best_of(linear)
            leads = Leads(values, best.policy, not first.beats(best, _CLOSE))
            first, values = (best, guess) if best.score > first.score else (first, values)
        trials, values = self._iterate(first and (first, values, effort), guess, is_stale)
        return linear + trials, leads._replace(values=values)

    def _evolve(self, leads: Leads, is_stale: bool) -> list[Trial]:
        if len(self.space.plain) * self.simulator.dynamics.actions.width > _MAX_WEIGHTS:
            return []
        starts = [(self._blank(), _FIRST_GENERATIONS)] if is_stale else []
        if leads.linear and (leads.is_linear_close or is_stale):
            starts.append((self.judge.trial(leads.linear), _MORE_GENERATIONS))
        return [evolve(self.judge, self.space, *start) for start in starts]

    def _iterate(
        self, start: tuple[Trial, Policy, Effort] | None, guess: Policy, is_stale: bool
    ) -> tuple[list[Trial], Policy]:
        starts = [start] if start else []
        if is_stale:
            starts.append((self._blank(), guess, _FROM_NOTHING))
        method = PolicyIteration(self.simulator, self.judge, self.space, self.hold, self.judge.rng)
        runs = [
            method.improve(trial, values, effort.at_most(self.most))
            for trial, values, effort in starts
        ]
        return max(runs, key=lambda run: best_of(run[0]).score)

    def _blank(self) -> Trial:
        """Try no preference. In many dimensions the graph's policy is a worse one to start from."""
        actions = self.simulator.dynamics.actions
        outputs = actions.outputs(np.zeros((len(self.gaps), len(actions.probes))))
        return self.judge.trial(Function(self.space, table=outputs))
