import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from scipy.special import softmax

from eigenrl.agents.actions import actions_of
from eigenrl.agents.planning.choices import choices_of


def policy_outputs(choices, outputs):
    return choices.head(np.r_[np.eye(choices.width), np.zeros((1, choices.width))])[:-1].T @ outputs


def test_offered_actions_are_drawn_by_their_odds():
    choices, rng = choices_of(actions_of(Discrete(4))), np.random.default_rng(0)
    outputs, offered = np.float32(rng.normal(0, 0.5, choices.width)), np.array([1, 0, 1, 1], bool)
    chosen, _ = choices.draw(np.tile(outputs, (20_000, 1)), np.tile(offered, (20_000, 1)), rng)
    chances = softmax(np.where(offered, policy_outputs(choices, outputs), -np.inf))
    np.testing.assert_allclose(np.bincount(chosen, minlength=4) / 20_000, chances, atol=0.01)
    assert 1 not in chosen


@pytest.mark.parametrize(("space", "unit"), [(MultiDiscrete([2, 3]), 1), (Box(0, 5, (2,)), 0.6)])
def test_slopes_are_those_of_the_likelihood(space, unit):
    choices, rng = choices_of(actions_of(space)), np.random.default_rng(0)
    outputs = np.float32(rng.normal(0, 0.5, (8, choices.width)))
    _, drawn = choices.draw(outputs, None, rng)
    for place, nudge in enumerate(np.float32(0.01 * np.eye(choices.width))):
        up, down = (choices.slopes(outputs + side * nudge, drawn).likelihood for side in (1, -1))
        found = choices.slopes(outputs, drawn).of_likelihood[:, place]
        np.testing.assert_allclose(found, unit * (up - down) / 0.02, atol=1e-3)


def test_a_copy_prefers_what_the_original_does_at_any_scale():
    choices = choices_of(actions_of(MultiDiscrete([3, 4])))
    values = np.random.default_rng(0).normal(5e6, 1e3, (50, 12))
    copied = policy_outputs(choices, choices.targets(values).T).T
    np.testing.assert_array_equal(copied.argmax(axis=1), values.argmax(axis=1))
    assert np.ptp(copied, axis=1).max() < 10
