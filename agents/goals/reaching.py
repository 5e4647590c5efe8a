"""The way to a goal on the directed graph."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...bases.graphs.weights import with_entries
from ...core.arrays import FloatArray
from ..models.maps import Map
from ..planning.simulator import Rollouts, Simulator
from ..policies import BasePolicy
from ..task import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PATIENCE = 0.999  # The discount: a chance of a tenth of never arriving weighs like 100 more steps.
_PRECISION = 1e-7
_HOPELESS = 1e-5
_OFF_THE_MAP = 3.0  # Landmark spacings beyond which nothing is known of a goal.
_LOOKAHEAD, _COPIES = 6, 3


class GoalPolicy(BasePolicy):
    """What `RPI.for_goal` returns: it maximizes the chance of arriving, and then the speed.

    Chance stays chance, since this solves the graph's model rather than finding a shortest path.
    Between the vertices, the policy looks a few steps ahead in the learned dynamics.

    Attributes:
        is_known: whether the experience has come near the goal at all.
    """

    def __init__(
        self,
        task: Task,
        noise: np.random.Generator,
        graph: Map,
        goal: FloatArray,
        radius: float | None,
        columns: slice = slice(None),
    ) -> None:
        super().__init__(task, noise)
        self._model, self._dynamics = model, dynamics = graph
        self._goal, self._columns, self._radius = goal, columns, radius or 0.0
        states = model.extension.states
        self._targets = self._distances(states) <= self._radius
        payoffs = np.ones(len(states))
        if dynamics:
            gaps = self._gaps(states)
            if gaps.min() < _OFF_THE_MAP:
                self._targets |= self._cells_at_goal(gaps)
            payoffs = self._closeness(states)
        self.is_known = bool(self._targets.any())

        moves = model.transitions
        self._chain = replace(
            model, transitions=with_entries(moves, moves.data * ~self._targets[moves.indices])
        )
        self._q = self._paying(payoffs).solve(_PATIENCE, _PRECISION)
        self._values = np.where(self._targets, payoffs, self._q.max(axis=1))

    def steps(self, rows: FloatArray) -> FloatArray:
        """Return the mean steps of the runs from checked rows that arrive, or inf if none can."""
        extension = self._model.extension
        vertices = extension.vertices(rows)
        chances, spent = extension.interpolate(self._arrivals, rows).T
        arrives = (vertices >= 0) & (self._values[vertices] > _HOPELESS)
        steps = np.divide(spent, chances, out=np.full(len(rows), np.inf), where=arrives)
        return np.where(self._distances(rows) <= self._radius, 0.0, steps)

    def plot(self, columns: Any = None, env: Any = None) -> "Figure":
        """Return a map of the steps to the goal, with an arrow where the policy goes.

        Args:
            columns: the two columns of the observation to draw; by default the most telling.
            env: the environment. A grid world is then drawn on its own map.
        """
        from .pictures import draw_steps

        states = self._model.extension.states
        return draw_steps(states, self.steps(states), self._task.codec.space, columns, env)

    def _outputs(self, rows: FloatArray) -> FloatArray:
        rows = self._task.hide_goal(rows)
        if self._dynamics:
            scores = self._look_ahead(rows, Simulator(self._dynamics, _PATIENCE))
        else:
            scores = self._model.extension.interpolate(np.maximum(self._q, -1), rows)
        if (scores.max(axis=1) <= _HOPELESS).any() and (lost := np.isinf(self.steps(rows))).any():
            warnings.warn(
                f"no way to the goal is known from {rows[lost.argmax()].tolist()}; "
                "steps_to is inf wherever this is so",
                RuntimeWarning,
                stacklevel=3,
            )
        return self._task.actions.outputs(scores)

    def _look_ahead(self, rows: FloatArray, simulator: Simulator) -> FloatArray:
        """Return the mean value of the states that holding each probe leads through."""
        probes, steps = self._task.actions.probes, min(self._model.stride, _LOOKAHEAD)
        held = np.tile(np.repeat(probes, _COPIES, axis=0), (len(rows), *[1] * (probes.ndim - 1)))
        draws = (np.add.outer(np.arange(steps), np.arange(_COPIES)) % _COPIES + 0.5) / _COPIES
        path: list[Rollouts] = []
        starts = np.repeat(rows, len(probes) * _COPIES, axis=0)
        path.append(simulator.run(starts, lambda *_: held, draws, path))
        places = np.concatenate([stage.rows for stage in path[1:]])
        alive = np.concatenate([stage.discounts for stage in path[1:]])
        entered = np.concatenate([stage.discounts for stage in path[:-1]])
        extension = self._model.extension
        onward = alive * extension.interpolate(self._values[:, None], places)[:, 0]
        values = np.where(
            self._targets[extension.vertices(places)], entered * self._closeness(places), onward
        )
        return np.asarray(values.reshape(-1, len(rows), len(probes), _COPIES).mean(axis=(0, 3)))

    def _cells_at_goal(self, gaps: FloatArray) -> Any:
        """Flag the cells that hold the goal, whatever the columns that it leaves free."""
        extension = self._model.extension
        near = np.flatnonzero(gaps <= gaps.min() + 1)
        moved = extension.states[near].copy()
        moved[:, self._columns] = self._goal
        return np.isin(np.arange(len(gaps)), extension.vertices(self._task.hide_goal(moved)))

    def _distances(self, rows: FloatArray) -> FloatArray:
        return np.asarray(np.linalg.norm(rows[:, self._columns] - self._goal, axis=1))

    def _gaps(self, rows: FloatArray) -> FloatArray:
        """Return the distances to the goal in landmark spacings."""
        assert self._dynamics
        cells = self._dynamics.cells
        scale = cells.extension.scale[self._columns] / cells.spacing
        return np.asarray(np.linalg.norm((rows[:, self._columns] - self._goal) * scale, axis=1))

    def _closeness(self, rows: FloatArray) -> FloatArray:
        """Return a value for the goal's own cells, which leads on to the very point."""
        return np.asarray(_PATIENCE ** (self._model.stride * self._gaps(rows) / 2))

    def _paying(self, payoffs: FloatArray) -> Any:
        return replace(self._chain, rewards=self._model.on_arrival(payoffs * self._targets))

    @cached_property
    def _arrivals(self) -> FloatArray:
        """Each vertex's chance of arriving, and that times the mean steps of the runs that do."""
        policy = np.eye(self._q.shape[1])[self._q.argmax(axis=1)]
        almost = 1 - 1e-8
        model = self._paying(np.ones(len(policy)))
        chances = model.evaluate(policy, almost, 1e-6) * (self._values > _HOPELESS)
        per_step = np.broadcast_to(model.stride * chances[:, None], policy.shape)
        spent = replace(model, rewards=per_step).evaluate(policy, almost, 1e-4)
        return np.where(self._targets[:, None], [1.0, 0.0], np.column_stack([chances, spent]))
