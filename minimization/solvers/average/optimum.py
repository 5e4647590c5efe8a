"""Optimal average reward, for any model: periodic, multichain or ending.

First each maximal end component gets its own best gain, by policy iteration. Then choosing where to
settle is a problem of total reward. Last, the bias is improved through rows that keep the gain.
"""

from typing import NamedTuple

import numpy as np

from ....core.arrays import BoolArray, FloatArray, IntArray
from ..discounted import optimum
from ..precision import WORST_ERROR, advantages
from ..rows import Rows, frozen_rows, matrix_rows
from ..sweeps import sweep_rounding
from ..total.cycles import end_components
from ..total.optimum import total_optimum
from .chains import Evaluation, evaluate_average

_FIRST_GAMMA = 1 - 1e-5
"""The discount whose optimal policy comes first. Nearer 1 it is more often final, and dearer."""
_TIE = 1e-12
_MAX_ROUNDS = 1000


class AverageOptimum(NamedTuple):
    """Gain, bias, actions, and a bound on the error of the gain."""

    gain: FloatArray
    bias: FloatArray
    actions: IntArray
    error: float


def average_optimum(rows: Rows, uncertainty: float = 0.0) -> AverageOptimum:
    """Solve up to rounding; the bound holds for numbers that differ by the share `uncertainty`."""
    owners, offered = rows.owners(), rows.rewards > -np.inf
    inner, labels = end_components(rows.matrix(), owners, offered & (rows.terminations == 0))
    staying = np.asarray(_by_state(rows, inner).any(axis=1))
    confined = rows.ending(
        ~inner, np.where(inner, rows.rewards, np.where(staying[owners], -np.inf, 0))
    )
    scale = float(np.abs(_by_state(rows, confined.rewards).max(axis=1)).max()) or 1.0
    actions = optimum(confined, _FIRST_GAMMA, 1e-2 * scale).actions
    found = _iterate(confined, actions, labels)
    error = _gain_error(confined, actions, found, uncertainty)
    if not np.array_equal(inner, offered):
        gain, settling_error = _settle(rows, staying, labels, found.gain, actions, uncertainty)
        allowed = offered & _keeps_gain(rows, gain)
        allowed[_rows_of(rows, actions)] = True
        found = _iterate(rows.paying(np.where(allowed, rows.rewards, -np.inf)), actions)
        error += settling_error + float(np.abs(found.gain - gain).max())
    scale = max(scale, float(np.abs(rows.rewards[_rows_of(rows, actions)]).max()))
    if not error <= WORST_ERROR * scale:
        raise ValueError(
            f"the model mixes too slowly for double precision, which gives its gain only to "
            f"within {error:.3g}; solve it with a horizon or a discount instead"
        )
    return AverageOptimum(found.gain, found.bias[:, 0].copy(), actions, error)


def _iterate(rows: Rows, actions: IntArray, labels: IntArray | None = None) -> Evaluation:
    """Improve `actions` in place, as Howard does. States of one label can reach each other."""
    states = np.arange(rows.n_states)
    for _ in range(_MAX_ROUNDS):
        taken = _rows_of(rows, actions)
        chain = rows.matrix()[taken], rows.rewards[taken, None], rows.terminations[taken, None]
        found = evaluate_average(matrix_rows(*chain))
        if labels is not None and _join_the_best(rows, actions, labels, found.gain):
            continue
        gains, sizes = advantages(rows, found.bias, rows.owners())
        residual = np.abs(gains[taken] - found.gain).max()
        noise = 4 * residual + _TIE * (sizes + np.abs(found.gain).max())
        leads = _by_state(rows, gains - noise) - gains[taken, None]
        best = leads.argmax(axis=1)
        better = leads[states, best] > 0
        if not better.any():
            return found
        actions[better] = best[better]
    raise RuntimeError(f"policy iteration did not converge in {_MAX_ROUNDS:,} rounds")


def _join_the_best(rows: Rows, actions: IntArray, labels: IntArray, gain: FloatArray) -> bool:
    """Send the states that gain less than others of their label to those, by the quickest way."""
    best = np.full(rows.n_states, -np.inf)
    np.maximum.at(best, labels, gain)
    behind = gain < best[labels] - _TIE * np.abs(gain).max()
    if behind.any():
        offered = rows.rewards > -np.inf
        race = rows.ending(~(offered & behind[rows.owners()]), np.where(offered, -1.0, -np.inf))
        actions[behind] = total_optimum(race, 1.0, np.inf).actions[behind]
    return bool(behind.any())


def _gain_error(rows: Rows, actions: IntArray, found: Evaluation, uncertainty: float) -> float:
    """Return Odoni's bound: no policy gains more than the best advantage, nor this one less."""
    owners, offered = rows.owners(), rows.rewards > -np.inf
    gains, sizes = advantages(rows, found.bias, owners)
    doubts = sweep_rounding(rows, uncertainty) * (
        sizes + np.abs(np.where(offered, rows.rewards, 0))
    )
    gains -= found.gain[owners]
    spread = 2 * _TIE * np.abs(found.gain).max()
    return float((gains + doubts).max() - (gains - doubts)[_rows_of(rows, actions)].min() + spread)


def _settle(
    rows: Rows,
    staying: BoolArray,
    labels: IntArray,
    gain: FloatArray,
    actions: IntArray,
    uncertainty: float,
) -> tuple[FloatArray, float]:
    """Let the states that do better by leaving their end component leave; return their gains.

    In a model that pays only once, a state may take its component's `gain` by one more action.
    """
    n, n_actions = rows.n_states, rows.n_actions
    # Circling for ever is worth 0 in that model, so everything else is raised to be no worse.
    shift = -min(gain.min(), 0)
    rewards = np.where(rows.rewards > -np.inf, shift * rows.terminations, -np.inf)
    starts = np.c_[_by_state(rows, rows.starts[:-1]), rows.starts[n_actions::n_actions]]
    arrays = (
        np.append(starts, rows.starts[-1]),
        rows.successors,
        rows.probabilities,
        np.c_[_by_state(rows, rewards), np.where(staying, gain + shift, -np.inf)],
        np.c_[_by_state(rows, rows.terminations), np.ones(n)],
    )
    choice = total_optimum(frozen_rows(arrays, n, n_actions + 1), 1.0, np.inf, uncertainty)
    leaves = ~np.isin(labels, labels[choice.actions == n_actions])
    actions[leaves] = choice.actions[leaves]
    return choice.values - shift, choice.error + _TIE * shift


def _keeps_gain(rows: Rows, gain: FloatArray) -> BoolArray:
    """Return the rows after which as much can be gained, however unlikely a loss is."""
    owners = rows.owners()
    sources = np.repeat(np.arange(len(owners)), np.diff(rows.starts))
    sources = np.append(sources, np.arange(len(owners)))
    rises = np.append(gain[rows.successors], np.zeros(len(owners))) - gain[owners[sources]]
    rises[np.abs(rises) <= _TIE * np.abs(gain).max()] = 0
    rises *= np.append(rows.probabilities, rows.terminations)
    return np.asarray(np.bincount(sources, rises + 1e3 * _TIE * np.abs(rises)) >= 0)


def _by_state(rows: Rows, table: np.ndarray) -> np.ndarray:
    return table.reshape(rows.n_states, rows.n_actions)


def _rows_of(rows: Rows, actions: IntArray) -> IntArray:
    return actions + np.arange(rows.n_states) * rows.n_actions
