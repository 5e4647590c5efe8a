"""Motion that keeps to where real steps have been.

A plan for a reward follows a few paths, which the explorer then tests. A way to a new goal is never
tested, so the regression only says where an action heads, and the steps say whether it gets there.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from ...bases.graphs.weights import edge_weights
from ...core.arrays import BoolArray, FloatArray, IntArray
from ..actions import Chosen
from ..experience import Steps
from ..states.cells import Cells
from ..states.walls import OUTWARD, nearest
from .dynamics import Dynamics

_JUMP = 3.0  # Times the longest usual move.
_WITNESSES = (
    2  # The real steps that aimed nearest to a simulated jump, of which one must be a jump.
)
_POOLED = 64  # Jumps that share their luck. Fewer tell two teleporters apart, but may all be lucky.
_POOL_WIDTH = 1.5  # The distance over which they do, in shortest jumps.
_UNTRIED = 0.2  # How far from known ground it counts to cross it in a way that no step has.


class Stage(NamedTuple):
    """Where each of a batch of rollouts stands. Distances are in usual moves, and add up.

    Attributes:
        rows: the states.
        places: their cells; or after a jump, the number of cells plus the cell that it left.
        alive: the chances that the episode goes on.
        bumps: how far it has pushed against walls.
        strays: how far it has been from known ground.
    """

    rows: FloatArray
    places: IntArray
    alive: FloatArray
    bumps: FloatArray
    strays: FloatArray


class Jumps(NamedTuple):
    """The real steps that jumped, as through a teleporter.

    Attributes:
        shortest: the length beyond which a move is one, in usual moves.
        aims: where each step arrived, or would have but for a jump, in the cells' scale.
        origins: the cell that each step jumped from, or -1.
        landings: (cells, cells) the chances of where a jump from each cell lands.
    """

    shortest: float
    aims: KDTree
    origins: IntArray
    landings: sparse.csr_array


@dataclass(frozen=True)
class Terrain:
    """Free motion, and the evidence that limits it.

    Attributes:
        dynamics: the motion, with no walls.
        cells: the cells, with the walls that may be near each.
        walls: (cells, 2, size) those of the walls that no step from the cell has passed.
        blocked: (cells, 2, size) flags of the ways in which a step nearby was stopped. There, no
            move may go further than the cell's `reach`.
        linked: (cells, cells) flags of the cells that are at most two real steps apart.
        speed: the length of a usual move, in the cells' scale.
    """

    dynamics: Dynamics
    cells: Cells
    walls: FloatArray
    blocked: BoolArray
    linked: BoolArray
    jumps: Jumps
    speed: float

    def moves(self, differences: FloatArray, columns: slice = slice(None)) -> FloatArray:
        """Return the lengths of a batch of differences in some columns, in usual moves."""
        scaled = differences * self.cells.extension.scale[columns]
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", scaled, scaled)) / self.speed)

    def hold(self, rows: FloatArray, actions: Chosen, draws: FloatArray) -> Iterator[Stage]:
        """Hold the `actions` for a step for each row of `draws`. A jump ends a rollout."""
        find, reach, n = self.cells.extension.vertices, self.cells.reach, len(self.linked)
        now = Stage(rows, find(rows), np.ones(len(rows)), *np.zeros((2, len(rows))))
        for own in draws:
            rows, cells, gone = now.rows, now.places % n, now.places >= n
            aims, _, endings, _ = self.dynamics.step(rows, actions, own)
            alive = now.alive * (1 - endings * ~gone)
            walls, box = self.walls[cells], reach[cells]
            if (far := self.moves(aims - rows) > self.jumps.shortest).any():
                aims[far] = rows[far] + _trend(self.dynamics, rows[far], actions[far])
                gone[far] |= self._may_jump(_stop(rows[far], aims[far], walls[far]), cells[far])
            known = aims.clip(np.minimum(box[:, 0], rows), np.maximum(box[:, 1], rows))
            blocked = np.where(aims < rows, *self.blocked[cells].swapaxes(0, 1))
            after = _stop(rows, np.where(blocked, known, aims), walls)
            arrived = find(after)
            stays = gone | ~self.linked[cells, arrived]
            after[stays] = rows[stays]
            arrived[stays] = cells[stays]
            bumps = self.moves(aims - _stop(rows, after, self.cells.walls[cells]))
            strays = self._beyond(after, reach[arrived]) + _UNTRIED * self._beyond(after, box)
            places = arrived + n * gone
            now = Stage(
                after, places, alive, now.bumps + ~gone * bumps, now.strays + ~gone * strays
            )
            yield now

    def _beyond(self, rows: FloatArray, boxes: FloatArray) -> FloatArray:
        return self.moves(rows - rows.clip(boxes[:, 0], boxes[:, 1]))

    def _may_jump(self, aims: FloatArray, cells: IntArray) -> BoolArray:
        """Tell real jumps from those that the noise has smeared over their surroundings."""
        near = self.jumps.aims.query(aims * self.cells.extension.scale, _WITNESSES)[1]
        origins = self.jumps.origins[near]
        return np.asarray(((origins >= 0) & self.linked[cells[:, None], origins]).any(axis=1))


def survey(dynamics: Dynamics, steps: Steps) -> Terrain:
    """Gather what the `steps` show of the ground."""
    cells, moves = dynamics.cells, steps.next_rows - steps.rows
    scale, n = cells.extension.scale, len(cells.visits)
    sources, targets = map(cells.extension.vertices, (steps.rows, steps.next_rows))
    lengths = np.linalg.norm(moves * scale, axis=1)
    speed, longest = np.quantile(lengths[lengths >= lengths.mean() / 10], [0.6, 0.95]) + 1e-12
    jumped = lengths > _JUMP * longest
    links = edge_weights(sources[~jumped], targets[~jumped], n) + sparse.eye_array(n)
    links += links.T

    def by_cell(flags: BoolArray) -> FloatArray:
        walked = np.flatnonzero(~jumped)
        members = sparse.csr_array(
            (np.ones(len(walked)), (sources[walked], walked)), (n, len(moves))
        )
        return np.asarray(members @ flags.reshape(len(moves), -1))

    aims, half_move = _trend(dynamics, steps.rows, steps.actions), speed / (2 * scale + 1e-300)
    short = (aims - moves) * np.sign(aims) > np.maximum(np.abs(aims) / 2, half_move)
    blocked = links @ by_cell(short[:, None] & (OUTWARD * aims[:, None] > 0)) > 0
    past = OUTWARD * (steps.rows[:, None] - cells.walls[sources])
    crossed = by_cell((past <= 0) & (past + OUTWARD * moves[:, None] > half_move)) > 0

    # A cell's jumps land where the real ones near it did. With none near, it stays.
    landings = sparse.eye_array(n) * 1e-9
    if jumped.any():
        gaps, near = nearest(steps.rows[jumped] * scale, cells.extension.states * scale, _POOLED)
        own, ranks = np.nonzero(gaps < _POOL_WIDTH * _JUMP * longest + cells.spacing)
        landings += edge_weights(own, targets[jumped][near[own, ranks]], n)
    jumps = Jumps(
        _JUMP * longest / speed,
        KDTree((steps.rows + np.where(jumped[:, None], aims, moves)) * scale, balanced_tree=False),
        np.r_[np.where(jumped, sources, -1), -1],
        sparse.diags_array(1 / landings.sum(axis=1)) @ landings,
    )
    nowhere = np.tile(OUTWARD * np.inf, (n, 1, len(scale)))
    free = replace(
        dynamics,
        cells=replace(cells, walls=nowhere),
        bounds=nowhere,
        given_reward=lambda rows: np.zeros(len(rows)),
    )
    walls = np.where(crossed.reshape(nowhere.shape), nowhere, cells.walls)
    linked = (links @ links > 0).toarray()
    return Terrain(free, cells, walls, blocked.reshape(walls.shape), linked, jumps, speed)


def _trend(dynamics: Dynamics, rows: FloatArray, actions: Chosen) -> FloatArray:
    return dynamics.trend(np.hstack([rows, dynamics.actions.codes(actions)]))


def _stop(rows: FloatArray, aims: FloatArray, walls: FloatArray) -> FloatArray:
    """Cut the moves from `rows` to `aims` short at those (2, size) `walls` that lie ahead."""
    lows, highs = walls[:, 0], walls[:, 1]
    return aims.clip(np.where(rows >= lows, lows, -np.inf), np.where(rows <= highs, highs, np.inf))
