"""What `RPI` and `LSPI` share: the calls of a Stable-Baselines3 model, around the loop."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from ..bases.graphs.builders import StateGraph
from ..bases.kinds import as_basis
from ..bases.protocol import Basis
from ..core.archive import PathLike, State, open_archive, save_archive
from ..core.arrays import FloatArray
from ..core.checks import check_count, check_fraction
from ..core.saved_spaces import space_from_state, space_to_state
from ..core.seeds import spawn_seeds
from ..core.spaces import ObservationCodec
from ..envs.data.transitions import Transitions, as_transitions
from .actions import FiniteActions, actions_of
from .callbacks.hooks import after_each_step
from .episodes import Player, RandomActor
from .experience import Experience, Steps
from .inputs import NoEnv, as_data, as_steps, single_env
from .loop import Loop
from .planning.plan import Plan, Purpose
from .policies import ValuePolicy
from .saving import basis_to_state, migrate, restore_basis, restore_values
from .task import Task, directed_spectrum, goal_columns
from .values import LinearQ

RECIPES = ("auto", "paper")
# The values are worked out again when they are asked for after the experience has grown this much.
_STALE, _STALE_IN_CALLBACKS = 1.02, 1.2
_EAGER = 0.1  # A call of `learn` that brings this share of the experience ends with a plan.
_thread_pools = cache(ThreadpoolController)


class Agent(ValuePolicy):
    """An agent whose values are linear in a basis.

    Attributes:
        num_timesteps: the steps that `learn` has taken.
        action_labels: what the actions stand for, if a log had words for them; or None.
        history: a dictionary for each plan, with its `steps`, `seconds`, `states`, `model_error`,
            `basis_size` and `expected_return`.
    """

    def __init__(
        self,
        env: Any,
        basis: Any,
        gamma: float,
        seed: int | None,
        recipe: str,
        actions: ArrayLike | None,
    ) -> None:
        if recipe not in RECIPES:
            raise ValueError(f"recipe must be one of {RECIPES}, not {recipe!r}")
        self.env = single_env(env)
        self.observation_space = self.env.observation_space
        self.action_space = self.env.action_space
        self.recipe, self.seed = recipe, seed
        self.gamma = check_fraction("gamma", gamma, allow_one=False)
        self.num_timesteps = 0
        self.action_labels: tuple[Any, ...] | None = None
        self.history: list[dict[str, Any]] = []
        codec = ObservationCodec(self.observation_space)
        choices = actions_of(self.action_space, actions)
        self._given = None if basis is None else as_basis(basis, self.observation_space)
        self._listed = None if actions is None else choices.decode(choices.probes)
        uses_lspi = basis is not None or recipe == "paper"
        if uses_lspi and not isinstance(choices, FiniteActions):
            raise ValueError(
                f"a basis of your choice is solved by LSPI, which needs a finite set of actions, "
                f"not {self.action_space}; list some as actions=, or let RPI choose its basis"
            )
        learning, noise, planning = spawn_seeds(seed, 3)
        experience = Experience(codec.size, choices.probes)
        rng = np.random.default_rng(learning)
        goal = None if uses_lspi else goal_columns(codec.space)
        task = Task(
            codec, choices, self.gamma, rng, planning, experience, self.spectrum, uses_lspi, goal
        )
        super().__init__(task, np.random.default_rng(noise))
        self._player = Player(self.env, task)
        self._owns_env = self.env is not env
        self._loop: Loop | None = None
        self._plan: Plan | None = None
        self._values: LinearQ | None = None
        self._solved_at = 0
        self._stale = _STALE
        self._from_log = False

    @abstractmethod
    def _solve(self) -> LinearQ | None:
        """Return the values for all the experience."""

    def _settings(self) -> State:
        """Return the constructor's arguments beyond `env`."""
        names = {"gamma": self.gamma, "seed": self.seed, "recipe": self.recipe}
        return {**names, "basis": self._given, "actions": self._listed}

    def spectrum(self, graph: StateGraph, k: int, normalized: Any) -> tuple[FloatArray, FloatArray]:
        """Return the eigenpairs that the loop builds on. Override it to try other functions.

        Args:
            graph: the state graph, or the graph of one column.
            k: the number of pairs.
            normalized: as in `laplacian_eigenpairs`.
        """
        return directed_spectrum(graph, k, normalized)

    @classmethod
    def from_data(
        cls, data: Any, gamma: float = 0.99, seed: int | None = 0, **settings: Any
    ) -> Self:
        """Return an agent that has no environment, and has been given `data` by `fit`.

        Args:
            data: `Transitions`, a Minari dataset or a replay buffer.
            gamma: the discount, below 1.
            seed: fixes the result.
            settings: the constructor's other arguments.
        """
        steps = as_transitions(data)
        return cls(NoEnv.of(steps), gamma=gamma, seed=seed, **settings).fit(steps)

    def learn(
        self,
        total_timesteps: int,
        callback: Any = None,
        progress_bar: bool = False,
        *,
        reset_num_timesteps: bool = False,
    ) -> Self:
        """Take more steps in the environment, and return the agent.

        After an interrupt or an error in the environment, the agent keeps every step that it took.

        Args:
            total_timesteps: how many steps to take.
            callback: is called after each step, and stops the learning by returning False. It is a
                function of the agent, a Stable-Baselines3 callback, or a list of these.
            progress_bar: whether to show one.
            reset_num_timesteps: whether `num_timesteps` starts from 0, instead of adding up.
        """
        total = check_count("total_timesteps", total_timesteps, minimum=0)
        if isinstance(self.env, NoEnv):
            raise ValueError("this agent was made without an environment; use load(path, env)")
        if reset_num_timesteps:
            self.num_timesteps = 0
        player, experience = self._player, self._task.experience
        with (
            self._working() as loop,
            after_each_step(self, callback, total, progress_bar) as after_step,
        ):
            actor = RandomActor(self._task) if self.recipe == "paper" else loop
            self._stale = _STALE_IN_CALLBACKS
            self._from_log &= not total
            player.resume(trusting=self._owns_env)
            for _ in range(total):
                step = player.step(actor)
                self.num_timesteps += 1
                if after_step:
                    player.pause()
                    go_on = after_step(step)
                    player.resume(trusting=True)
                    if not go_on:
                        break
            player.pause()
            self._stale = _STALE
            if total >= _EAGER * len(experience):
                self._refresh(always=True)
        return self

    def fit(self, data: Any) -> Self:
        """Add a log to the experience and learn from all of it, taking no step.

        `data` is `Transitions`, a Minari dataset or a replay buffer. The policy keeps to the logged
        behaviour unless the data show a better one. Only `recipe="paper"` takes no such care.
        """
        experience = self._task.experience
        length, was_from_log = len(experience), self._from_log
        log = as_transitions(data)
        labels = self.action_labels or log.action_labels
        if log.action_labels not in (None, labels):
            raise ValueError(
                f"the log's actions stand for {log.action_labels}, but the agent's for {labels}; "
                "read it with action_labels=agent.action_labels"
            )
        experience.extend(as_steps(log, self._task))
        self._player.abandon()
        try:
            self._from_log = True
            self._refresh(always=True)
        except BaseException:
            experience.truncate(length)  # A second attempt must not count the data twice.
            self._from_log, self._plan = was_from_log, None
            raise
        self.action_labels = labels
        return self

    @property
    def basis(self) -> Basis | None:
        """The fitted basis that holds the values. Before any learning, the one given, or None."""
        values = self._refresh()
        return self._given if values is None else values.basis

    @property
    def weights(self) -> FloatArray | None:
        """A copy of the weights, or None before any learning.

        The basis's features times these are `q_values`, or for a `Box` the action before clipping.
        """
        values = self._refresh()
        return None if values is None else values.weights.copy()

    @property
    def data(self) -> Transitions:
        """A copy of every step that `learn` took or `fit` was given."""
        return as_data(self._task.experience.steps, self._task, self.action_labels)

    def save(self, path: PathLike) -> None:
        """Write the agent and its experience to `path`, which is replaced only when whole."""
        with suppress(ValueError):  # Steps that are still too few for the basis are worth keeping.
            self._refresh()
        task, values, settings = self._task, self._values, self._settings()
        if self._given is not None:
            settings["basis"] = {"state": basis_to_state(self._given)}
        state = {
            "class": type(self).__name__,
            "spaces": [space_to_state(space) for space in (task.codec.space, self.action_space)],
            "settings": settings,
            "steps": task.experience.steps._asdict(),
            "num_timesteps": self.num_timesteps,
            "generators": [rng.bit_generator.state for rng in (task.rng, self._noise)],
            "entropy": task.entropy,
            "serves_goals": task.goal is not None,
            "history": self.history,
            "from_log": self._from_log,
            "action_labels": self.action_labels and list(self.action_labels),
            "solved_at": self._solved_at,
            "values": values and {"basis": basis_to_state(values.basis), "weights": values.weights},
        }
        save_archive(path, "agent", state)

    @classmethod
    def load(cls, path: PathLike, env: Any = None, *, basis: Basis | None = None) -> Self:
        """Read an agent that `save` wrote.

        Args:
            path: the file.
            env: an environment or its id, needed only to go on learning.
            basis: a basis of your own class, fitted, since that is not in the file.
        """
        made = None if env is None else single_env(env)
        with open_archive(path, "agent") as stored:
            state = migrate(stored)
            if state["class"] != cls.__name__:
                raise ValueError(f"it holds an {state['class']}; use {state['class']}.load")
            spaces = tuple(map(space_from_state, state["spaces"]))
            given = spaces if made is None else (made.observation_space, made.action_space)
            if given != spaces:
                raise ValueError(f"it was made for {spaces}, not {given}")
            settings = dict(state["settings"])
            if settings["basis"] is not None:
                settings["basis"] = restore_basis(settings["basis"]["state"], basis)
            # The saved spaces lay the rows out, whatever the order of the environment's keys.
            agent = cls(NoEnv(*spaces), **settings)
            agent._restore(state, basis)
        if made is not None:
            agent.env, agent._owns_env = made, made is not env
        agent._player = Player(agent.env, agent._task)
        return agent

    def _restore(self, state: State, own_basis: Basis | None) -> None:
        self._task = task = replace(
            self._task,
            entropy=check_count("entropy", state["entropy"], minimum=0),
            goal=self._task.goal if state["serves_goals"] else None,
        )
        if len((steps := Steps(**state["steps"])).rows):
            task.experience.extend(as_steps(as_data(steps, task), task))
        self.num_timesteps = check_count("num_timesteps", state["num_timesteps"], minimum=0)
        self._solved_at = check_count("solved_at", state["solved_at"], minimum=0)
        task.rng.bit_generator.state, self._noise.bit_generator.state = state["generators"]
        self.history = list(state["history"])
        self._from_log = bool(state["from_log"])
        self.action_labels = tuple(state["action_labels"] or ()) or None
        if state["values"] is not None:
            self._values = restore_values(state["values"], own_basis, task)

    def _outputs(self, rows: FloatArray) -> FloatArray:
        values = self._refresh()
        return np.zeros((len(rows), self._task.actions.width)) if values is None else values(rows)

    @contextmanager
    def _working(self) -> Iterator[Loop]:
        """Give the loop. An exception may leave it half updated, so it is then built anew."""
        if self._loop is None:
            policy = None if self._task.has_own_basis else self._values
            self._loop = Loop(self._task, self.history, policy)
        try:
            # The matrices are small: threads would only wait on each other, and change the bits.
            with _thread_pools().limit(limits=1, user_api="blas"):
                yield self._loop
        except BaseException:
            self._loop, self._stale = None, _STALE
            self._player.abandon()
            raise

    def _refresh(self, always: bool = False) -> LinearQ | None:
        length = len(self._task.experience)
        if length > self._solved_at * (1 if always else self._stale):
            with self._working() as loop:
                self._plan = None
                self._values, self._solved_at = self._solve(), length
                if always and self._plan:
                    loop.adopt(self._plan)
        return self._values

    def _current_plan(self) -> Plan:
        """Return the plan behind the values, which is made if they were loaded or are LSPI's."""
        if not len(self._task.experience):
            raise ValueError("the agent has no experience yet; call learn or fit first")
        if self._plan is None:
            with self._working() as loop:
                self._plan = loop.make_plan(Purpose.FROM_LOG if self._from_log else Purpose.FINAL)
        return self._plan
