"""The working memory for solving components, which one allocation serves for all."""

from typing import NamedTuple

import numpy as np

from ....core.arrays import FloatArray
from ..krylov import Krylov, krylov_room
from ..rows import Indices
from .component import Component, Origins, component_room
from .elimination import Factors, factor_room
from .reachability import Graph, graph_room


class Estimate(NamedTuple):
    """The values and the policy of a component. A policy holds a row for each state."""

    values: FloatArray
    policy: Indices
    slacks: FloatArray
    """The gain that is too small to matter in each state."""
    residuals: FloatArray
    """For the rows of the policy, the rewards whose values are to be found."""
    steps: FloatArray
    """Those values."""
    widths: FloatArray
    """Guesses of the values' errors, in twice the precision like them."""
    spare_values: FloatArray
    spare_policy: Indices


class Room(NamedTuple):
    """All but the component itself."""

    origins: Origins
    graph: Graph
    estimate: Estimate
    factors: Factors
    krylov: Krylov


def make_room(
    n_states: int, n_actions: int, n_outcomes: int, n_entries: int
) -> tuple[Component, Room]:
    """Return room for a component of up to that size, and for factors of `n_entries`."""
    component, origins = component_room(n_states, n_actions, n_outcomes)
    values, widths, spare_values = np.empty((3, n_states, 2))
    policy, spare_policy = np.empty((2, n_states), np.uint32)
    slacks, steps = np.empty((2, n_states))
    residuals = np.empty_like(component.sizes)
    estimate = Estimate(
        values, policy, slacks, residuals, steps, widths, spare_values, spare_policy
    )
    factors = factor_room(n_states, n_entries, np.float64)
    krylov = krylov_room(n_states, n_outcomes)
    return component, Room(origins, graph_room(component, origins), estimate, factors, krylov)
