"""From a policy's preferences to action values that are expected returns."""

import math

import numpy as np

from ...core.arrays import FloatArray
from ..experience import Steps
from ..fitting.regression import Selection
from ..models.sampled import sample_model
from .representation import Function
from .simulator import Policy, Simulator
from .trials import MAX_HORIZON, Judge

_TERMS = Selection(rounds=3, penalty=6.0, limit=60)
_STATES = 300  # Of each kind: on the policy's paths, spread evenly, and where episodes begin.
_LENGTH, _MAX_COMPARED = 20, 24  # The steps of a rollout that rates an action, if they are so few.
_LEAST_GAP = 1e-4  # Of the returns. It keeps the policy's choices where all actions are as good.


def action_values(
    policy: Function,
    simulator: Simulator,
    steps: Steps,
    stride: int,
    rng: np.random.Generator,
    may_change: bool,
) -> list[Function]:
    """Return functions whose sum is Q, and whose greedy action is the policy's.

    Args:
        policy: gives preferences among a finite set of actions.
        simulator: one without pessimism.
        steps: the experience.
        stride: that of the graph's model.
        rng: draws the rollouts.
        may_change: whether a direct fit of Q may replace the policy, if it does as well.
    """
    space, dynamics = policy.representation, simulator.dynamics
    judge = Judge(simulator, steps, rng)
    trial = judge.trial(policy)
    sources = trial.states, dynamics.cells.extension.states, judge.starts
    rows = np.concatenate([rng.choice(source, _STATES) for source in sources])
    horizon = min(math.ceil(4 / (1 - simulator.gamma)), MAX_HORIZON)
    ends = simulator.run(rows, simulator.follow(policy), rng.random((horizon, len(rows))))
    # What is left after the last step is taken to be like the rest.
    returns = (ends.returns / (1 - np.minimum(ends.discounts, 1 - 1e-9)))[:, None]

    # A policy that needed the graph's table has values that are as rough.
    rough = []
    if policy.table is not None:
        best = sample_model(simulator, stride, rng).solve(simulator.gamma, 1e-3).max(axis=1)
        table = dynamics.cells.extension.interpolate(best[:, None], space.graph.extension.states)
        rough.append(Function(space, table=table))
        returns -= rough[0](rows)
    smooth = space.fit(rows, returns, _TERMS)

    def values(rows: FloatArray) -> FloatArray:
        return sum((part(rows) for part in rough), smooth(rows))

    # With many actions, a few states and steps must do. They still give the size of the gaps.
    thinning = -(-dynamics.actions.width // _MAX_COMPARED)
    some, length = rows[::thinning], max(_LENGTH // thinning, 1)
    q = _try_actions(simulator, policy, values, some, rng.random((length, len(some))))
    least = _LEAST_GAP * (np.abs(q).max() or 1.0)
    q -= q.mean(axis=1, keepdims=True)
    gaps = space.fit(some, q, _TERMS) if may_change and thinning == 1 else None
    if gaps is None or trial.beats(judge.trial(gaps), 0.0):
        preferences = policy(some)
        preferences -= preferences.mean(axis=1, keepdims=True)
        size = np.sqrt(np.square(preferences).mean()) or 1.0
        gaps = policy.scaled(max((q * preferences).mean() / size, least) / size)
    own = gaps(rows)
    taken = own[np.arange(len(rows)), dynamics.actions.choose(own, dynamics.offered(rows))]
    return [gaps, *rough, space.fit(rows, returns - taken[:, None], _TERMS)]


def _try_actions(
    simulator: Simulator, policy: Policy, values: Policy, rows: FloatArray, draws: FloatArray
) -> FloatArray:
    """Return the (rows, A) returns of each action and then `policy`, with `values` for the rest.

    An action that is not offered gets the least of the others.
    """
    dynamics, follow = simulator.dynamics, simulator.follow(policy)
    width = dynamics.actions.width
    forced = np.repeat(np.arange(width), len(rows))
    ends = simulator.run(
        np.tile(rows, (width, 1)), lambda now, step: follow(now, step) if step else forced, draws
    )
    known = values(dynamics.cells.extension.states)
    rest = values(ends.rows)[:, 0].clip(known.min(), known.max())
    q: FloatArray = (ends.returns + ends.discounts * rest).reshape(width, -1).T
    if (offered := dynamics.offered(rows)) is None:
        return q
    return np.where(offered, q, np.where(offered, q, np.inf).min(axis=1, keepdims=True))
