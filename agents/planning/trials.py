"""Scoring policies on the same simulated episodes."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import FloatArray
from ..actions import Chosen
from ..experience import Steps
from ..models.roughness import Roughness
from .simulator import Controller, Policy, Rollouts, Simulator

EPISODES = 64
MAX_HORIZON = 400
_FAR_SIGHTED = (0, 0.95, 0.99, 0.997, 1), (0, 0.95, 0.996, 0.997, 1)  # Gammas, and a score's.
_AMPLE = 120  # Steps. Early episodes are cut short, so up to here a trial outlasts them anyway.
_STATES = 2000
_MARGIN = 0.003  # The share of a score by which another must be higher to count as better.
_TIE = 1e-4
_DISSENT = 0.05  # By how much two models may differ, as a share of the lead over random actions.
_UNSEEN = 0.1  # The share of that lead which a later policy is taken to make up in rough states.
_FLAW = 2e-4  # The share of the best score by which a perfect policy may fall short.


class Trial(NamedTuple):
    """How a policy did.

    Attributes:
        policy: the policy.
        returns: its score in each episode.
        states: some that it passed, drawn by their discounted chances.
        value: its mean discounted return.
        length: its episodes' mean number of steps.
    """

    policy: Policy
    returns: FloatArray
    states: FloatArray
    value: float
    length: float

    @property
    def score(self) -> float:
        """The mean over the episodes."""
        return float(self.returns.mean())

    def beats(self, other: "Trial", margin: float = _MARGIN) -> bool:
        """Tell whether this scored better than `other`, by more than a share `margin`."""
        return self.score > other.score + margin * abs(other.score)


def best_of(trials: Sequence[Trial]) -> Trial:
    """Return the last of those with the best score, since it has the newest representation."""
    top = max(trials, key=lambda trial: trial.score)
    return [trial for trial in trials if not top.beats(trial, _TIE)][-1]


class Judge:
    """Plays episodes from the starts of real ones, with the same noise for every policy.

    Near the default gamma, which mostly stands for no discount, a score looks further ahead if
    episodes are long. So a slow drift to failure shows in it, and so does a distant prize.
    """

    def __init__(self, simulator: Simulator, steps: Steps, rng: np.random.Generator) -> None:
        self._gamma, longest = simulator.gamma, steps.longest()
        far = min(float(np.interp(self._gamma, *_FAR_SIGHTED)), 1 - 1 / longest)
        self.simulator = replace(simulator, gamma=max(far, self._gamma))
        self.rng, firsts = rng, steps.firsts()
        self.starts = steps.rows[np.resize(rng.permutation(firsts), EPISODES)]
        self.horizon = _horizon(steps, self.simulator.gamma)
        self._negligible = _TIE * 5 * float(np.abs(steps.rewards).mean())
        self._draws = rng.random((self.horizon, EPISODES))

    def confirmed(self, trials: Sequence[Trial], last: Trial, other: Simulator) -> Trial:
        """Return the best trial, counting none as much better than an `other` model finds it.

        A search may have found a flaw that only its own model has. `last` is an earlier result.
        """
        if len(other.dynamics.payoffs.endings) < len(self.simulator.dynamics.payoffs.endings):
            return best_of(trials)  # It would deny a goal that real steps have since found.
        second = self._in(other)
        dissent = _DISSENT * self._lead(last)
        best, surest = last, -np.inf
        for trial in sorted(trials, key=lambda trial: trial.score)[::-1]:
            if trial.score > surest:
                score = min(trial.score, second.trial(trial.policy).score + dissent)
                best, surest = (trial, score) if score > surest else (best, surest)
        return best

    def up_to(self, rough: Roughness, values: Policy, trials: Sequence[Trial]) -> Trial:
        """Return the last trial that is nearly the best, if `values` stand in for rough states."""
        judge = self._in(replace(self.simulator, rest=(rough, values)))
        again = [judge.trial(trial.policy)._replace(value=trial.value) for trial in trials]
        top = best_of(again)
        least = top.score - _UNSEEN * judge._lead(top)
        return [trial for trial in again if trial.score >= least][-1]

    def _lead(self, trial: Trial) -> float:
        (aimless,) = self.trials([trial.policy], self._at_random)
        return max(trial.score - aimless.score, 0)

    def _in(self, simulator: Simulator) -> "Judge":
        other = copy.copy(self)
        other.simulator = replace(simulator, gamma=self.simulator.gamma)
        return other

    def _at_random(self, rows: FloatArray, _: int) -> Chosen:
        dynamics = self.simulator.dynamics
        odds = self.rng.random((len(rows), len(dynamics.actions.probes)))
        return dynamics.actions.choose(dynamics.actions.outputs(odds), dynamics.offered(rows))

    def has_gained(self, trial: Trial, earlier: Trial) -> bool:
        """Tell whether `trial` beats `earlier` by enough to matter, even with scores near 0."""
        return (
            trial.beats(earlier) and trial.score > earlier.score + self._negligible * trial.length
        )

    def is_perfect(self, trial: Trial) -> bool:
        """Tell whether no policy could do better, since this one always earns the most."""
        simulator, payoffs = self.simulator, self.simulator.dynamics.payoffs
        most = payoffs.ongoing.high
        lasting = most * (simulator.gamma ** np.arange(self.horizon)).sum()
        final = max((reward.high for _, reward in payoffs.endings), default=0)
        ceiling = max(lasting, most, 0) + max(final - most, 0)
        is_there = trial.score >= ceiling - _FLAW * (abs(ceiling) + abs(simulator.loss))
        return is_there and not simulator.dynamics.given_reward

    def trial(self, policy: Policy) -> Trial:
        """Score one policy."""
        return self.trials([policy], self.simulator.follow(policy))[0]

    def trials(self, policies: Sequence[Policy], controller: Controller) -> list[Trial]:
        """Score several at once, given a `controller` that runs each on `EPISODES` rows in turn."""
        path: list[Rollouts] = []
        starts = np.tile(self.starts, (len(policies), 1))
        scores = self.simulator.run(starts, controller, self._draws, path).returns
        stages = Rollouts._make(map(np.array, zip(*path, strict=True)))
        # These turn a score's discounts into gamma's.
        fading = (self._gamma / self.simulator.gamma if self._gamma else 1) ** np.arange(len(path))
        undone = 1 / np.maximum(self.simulator.gamma ** np.arange(len(path)), 1e-300)
        found = []
        for index, policy in enumerate(policies):
            own = slice(index * EPISODES, (index + 1) * EPISODES)
            rewards = np.diff(np.r_[stages.returns[:, own].mean(axis=1), scores[own].mean()])
            odds = (stages.discounts[:, own] * fading[:, None]).ravel()
            chosen = self.rng.choice(len(odds), _STATES, p=odds / odds.sum())
            states = stages.rows[:, own][np.divmod(chosen, EPISODES)]
            length = stages.discounts[:, own].mean(axis=1) @ undone
            found.append(Trial(policy, scores[own], states, float(rewards @ fading), float(length)))
        return found


def _horizon(steps: Steps, gamma: float) -> int:
    """Return how long to play: as long as real episodes, and longer where a failure may follow."""
    longest = steps.longest()
    wanted = 2 * longest if steps.terminated.any() else min(2 * longest, max(longest, _AMPLE))
    return min(wanted if steps.truncated.any() else MAX_HORIZON, MAX_HORIZON, int(4 / (1 - gamma)))
