import math

import gymnasium as gym
import numpy as np
import pytest

from eigenrl import collect
from eigenrl.envs.registration import PENDULUM


@pytest.mark.parametrize(("action", "force"), [(0, -50), (1, 0), (2, 50)])
def test_a_step_follows_the_papers_equation(action, force):
    env = gym.make(PENDULUM, noise=0)
    env.reset(options={"state": [0.4, -1.5]})
    top = 9.8 * math.sin(0.4) - 0.05 * 1.5**2 * math.sin(0.8) - 0.1 * math.cos(0.4) * force
    acceleration = top / (2 / 3 - 0.1 * math.cos(0.4) ** 2)
    assert env.step(action)[0] == pytest.approx([0.25, -1.5 + 0.1 * acceleration], rel=1e-6)


def test_the_noise_is_uniform_within_ten_newtons():
    env = gym.make_vec(PENDULUM, 20_000)
    env.reset(seed=0)
    forces = env.step(np.ones(20_000, dtype=int))[0][:, 1] * -(2 / 3 - 0.1) / 0.01
    assert np.quantile(forces, [0, 0.25, 0.5, 1]) == pytest.approx([-10, -5, 0, 10], abs=0.2)


def test_random_episodes_fall_in_about_ten_steps_and_touch_no_bound():
    data = collect(gym.make_vec(PENDULUM, 500), n_episodes=5000)
    assert len(data) / 5000 == pytest.approx(10, abs=1.5)
    fallen = np.abs(data.next_observations[:, 0]) >= np.pi / 2
    np.testing.assert_array_equal(data.terminated, fallen)
    np.testing.assert_array_equal(data.rewards, -1.0 * fallen)
    assert (np.abs(data.next_observations) < data.observation_space.high).all()


def test_a_simple_controller_balances_until_the_time_limit():
    class Controller:
        def predict(self, observation, **_):
            lean = 3 * observation[0] + observation[1]
            return 1 + (lean > 0.5) - int(lean < -0.5), None

    data = collect(PENDULUM, policy=Controller(), n_episodes=1)
    assert (len(data), data.truncated[-1], data.rewards.sum()) == (3000, True, 0)


def test_other_constants_stay_in_the_space():
    for env in gym.make(PENDULUM, force=1e6), gym.make_vec(PENDULUM, 4, force=1e6):
        data = collect(env, 200)
        assert all(observation in data.observation_space for observation in data.next_observations)
