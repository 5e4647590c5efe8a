"""What holds for every environment, single and vector."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from eigenrl import collect
from eigenrl.envs.registration import MAZE, PENDULUM, TWO_ROOMS

every_env = pytest.mark.parametrize("env_id", [TWO_ROOMS, PENDULUM, MAZE])
every_mode = pytest.mark.parametrize("mode", AutoresetMode)
CERTAIN = {MAZE: {"layout": "S.\n.G"}, PENDULUM: {"noise": 0}}


@every_env
@pytest.mark.filterwarnings("error")
def test_both_checkers_pass_without_a_warning(env_id):
    from stable_baselines3.common.env_checker import check_env as sb3_check_env

    check_env(gym.make(env_id).unwrapped)
    sb3_check_env(gym.make(env_id))


@every_env
def test_a_zero_dimensional_action_acts_like_an_integer(env_id):
    env = gym.make(env_id)
    env.reset(seed=0)
    for twin in copy.deepcopy(env), pickle.loads(pickle.dumps(env)):
        np.testing.assert_equal(twin.step(np.array(1)), copy.deepcopy(env).step(1))


@every_env
@pytest.mark.parametrize("action", [-1, 4, 0.5, None, np.array([0, 1])])
def test_a_bad_action_is_refused(env_id, action):
    env = gym.make(env_id).unwrapped
    env.reset()
    with pytest.raises(ValueError, match="action must be an integer from 0"):
        env.step(action)
    vector = gym.make_vec(env_id, 1)
    vector.reset()
    with pytest.raises(ValueError, match="action"):
        vector.step([action])


@every_env
def test_frames_follow_the_state(env_id):
    env, vector = (make(env_id, render_mode="rgb_array") for make in (gym.make, gym.make_vec))
    env.reset(seed=0)
    vector.reset(seed=0)
    before = env.render()
    np.testing.assert_array_equal(vector.render()[0], before)
    for _ in range(3):
        env.step(2)
    assert (before.dtype, before.shape[2]) == (np.uint8, 3)
    assert (env.render() != before).any()


@every_mode
@pytest.mark.parametrize("env_id", CERTAIN)
def test_native_vectors_match_gymnasiums_loop_step_by_step(env_id, mode):
    settings = {"max_episode_steps": 9, **CERTAIN[env_id]}
    native = gym.make_vec(env_id, 5, autoreset_mode=mode, **settings)
    looped = gym.make_vec(env_id, 5, "sync", {"autoreset_mode": mode}, **settings)
    assert native.observation_space == looped.observation_space
    np.testing.assert_equal(native.reset(seed=0), looped.reset(seed=0))
    endings = np.zeros(2)
    for actions in np.random.default_rng(0).integers(3, size=(80, 5)):
        (*ours, info), (*theirs, expected) = native.step(actions), looped.step(actions)
        for mine, other in zip(ours, theirs, strict=True):
            assert mine.dtype == other.dtype
            np.testing.assert_allclose(mine, other, atol=1e-6)
        assert info.keys() == expected.keys()
        ended = ours[2] | ours[3]
        endings += ours[2].sum(), ours[3].sum()
        if info:
            np.testing.assert_array_equal(info["_final_obs"], expected["_final_obs"])
            finals = [np.stack(i["final_obs"][ended]) for i in (info, expected)]
            np.testing.assert_allclose(*finals, atol=1e-6)
        if mode == AutoresetMode.DISABLED and ended.any():
            resets = [env.reset(options={"reset_mask": ended})[0] for env in (native, looped)]
            np.testing.assert_allclose(*resets, atol=1e-6)
    assert endings.all()


@every_env
@every_mode
def test_a_seed_repeats(env_id, mode):
    env = gym.make_vec(env_id, 8, autoreset_mode=mode)
    first, again, other = (collect(env, 2000, seed=seed).next_observations for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize(("limit", "ends"), [(None, [999]), (-1, []), (600, [599])])
def test_the_vector_time_limit_follows_gymnasiums_convention(limit, ends):
    env = gym.make_vec(MAZE, 1, layout="S.", max_episode_steps=limit)
    assert np.flatnonzero(collect(env, 1001).truncated).tolist() == ends


def test_the_mode_of_one_vector_env_does_not_leak_into_another():
    first = gym.make_vec(MAZE, 1)
    gym.make_vec(MAZE, 1, autoreset_mode="SameStep")
    assert first.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP


def test_a_finished_copy_must_be_reset_when_autoreset_is_disabled():
    env = gym.make_vec(MAZE, 1, layout="SG", autoreset_mode=AutoresetMode.DISABLED)
    env.reset()
    env.step([1])
    with pytest.raises(gym.error.ResetNeeded, match="environment 0"):
        env.step([1])


@pytest.mark.parametrize(
    ("env_id", "settings"),
    [
        (TWO_ROOMS, {"goal": "middle"}),
        (TWO_ROOMS, {"room_size": 1}),
        (TWO_ROOMS, {"success": np.nan}),
        (MAZE, {"success": 1.5}),
        (PENDULUM, {"length": 0}),
        (PENDULUM, {"gravity": np.inf}),
    ],
)
def test_a_bad_setting_is_named(env_id, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        gym.make(env_id, **settings)
