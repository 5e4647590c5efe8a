import numpy as np
import pytest

from eigenrl.agents.models.noise import fit_noise

PLACES = np.random.default_rng(0).uniform(-1, 1, (1_000, 1))


def draws(residuals, place, jumped=None):
    jumped = np.zeros(PLACES.shape, bool) if jumped is None else jumped
    noise = fit_noise(PLACES, residuals, PLACES + residuals, jumped, np.array([1e-3]))
    drawn = noise.draw(np.full((500, 1), place), np.arange(500) / 500)
    return noise.outcomes[drawn, 0], noise.landed[drawn, 0]


def test_noise_that_is_alike_everywhere_is_one_pool():
    residuals = np.random.default_rng(1).normal(size=PLACES.shape)
    np.testing.assert_array_equal(draws(residuals, -0.9)[0], draws(residuals, 0.9)[0])


@pytest.mark.parametrize(("place", "spread"), [(-0.5, 0.01), (0.5, 1.0)])
def test_each_place_gets_its_own_spread(place, spread):
    residuals = np.random.default_rng(1).normal(0, np.where(PLACES > 0, 1, 0.01))
    assert draws(residuals, place)[0].std() == pytest.approx(spread, rel=0.3)


def test_a_teleporter_lands_on_its_exit_wherever_it_is_entered():
    jumped = PLACES > 0.5
    residuals = np.where(jumped, -7 - PLACES, 0)
    outcomes, landed = draws(residuals, 0.8, jumped)
    assert landed.mean() > 0.9
    np.testing.assert_allclose(outcomes[landed], -7)
    assert not draws(residuals, 0.0, jumped)[1].any()
