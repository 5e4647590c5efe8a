import numpy as np
import pytest

from eigenrl.bases.extensions.cells import CellMean
from eigenrl.bases.extensions.tree import Tree

TABLE = np.array([[10.0], [20.0], [-5.0]])


@pytest.fixture
def cells():
    """Landmarks at 0, 1 and 2, with a wall at 1.5."""
    tree = Tree(np.zeros(5, int), np.array([1.5, 0.5, 0, 0, 0]), np.array([1, 3, -3, -1, -2]))
    return CellMean(np.arange(3.0)[:, None], np.ones(1), tree, np.array([[0, 1], [1, 0], [2, -1]]))


def test_a_landmark_has_its_own_value(cells):
    assert cells.vertices(cells.states).tolist() == [0, 1, 2]
    np.testing.assert_allclose(cells.interpolate(TABLE, cells.states), TABLE)


def test_values_mix_between_neighbours_and_not_across_a_wall(cells):
    values = cells.interpolate(TABLE, np.array([[0.5], [1.49], [1.51]]))[:, 0]
    assert values == pytest.approx([15, 20, -5], abs=0.2)


def test_the_weights_are_those_of_a_mean_even_far_away(cells):
    rows = np.array([[-1e300], [0.3], [1.2], [7.0], [1e300]])
    weights = cells.weights(rows)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    np.testing.assert_allclose(weights @ TABLE, cells.interpolate(TABLE, rows))
