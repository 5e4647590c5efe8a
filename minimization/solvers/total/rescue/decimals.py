"""Policy iteration in as many digits as a component needs: slow, and the last resort.

In a chain that takes 10^40 steps to end, the best action may lead by 10^-40 of the values.
"""

import decimal
import inspect
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from .....core.arrays import BoolArray, FloatArray, IntArray
from ...rows import LARGEST_VALUE, Indices, Rows
from ..elimination import TOO_COSTLY, factor_room, factorize, substitute
from ..topological import LAST
from .task import Task

Decimals: TypeAlias = NDArray[Any]

_FIRST_DIGITS = 60
_SPOILT_DIGITS = 12
"""Elimination loses fewer than this, since it never subtracts."""
_PROVEN_DIGITS = 34
_CHEAP_DIGITS = 300
"""Beyond this, multiplying takes longer than Python's own overhead."""
_to_decimals = cast(Callable[[FloatArray], Decimals], np.frompyfunc(Decimal, 1, 1))


class Precise(NamedTuple):
    """An answer, with its error and the rows that are as good as the policy's."""

    values: FloatArray
    policy: Indices
    error: float
    ties: BoolArray


def decimal_optimum(task: Task, model: Rows, gamma: float, budget: float) -> Precise | None:
    """Improve the task's policy, unless that takes more than `budget` products of short numbers.

    `model` is the task's own before it was discounted, which rounded its numbers.
    """
    n = task.n_states
    owners = task.owners
    policy = task.policy.copy()
    # The compiled elimination tells in a moment whether even two rounds are affordable.
    allowance = budget / 2 - task.matrix.nnz
    if factorize(task.component.rows, policy, task.room.factors, allowance) == TOO_COSTLY:
        return None
    factors = factor_room(n, min(n * (n + 1), int(budget) // 4), object)
    digits = _FIRST_DIGITS
    while True:
        with decimal.localcontext(decimal.Context(digits, Emin=-(10**9), Emax=10**9)):
            rows, sizes = _exact_rows(task, model, gamma)
            price = 1 + (digits / _CHEAP_DIGITS) ** 2
            while True:
                work = inspect.unwrap(factorize)(rows, policy, factors, budget / price)
                if work < 0:
                    task.refuse_cycles(np.isin(np.arange(len(owners)), policy), rows.rewards > 0)
                    return None
                budget -= price * (work + len(rows.successors))
                values = rows.rewards[policy]
                magnitudes = sizes[policy]
                for rewards in values, magnitudes:
                    inspect.unwrap(substitute)(factors, n, rewards)
                noise = magnitudes.max().scaleb(_SPOILT_DIGITS - digits)
                gains = _advantages(rows, owners, values)
                best = np.maximum.reduceat(gains, task.component.firsts[:n])
                better = np.flatnonzero((gains == best[owners]) & (gains > noise))
                if better.size == 0:
                    break
                policy[owners[better]] = better
            # A row that seems tied may truly gain the noise, at each step of the slowest policy.
            ties = gains >= -noise
            error = 2 * noise * (_longest_episode(rows, owners) if ties.sum() > n else 1)
            wanted = max(np.abs(values).max(), sizes[policy].max()).scaleb(-_PROVEN_DIGITS)
            if error <= wanted:
                rounded = np.clip(values.astype(float), -LARGEST_VALUE, LARGEST_VALUE)
                remainders = (values - _to_decimals(rounded)).astype(float)
                # The two numbers hold 32 digits.
                return Precise(np.c_[rounded, remainders], policy, 1e3 * float(wanted), ties)
            digits += min(3 * digits, (error / wanted).adjusted() + 2)


def _advantages(rows: Rows, owners: IntArray, values: Decimals) -> Decimals:
    sources = np.repeat(np.arange(len(owners)), np.diff(rows.starts))
    gains = rows.rewards - rows.terminations * values[owners]
    rises = values[rows.successors] - values[owners[sources]]
    np.add.at(gains, sources, rows.probabilities * rises)
    return gains


def _longest_episode(rows: Rows, owners: IntArray) -> Decimal:
    """Bound the mean steps of any policy that ends: it has a way out that repeats no state."""
    least = np.full(rows.n_states, Decimal("0.5"))
    np.minimum.at(least, np.repeat(owners, np.diff(rows.starts)), rows.probabilities)
    ends = rows.terminations > 0
    np.minimum.at(least, owners[ends], rows.terminations[ends])
    return Decimal(2 * rows.n_states / least.prod())


def _exact_rows(task: Task, model: Rows, gamma: float) -> tuple[Rows, Decimals]:
    """Copy the component anew without rounding; also return the sizes of its rewards."""
    found = task.problem.found
    answers = task.problem.answers
    origins = task.room.origins
    actions = origins.actions[: task.n_rows]
    stops = origins.stops[: task.n_rows]
    sources = task.members[task.owners] * np.int64(model.n_actions) + actions
    moves = model.matrix()[sources].tocoo()
    discount = _to_decimals(np.array([gamma]))
    chances = discount * _to_decimals(moves.data)
    rewards = _to_decimals(model.rewards[sources])
    sizes = np.abs(rewards)
    ends = _to_decimals(np.where(stops, 1, model.terminations[sources]))
    ends = 1 - discount + discount * ends
    targets = LAST - found.marks[moves.col].astype(np.int64) - task.place
    leaves = (targets < 0) & ~stops[moves.row]
    stays = (targets >= 0) & ~stops[moves.row]
    beyond = moves.col[leaves]
    worths = _to_decimals(answers.values[beyond]) + _to_decimals(answers.remainders[beyond])
    np.add.at(rewards, moves.row[leaves], chances[leaves] * worths)
    np.add.at(sizes, moves.row[leaves], chances[leaves] * np.abs(worths))
    np.add.at(ends, moves.row[leaves], chances[leaves])
    starts = np.searchsorted(moves.row[stays], np.arange(len(sources) + 1)).astype(np.uint32)
    return Rows(
        starts, targets[stays].astype(np.uint32), chances[stays], rewards, ends, task.n_states, 0
    ), sizes
