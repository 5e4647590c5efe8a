"""Breadth-first search over orbits: symmetry reduction on the fly (Ip and Dill, 1996)."""

import math
import sys
from array import array
from collections.abc import Callable, Mapping

import numpy as np

from ...core.checks import check_memory
from ...core.progress import progress
from ...envs.models.canonical import compact_matrix
from ...envs.models.mdp import TabularMDP
from .function_model import Effect, FunctionModel

_NOT_OFFERED = Effect(-math.inf, 1.0, ())
_BYTES_PER_NUMBER = 24  # A number is held while exploring, and copied when the model is checked.
_BYTES_PER_ENTRY = 100  # What a dictionary and a list add to the size of a state.
_REMEDY = "declare more positions interchangeable, or bound any value that can grow for ever"


def explore(
    model: FunctionModel,
    check: Callable[[int, Mapping[int, Effect]], None] | None,
    max_states: int,
    progress_bar: bool,
) -> TabularMDP:
    """Return the model on the reachable orbits, with the actions of their representatives."""
    rows = _Rows()
    found = model.representatives
    state_bytes = sys.getsizeof(found[0]) + _BYTES_PER_ENTRY
    with progress("states explored of those found", 1, progress_bar) as advance:
        for orbit, state in enumerate(found):  # The list grows as the loop runs.
            effects = model.effects(state, discover=True)
            if not effects:
                raise ValueError(f"the state {state} offers no action; give it one that terminates")
            if len(found) > max_states:
                raise ValueError(
                    f"more than max_states={max_states:,} distinct states can be reached, such "
                    f"as {found[-1]}; {_REMEDY}, or raise that limit"
                )
            if check:
                check(orbit, effects)
            for action in range(model.n_actions):
                rows.append(effects.get(action, _NOT_OFFERED))
            check_memory("the reachable model", rows.n_bytes + state_bytes * len(found), _REMEDY)
            advance(1, total=len(found))
    return rows.to_mdp(len(found))


class _Rows:
    """The arrays of a model, which grow a row at a time."""

    def __init__(self) -> None:
        self.rewards = array("d")
        self.terminations = array("d")
        self.bounds = array("i", [0])
        self.successors = array("i")
        self.probabilities = array("d")

    @property
    def n_bytes(self) -> int:
        return _BYTES_PER_NUMBER * (2 * len(self.rewards) + len(self.probabilities))

    def append(self, effect: Effect) -> None:
        self.rewards.append(effect.reward)
        self.terminations.append(effect.termination)
        for orbit, probability in effect.successors:
            self.successors.append(orbit)
            self.probabilities.append(probability)
        self.bounds.append(len(self.successors))

    def to_mdp(self, n_states: int) -> TabularMDP:
        parts = np.asarray(self.probabilities), np.asarray(self.successors), np.asarray(self.bounds)
        return TabularMDP(
            compact_matrix(*parts, n_states),
            np.asarray(self.rewards).reshape(n_states, -1),
            np.asarray(self.terminations).reshape(n_states, -1),
            start=np.arange(n_states) == 0,
        )
