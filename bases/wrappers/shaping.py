"""Reward shaping by spectral distance to a goal."""

import math
from typing import Any, Literal, SupportsFloat

import gymnasium as gym
import numpy as np

from ...core.arrays import FloatArray
from ...core.checks import check_fraction, check_positive
from ...core.spaces import ObservationCodec
from ..extensions.vertices import Extension, Lookup, NeighborMean
from ..graphs.distances import commute_weights, eccentricity, resolvent_distances
from ..laplacian_basis import LaplacianBasis
from ..protocol import Basis
from .specs import BasisWrapper


class LaplacianShaping(BasisWrapper):
    """Adds γΦ(s′) − Φ(s) to each reward, where −Φ is the spectral distance to `goal`.

    Φ counts as 0 after a termination, so the optimal policies for the discount `gamma` stay as
    they were. `info["unshaped_reward"]` holds the environment's own reward.

    Args:
        env: an environment or its id.
        basis: a fitted basis. Unless it is a `LaplacianBasis`, −Φ is `scale` times the Euclidean
            distance between features.
        goal: an observation.
        gamma: the agent's discount.
        scale: about what a step towards the goal earns.
        distance: "resolvent" takes in every eigenpair of the basis's graph, and has no local
            minimum. "commute" uses the basis's own features alone.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any] | str,
        basis: Basis,
        goal: Any,
        gamma: float,
        scale: float = 1.0,
        distance: Literal["resolvent", "commute"] = "resolvent",
    ) -> None:
        self.gamma = check_fraction("gamma", gamma)
        self.scale = check_positive("scale", scale)
        if distance not in ("resolvent", "commute"):
            raise ValueError(f"distance must be 'resolvent' or 'commute', not {distance!r}")
        super().__init__(env, basis, goal=goal, gamma=gamma, scale=scale, distance=distance)
        row = ObservationCodec(self._reader.codec.space, "goal").row(goal)
        self._table: FloatArray | None = None
        self._weights: FloatArray | float = 1.0
        if isinstance(self.basis, LaplacianBasis):
            graph = self.basis.graph_
            self._extension = graph.extension
            vertex = _goal_vertex(graph.extension, row)
            self._weights = float(eccentricity(graph.weights, vertex)) ** 2
            if not self._weights:
                raise ValueError(
                    f"no edge of the basis's graph meets the goal {goal}; fit the basis on "
                    "rollouts that reach it"
                )
            if distance == "resolvent":
                self._table = resolvent_distances(graph.weights, vertex)[:, None]
            else:
                place = self._reader.one(goal)
                self._weights *= commute_weights(graph.weights, self.basis.features_, place)
        self._goal = self._embed(goal)
        self._potential = 0.0

    def _embed(self, observation: Any) -> FloatArray:
        if self._table is None:
            return self._reader.one(observation)
        return self._extension.interpolate(self._table, self._reader.codec.row(observation)[None])

    def potential(self, observation: Any) -> float:
        """Return Φ of one observation."""
        squares = (self._embed(observation) - self._goal) ** 2 * self._weights
        return -self.scale * math.sqrt(squares.sum())

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._potential = self.potential(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Take a step, and shape its reward."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        before = self._potential
        self._potential = 0.0 if terminated else self.potential(observation)
        shaped = float(reward) + self.gamma * self._potential - before
        return observation, shaped, terminated, truncated, {**info, "unshaped_reward": reward}


def _goal_vertex(extension: Extension, row: FloatArray) -> int:
    if isinstance(extension, NeighborMean):
        return int(extension.nearest(row[None])[0, 0])
    if not isinstance(extension, Lookup):
        return int(np.square(extension.states - row).sum(axis=1).argmin())
    if (vertex := int(extension.vertices(row[None])[0])) < 0:
        raise ValueError(f"the basis never saw the goal {row.tolist()}; fit it on rollouts that do")
    return vertex
