import gymnasium as gym
import numpy as np
import pytest
from control_envs import mean_return, observed, reach, steps_of
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from eigenrl import RPI, LaplacianBasis, collect
from eigenrl.agents.continuous.circles import find_circles
from eigenrl.agents.continuous.dynamics import fit_model
from eigenrl.agents.continuous.planning import Plan
from eigenrl.agents.continuous.pool import Candidate, most_promising, safest
from eigenrl.agents.continuous.regression import logistic_regression
from eigenrl.agents.continuous.simulation import hold_actions
from eigenrl.agents.experience import Steps

PENDULUM = "eigenrl/NoisyInvertedPendulum-v0"


def test_the_pendulum_is_balanced_in_nine_seeds_of_ten():
    agents = (RPI(PENDULUM, seed=seed).learn(1_000) for seed in range(10))
    assert sum(mean_return(agent, gym.make(PENDULUM), 2) == 0 for agent in agents) >= 9


@pytest.mark.parametrize(
    ("env_id", "steps", "least"),
    [("CartPole-v1", 1_000, 475), ("MountainCar-v0", 2_000, -115), ("Acrobot-v1", 2_000, -130)],
)
def test_classic_control_is_learnt(env_id, steps, least):
    assert mean_return(RPI(env_id).learn(steps), gym.make(env_id), 10) >= least


def test_the_pendulum_is_balanced_from_random_data_alone():
    agent = RPI(PENDULUM).fit(collect(PENDULUM, 600))
    assert (agent.num_timesteps, mean_return(agent, gym.make(PENDULUM), 2)) == (0, 0)


@pytest.mark.parametrize(
    ("change", "space"),
    [
        (lambda x: 1e-30 * x, None),
        (lambda x: 1e30 * x, None),
        (lambda x: 1e6 - x, None),
        (lambda x: np.array([7.0, x[0], 0.0]), None),
        (lambda x: np.tile(x, (4, 5)), None),
        (lambda x: np.r_[np.cos(x), np.sin(x)], None),
        (
            lambda x: {"place": x, "ahead": int(x[0] > 0.5)},
            spaces.Dict(place=spaces.Box(-2, 2, (1,), np.float64), ahead=spaces.Discrete(2)),
        ),
    ],
)
def test_any_description_of_the_state_will_do(change, space):
    env = observed(reach(), change, space)
    assert mean_return(RPI(env).learn(500), env) >= -10.5


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_any_scale_of_reward_will_do(scale):
    env = gym.wrappers.TransformReward(reach(), lambda reward: scale * reward)
    assert mean_return(RPI(env).learn(500), reach()) >= -10.5


def test_the_values_lie_in_the_directed_laplacian_basis():
    agent, places = RPI(reach(), gamma=0.9).learn(500), np.array([[0.05], [0.55], [0.95]])
    assert isinstance(agent.basis, LaplacianBasis)
    assert agent.basis.symmetrization == "directed"
    q = agent.q_values(places)
    np.testing.assert_allclose(agent.basis.transform(places) @ agent.weights, q, atol=1e-6)
    steps_left = np.array([10, 5, 1])
    np.testing.assert_allclose(q.max(axis=1), -(1 - 0.9**steps_left) / 0.1, atol=1.0)
    assert np.isfinite(agent.q_values([[1e300], [-1e300]])).all()


@given(st.integers(0, 99), st.sampled_from([1, 2, 3, 5, 45]), st.sampled_from([0.0, 0.5, 1.0]))
def test_scant_or_odd_data_give_finite_values(seed, n, ending):
    rng = np.random.default_rng(seed)
    rewards = rng.normal(size=n) * rng.integers(2)
    rows = [
        (rng.normal(size=1), 1, r, rng.normal(size=1), rng.random() < ending, 0) for r in rewards
    ]
    agent = RPI(reach(), gamma=rng.choice([0.0, 0.99])).fit(steps_of(reach(), rows))
    assert np.isfinite(agent.q_values([[0.0], [5.0]])).all()


def test_a_wide_observation_is_refused_with_a_way_forward():
    with pytest.raises(ValueError, match=r"300 numbers.*TransformObservation"):
        RPI(observed(reach(), lambda x: np.tile(x, 300))).learn(100)


def test_the_model_predicts_steps_that_it_has_not_seen():
    seen, unseen = (collect("Acrobot-v1", 1_000, seed=seed) for seed in (0, 1))
    rows, next_rows = seen.observations.astype(float), seen.next_observations.astype(float)
    steps = Steps(rows, seen.actions, seen.rewards, next_rows, seen.terminated, seen.truncated)
    starts, draws = unseen.observations.astype(float), np.zeros((1_000, 1))
    ends, rewards, _ = hold_actions(fit_model(steps, 3), starts, unseen.actions, draws, 1.0, 1.0)
    errors, changes = (np.abs(unseen.next_observations - other) for other in (ends, starts))
    assert np.median(errors) < 0.05 * np.median(changes)
    np.testing.assert_allclose(np.hypot(ends[:, 0], ends[:, 1]), 1, atol=1e-4)
    np.testing.assert_allclose(rewards, -1)


def test_a_line_a_parabola_or_a_cloud_is_no_circle():
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    assert len(find_circles(np.c_[x, 2 * x, x**2, y])) == 0


def test_logistic_regression_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 3))
    labels = features @ [1, -2, 0] + rng.logistic(size=200) > 0
    expected = LogisticRegression(C=2.0, fit_intercept=False).fit(features, labels).coef_[0]
    weights = logistic_regression(features, labels, np.full(3, 0.5))
    np.testing.assert_allclose(weights, expected, atol=0.01)


def test_a_policy_that_only_the_model_likes_is_tried_before_it_is_trusted():
    proven, new = Candidate(None, Plan(), 10.0, [9.0, 11.0] * 4), Candidate(None, Plan(), 20.0)
    assert (safest([new, proven]), most_promising([proven, new])) == (proven, new)
    new.trials = [-20.0, -20.0]
    assert safest([new, proven]) is proven
    new.trials = [20.0, 20.0]
    assert safest([proven, new]) is new
