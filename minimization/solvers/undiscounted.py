"""Optimal total reward (gamma = 1), by policy iteration among the policies that finish.

Looping for ever at no reward is worth 0, so a state that can do so gets an extra action, "stop".
From a policy that finishes, strict improvement can only lead to one that does not through a cycle
that gains on average, and then the values are infinite.
"""

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from .discounted import MAX_ROUNDS, Optimum, discounted_optimum
from .evaluation import evaluate
from .krylov import Krylov
from .reachability import (
    closed_rows,
    finishing_rows,
    ranks_towards,
    rows_mask,
    surely_finishing_rows,
    trapped_states,
)
from .rows import EPSILON, Indices, Rows, frozen_rows
from .sweeps import advantages, backup

_TIE = 64 * EPSILON
_GAIN = 1e-10


def undiscounted_optimum(rows: Rows) -> Optimum:
    """Solve up to rounding. The policy terminates wherever an optimal policy can."""
    idle = closed_rows(rows, (rows.rewards == 0) & (rows.terminations == 0))
    idle = idle.reshape(rows.n_states, rows.n_actions)
    can_stop = np.asarray(idle.any(axis=1))
    stopping = _with_stop(rows, can_stop)
    values, policy = _first_policy(stopping)
    _iterate(stopping, values, policy)

    tie = _TIE * float(np.abs(values).max())
    actions = policy % np.int64(stopping.n_actions)
    stops = can_stop & ((actions == rows.n_actions) | (values <= tie))
    actions[stops] = idle[stops].argmax(axis=1)
    policy = rows.numbers(actions)
    if stops.any():
        optimal = advantages(rows, 1.0, values).ravel() >= -tie
        _prefer_finishing(rows, policy, optimal | rows_mask(rows, policy))
    return Optimum(values, policy % np.int64(rows.n_actions), tie)


def ending_chain(chain: Rows) -> Rows:
    """Make a one-action model terminate where no reward is left; refuse it if it still may not."""
    n = chain.n_states
    paying = ranks_towards(chain, np.ones(n, np.bool_), chain.rewards != 0) < n
    lengths = np.diff(chain.starts)
    kept = np.repeat(paying, lengths)
    arrays = (
        np.append(0, np.cumsum(lengths * paying)).astype(np.uint32),
        chain.successors[kept],
        chain.probabilities[kept],
        chain.rewards,
        np.where(paying, chain.terminations, 1.0),
    )
    chain = frozen_rows(arrays, n, 1)
    if (trapped := trapped_states(chain, np.arange(n, dtype=np.uint32))).any():
        raise ValueError(
            f"with gamma = 1 the policy's value in state {trapped.argmax()} is not finite: it "
            f"never ends the episode or stops collecting reward; use gamma < 1"
        )
    return chain


def _with_stop(rows: Rows, can_stop: BoolArray) -> Rows:
    def widen(table: np.ndarray, last: np.ndarray) -> np.ndarray:
        return np.column_stack([table.reshape(rows.n_states, rows.n_actions), last])

    starts = widen(rows.starts[:-1], rows.starts[rows.n_actions :: rows.n_actions])
    arrays = (
        np.append(starts, rows.starts[-1]),
        rows.successors,
        rows.probabilities,
        widen(rows.rewards, np.where(can_stop, 0, -np.inf)),
        widen(rows.terminations, np.ones(rows.n_states)),
    )
    return frozen_rows(arrays, rows.n_states, rows.n_actions + 1)


def _first_policy(rows: Rows) -> tuple[FloatArray, Indices]:
    """Take the policy of a slight discount, and redirect it where it would never finish."""
    best = np.abs(rows.rewards.reshape(rows.n_states, -1).max(axis=1)).max()
    guess = discounted_optimum(rows, 1 - 0.01 / (100 + rows.n_states), 1e-6 * best, max_rounds=30)
    policy = rows.numbers(guess.actions)
    if trapped_states(rows, policy).any():
        able, choices = finishing_rows(rows, rows.rewards > -np.inf)
        if not able.all():
            raise ValueError(
                f"with gamma = 1 the value of state {able.argmin()} is not finite: no policy ever "
                f"ends its episode or stops collecting reward; use gamma < 1"
            )
        stuck = ~finishing_rows(rows, rows_mask(rows, policy))[0]
        policy[stuck] = choices[stuck]
    return guess.values, policy


def _iterate(rows: Rows, values: FloatArray, policy: Indices) -> None:
    """Improve `policy`, which finishes, until no state gains more than rounding could explain."""
    room = Krylov(rows)
    for rounds in range(MAX_ROUNDS):
        evaluate(rows, 1.0, policy, values, room)
        size = float(np.abs(values).max())
        gains = advantages(rows, 1.0, values)
        # The margin grows with the rounds, in case rounding alone keeps the policy moving.
        margin = _TIE * size * (1 + rounds / 8) + 2 * np.abs(gains.ravel()[policy]).max()
        if gains.max() <= margin:
            return
        before, better = policy.copy(), values.copy()
        for order in room.order, room.order[::-1].copy():
            backup(rows, 1.0, order, better, better, policy, margin)
        while (trapped := trapped_states(rows, policy)).any():
            if (gaining := trapped & (policy != before) & (better - values > _GAIN * size)).any():
                raise ValueError(
                    f"with gamma = 1 the value of state {gaining.argmax()} is not finite: it lies "
                    f"on a cycle that gains reward for ever; use gamma < 1"
                )
            policy[trapped] = before[trapped]
        if np.array_equal(policy, before):
            return
    raise RuntimeError(f"policy iteration did not converge in {MAX_ROUNDS:,} rounds")


def _prefer_finishing(rows: Rows, policy: Indices, optimal: BoolArray) -> None:
    """Where `policy` may go on for ever, switch to `optimal` rows that end, surely if possible."""
    for search in finishing_rows, surely_finishing_rows:
        finishes = search(rows, rows_mask(rows, policy))[0]
        if not finishes.all():
            able, choices = search(rows, optimal)
            policy[able & ~finishes] = choices[able & ~finishes]
