"""Scoring policies on the same simulated episodes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import FloatArray
from ..experience import Steps
from .simulator import Controller, Policy, Rollouts, Simulator

EPISODES = 64
MAX_HORIZON = 400
_AMPLE = 120  # Steps. Early episodes are cut short, so up to here a trial outlasts them anyway.
_STATES = 2000
_MARGIN = 0.003  # The share of a score by which another must be higher to count as better.
_TIE = 1e-4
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

    A score is discounted by the cube root of gamma, so that a slow drift to failure shows in it.
    """

    def __init__(self, simulator: Simulator, steps: Steps, rng: np.random.Generator) -> None:
        self.simulator = replace(simulator, gamma=simulator.gamma ** (1 / 3))
        self.rng, firsts = rng, steps.firsts()
        self.starts = steps.rows[np.resize(rng.permutation(firsts), EPISODES)]
        self.horizon = _horizon(steps, self.simulator.gamma)
        self._negligible = _TIE * 5 * float(np.abs(steps.rewards).mean())
        self._draws = rng.random((self.horizon, EPISODES))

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
        fading = self.simulator.gamma ** np.arange(len(path))
        found = []
        for index, policy in enumerate(policies):
            own = slice(index * EPISODES, (index + 1) * EPISODES)
            rewards = np.diff(np.r_[stages.returns[:, own].mean(axis=1), scores[own].mean()])
            odds = (stages.discounts[:, own] * fading[:, None]).ravel()
            chosen = self.rng.choice(len(odds), _STATES, p=odds / odds.sum())
            states = stages.rows[:, own][np.divmod(chosen, EPISODES)]
            length = stages.discounts[:, own].mean(axis=1) @ (1 / np.maximum(fading, 1e-300))
            found.append(
                Trial(policy, scores[own], states, float(rewards @ fading**2), float(length))
            )
        return found


def _horizon(steps: Steps, gamma: float) -> int:
    """Return how long to play: as long as real episodes, and longer where a failure may follow."""
    longest = int(np.diff(np.r_[steps.firsts(), len(steps.rows)]).max())
    wanted = 2 * longest if steps.terminated.any() else min(2 * longest, max(longest, _AMPLE))
    return min(wanted if steps.truncated.any() else MAX_HORIZON, MAX_HORIZON, int(4 / (1 - gamma)))
