"""The simulator of finite models: grid worlds, quotients and users' own."""

import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import Space
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.checks import check_count
from .actions import action_index
from .outcomes import Outcomes, Table
from .simulator import Simulator, States

if TYPE_CHECKING:
    from .models.mdp import TabularMDP


class TabularEnv(Simulator):
    """A Gymnasium environment that samples from `mdp`, with no time limit of its own.

    Episodes start as `mdp.start` says, or in any state if it is None, or in the one given by
    `reset(options={"state": s})`. A step pays its pair's expected reward, and a step that
    terminates keeps the observation. An action that a state does not offer acts like the first
    that it does, which changes no optimal value; such a model puts `action_mask` in `info`.

    >>> from eigenrl import TabularMDP
    >>> env = TabularEnv(TabularMDP.from_arrays([[[0.0]]], [[2.0]], [[1.0]]))
    >>> env.reset(seed=0), env.step(0)
    ((0, {}), (0, 2.0, True, False, {}))
    """

    _masks: BoolArray | None = None

    def __init__(self, mdp: "TabularMDP", render_mode: str | None = None) -> None:
        if not hasattr(mdp, "terminations"):
            raise TypeError(
                f"TabularEnv takes a TabularMDP, not {type(mdp).__name__}; make one with "
                "TabularMDP.from_arrays or TabularMDP.from_env"
            )
        super().__init__(render_mode)
        start = np.full(mdp.n_states, 1 / mdp.n_states) if mdp.start is None else mdp.start
        firsts = _first(mdp.observation_space), _first(mdp.action_space)
        self._simulate(Outcomes.from_mdp(mdp), start, *firsts)
        self.mdp = mdp
        if not (offered := np.isfinite(mdp.rewards)).all():
            self._masks = offered

    def _simulate(
        self, outcomes: Outcomes, start: FloatArray, first_state: int = 0, first_action: int = 0
    ) -> None:
        self.observation_space = Discrete(outcomes.n_states, start=first_state)
        self.action_space = Discrete(outcomes.n_actions, start=first_action)
        self._start_from(start)
        self.s: int | None = None
        self._outcomes = outcomes
        self._first_state = first_state
        self._first_action = first_action

    def _start_from(self, start: FloatArray) -> None:
        self._start = start.view()
        self._start.flags.writeable = False
        self._starts = np.flatnonzero(start)
        self._start_bounds = np.cumsum(start[self._starts])[:-1]

    @property
    def initial_state_distrib(self) -> FloatArray:
        """The probability of starting in each state. Assign a new array to change it."""
        return self._start

    @initial_state_distrib.setter
    def initial_state_distrib(self, start: ArrayLike) -> None:
        from .models.canonical import start_distribution

        self._start_from(start_distribution(start, self._outcomes.n_states))
        self.mdp = copy.copy(self.mdp)
        self.mdp.start = self._start

    @cached_property
    def mdp(self) -> "TabularMDP":
        """The model, built when first read."""
        return self._outcomes.to_mdp(self.initial_state_distrib)

    @cached_property
    def P(self) -> Table:
        """`P[s][a]` lists `(probability, next, reward, terminated)`; built when first read."""
        return self._outcomes.to_table(self._first_state, self._first_action)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Start an episode."""
        super().reset(seed=seed)
        if options and "state" in options:
            state = check_count("state", options["state"], self._first_state) - self._first_state
            if state >= self._outcomes.n_states:
                raise ValueError(f"state {options['state']} is outside {self.observation_space}")
        else:
            state = self.start_many(1, self.np_random).item()
        self.s = state
        return state + self._first_state, self._info(state)

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Take `action`."""
        if self.s is None:
            raise ResetNeeded("call reset before step")
        table = self._outcomes
        pair = self.s * table.n_actions + action_index(action, self._first_action, table.n_actions)
        drawn = table.draw(pair, self.np_random)
        self.s = state = table.successors.item(drawn)
        reward = table.rewards.item(drawn)
        terminated = table.terminated.item(drawn)
        return state + self._first_state, reward, terminated, False, self._info(state)

    def render(self) -> Any:
        """Render the current state in `render_mode`."""
        return self.picture(self.s)

    def start_many(self, n: int, rng: np.random.Generator) -> States:
        """Draw `n` start states."""
        return self._starts[self._start_bounds.searchsorted(rng.random(n), side="right")]

    def step_many(
        self, states: States, actions: IntArray, rng: np.random.Generator
    ) -> tuple[States, FloatArray, BoolArray]:
        """Step a batch of states.

        Args:
            states: (batch,) numbers of states.
            actions: one for each, counted from 0.
            rng: draws the outcomes.
        """
        table = self._outcomes
        drawn = table.draw_many(states * table.n_actions + actions, rng)
        successors = table.successors.take(drawn).astype(np.int64)
        return successors, table.rewards.take(drawn), table.terminated.take(drawn)

    def observe_many(self, states: States) -> IntArray:
        """Return the observations of a batch of states."""
        return states + self._first_state

    def _info(self, state: int) -> dict[str, Any]:
        return {} if self._masks is None else {"action_mask": self._masks[state].astype(np.int8)}


def _first(space: Space[Any]) -> int:
    return int(space.start) if isinstance(space, Discrete) else 0
