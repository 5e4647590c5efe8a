import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eigenrl.bases.products.factors import hinge_factors, laplacian_factors
from eigenrl.bases.products.terms import DEGREE, Products, single_factors, with_hinges


def factor_values(factors, rows):
    z = ((rows - factors.centre) * factors.scale)[:, factors.columns]
    ramps = np.maximum(z[..., None] - factors.knots, 0)
    return factors.lines[:, 0] + factors.lines[:, 1] * z + (factors.bends * ramps).sum(axis=2)


@given(st.integers(0, 999), st.integers(1, 4), st.sampled_from([0, 1, 127, 128, 129, 300]))
def test_products_agree_with_numpy(seed, size, n):
    rng = np.random.default_rng(seed)
    factors, rows = hinge_factors(rng.normal(3, 5, (60, size))), rng.normal(3, 5, (n, size))
    terms = rng.integers(len(factors.columns), size=(7, DEGREE))
    weights = rng.normal(size=(7, 2)).astype(np.float32)
    expected = factor_values(factors, rows)[:, terms].prod(axis=2)
    products, close = Products(factors, terms), {"rtol": 1e-3, "atol": 1e-4}
    np.testing.assert_allclose(products.features(rows), expected, **close)
    np.testing.assert_allclose(products.combine(rows, weights), expected @ weights, **close)


def test_hinges_are_the_constant_the_column_and_its_ramps():
    rows = np.array([[0.0], [1.0], [2.0]])
    features = Products(hinge_factors(rows), single_factors(4)).features(np.array([[-1.0], [5.0]]))
    features[:, 1:] *= rows.std()
    np.testing.assert_allclose(features, [[1, -2, 0, 2], [1, 4, 4, 0]], atol=1e-5)


def test_rows_far_from_the_data_give_finite_products():
    products = Products(hinge_factors(np.arange(3.0)[:, None]), np.ones((1, DEGREE), int))
    assert np.isfinite(products.features(np.array([[1e300], [-1e300]]))).all()


def test_a_columns_eigenvector_is_linear_between_levels_and_flat_beyond():
    def eigenvectors(weights, levels):
        assert weights[0, 2] > weights[2, 0] == 0  # The one step that skips a level is one-way.
        return np.array([[3.0], [-1.0], [2.0]])

    rows, next_rows = np.array([[[0.0], [2.0], [1.0]], [[2.0], [1.0], [0.0]]])
    factors = laplacian_factors(rows, next_rows, eigenvectors, 0)
    features = Products(factors, single_factors(3)).features(np.array([[-9, 0, 0.5, 1, 2, 9]]).T)
    assert features[:, 2] == pytest.approx([3, 3, 1, -1, 2, 2], abs=1e-4)


def test_a_hinge_rises_on_one_side_of_its_plane():
    rows = np.random.default_rng(0).normal(size=(50, 2))
    factors = with_hinges(hinge_factors(rows), np.array([[1.0, -1.0]]), np.array([0.3]))
    features = Products(factors, single_factors(len(factors.columns))[-1:]).features(rows)
    np.testing.assert_allclose(features[:, 0], np.maximum(rows @ [1, -1] - 0.3, 0), atol=1e-6)
