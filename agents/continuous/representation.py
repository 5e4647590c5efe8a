"""The directed graph of the rollouts, and the Laplacian basis on it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...bases.extensions.kernel import SmoothKernel
from ...bases.graphs.builders import StateGraph
from ...bases.laplacian_basis import LaplacianBasis
from ...core.arrays import FloatArray, IntArray
from ..experience import Steps
from ..recipe import Spectrum, Task
from .cells import cover, spacing
from .simulation import Model, hold_actions

KERNEL_WIDTH = 0.6  # In landmark spacings.
_FLATNESS = 0.1  # Whitening stretches no direction as if its variance were below this.
_FEATURES_PER_LANDMARK = 0.5
_POINTS_PER_LANDMARK = 5
_BRANCH_LENGTH = 3


@dataclass(frozen=True)
class Representation:
    """A basis, with the evenly spread `points` at which values are fitted in it.

    `visits` counts the real steps near each landmark. `stride` is the number of steps for which
    an action must be held to move the state by about its own spread.
    """

    basis: LaplacianBasis
    kernel: SmoothKernel
    points: FloatArray
    visits: IntArray
    stride: int


def represent(task: Task, steps: Steps, model: Model, spectrum: Spectrum) -> Representation:
    """Cover the rollouts with landmarks, link them as the steps do, and take the eigenvectors."""
    centre, scale = model.axes[:2, :-1]
    standard = (steps.rows - centre) * scale
    variances, directions = np.linalg.eigh(standard.T @ standard / len(standard))
    whiten = (directions / np.sqrt(variances + _FLATNESS)).T * scale
    speed = np.quantile(np.linalg.norm((steps.next_rows - steps.rows) @ whiten.T, axis=1), 0.75)
    stride = int(np.clip(round(1 / max(speed, 1e-3)), 1, 32))

    count = min(len(standard) // 2 + 8, int(60 * len(standard) ** 0.25))
    roots = steps.rows[cover((steps.rows - centre) @ whiten.T, count).draw(count, task.rng)]
    before, after = _branches(task, model, roots, -(-stride // 4))
    sources, targets = (
        np.concatenate([steps.rows, before]),
        np.concatenate([steps.next_rows, after]),
    )
    rows = np.concatenate([sources, targets])
    white = (rows - centre) @ whiten.T
    cells = cover(white, count)
    width = KERNEL_WIDTH * spacing(white[cells.landmarks])
    kernel = SmoothKernel(rows[cells.landmarks], whiten / width)

    n = len(cells.landmarks)
    chosen = cells.draw(_POINTS_PER_LANDMARK * n, task.rng)
    # Half the points follow the visits, since errors cost most where the agent spends its time.
    chosen[::2] = task.rng.integers(len(standard), size=len(chosen[::2]))
    linking = chosen % len(sources)
    graph = StateGraph(_links(kernel, sources[linking], targets[linking]), kernel)
    k = min(n, max(int(_FEATURES_PER_LANDMARK * n), 2 * len(centre) + 4))
    pairs = spectrum(graph, k, "random_walk")
    basis = LaplacianBasis.from_graph(graph, *pairs, task.codec.space, normalized="random_walk")
    visits = np.bincount(cells.cells[len(sources) :][: len(standard)], minlength=n)
    return Representation(basis, kernel, rows[chosen], visits, stride)


def _branches(
    task: Task, model: Model, rows: FloatArray, repeat: int
) -> tuple[FloatArray, FloatArray]:
    """Branch off by random actions in the model, to see beside the paths that were really taken."""
    sources, targets = [], []
    for _ in range(_BRANCH_LENGTH):
        actions = task.rng.integers(task.n_actions, size=len(rows))
        draws = task.rng.random((len(rows), repeat))
        ends, _, alive = hold_actions(model, rows, actions, draws, 1.0, 1.0)
        sources.append(rows)
        targets.append(ends)
        rows = ends[alive > 0.5]
    return np.concatenate(sources), np.concatenate(targets)


def _links(kernel: SmoothKernel, sources: FloatArray, targets: FloatArray) -> sparse.csr_array:
    """Let each step add weight from the landmarks near its start to those near its end."""
    n = len(kernel.states)
    weights = kernel.design(sources)[0][:, :n].T @ kernel.design(targets)[0][:, :n]
    weights[weights < 1e-3 * weights.max(axis=1, keepdims=True)] = 0
    return sparse.csr_array(weights.astype(np.float64))
