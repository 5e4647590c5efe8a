"""A complete Laplacian basis for graphs too large for all their eigenvectors."""

from dataclasses import dataclass

import numpy as np

from ..core.archive import State
from ..core.arrays import FloatArray
from ..core.checks import check_count, check_finite, check_memory
from ..core.spaces import ObservationCodec
from .extensions.vertices import Lookup
from .graphs.builders import TransitionGraph
from .graphs.laplacians import graph_laplacian
from .graphs.samples import Samples
from .protocol import BaseBasis


@dataclass(eq=False)
class PatchBasis(BaseBasis):
    """All eigenvectors of the directed Laplacian on each small patch of a discrete state graph.

    A patch is `patch_size` consecutive states, and its eigenvectors are zero outside it. Together
    they are orthonormal and span every function of the seen states, at a cost that grows linearly.
    `RPI` uses it where a `LaplacianBasis` would be too large.
    """

    patch_size: int = 16

    @property
    def n_features(self) -> int:
        """After `fit`, the number of seen states, rounded up to whole patches."""
        _ = self.codec
        return len(self.vectors_) * self.patch_size

    def _check_settings(self) -> None:
        check_count("patch_size", self.patch_size)

    def _fit(self, data: Samples) -> None:
        graph = TransitionGraph().build(data)
        size, n = self.patch_size, graph.weights.shape[0]
        check_memory("the patches", 16 * (n + size) * size, "use a smaller patch_size")
        entries = graph_laplacian(graph.weights).sparse.tocoo()
        inside = entries.row // size == entries.col // size
        rows, columns = entries.row[inside], entries.col[inside]
        blocks = np.zeros((-(-n // size), size, size))
        blocks[rows // size, rows % size, columns % size] = entries.data[inside]
        self.lookup_ = Lookup(data.codec, graph.extension.states)
        self.vectors_: FloatArray = np.linalg.eigh(blocks)[1]

    def coefficients(self, table: FloatArray) -> FloatArray:
        """Return the (n_features, m) weights that give a (seen states, m) `table`."""
        padded = np.pad(table, ((0, self.n_features - len(table)), (0, 0)))
        blocks = padded.reshape(-1, self.patch_size, table.shape[1])
        return np.asarray(self.vectors_.mT @ blocks).reshape(padded.shape)

    def combine(self, weights: FloatArray) -> FloatArray:
        """Return the (seen states, m) table that (n_features, m) `weights` give."""
        blocks = self.vectors_ @ weights.reshape(-1, self.patch_size, weights.shape[1])
        return np.asarray(blocks).reshape(weights.shape)[: len(self.lookup_.states)]

    def _features(self, rows: FloatArray) -> FloatArray:
        check_memory("these features", 8 * len(rows) * self.n_features, "use smaller batches")
        vertices = self.lookup_.vertices(rows)
        patches, places = np.divmod(vertices, self.patch_size)
        features = np.zeros((len(rows), *self.vectors_.shape[:2]))
        features[np.arange(len(rows)), patches] = self.vectors_[patches, places]
        flat, n = features.reshape(len(rows), self.n_features), len(self.lookup_.states)
        flat[vertices < 0] = self.coefficients(np.full((n, 1), 1 / n))[:, 0]
        return flat

    def _fitted_state(self) -> State:
        return {"vectors": self.vectors_, **self.lookup_.to_state()}

    def _restore(self, state: State, codec: ObservationCodec) -> None:
        self.lookup_ = Lookup.from_state(state, codec)
        size, n = self.patch_size, len(self.lookup_.states)
        self.vectors_ = check_finite("vectors", state["vectors"]).reshape(-(-n // size), size, size)
