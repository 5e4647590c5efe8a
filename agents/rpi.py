"""The two agents."""

from typing import Any

from ..bases.graphs.builders import StateGraph, TransitionGraph
from ..bases.graphs.neighbor_graphs import PrunedNeighborGraph
from ..bases.kinds import as_basis
from ..bases.laplacian_basis import LaplacianBasis
from ..bases.protocol import Basis, NotFittedError, is_fitted
from ..bases.solver.eigenpairs import laplacian_eigenpairs
from ..core.archive import State
from ..core.arrays import FloatArray
from ..core.checks import check_fraction
from ..core.spaces import ObservationCodec
from .agent import Agent
from .automatic import AutomaticRecipe
from .given import MixedSampling, OptimisticSampling, RandomSampling
from .recipe import Recipe, Task

_RECIPES = ("auto", "paper")


class RPI(Agent):
    """Representation Policy Iteration: action values in a basis built from the agent's rollouts.

    Args:
        env: an environment with `Discrete` actions, or its id.
        basis: with None, the agent chooses the graph and the number of eigenvectors of its
            directed Laplacian. A basis that you give is copied, fitted to the experience and
            solved by LSPI.
        gamma: the discount, below 1.
        seed: fixes the agent's choices and the environment's.
        recipe: "auto" explores with purpose. "paper" is Johns and Mahadevan's procedure: random
            actions, their graph, and LSPI with the ridge of `paper_ridge`.

    >>> agent = RPI("CliffWalking-v1").learn(1_000)
    >>> round(float(agent.q_values(35).max()), 6)  # One step from the goal.
    -1.0
    """

    def __init__(
        self,
        env: Any,
        basis: Any = None,
        gamma: float = 0.99,
        seed: int | None = 0,
        *,
        recipe: str = "auto",
    ) -> None:
        super().__init__(env, gamma, seed)
        if recipe not in _RECIPES:
            raise ValueError(f"recipe must be one of {_RECIPES}, not {recipe!r}")
        self.recipe = recipe
        self._given = None if basis is None else as_basis(basis, self.observation_space)

    def spectrum(self, graph: StateGraph, k: int, normalized: Any) -> tuple[FloatArray, FloatArray]:
        """Return the eigenpairs that the default recipe builds on. Override it to try others."""
        return laplacian_eigenpairs(graph.weights, k, "directed", normalized)

    def _new_recipe(self) -> Recipe:
        if self.recipe == "paper":
            basis = _paper_basis(self._task) if self._given is None else self._given
            return RandomSampling(self._task, basis, True, paper_ridge(self._task.codec))
        if self._given is None:
            return AutomaticRecipe(self._task, self.spectrum)
        return _lspi_recipe(self._task, self._given, True, None)

    def _settings(self) -> State:
        return {"basis": self._given, "recipe": self.recipe}


class LSPI(Agent):
    """Least-squares policy iteration on a fixed basis.

    Args:
        env: an environment with `Discrete` actions, or its id.
        basis: a fitted basis, or an (n_states, n_features) table. Each action gets its own copy
            of the features. An unfitted hand-made basis is laid over the experience.
        gamma: the discount, below 1.
        seed: fixes the agent's choices and the environment's.
        ridge: a share of the features' mean square that is added to the diagonal. With None it is
            0 if the iteration then settles, and otherwise 0.1.
    """

    def __init__(
        self,
        env: Any,
        basis: Any,
        gamma: float = 0.99,
        seed: int | None = 0,
        *,
        ridge: float | None = None,
    ) -> None:
        super().__init__(env, gamma, seed)
        self.ridge = None if ridge is None else check_fraction("ridge", ridge)
        self._given = as_basis(basis, self.observation_space)
        if isinstance(basis, LaplacianBasis) and not is_fitted(basis):
            raise NotFittedError(
                "LSPI keeps its basis fixed, and this LaplacianBasis is not fitted; call its fit "
                "first, or pass it to RPI, which fits it"
            )

    def _new_recipe(self) -> Recipe:
        return _lspi_recipe(self._task, self._given, False, self.ridge)

    def _settings(self) -> State:
        return {"basis": self._given, "ridge": self.ridge}


def _lspi_recipe(task: Task, basis: Basis, refit: bool, ridge: float | None) -> Recipe:
    sampling = OptimisticSampling if task.codec.discrete else MixedSampling
    return sampling(task, basis, refit, ridge)


def paper_ridge(codec: ObservationCodec) -> float:
    """Return the ridge of the paper's recipe. The paper names none, but LSPI cycles without."""
    return 0.05 if codec.discrete else 0.02


def _paper_basis(task: Task) -> Basis:
    """Return the paper's graph and basis size; a small space gets a feature for two states."""
    if task.codec.n_states is None:
        return LaplacianBasis(8, graph=PrunedNeighborGraph())
    return LaplacianBasis(min(50, -(-task.codec.n_states // 2)), graph=TransitionGraph("seen"))
