"""Optimal policies of tabular models, and the exact values of any policy."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.checks import check_count, check_fraction
from ...envs.models.mdp import Model, TabularMDP, as_mdp
from .horizon import horizon_optimum
from .planning import optimum
from .policies import policy_chain
from .rows import model_rows
from .solution import AverageSolution, Optimum, Solution
from .total.attempts import SMALL
from .total.optimum import total_optimum

_POLICY_ERROR = 1e-7
_POLICY_SHARE = 1e-12
_STEP_SHARE = 1e-14
"""A policy's values are proven to that error, and to a share of the most that they could be: the
first, or the second for each step of the horizon, which is what rounding leaves."""


def solve(
    mdp_or_env: Model, gamma: float, tolerance: float = 1e-6, *, horizon: int | None = None
) -> Solution:
    """Return the optimal values, within `tolerance`, and a policy that loses no more than that.

    With `gamma` = 1 the values are total rewards, exact up to rounding, and the policy ends its
    episodes wherever an optimal policy can. Values that are not finite raise `ValueError`.

    >>> round(float(solve("CliffWalking-v1", gamma=1).values[36]), 6)
    -13.0

    Args:
        mdp_or_env: a `TabularMDP`, an environment with a table, or the id of one.
        gamma: the discount, from 0 to 1.
        tolerance: the greatest error in any value. If the values are too large for double precision
            to be that close, it warns, and `error_bound` says how close they are.
        horizon: if given, episodes end after this many steps, and values and policy have a row for
            each. Row 0 has all the steps to go.
    """
    mdp = as_mdp(mdp_or_env)
    found = checked_optimum(mdp, gamma, tolerance, horizon)
    if found.error > tolerance:
        warnings.warn(
            f"values as large as {np.abs(found.values).max():.3g} could be found only to within "
            f"{found.error:.3g}, not {tolerance:g}",
            RuntimeWarning,
            stacklevel=2,
        )
    return Solution(*found, mdp, float(gamma))


def checked_optimum(
    mdp: TabularMDP, gamma: float, tolerance: float, horizon: int | None, uncertainty: float = 0.0
) -> Optimum:
    """Check the arguments of `solve`, and run the solver that they call for."""
    gamma = check_fraction("gamma", gamma)
    if not (isinstance(tolerance, Real) and 0 < tolerance < np.inf):
        raise ValueError(f"tolerance must be a positive number, not {tolerance!r}")
    if horizon is None:
        return optimum(model_rows(mdp), gamma, float(tolerance), uncertainty)
    return horizon_optimum(model_rows(mdp), gamma, check_count("horizon", horizon), uncertainty)


def solve_average(mdp_or_env: Model) -> AverageSolution:
    """Return the best reward per step in the long run, its bias, and a policy that earns it.

    The model may be periodic, or have several closed classes with different gains. An episode that
    has ended earns nothing for ever.

    >>> from eigenrl import TabularMDP
    >>> cycle = TabularMDP.from_arrays([[[0, 1]], [[1, 0]]], [[3], [1]])
    >>> solution = solve_average(cycle)
    >>> solution.gain, solution.bias
    (array([2., 2.]), array([ 0.5, -0.5]))
    """
    from .average.optimum import average_optimum

    mdp = as_mdp(mdp_or_env)
    return AverageSolution(*average_optimum(model_rows(mdp)), mdp)


def policy_values(mdp_or_env: Model, policy: Any, gamma: float) -> FloatArray:
    """Return the `(n,)` values of `policy`, exact up to rounding however long its episodes last.

    With `gamma` = 1, a policy that collects reward for ever raises `ValueError`; one that loops at
    no reward is worth 0 there.

    Args:
        mdp_or_env: a `TabularMDP`, an environment with a table, or the id of one.
        policy: `(n,)` actions numbered from 0, `(n, A)` probabilities, or anything with
            Stable-Baselines3's `predict`.
        gamma: the discount, from 0 to 1.
    """
    gamma = check_fraction("gamma", gamma)
    chain = policy_chain(as_mdp(mdp_or_env), policy)
    # Elimination, which small models get, gives even their smallest values all their digits.
    if gamma == 1 or chain.n_states <= SMALL:
        return total_optimum(chain, gamma, _POLICY_ERROR).values
    most = float(np.abs(chain.rewards).max()) / (1 - gamma)
    share = max(_POLICY_SHARE, _STEP_SHARE / (1 - gamma))
    # Given a start, the solver skips an ordering that pays only where actions must be chosen.
    start = np.zeros(chain.n_states)
    return optimum(chain, gamma, min(_POLICY_ERROR, share * most), start=start).values
