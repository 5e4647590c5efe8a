import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.spaces import Discrete

from eigenrl import TabularMDP
from eigenrl.envs import Maze


class StartsLate(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=seed, options={"state": 2})


class LateMaze(Maze):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed, options={"state": 2})


class CostlyLake(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - 0.1, *rest


def patched_lake():
    env = FrozenLakeEnv()
    env.step = lambda action: FrozenLakeEnv.step(env, 0)
    return env


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: StartsLate(Maze("S..G")), "reset of the wrapper StartsLate"),
        (lambda: LateMaze("S..G"), "a reset that overrides"),
        (CostlyLake, "a step that overrides"),
        (patched_lake, "a step that overrides"),
    ],
)
def test_code_between_the_table_and_the_user_is_refused(make, cause):
    with pytest.raises(ValueError, match=f"{cause}.*check=False"):
        TabularMDP.from_env(make())
    assert TabularMDP.from_env(make(), check=False).start[0] == 1


def test_a_subclass_that_only_edits_the_table_is_taken():
    class GenerousLake(FrozenLakeEnv):
        def __init__(self):
            super().__init__()
            self.P[0][0] = [(1.0, 0, 5.0, False)]

    assert TabularMDP.from_env(GenerousLake()).rewards[0, 0] == 5


def test_a_start_that_is_assigned_holds_for_the_model_and_the_episodes_alike():
    env = Maze("S..G")
    env.initial_state_distrib = [0, 0, 1, 0]
    assert env.reset()[0] == TabularMDP.from_env(env).start.argmax() == 2


class Coin(gym.Env):
    """A fair coin leads from state 0 to itself or to 1, which pays 3 and ends."""

    observation_space, action_space = Discrete(2), Discrete(1)
    initial_state_distrib = (1, 0)
    P = (([(0.5, 0, 0, False), (0.5, 1, 0, False)],), ([(1, 1, 3, True)],))

    def __init__(self, first=0, heads=0.5, prize=3, noise=0, ends=True):
        self.first, self.heads, self.prize, self.noise, self.ends = first, heads, prize, noise, ends

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.first
        return self.state, {}

    def step(self, action):
        if self.state == 1:
            return 1, self.prize + self.noise * self.np_random.normal(), self.ends, False, {}
        self.state = int(self.np_random.random() < self.heads)
        return self.state, 0, False, False, {}


@pytest.mark.parametrize("noise", [0, 1])
def test_a_true_table_is_taken_without_touching_the_environment(noise):
    env = Coin(noise=noise)
    np.testing.assert_array_equal(TabularMDP.from_env(env).rewards, [[0], [3]])
    assert not hasattr(env, "state")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"first": 1}, "lacks the start 1"),
        ({"heads": 0.8}, "a chance of 0.5"),
        ({"ends": False}, "a chance of 0 to reach 1"),
        ({"prize": 3.01}, "other rewards"),
        ({"prize": 4, "noise": 1}, "other rewards"),
    ],
)
def test_a_table_that_the_steps_contradict_is_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        TabularMDP.from_env(Coin(**change))
