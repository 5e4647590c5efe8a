"""RPI's default: the discrete or the continuous recipe, whichever suits the observations."""

import numpy as np

from ..bases.extensions.vertices import state_keys
from ..core.archive import State
from ..core.arrays import FloatArray
from .continuous.lattice import lattice_steps
from .continuous.recipe import ContinuousRecipe
from .discrete.recipe import DiscreteRecipe
from .recipe import Recipe, Spectrum, Task
from .values import LinearQ

WARM_UP_STEPS = 40
_FEW = 0.4  # Distinct observations for each step.
_KINDS = {"discrete": DiscreteRecipe, "continuous": ContinuousRecipe}


class AutomaticRecipe(Recipe):
    """Looks at a few random steps first, since a `Box` may hold grid coordinates or flags."""

    def __init__(self, task: Task, spectrum: Spectrum) -> None:
        self._task, self._spectrum = task, spectrum
        self._kind: str | None = None
        self._chosen: Recipe | None = None

    def act(self, row: FloatArray, first: bool) -> int:
        """Act at random until a recipe is chosen, then as it does."""
        chosen = self._chosen or self._choose()
        return chosen.act(row, first) if chosen else self._task.random_action()

    def observe(self, reward: float, next_row: FloatArray, terminated: bool, cut: bool) -> bool:
        """Pass the step on. The warm-up ends with a reset, so a recipe sees whole episodes."""
        if self._chosen:
            return self._chosen.observe(reward, next_row, terminated, cut)
        return len(self._task.experience) >= WARM_UP_STEPS

    def settle(self, offline: bool) -> None:
        """Let the chosen recipe plan."""
        if chosen := self._chosen or self._choose():
            chosen.settle(offline)

    def values(self) -> LinearQ | None:
        """Return the chosen recipe's values, or during the warm-up the likelier recipe's."""
        chosen = self._chosen or _KINDS[self._likely_kind()](self._task, self._spectrum)
        return chosen.values()

    def to_state(self) -> State:
        """Return the choice, and the chosen recipe's state."""
        return {"kind": self._kind, **self._chosen.to_state()} if self._chosen else {}

    def restore(self, state: State) -> None:
        """Go on from `to_state`."""
        if state:
            self._adopt(state["kind"]).restore(state)

    def _choose(self) -> Recipe | None:
        if self._task.codec.discrete or len(self._task.experience) >= WARM_UP_STEPS:
            return self._adopt(self._likely_kind())
        return None

    def _adopt(self, kind: str) -> Recipe:
        self._kind, self._chosen = kind, _KINDS[kind](self._task, self._spectrum)
        return self._chosen

    def _likely_kind(self) -> str:
        if self._task.codec.discrete:
            return "discrete"
        steps = self._task.experience.steps
        rows = np.concatenate([steps.rows, steps.next_rows])
        few = len(np.unique(state_keys(self._task.codec, rows))) <= _FEW * len(steps.rows)
        return "discrete" if few or np.isfinite(lattice_steps(rows)).all() else "continuous"
