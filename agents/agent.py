"""What `RPI` and `LSPI` share: the calls of a Stable-Baselines3 model, around a recipe."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from ..bases.protocol import Basis
from ..core.archive import PathLike, State, open_archive, save_archive
from ..core.arrays import FloatArray
from ..core.checks import check_count, check_fraction
from ..core.seeds import spawn_seeds
from ..core.spaces import ObservationCodec, space_from_state, space_to_state
from ..envs.data.transitions import Transitions
from .callbacks import AfterStep, StepReport, after_each_step
from .episodes import Player
from .experience import Experience, Steps
from .inputs import NoEnv, checked_steps, single_env, spaces_of
from .recipe import Recipe, Task
from .values import LinearQ, basis_to_state, restore_basis

_EPSILON = 0.05
_STALE = 1.02  # Values are worked out again once the experience has grown by this factor.
_thread_pools = cache(ThreadpoolController)


class Agent(ABC):
    """An agent whose action values are linear in a basis."""

    def __init__(self, env: Any, gamma: float, seed: int | None) -> None:
        self.env = single_env(env)
        self.observation_space, self.action_space = env_spaces = spaces_of(self.env)
        self.gamma, self.seed = check_fraction("gamma", gamma, allow_one=False), seed
        self.num_timesteps = 0
        learning, self._noise = map(np.random.default_rng, spawn_seeds(seed, 2))
        self._codec = codec = ObservationCodec(env_spaces[0])
        self._task = Task(codec, env_spaces[1], self.gamma, learning, Experience(codec.size))
        self._player = Player(self.env, self._task)
        self._recipe: Recipe | None = None
        self._recipe_state: State = {}
        self._values: LinearQ | None = None
        self._solved_at = 0

    @abstractmethod
    def _new_recipe(self) -> Recipe: ...

    @abstractmethod
    def _settings(self) -> State:
        """Return the constructor's arguments beyond `env`, `gamma` and `seed`."""

    def learn(
        self,
        total_timesteps: int,
        callback: Any = None,
        progress_bar: bool = False,
        *,
        reset_num_timesteps: bool = False,
    ) -> Self:
        """Take `total_timesteps` more steps in the environment, and return the agent.

        `callback` is called after each step, and stops the learning by returning False. It is a
        function of the agent, a Stable-Baselines3 callback, or a list of these. After an interrupt
        or an error in the environment, the agent keeps every step that it took.
        `num_timesteps` adds up over calls, unless `reset_num_timesteps` starts it from 0.
        """
        total = check_count("total_timesteps", total_timesteps, minimum=0)
        if isinstance(self.env, NoEnv):
            raise ValueError("this agent was loaded without an environment; use load(path, env)")
        if reset_num_timesteps:
            self.num_timesteps = 0
        with (
            self._working() as recipe,
            after_each_step(self, callback, total, progress_bar) as after_step,
        ):
            self._player.resume()
            for _ in range(total):
                step = self._player.step(recipe)
                self.num_timesteps += 1
                if after_step and not self._call(after_step, step):
                    break
            self._player.pause()
            recipe.settle(offline=False)
            self._refresh(always=total * 200 > self._solved_at)
        return self

    def fit(self, data: Transitions) -> Self:
        """Add `data` to the experience and learn from all of it, taking no step."""
        experience, length = self._task.experience, len(self._task.experience)
        experience.extend(checked_steps(data, self._task))
        self._player.abandon()
        try:
            with self._working() as recipe:
                recipe.settle(offline=True)
                self._refresh(always=True)
        except BaseException:
            experience.truncate(length)  # A second attempt must not count the data twice.
            raise
        return self

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, None]:
        """Return the greedy action, or an array of them for a batch, and None.

        Without `deterministic`, one action in twenty is drawn at random.
        """
        actions = self.q_values(observation).argmax(axis=-1)
        if not deterministic:
            drawn = self._noise.integers(self._task.n_actions, size=actions.shape)
            actions = np.where(self._noise.random(actions.shape) < _EPSILON, drawn, actions)[()]
        return actions + self.action_space.start, None

    def q_values(self, observations: Any) -> FloatArray:
        """Return (batch, n_actions) values, or (n_actions,) for one observation.

        They are `basis.transform(observations) @ weights`, and zero before any learning.
        """
        single = self._codec.is_single(observations)
        rows = self._codec.row(observations)[None] if single else self._codec.rows(observations)
        values = self._refresh()
        q = np.zeros((len(rows), self._task.n_actions)) if values is None else values(rows)
        return q[0] if single else q

    @property
    def basis(self) -> Basis | None:
        """The fitted basis that holds the values. Before any learning, the one given, or None."""
        values = self._refresh()
        return self._settings()["basis"] if values is None else values.basis

    @property
    def weights(self) -> FloatArray | None:
        """A copy of the (n_features, n_actions) weights, or None before any learning."""
        values = self._refresh()
        return None if values is None else values.weights.copy()

    @property
    def data(self) -> Transitions:
        """A copy of every step that `learn` took or `fit` was given."""
        return self._task.transitions()

    def save(self, path: PathLike) -> None:
        """Write the agent and its experience to `path`, which is replaced only when whole."""
        state = {
            "class": type(self).__name__,
            "spaces": [space_to_state(space) for space in spaces_of(self.env)],
            "settings": {"gamma": self.gamma, "seed": self.seed, **self._settings()},
            "steps": self._task.experience.steps._asdict(),
            "num_timesteps": self.num_timesteps,
            "generators": [rng.bit_generator.state for rng in (self._task.rng, self._noise)],
            "recipe": self._recipe.to_state() if self._recipe else self._recipe_state,
            "solved_at": self._solved_at,
            "values": None,
        }
        self._describe_bases(state)
        save_archive(path, "agent", state)

    @classmethod
    def load(cls, path: PathLike, env: Any = None, *, basis: Basis | None = None) -> Self:
        """Read an agent that `save` wrote. It needs `env` only to go on learning.

        A basis of your own class is not in the file; pass it, fitted, as `basis`.
        """
        env = None if env is None else single_env(env)
        with open_archive(path, "agent") as state:
            if state["class"] != cls.__name__:
                raise ValueError(f"it holds an {state['class']}; use {state['class']}.load")
            saved = NoEnv(*map(space_from_state, state["spaces"]))
            if env is not None and spaces_of(env) != spaces_of(saved):
                raise ValueError(f"it was made for {spaces_of(saved)}, not {spaces_of(env)}")
            settings = dict(state["settings"])
            if settings["basis"] is not None:
                settings["basis"] = restore_basis(settings["basis"]["state"], basis)
            agent = cls(saved if env is None else env, **settings)
            agent._restore(state, basis)
            return agent

    def _describe_bases(self, state: State) -> None:
        if (given := state["settings"]["basis"]) is not None:
            state["settings"]["basis"] = {"state": basis_to_state(given)}
        if (values := self._values) is not None:
            state["values"] = {"basis": basis_to_state(values.basis), "weights": values.weights}

    def _restore(self, state: State, own_basis: Basis | None) -> None:
        task, steps = self._task, Steps(**state["steps"])
        if len(steps.rows):
            steps = steps._replace(actions=steps.actions + task.action_space.start)
            task.experience.extend(checked_steps(Transitions(*steps, *spaces_of(self.env)), task))
        self.num_timesteps = check_count("num_timesteps", state["num_timesteps"], minimum=0)
        self._solved_at = check_count("solved_at", state["solved_at"], minimum=0)
        task.rng.bit_generator.state, self._noise.bit_generator.state = state["generators"]
        self._recipe_state = dict(state["recipe"])
        if (values := state["values"]) is not None:
            basis = restore_basis(values["basis"], own_basis)
            self._values = LinearQ.from_state(values, basis, task.codec, task.n_actions)

    @contextmanager
    def _working(self) -> Iterator[Recipe]:
        """Give the recipe. An exception may leave it half updated, so it is then built anew."""
        if self._recipe is None:
            fresh = self._new_recipe()
            fresh.restore(self._recipe_state)
            self._recipe = fresh
        recipe = self._recipe
        try:
            # The matrices are small: threads would only wait on each other, and change the bits.
            with _thread_pools().limit(limits=1, user_api="blas"):
                yield recipe
        except BaseException:
            self._recipe_state, self._recipe = recipe.to_state(), None
            self._player.abandon()
            raise

    def _refresh(self, always: bool = False) -> LinearQ | None:
        length = len(self._task.experience)
        if length > self._solved_at * (1 if always else _STALE):
            with self._working() as recipe:
                self._values, self._solved_at = recipe.values(), length
        return self._values

    def _call(self, after_step: AfterStep, step: StepReport) -> bool:
        self._player.pause()
        go_on = after_step(step)
        self._player.resume(trusting=True)
        return go_on
