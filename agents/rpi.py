"""`RPI`, which builds its basis, and `LSPI`, which is given one."""

import copy
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..bases.graphs.builders import TransitionGraph
from ..bases.graphs.neighbor_graphs import PrunedNeighborGraph
from ..bases.laplacian_basis import LaplacianBasis
from ..bases.protocol import Basis, NotFittedError, is_fitted
from ..core.archive import State
from ..core.arrays import FloatArray
from ..core.checks import check_count, check_finite, check_fraction
from ..core.spaces import ObservationCodec
from .agent import Agent
from .goals.desired import DesiredGoals
from .goals.options import Option, eigenoptions
from .goals.reaching import GoalPolicy
from .goals.targets import as_goal
from .lspi import distinct_edges, lspi_weights, with_pessimism
from .planning.plan import Plan, shows_a_preference
from .policies import RewardPolicy
from .values import LinearQ, as_observations, features_of

_SLACK = 0.05  # Of the largest reward: the error that LSPI's values may have in each step.


class _LeastSquares(Agent):
    """An agent that can run LSPI in a basis that it is given."""

    def _lspi(self, basis: Basis, refit: bool, ridge: float | None) -> LinearQ:
        task = self._task
        if refit or not is_fitted(basis):
            basis = copy.deepcopy(basis)
            basis.fit(self.data)
        states, edges = distinct_edges(task.experience.steps, task.codec)
        if self.recipe != "paper":
            edges = with_pessimism(edges, task.actions.width, task.gamma)
        features = features_of(basis, task.codec, states)
        weights = lspi_weights(features, edges, task.actions.width, task.gamma, ridge)
        values = LinearQ(basis, weights, task.codec)
        if not self._from_log or self.recipe == "paper":
            return values
        plan, rewards = self._current_plan(), task.experience.steps.rewards
        # No policy earns more than the best reward for ever, so values above that have diverged.
        most = (max(rewards.max(), 0) + _SLACK * np.abs(rewards).max()) / (1 - task.gamma)
        if (features @ weights).max(axis=1).mean() <= most and plan.vouches_for(values):
            return values
        warnings.warn(
            "the log does not show that LSPI's result in this basis is as good as the logged "
            "policy, so the agent uses RPI's own basis; recipe='paper' keeps LSPI's",
            stacklevel=5,
        )
        return plan.values()


class RPI(_LeastSquares):
    """Representation Policy Iteration: values in a basis built from the agent's own rollouts.

    Args:
        env: an environment with `Discrete`, `Box`, `MultiDiscrete` or `MultiBinary` actions, or
            its id.
        basis: with None, the agent builds the graph and the basis. A basis that you give is
            copied, fitted to the experience and solved by LSPI.
        gamma: the discount, below 1.
        seed: fixes the agent's choices and the environment's.
        recipe: "auto" explores with purpose. "paper" is Johns and Mahadevan's procedure: random
            actions, their graph, and LSPI with the ridge of `paper_ridge`.
        actions: a list of the only actions to use.

    >>> agent = RPI("CliffWalking-v1").learn(1_000)
    >>> round(float(agent.q_values(35).max()), 6)  # One step from the goal.
    -1.0
    >>> agent.steps_to(0, [36]).round(3).tolist()  # From the start, up the left edge.
    [3.0]
    """

    def __init__(
        self,
        env: Any,
        basis: Any = None,
        gamma: float = 0.99,
        seed: int | None = 0,
        *,
        recipe: str = "auto",
        actions: ArrayLike | None = None,
    ) -> None:
        super().__init__(env, basis, gamma, seed, recipe, actions)
        self._desired: DesiredGoals | None = None

    def for_goal(self, goal: Any, radius: float | None = None) -> GoalPolicy:
        """Return a policy that goes to the observation `goal`, taking no further step.

        Args:
            goal: an observation; in a goal environment, a `desired_goal` will do.
            radius: how near counts as there, in the observation's own units. By default the policy
                heads for the very point.
        """
        policy = self._goal_policy(goal, radius)
        if not policy.is_known:
            raise ValueError(
                f"the goal {goal} cannot be reached as far as is known, since no step came near "
                "it; learn for longer, or give a radius"
            )
        return policy

    def steps_to(self, goal: Any, observations: Any, radius: float | None = None) -> FloatArray:
        """Return the mean steps to `goal` of the best policy's runs that arrive; inf if none can.

        Args:
            goal: as in `for_goal`.
            observations: a batch of starts, or one.
            radius: as in `for_goal`.
        """
        rows, single = self._rows(observations)
        steps = self._goal_policy(goal, radius).steps(rows)
        return np.asarray(steps[0]) if single else steps

    def for_reward(
        self, reward: Callable[[Any], ArrayLike], gamma: float | None = None
    ) -> RewardPolicy:
        """Return the best policy for another reward, taking no further step.

        Args:
            reward: gives a batch of observations the rewards for arriving at them.
            gamma: the discount, below 1; by default the agent's.
        """
        codec = self._task.codec
        discount = self.gamma if gamma is None else check_fraction("gamma", gamma, allow_one=False)

        def checked(rows: FloatArray) -> FloatArray:
            rewards = check_finite("reward", reward(as_observations(codec, rows.copy())))
            if rewards.shape != (len(rows),):
                raise ValueError(
                    f"reward gave shape {rewards.shape} for {len(rows)} observations, not "
                    f"({len(rows)},); it takes a whole batch"
                )
            return rewards

        with self._working():
            values = self._fresh_plan().for_reward(checked, discount)
        return RewardPolicy(self._task, self._noise, values)

    def options(self, k: int) -> list[Option]:
        """Return `k` eigenoptions: up and down the smoothest eigenvectors that vary."""
        return eigenoptions(self._task, self._noise, check_count("k", k), self._fresh_plan())

    def _solve(self) -> LinearQ:
        codec = self._task.codec
        self._desired = None
        if self.recipe == "paper":
            basis = _paper_basis(codec) if self._given is None else self._given
            return self._lspi(basis, refit=True, ridge=paper_ridge(codec))
        if self._given is not None:
            return self._lspi(self._given, refit=True, ridge=None)
        plan = self._current_plan()
        if not shows_a_preference(self._task.steps()):
            _ = plan.map  # With nothing to earn, goals come next, and the first should be quick.
        return plan.values()

    def _fresh_plan(self) -> Plan:
        self._refresh()
        return self._current_plan()

    def _goal_policy(self, goal: Any, radius: float | None) -> GoalPolicy:
        target = as_goal(self._task, goal, radius)
        return GoalPolicy(self._task, self._noise, self._fresh_plan().map, target)

    def _desired_goals(self) -> DesiredGoals | None:
        """Return the policy for a goal environment, if this is one and there is experience."""
        task = self._task
        if not (task.goal and len(task.experience)):
            return None
        graph = self._fresh_plan().map
        self._desired = self._desired or DesiredGoals(task, self._noise, graph, task.goal)
        return self._desired

    def _outputs(self, rows: FloatArray) -> FloatArray:
        desired = self._desired_goals()
        return desired.outputs(rows) if desired else super()._outputs(rows)

    def _action_values(self, rows: FloatArray) -> FloatArray:
        desired = self._desired_goals()
        return desired.q_values(rows) if desired else super()._outputs(rows)


class LSPI(_LeastSquares):
    """Least-squares policy iteration on a fixed basis.

    Args:
        env: an environment with a finite set of actions, or its id.
        basis: a fitted basis, or an (n_states, n_features) table. Each action gets its own copy
            of the features. An unfitted hand-made basis is laid over the experience.
        gamma: the discount, below 1.
        seed: fixes the agent's choices and the environment's.
        ridge: a share of the features' mean square that is added to the diagonal. With None it is
            the least of 0, 0.01 and 0.1 at which the iteration settles.
        recipe: "paper" takes random actions, and keeps LSPI's policy whatever a log shows of it.
        actions: a list of the only actions to use.
    """

    def __init__(
        self,
        env: Any,
        basis: Any,
        gamma: float = 0.99,
        seed: int | None = 0,
        *,
        ridge: float | None = None,
        recipe: str = "auto",
        actions: ArrayLike | None = None,
    ) -> None:
        if basis is None:
            raise TypeError("LSPI needs a basis; RPI builds its own")
        super().__init__(env, basis, gamma, seed, recipe, actions)
        self.ridge = None if ridge is None else check_fraction("ridge", ridge)
        if isinstance(basis, LaplacianBasis) and not is_fitted(basis):
            raise NotFittedError(
                "LSPI keeps its basis fixed, and this LaplacianBasis is not fitted; call its fit "
                "first, or pass it to RPI, which fits it"
            )

    def _solve(self) -> LinearQ:
        assert self._given is not None
        return self._lspi(self._given, refit=False, ridge=self.ridge)

    def _settings(self) -> State:
        return {**super()._settings(), "ridge": self.ridge}


def paper_ridge(codec: ObservationCodec) -> float:
    """Return the ridge of the paper's recipe. The paper names none, but LSPI cycles without."""
    return 0.05 if codec.discrete else 0.02


def _paper_basis(codec: ObservationCodec) -> Basis:
    """Return the paper's graph and basis size; a small space gets a feature for two states."""
    if codec.n_states is None:
        return LaplacianBasis(8, graph=PrunedNeighborGraph())
    return LaplacianBasis(min(50, -(-codec.n_states // 2)), graph=TransitionGraph("seen"))
