import numpy as np
import pytest

from eigenrl.agents.experience import Steps
from eigenrl.agents.states.circles import find_periods
from eigenrl.bases.products.factors import hinge_factors
from eigenrl.bases.products.terms import Products, single_factors

RNG, N = np.random.default_rng(0), 3_000
ANGLE = (RNG.normal(0.05, 0.2, N).cumsum() + np.pi) % (2 * np.pi) - np.pi


def periods(*columns):
    path = np.column_stack(columns).astype(float)
    unused = np.zeros(len(path) - 1)
    return find_periods(Steps(path[:-1], unused, unused, path[1:], *[unused] * 4))


def test_angles_hours_and_countdowns_wrap():
    found = periods(ANGLE, np.arange(N) % 24, -np.arange(N) % 10 / 4)
    np.testing.assert_allclose(found, [2 * np.pi, 24, 2.5], rtol=2e-3)


@pytest.mark.parametrize(
    "column",
    [
        RNG.normal(size=N).cumsum(),
        RNG.uniform(size=N),
        np.arange(N) % 2,
        np.zeros(N),
        np.concatenate([np.arange(age) for age in RNG.integers(2, 20, N)])[:N],
    ],
    ids=["walk", "noise", "flag", "constant", "age until renewal"],
)
def test_other_columns_do_not(column):
    assert not periods(column).any()


def test_a_set_point_shares_the_period_of_its_angle():
    near, far = (RNG.uniform(-size, size, N // 30).repeat(30) for size in (np.pi, 9))
    found = periods(ANGLE, near, far)
    assert found[1] == found[0] > found[2] == 0


def test_the_waves_of_a_column_span_its_sine_and_cosine():
    factors = hinge_factors(ANGLE[:, None], periods=np.array([2 * np.pi]))
    waves = Products(factors, single_factors(4)[2:]).features(ANGLE[:, None])
    wanted = np.c_[np.cos(ANGLE), np.sin(ANGLE)]
    np.testing.assert_allclose(waves @ np.linalg.lstsq(waves, wanted)[0], wanted, atol=0.005)


def test_a_column_that_is_constant_among_the_fitted_rows_gets_no_waves():
    factors = hinge_factors(np.zeros((9, 1)), periods=np.array([24.0]))
    assert len(factors.columns) == 2
