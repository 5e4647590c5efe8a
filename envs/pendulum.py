"""The inverted pendulum on a cart, pushed by noisy forces."""

import math
from dataclasses import dataclass, fields
from numbers import Real
from types import ModuleType
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from ..core.arrays import BoolArray, FloatArray, IntArray
from .actions import action_index
from .rendering import pendulum_frame
from .simulator import Simulator, States

MAX_ANGLE = math.pi
MAX_VELOCITY = 15.0
FALLEN = math.pi / 2


@dataclass(frozen=True)
class Physics:
    """The constants of the pendulum in SI units; the defaults are the paper's."""

    gravity: float = 9.8
    pole_mass: float = 2.0
    cart_mass: float = 8.0
    length: float = 0.5
    force: float = 50.0
    noise: float = 10.0
    time_step: float = 0.1

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            least = 0 if field.name in ("gravity", "force", "noise") else 1e-9
            if not (isinstance(value, Real) and least <= float(value) <= 1e9):
                raise ValueError(f"{field.name} must be from {least:g} to 1e9, not {value!r}")
            object.__setattr__(self, field.name, float(value))

    def advance(
        self, angle: Any, velocity: Any, action: Any, uniform: Any, maths: ModuleType
    ) -> tuple[Any, Any]:
        """Take one explicit Euler step, on floats with `math` or on arrays with `numpy`."""
        alpha = 1 / (self.pole_mass + self.cart_mass)
        lever = alpha * self.pole_mass * self.length
        push = (alpha * self.force) * (action - 1) + (2 * alpha * self.noise) * (uniform - 0.5)
        sin, cos = maths.sin(angle), maths.cos(angle)
        torque = self.gravity * sin - cos * (lever * velocity * velocity * sin + push)
        acceleration = torque / (4 / 3 * self.length - lever * cos * cos)
        return angle + self.time_step * velocity, velocity + self.time_step * acceleration


class NoisyInvertedPendulum(Simulator):
    """Balance a pendulum with three noisy forces (Johns and Mahadevan, 2007, section 4.2).

    The observation is [angle, velocity], and starts at [0, 0] or at `reset`'s
    `options["state"]`. The actions push with -50, 0 and +50 N, give or take 10. Reaching the
    horizontal pays -1 and ends the episode. `constants` replace any of `gravity`, `pole_mass`,
    `cart_mass`, `length`, `force`, `noise` and `time_step`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **constants: float) -> None:
        super().__init__(render_mode)
        self.physics = Physics(**constants)
        high = np.array([MAX_ANGLE, MAX_VELOCITY], dtype=np.float32)
        self.observation_space = Box(-high, high, dtype=np.float32)
        self.action_space = Discrete(3)
        self.state: tuple[float, float] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        """Start an episode."""
        super().reset(seed=seed)
        state = np.array((options or {}).get("state", (0.0, 0.0)), dtype=np.float64)
        if options and state.astype(np.float32) not in self.observation_space:
            raise ValueError(f"state {state} is outside {self.observation_space}")
        self.state = state.item(0), state.item(1)
        return state.astype(np.float32), {}

    def step(self, action: Any) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        """Push the cart for one time step."""
        if self.state is None:
            raise ResetNeeded("call reset before step")
        index = action_index(action, 0, 3)
        angle, velocity = self.physics.advance(*self.state, index, self.np_random.random(), math)
        fallen = abs(angle) >= FALLEN
        if fallen or abs(velocity) > MAX_VELOCITY:
            angle = min(max(angle, -MAX_ANGLE), MAX_ANGLE)
            velocity = min(max(velocity, -MAX_VELOCITY), MAX_VELOCITY)
        self.state = angle, velocity
        return np.array(self.state, dtype=np.float32), -1.0 if fallen else 0.0, fallen, False, {}

    def render(self) -> Any:
        """Render the current state in `render_mode`."""
        return self.picture(self.state or (0.0, 0.0))

    def picture(self, state: Any) -> Any:
        """Draw the pendulum in `state`."""
        return pendulum_frame(state[0]) if self.render_mode else None

    def start_many(self, n: int, rng: np.random.Generator) -> States:
        """Return `n` upright pendulums at rest."""
        return np.zeros((n, 2))

    def step_many(
        self, states: States, actions: IntArray, rng: np.random.Generator
    ) -> tuple[States, FloatArray, BoolArray]:
        """Step a batch of states.

        Args:
            states: (batch, 2) angles and velocities.
            actions: one for each, counted from 0.
            rng: draws the noise in the force.
        """
        uniform = rng.random(len(states))
        angle, velocity = self.physics.advance(states[:, 0], states[:, 1], actions, uniform, np)
        after = np.empty_like(states)
        angle.clip(-MAX_ANGLE, MAX_ANGLE, out=after[:, 0])
        velocity.clip(-MAX_VELOCITY, MAX_VELOCITY, out=after[:, 1])
        fallen = np.abs(angle) >= FALLEN
        return after, 0.0 - fallen, fallen

    def observe_many(self, states: States) -> NDArray[np.float32]:
        """Return the observations of a batch of states."""
        return states.astype(np.float32)
