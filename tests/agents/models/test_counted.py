import numpy as np
import pytest
from agent_envs import as_steps
from control_envs import deterministic_model, optimal_q
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from eigenrl.agents.models.counted import Counts
from eigenrl.agents.states.seen import number_states
from eigenrl.core.spaces import ObservationCodec


def counts_of(steps):
    return Counts(steps, number_states(steps, ObservationCodec(spaces.Discrete(99))))


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 6))
def test_one_try_of_each_pair_gives_a_deterministic_models_values(seed, n):
    moves, rewards, endings = deterministic_model(np.random.default_rng(seed), n, 2)
    states, actions = np.indices((n, 2)).reshape(2, -1)
    arrivals = moves.argmax(axis=2).ravel()
    counts = counts_of(as_steps(states, actions, rewards.ravel(), arrivals, endings.ravel()))
    assert not counts.is_random
    expected = optimal_q(moves, rewards, 0.9)
    np.testing.assert_allclose(counts.mean().solve(0.9, 1e-9), expected, atol=1e-6)


def coin_flips(n):
    """From state 0, action 0 arrives at 1 with chance 0.2, and action 1 with chance 0.7."""
    actions = np.arange(n) % 2
    arrivals = np.random.default_rng(0).random(n) < np.where(actions, 0.7, 0.2)
    return counts_of(as_steps(np.zeros(n), actions, np.zeros(n), arrivals))


def test_many_tries_outweigh_the_prior():
    chances = coin_flips(4_000).mean().transitions.toarray()[:2]
    np.testing.assert_allclose(chances, [[0.8, 0.2], [0.3, 0.7]], atol=0.03)


def test_draws_are_models_that_narrow_with_the_root_of_the_tries():
    rng, spreads = np.random.default_rng(0), []
    for counts in coin_flips(100), coin_flips(10_000):
        drawn = np.array([counts.draw(rng).transitions.toarray()[1] for _ in range(100)])
        np.testing.assert_allclose(drawn.sum(axis=1), 1)
        spreads.append(drawn[:, 1].std())
    assert spreads[0] / spreads[1] == pytest.approx(10, rel=0.5)
