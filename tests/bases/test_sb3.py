import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.preprocessing import preprocess_obs
from toy_envs import Chain, dict_chain

import eigenrl
from eigenrl import FeatureObservation, LaplacianBasis, LaplacianShaping, collect

QUICK = {
    PPO: {"n_steps": 16, "batch_size": 8, "n_epochs": 1},
    A2C: {},
    DQN: {"buffer_size": 64, "learning_starts": 8},
    SAC: {"buffer_size": 64, "learning_starts": 12, "batch_size": 8},
}


def pair_chain():
    return Chain(space=gym.spaces.MultiDiscrete([3, 4]), encode=lambda s: np.array([s, 3 - s]))


@pytest.mark.parametrize(
    ("algorithm", "env"),
    [
        (PPO, "FrozenLake-v1"),
        (DQN, "FrozenLake-v1"),
        (A2C, "CartPole-v1"),
        (SAC, "Pendulum-v1"),
        (PPO, pair_chain),
        (DQN, dict_chain),
    ],
)
def test_a_policy_sees_the_features_before_and_after_saving(algorithm, env, tmp_path):
    env = gym.make(env) if isinstance(env, str) else env()
    basis, nested = LaplacianBasis(3).fit(collect(env, 200)), env.observation_space.shape is None
    options = eigenrl.bases.sb3.policy_kwargs(basis, net_arch=[8])
    name = "MultiInputPolicy" if nested else "MlpPolicy"
    model = algorithm(name, env, policy_kwargs=options, seed=0, **QUICK[algorithm]).learn(16)
    model.save(tmp_path / "model")
    observation = env.reset(seed=0)[0]
    expected = basis.transform(observation)
    basis.set_params(n_features=1)
    for trained in model, algorithm.load(tmp_path / "model"):
        policy = trained.policy
        extractor = getattr(policy, "q_net", getattr(policy, "actor", policy)).features_extractor
        batch = preprocess_obs(policy.obs_to_tensor(observation)[0], env.observation_space)
        torch.testing.assert_close(extractor(batch)[0], torch.tensor(expected).float())


def train(make, updates, **options):
    envs = make_vec_env(make, 16, seed=0)
    settings = {"n_steps": 64, "batch_size": 256, "n_epochs": 4, "learning_rate": 3e-3}
    return PPO("MlpPolicy", envs, seed=0, **settings, **options).learn(1024 * updates)


def test_ppo_learns_the_pendulum_through_features():
    name = "eigenrl/NoisyInvertedPendulum-v0"
    basis = LaplacianBasis(16).fit(collect(name, 2000))

    def make():
        return FeatureObservation(gym.make(name, max_episode_steps=100), basis)

    check_env(make())
    assert len(collect(make(), policy=train(make, 6), n_episodes=3)) > 3 * 30  # At random: 10 each.


def test_ppo_learns_the_two_rooms_through_features_and_shaping():
    rooms = gym.make("eigenrl/DirectedTwoRoom-v0", max_episode_steps=10)
    basis, goal = LaplacianBasis().fit(collect(rooms, 5000)), rooms.unwrapped.goals[0]

    def make():
        return FeatureObservation(LaplacianShaping(rooms.spec.id, basis, goal, 0.99), basis)

    check_env(make())
    data = collect(make(), policy=train(make, 7, gae_lambda=0), n_episodes=20)
    assert data.terminated.sum() >= 14  # At random: about 3.


def test_an_unfitted_basis_is_refused():
    with pytest.raises(ValueError, match="not fitted"):
        eigenrl.bases.sb3.policy_kwargs(LaplacianBasis())
