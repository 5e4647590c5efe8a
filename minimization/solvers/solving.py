"""Optimal policies of tabular models, and the exact values of any policy."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete

from ...core.arrays import FloatArray, IntArray
from ...core.checks import check_fraction
from ...core.spaces import ObservationCodec
from ...envs.models.mdp import Model, as_mdp
from .discounted import discounted_optimum
from .evaluation import evaluate
from .krylov import Krylov
from .policies import policy_chain
from .rows import model_rows


@dataclass(frozen=True, eq=False)
class Solution:
    """The optimal values and an optimal policy of a model.

    Attributes:
        values: `(n,)` values of the states.
        policy: `(n,)` actions, numbered from 0.
        error_bound: no value is further than this from the optimal one.
    """

    values: FloatArray
    policy: IntArray
    error_bound: float
    observation_space: gym.Space[Any] = field(repr=False)
    action_space: "Discrete[Any]" = field(repr=False)

    @cached_property
    def _codec(self) -> ObservationCodec:
        return ObservationCodec(self.observation_space)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        """Return `(action, None)` for one observation or a batch, as Stable-Baselines3 does."""
        codec = self._codec
        single = codec.is_single(observation)
        states = codec.keys(codec.row(observation)[None] if single else codec.rows(observation))
        actions = self.policy[states] + self.action_space.start
        return (actions[0] if single else actions), None


def solve(mdp_or_env: Model, gamma: float, tolerance: float = 1e-6) -> Solution:
    """Return the optimal values, within `tolerance`, and a policy that loses no more than that.

    With `gamma` = 1 the values are total rewards, exact up to rounding, and the policy ends its
    episodes wherever an optimal policy can. Values that are not finite raise `ValueError`.

    >>> round(float(solve("CliffWalking-v1", gamma=1).values[36]), 6)
    -13.0
    """
    gamma = check_fraction("gamma", gamma)
    if not (isinstance(tolerance, Real) and 0 < tolerance < np.inf):
        raise ValueError(f"tolerance must be a positive number, not {tolerance!r}")
    mdp = as_mdp(mdp_or_env)
    if gamma < 1:
        values, actions, error = discounted_optimum(model_rows(mdp), gamma, float(tolerance))
    else:
        from .undiscounted import undiscounted_optimum

        values, actions, error = undiscounted_optimum(model_rows(mdp))
    if error > tolerance:
        warnings.warn(
            f"values as large as {np.abs(values).max():.3g} could be found only to within "
            f"{error:.3g}, not {tolerance:g}",
            RuntimeWarning,
            stacklevel=2,
        )
    return Solution(values, actions, error, mdp.observation_space, mdp.action_space)


def policy_values(mdp_or_env: Model, policy: Any, gamma: float) -> FloatArray:
    """Return the `(n,)` values of `policy`, exact up to rounding.

    `policy` is `(n,)` actions numbered from 0, `(n, A)` probabilities, or anything with
    Stable-Baselines3's `predict`. With `gamma` = 1, a policy that collects reward for ever raises
    `ValueError`; one that loops at no reward is worth 0 there.
    """
    gamma = check_fraction("gamma", gamma)
    chain = policy_chain(as_mdp(mdp_or_env), policy)
    if gamma == 1:
        from .undiscounted import ending_chain

        chain = ending_chain(chain)
    values = np.zeros(chain.n_states)
    evaluate(chain, gamma, np.arange(chain.n_states, dtype=np.uint32), values, Krylov(chain))
    return values
