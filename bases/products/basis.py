"""The basis that `RPI` builds: Laplacian eigenvectors, with their products over columns."""

import dataclasses
from functools import partial

import numpy as np

from ...core.archive import State
from ...core.arrays import FloatArray
from ...core.checks import check_finite, check_memory
from ...core.spaces import ObservationCodec
from ..base import RowFunction
from ..extensions.vertices import Lookup
from ..graphs.builders import StateGraph
from ..laplacian_basis import LaplacianBasis
from .blends import Blends
from .terms import DEGREE, Factors, Products


@dataclasses.dataclass(eq=False)
class ProductBasis(LaplacianBasis):
    """The features of `RPI`, in four groups.

    First come the smoothest eigenvectors of the state graph. Then come the products that the values
    were found to need, whose factors are columns, eigenvectors of a column's own graph, and the
    eigenvectors above. Then come the blends of those factors that policy iteration found. Last,
    where the values are too rough for all these, comes a plain table: one feature for each vertex.
    `fit` starts again, with eigenvectors alone.

    Attributes:
        eigenvalues_: one for each feature of the first group.
        products_: the second group, or None.
        blends_: the third, or None.
        has_table_: whether there is a fourth.
    """

    def _adopt(self, graph: StateGraph, eigenvalues: FloatArray, features: FloatArray) -> None:
        self.n_features = len(eigenvalues)
        super()._adopt(graph, eigenvalues, features)
        self.extend(None, None, has_table=False)

    def extend(self, products: Products | None, blends: Blends | None, has_table: bool) -> None:
        """Set the groups that follow the eigenvectors."""
        self.products_, self.blends_, self.has_table_ = products, blends, has_table
        self.n_smooth_ = len(self.eigenvalues_) + len(products or ()) + len(blends or ())
        self.n_features = self.n_smooth_ + has_table * len(self.features_)

    def smooth_features(self, rows: FloatArray) -> FloatArray:
        """Return all groups but the table at checked rows."""
        eigenvectors = super()._features(rows)
        inputs = np.concatenate([rows, eigenvectors], axis=1)
        more = (group.features(inputs) for group in (self.products_, self.blends_) if group)
        return np.concatenate([eigenvectors, *more], axis=1)

    def _features(self, rows: FloatArray) -> FloatArray:
        check_memory("these features", 8 * len(rows) * self.n_features, "use smaller batches")
        groups = [self.smooth_features(rows)]
        if self.has_table_:
            groups.append(self.graph_.extension.weights(rows).toarray())  # type: ignore[attr-defined]
        return np.hstack(groups)

    def _combine(self, weights: FloatArray) -> RowFunction:
        anywhere = partial(self._weighted_sum, weights)
        extension = self.graph_.extension
        if isinstance(extension, Lookup):
            return partial(_look_up, extension, anywhere(extension.states), anywhere)
        return anywhere

    def _weighted_sum(self, weights: FloatArray, rows: FloatArray) -> FloatArray:
        values = self.smooth_features(rows) @ weights[: self.n_smooth_]
        if self.has_table_:
            values += self.graph_.extension.interpolate(weights[self.n_smooth_ :], rows)
        return values

    def _title(self, feature: int) -> str:
        return super()._title(feature) if feature < len(self.eigenvalues_) else f"feature {feature}"

    def _fitted_state(self) -> State:
        products = self.products_ and {
            "factors": self.products_.factors._asdict(),
            "terms": self.products_.terms,
        }
        groups = {"products": products, "blends": self.blends_ and self.blends_.to_state()}
        return {**super()._fitted_state(), **groups, "has_table": self.has_table_}

    def _restore(self, state: State, codec: ObservationCodec) -> None:
        super()._restore(state, codec)
        size = codec.size + len(self.eigenvalues_)
        products = state["products"] and _checked_products(state["products"], size)
        if blends := state.get("blends"):
            read = _checked_products({**state["products"], "terms": blends["terms"]}, size)
            blends = Blends.from_state(blends, read, codec.size)
        self.extend(products, blends, bool(state["has_table"]))


def _look_up(lookup: Lookup, table: FloatArray, other: RowFunction, rows: FloatArray) -> FloatArray:
    """Return the rows of `table` for the seen states, and ask `other` about the rest."""
    vertices = lookup.vertices(rows)
    values = table.take(vertices, axis=0)
    if (unseen := vertices < 0).any():
        values[unseen] = other(rows[unseen])
    return values


def _checked_products(state: State, size: int) -> Products:
    """Rebuild saved products, refusing shapes and indices that compiled code could not follow."""
    factors, terms = Factors(**state["factors"]), state["terms"]
    count, width = factors.knots.shape
    planes, summed = factors.normals.shape
    normals, size = (planes, min(summed, size)), size + planes
    shapes = [(size,), (size,), (count,), (count, 2), (count, width), (count, width), (count,)]
    sound = (
        [check_finite("factors", field).shape for field in factors] == [*shapes, normals]
        and terms.shape[1:] == (DEGREE,)
        and np.result_type(terms, factors.columns).kind == "i"
        and np.isin(terms, range(count)).all()
        and np.isin(factors.columns, range(size)).all()
    )
    if not sound:
        raise ValueError("its products are malformed")
    return Products(factors, terms)
