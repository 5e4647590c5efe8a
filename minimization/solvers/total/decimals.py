"""Policy iteration in as many digits as a component needs: slow, and the last resort.

In a chain that takes 10^40 steps to end, the best action may lead by 10^-40 of the values.
"""

import decimal
import inspect
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from ....core.arrays import FloatArray
from ....envs.models.kernels import Indices
from ..precision import LARGEST_VALUE, too_large
from ..rows import Rows
from .cancelling import refuse_cycles
from .component import Component, Estimate
from .elimination import TOO_COSTLY, factorize, substitute
from .ending import prefer_ending
from .topological import Problem

Decimals: TypeAlias = NDArray[Any]

_FIRST_DIGITS = 60
_SPOILT_DIGITS = 12
"""Elimination loses fewer than this, since it never subtracts."""
_PROVEN_DIGITS = 34
_CHEAP_DIGITS = 300
"""Beyond this, multiplying takes longer than Python's own overhead."""
_to_decimals = cast(Callable[[FloatArray], Decimals], np.frompyfunc(Decimal, 1, 1))


def solve_in_decimals(
    problem: Problem,
    component: Component,
    estimate: Estimate,
    model: Rows,
    gamma: float,
    budget: float,
) -> float:
    """Improve the estimate and return its error; infinity after `budget` short products.

    `model` is the problem's own before it was discounted, which rounded its numbers.
    """
    owners = component.graph.owners
    policy = estimate.policy.copy()
    # The compiled elimination tells in a moment whether even two rounds are affordable.
    allowance = max(budget / 2 - len(component.rows.successors), 0.0)
    if factorize(component.rows, policy, allowance)[1] == TOO_COSTLY:
        return np.inf
    digits = _FIRST_DIGITS
    while True:
        with decimal.localcontext(decimal.Context(digits, Emin=-(10**9), Emax=10**9)):
            rows, sizes = _exact_rows(problem, component, model, gamma)
            price = 1 + (digits / _CHEAP_DIGITS) ** 2
            while True:
                factors, work = inspect.unwrap(factorize)(rows, policy, max(budget / price, 0))
                if work < 0:
                    taken = np.isin(np.arange(len(owners)), policy)
                    refuse_cycles(component, taken, rows.rewards > 0)
                    return np.inf
                budget -= price * (work + len(rows.successors))
                values = rows.rewards[policy]
                magnitudes = sizes[policy]
                for rewards in values, magnitudes:
                    inspect.unwrap(substitute)(factors, rewards)
                noise = magnitudes.max().scaleb(_SPOILT_DIGITS - digits)
                gains = _advantages(rows, owners, values)
                best = np.maximum.reduceat(gains, component.firsts[:-1])
                better = np.flatnonzero((gains == best[owners]) & (gains > noise))
                if better.size == 0:
                    break
                policy[owners[better]] = better
            # A row that seems tied may truly gain the noise, at each step of the slowest policy.
            ties = gains >= -noise
            error = 2 * noise * (_longest_episode(rows, owners) if ties.sum() > len(policy) else 1)
            wanted = max(np.abs(values).max(), sizes[policy].max()).scaleb(-_PROVEN_DIGITS)
            if error <= wanted:
                break
            digits += min(3 * digits, (error / wanted).adjusted() + 2)
    rounded = values.astype(float)
    if not np.abs(rounded).max() < LARGEST_VALUE:
        raise too_large()
    estimate.values[:] = np.c_[rounded, (values - _to_decimals(rounded)).astype(float)]
    estimate.policy[:] = policy
    component.graph.allowed[:] = ties
    prefer_ending(component, estimate)
    return 1e3 * float(wanted)  # The two numbers hold 32 digits.


def _advantages(rows: Rows, owners: Indices, values: Decimals) -> Decimals:
    sources = np.repeat(np.arange(len(owners)), np.diff(rows.starts))
    gains = rows.rewards - rows.terminations * values[owners]
    rises = values[rows.successors] - values[owners[sources]]
    np.add.at(gains, sources, rows.probabilities * rises)
    return gains


def _longest_episode(rows: Rows, owners: Indices) -> Decimal:
    """Bound the mean steps of any policy that ends: it has a way out that repeats no state."""
    least = np.full(rows.n_states, Decimal("0.5"))
    np.minimum.at(least, np.repeat(owners, np.diff(rows.starts)), rows.probabilities)
    ends = rows.terminations > 0
    np.minimum.at(least, owners[ends], rows.terminations[ends])
    return Decimal(2 * rows.n_states / least.prod())


def _exact_rows(
    problem: Problem, component: Component, model: Rows, gamma: float
) -> tuple[Rows, Decimals]:
    """Copy the component anew without rounding; also return the sizes of its rewards."""
    members = component.members
    stops = component.stops
    sources = members[component.graph.owners] * np.int64(model.n_actions) + component.actions
    moves = model.matrix()[sources].tocoo()
    discount = _to_decimals(np.array([gamma]))
    chances = discount * _to_decimals(moves.data)
    rewards = _to_decimals(model.rewards[sources])
    sizes = np.abs(rewards)
    ends = _to_decimals(np.where(stops, 1, model.terminations[sources]))
    ends = 1 - discount + discount * ends
    targets = problem.found.places[moves.col] - np.int64(problem.found.places[members[0]])
    leaves = (targets < 0) & ~stops[moves.row]
    stays = (targets >= 0) & ~stops[moves.row]
    worths = _to_decimals(problem.answers.values[moves.col[leaves]]).sum(axis=1)
    np.add.at(rewards, moves.row[leaves], chances[leaves] * worths)
    np.add.at(sizes, moves.row[leaves], chances[leaves] * np.abs(worths))
    np.add.at(ends, moves.row[leaves], chances[leaves])
    starts = np.searchsorted(moves.row[stays], np.arange(len(sources) + 1)).astype(np.uint32)
    successors = targets[stays].astype(np.uint32)
    return Rows(starts, successors, chances[stays], rewards, ends, len(members), 0), sizes
