"""Policy iteration in the learned dynamics, on blends of the Laplacian's eigenvectors.

A critic evaluates the policy by lambda-returns, and an actor improves on it by the clipped steps of
proximal policy optimization (Schulman et al.). No real step is spent on either.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...bases.products.blends import Blends
from ...core.arrays import BoolArray, Float32Array, FloatArray
from ..experience import Steps
from ..fitting.network import Network, rates
from ..models.roughness import Roughness
from .choices import Slopes, choices_of
from .representation import Function, Representation
from .simulator import Policy, Simulator

_WIDTH = 32  # Wider layers did no better, and take longer.
_STARTS, _COPIES, _LENGTH = 128, 2, 16  # The rollouts of one iteration, and their steps.
_TRACE = 0.93  # Lambda. Higher leans less on the critic, but is noisier.
_BATCH = 256
_CRITIC_RATE, _ACTOR_RATE = 8e-3, 3e-3
_CLIP = 0.2  # The share by which an iteration may change an action's chance.
_ANYWHERE = 0.5  # The share of rollouts that begin at any real state, and not as an episode does.
_LIFE = 300  # The steps after which a rollout begins anew on average, if episodes are as long.
_ROUGH_AGAIN = 0.9  # The share of the rollouts cut at a rough state that go on from a real one.
_STAGES = 5
_COPYING, _COPIED = 300, 4000  # The updates that copy a function into a network, and the states.


class _Batch(NamedTuple):
    """Simulated steps, with what was drawn in each, how likely that was, and what came of it."""

    inputs: Float32Array
    drawn: NDArray[Any]
    likelihood: Float32Array
    advantages: Float32Array
    returns: Float32Array


class PolicyIteration:
    """An actor and a critic, which read the same inputs.

    Args:
        simulator: the model.
        space: the representation.
        blends: what of it the networks read.
        steps: the experience, whose states rollouts begin at.
        rng: draws everything.
        rough: where a rollout takes only one step, from a real state, and then asks the critic.
    """

    def __init__(
        self,
        simulator: Simulator,
        space: Representation,
        blends: Blends,
        steps: Steps,
        rng: np.random.Generator,
        rough: Roughness | None = None,
    ) -> None:
        self._simulator, self._space, self._blends, self._rng = simulator, space, blends, rng
        self._choices = choices_of(simulator.dynamics.actions)
        widths = len(blends.scale), _WIDTH, _WIDTH
        self._actor = Network([*widths, self._choices.width], rng)
        self._critic = Network([*widths, 1], rng)
        self._mean, self._unit = 0.0, 1.0  # Of the values, whose standard scores the critic gives.
        self._states, self._firsts = steps.rows, steps.rows[steps.firsts()]
        self._life, self._rough = min(steps.longest(), _LIFE), rough
        self._rows = self._starts(_STARTS)

    @property
    def policy(self) -> Function:
        """The actor's likeliest choice."""
        return self._function(self._actor, self._choices.head(self._actor.head.astype(float)))

    @property
    def values(self) -> Function:
        """The critic's estimate."""
        head = self._critic.head.astype(float) * self._unit
        head[-1] += self._mean
        return self._function(self._critic, head)

    def begin_at(self, policy: Policy, values: Policy, passed: FloatArray) -> None:
        """Copy a policy and its values, at states that it `passed` and at real ones."""
        rows = np.r_[passed, self._starts(_COPIED - len(passed))]
        inputs, worth = self._inputs(rows), values(rows)
        self._rescale(float(worth.mean()), float(worth.std()))
        goals = self._choices.targets(policy(rows)), (worth - self._mean) / self._unit
        for network, goal in zip((self._actor, self._critic), goals, strict=True):
            for rate in rates(2 * _CRITIC_RATE, _COPYING):
                some = self._rng.integers(len(rows), size=_BATCH // 2)
                network.descend((network(inputs[some]) - goal[some]).astype(np.float32), rate)

    def improve(self, iterations: int) -> Iterator[Function]:
        """Yield the policy a few times on the way, and at the end."""
        for done, share in enumerate(rates(1.0, iterations)):
            slopes, batch = self._roll_out()
            count = -(-len(batch.inputs) // _BATCH)
            for part in zip(*(np.array_split(field, count) for field in batch), strict=True):
                self._update(_Batch(*part), share)
            self._choices.adapt(slopes, batch.advantages, done / iterations)
            if (iterations - 1 - done) % -(-iterations // _STAGES) == 0:
                yield self.policy

    def _roll_out(self) -> tuple[Slopes, _Batch]:
        """Go on with the rollouts for a few steps, and return those in a random order."""
        simulator, rng = self._simulator, self._rng
        rows, record = np.tile(self._rows, (_COPIES, 1)), []
        lives = np.ones(len(rows))
        for draws in np.tile(rng.random((_LENGTH, _STARTS)), _COPIES):
            inputs = self._inputs(rows)
            outputs = self._actor(inputs)
            actions, drawn = self._choices.draw(outputs, simulator.dynamics.offered(rows), rng)
            rows, rewards, onward = simulator.step(rows, actions, draws)
            record.append((inputs, outputs, drawn, rewards, onward, lives))
            lives = lives * onward
            if self._rough:
                lives[self._cut(self._rough, rows, rewards, onward)] = 1
        inputs, outputs, drawn, rewards, onward, alive = map(np.array, zip(*record, strict=True))
        goes_on = rng.random(_STARTS) < lives[:_STARTS] * (1 - 1 / self._life) ** _LENGTH
        self._rows = np.where(goes_on[:, None], rows[:_STARTS], self._starts(_STARTS))

        inputs = np.r_[np.concatenate(inputs), self._inputs(rows)]
        values = self._worth(inputs).reshape(-1, len(rows))
        gains = surprises(rewards, simulator.gamma * onward, values, _TRACE)
        kept = rng.permutation(np.flatnonzero(rng.random(alive.shape) < alive))
        returns = (gains + values[:-1]).ravel()[kept]
        self._rescale(returns.mean(), returns.std())
        advantages = _less_shared_luck(gains, alive).ravel()[kept]
        advantages = ((advantages - advantages.mean()) / (advantages.std() or 1)).astype(np.float32)
        outputs, drawn = (np.concatenate(each)[kept] for each in (outputs, drawn))
        slopes = self._choices.slopes(outputs, drawn)
        return slopes, _Batch(
            inputs[kept],
            drawn,
            slopes.likelihood,
            advantages,
            ((returns[:, None] - self._mean) / self._unit).astype(np.float32),
        )

    def _cut(
        self, rough: Roughness, rows: FloatArray, rewards: FloatArray, onward: FloatArray
    ) -> BoolArray:
        """Pay the rollouts that came to a rough state its value, and begin them anew, in place."""
        rng, met = self._rng, rough(rows).reshape(_COPIES, _STARTS).any(axis=0)
        cut, count = np.tile(met, _COPIES), int(met.sum())
        if not count:
            return cut
        rewards[cut] += self._simulator.gamma * onward[cut] * self._worth(self._inputs(rows[cut]))
        again = rng.random((count, 1)) < _ROUGH_AGAIN
        starts = np.where(again, rng.choice(rough.states, count), self._starts(count))
        rows[cut], onward[cut] = np.tile(starts, (_COPIES, 1)), 0
        return cut

    def _worth(self, inputs: Float32Array) -> FloatArray:
        return np.asarray(self._mean + self._unit * self._critic(inputs)[:, 0].astype(float))

    def _update(self, batch: _Batch, share: float) -> None:
        self._critic.descend(self._critic(batch.inputs) - batch.returns, share * _CRITIC_RATE)
        slopes = self._choices.slopes(self._actor(batch.inputs), batch.drawn)
        ratios = np.exp(np.minimum(slopes.likelihood - batch.likelihood, 1))
        weights = batch.advantages * ratios * ((ratios - 1) * np.sign(batch.advantages) < _CLIP)
        wanted = weights[:, None] * slopes.of_likelihood
        self._actor.descend(slopes.of_penalty - wanted, share * _ACTOR_RATE)

    def _rescale(self, mean: float, unit: float) -> None:
        """Change the critic's scale, but not the values (van Hasselt et al.'s Pop-Art)."""
        unit, head = unit + 1e-6 * abs(mean) or 1.0, self._critic.head
        if head.any():
            unit = max(unit, self._unit / 2)
            head *= self._unit / unit
            head[-1] += (self._mean - mean) / unit
        self._mean, self._unit = mean, unit

    def _starts(self, count: int) -> FloatArray:
        """Draw states. First ones are few, so each is moved along the line to another."""
        rng, seen = self._rng, self._simulator.dynamics.seen
        first, other = rng.choice(self._firsts, (2, count))
        first += rng.uniform(-0.5, 0.5, (count, 1)) * ~seen.whole * (other - first)
        anywhere = rng.random((count, 1)) < _ANYWHERE
        return np.where(anywhere, rng.choice(self._states, count), first.clip(seen.low, seen.high))

    def _inputs(self, rows: FloatArray) -> Float32Array:
        read = self._space.inputs(rows, self._blends.products)
        return self._blends.inputs(read).astype(np.float32, order="C")

    def _function(self, network: Network, head: FloatArray) -> Function:
        layers = [layer.astype(float) for layer in network.hidden]
        return Function(self._space, blended=(replace(self._blends, layers=layers), head))


def surprises(
    rewards: FloatArray, discounts: FloatArray, values: FloatArray, trace: float
) -> FloatArray:
    """Return by how much each step's lambda-return exceeds its value.

    Args:
        rewards: (steps, rollouts) what each step paid.
        discounts: the same for gamma times the chance of going on.
        values: (steps + 1, rollouts) of the states.
        trace: lambda.
    """
    gains = rewards + discounts * values[1:] - values[:-1]
    for step in reversed(range(len(gains) - 1)):
        gains[step] += trace * discounts[step] * gains[step + 1]
    return gains


def _less_shared_luck(gains: FloatArray, alive: FloatArray) -> FloatArray:
    """Take off the gain of a rollout's other copies, which met the same noise by other actions."""
    gains, alive = (each.reshape(_LENGTH, _COPIES, _STARTS) for each in (gains, alive))
    totals, counts = (each.sum(axis=1, keepdims=True) - each for each in (gains * alive, alive))
    return np.asarray(gains - totals / (counts + 0.01))
