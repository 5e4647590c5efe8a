import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from mdp_oracles import terminal

from eigenrl import MinimizedEnv, TabularEnv, TabularMDP, collect, minimize, solve

LAYOUT = "....\n.#..\n....\n...G"


def maze():
    return gym.make("eigenrl/Maze-v0", layout=LAYOUT, success=0.8)


def test_steps_follow_the_quotient():
    reduction = minimize(maze())
    estimate = TabularMDP.from_transitions(collect(MinimizedEnv(maze(), reduction), 30_000, seed=0))
    often = (estimate.counts > 200).ravel()
    assert reduction.mdp.n_states == 9
    assert often.sum() == 32
    assert abs(estimate.transitions - reduction.mdp.transitions)[often].max() < 0.08


def test_a_policy_of_the_quotient_acts_like_its_lift():
    reduction = minimize("Taxi-v4")
    small = solve(reduction.mdp, 0.95)
    lifted = reduction.lift(small)
    wrapped, real = MinimizedEnv("Taxi-v4", reduction), gym.make("Taxi-v4")
    (block, _), (state, _) = wrapped.reset(seed=3), real.reset(seed=3)
    terminated = False
    while not terminated:
        block, *outcome, _ = wrapped.step(small.predict(block)[0])
        state, reward, terminated, truncated, _ = real.step(lifted[state])
        assert (block, outcome) == (reduction.state_map[state], [reward, terminated, truncated])


def test_the_action_mask_is_translated():
    mdp = terminal((1, -np.inf), (-np.inf, 1))
    env = MinimizedEnv(TabularEnv(mdp), minimize(mdp))
    for state in 0, 1:
        assert env.reset(seed=0, options={"state": state})[1]["action_mask"].tolist() == [1, 0]
        assert env.step(np.array(1))[1] == 1


class Masked(gym.Wrapper):
    def __init__(self, env, masks):
        super().__init__(env)
        self.masks = np.array(masks, bool)

    def action_masks(self):
        return self.masks[self.unwrapped.s]


def test_the_mask_of_an_action_masks_method_is_translated():
    mdp = terminal((1, 2, 2), (2, 1, 1))
    env = MinimizedEnv(Masked(TabularEnv(mdp), [[1, 0, 0], [0, 0, 1]]), minimize(mdp))
    for state in 0, 1:
        env.reset(options={"state": state})
        assert env.get_wrapper_attr("action_masks")().tolist() == [True, False, False]
        assert env.step(0)[1] == 1


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_gymnasium_accepts_it():
    check_env(MinimizedEnv(maze(), minimize(maze())), skip_render_check=True)


def test_misuse_is_named():
    with pytest.raises(ValueError, match="does not fit"):
        MinimizedEnv("Taxi-v4", minimize(maze()))
    env = MinimizedEnv(maze(), minimize(maze()))
    env.reset(seed=0)
    with pytest.raises(ValueError, match="action"):
        env.step(-1)
