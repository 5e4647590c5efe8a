"""The model on the cells' landmarks, sampled from the learned dynamics."""

import numpy as np
from scipy import sparse

from ...core.arrays import FloatArray
from ...envs.models.canonical import Matrix, compact_matrix
from ..experience import Steps
from ..planning.simulator import Simulator
from ..states.cells import Cells
from .graph_model import GraphModel

_MAX_STRIDE = 16
_ROLLOUTS, _MAX_COPIES = 30_000, 12
_FAINT = 1e-3  # Chances below this share of a pair's are dropped, to keep the model sparse.


def stride_of(steps: Steps, cells: Cells) -> int:
    """Return for how many steps an action must be held to get from one landmark to the next."""
    moves = np.linalg.norm((steps.next_rows - steps.rows) * cells.extension.scale, axis=1)
    speed = np.quantile(moves, 0.6) + 1e-9
    return int(np.clip(np.round(1.5 * cells.spacing / speed), 1, _MAX_STRIDE))


def sample_model(simulator: Simulator, stride: int, rng: np.random.Generator) -> GraphModel:
    """Hold each probe action from each landmark, a few times over."""
    dynamics = simulator.dynamics
    cells, probes = dynamics.cells, dynamics.actions.probes
    landmarks = cells.extension.states
    n, width = len(landmarks), len(probes)
    copies = int(np.clip(_ROLLOUTS // (n * width), 1, _MAX_COPIES))
    # One draw from each slice of [0, 1) covers the noise more evenly than independent ones.
    slices = rng.permuted(np.tile(np.arange(copies), (stride, n, 1)), axis=2)
    draws = ((slices + rng.random(slices.shape)) / copies).reshape(stride, -1)
    actions = np.repeat(probes, n * copies, axis=0)
    starts = np.tile(np.repeat(landmarks, copies, axis=0), (width, 1))
    ends = simulator.run(starts, lambda *_: actions, draws)
    weights = cells.extension.weights(ends.rows)
    pairs = np.repeat(np.arange(n * width).reshape(n, width).T, copies).astype(np.int32)

    def mean(values: FloatArray) -> FloatArray:
        return np.asarray(np.bincount(pairs, values) / copies).reshape(n, width)

    def arrivals(chances: FloatArray) -> Matrix:
        kept = np.flatnonzero(chances > _FAINT).astype(np.int32)
        shares = sparse.csr_array(
            (chances[kept] / copies, (pairs[kept], kept)), (n * width, len(pairs))
        )
        matrix = shares @ weights
        return compact_matrix(matrix.data, matrix.indices, matrix.indptr, n)

    rewards, alive = (
        mean(ends.returns),
        np.minimum(ends.discounts / max(simulator.gamma**stride, 1e-300), 1),
    )
    if (offered := dynamics.offered(landmarks)) is not None:
        rewards[~offered] = -np.inf
    return GraphModel(cells.extension, arrivals(alive), arrivals(1 - alive), rewards, stride)
