import numpy as np
import pytest

from eigenrl.bases.products.blends import Blends
from eigenrl.bases.products.distances import Distances
from eigenrl.bases.products.factors import hinge_factors
from eigenrl.bases.products.terms import Products, single_factors

# Both columns have a mean of 0 and a deviation of 1.
PRODUCTS = Products(hinge_factors(np.array([[-1.0, 1.0], [1.0, -1.0]])), single_factors(3)[1:])
GAP = Distances(np.array([[0, 1, -1, -1]]), np.zeros(2))
LAYER = np.array([[1.0, 0], [1, 0], [0, 0], [0, 1], [0, 0], [0, 0.5]])
BLENDS = Blends(PRODUCTS, GAP, np.array([1.0, 1, 1, 2, 1]), [LAYER])


def test_blends_by_hand():
    # They are max(x + y, 0) and max(2 (x - y) + 1/2, 0).
    np.testing.assert_allclose(BLENDS.features(np.array([[3.0, 1], [-2, 1]])), [[4, 4.5], [0, 0]])


def test_a_difference_of_angles_goes_the_short_way_round():
    gaps = Distances(np.array([[0, 1, 2, -1]]), np.array([360.0, 360, 0]))
    np.testing.assert_allclose(gaps.with_sides(np.array([[359.0, 2, 4]])), [[5, -3, 4]])


@pytest.mark.parametrize(
    "damage",
    [
        {"sides": np.array([[0, 2, -1, -1]])},
        {"sides": np.array([[0, 1]])},
        {"periods": np.zeros(1)},
        {"scale": np.ones(4)},
        {"layers": {"0": LAYER[1:]}},
        {"layers": {}},
    ],
)
def test_damaged_blends_are_refused(damage):
    assert len(Blends.from_state(BLENDS.to_state(), PRODUCTS, 2)) == 2
    with pytest.raises(ValueError, match="malformed"):
        Blends.from_state(BLENDS.to_state() | damage, PRODUCTS, 2)
