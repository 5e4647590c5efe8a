import numpy as np
from agent_envs import Task, box
from control_envs import mean_return
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from eigenrl import RPI
from eigenrl.agents.planning.shortlist import MAX_COMPARED, Shortlist


def test_the_actions_that_are_best_somewhere_are_kept_and_stand_for_their_like():
    # Action 10 k is the best at vertex k, and the nine after it are a little worse everywhere.
    numbers = np.arange(10 * MAX_COMPARED)
    gaps = -1.0 * (np.arange(MAX_COMPARED)[:, None] != numbers // 10) - 0.01 * (numbers % 10)
    few = Shortlist.covering(gaps)
    assert sorted(few.kept) == list(numbers[::10])
    np.testing.assert_array_equal(few.kept[few.stand_ins], numbers // 10 * 10)


def test_a_point_is_steered_by_a_hundred_speeds():
    def move(place, action, rng):
        after = np.clip(place + 0.2 * (action / 99 - 0.5), 0, 1)
        return after, -abs(after[0] - 0.5), False

    env = TimeLimit(Task(box(0, 1, 1), spaces.Discrete(100), lambda rng: rng.random(1), move), 15)
    # Standing still loses 3.75 on average, and the best policy about 0.3.
    assert mean_return(RPI(env, gamma=0.8).learn(120), env, 10) > -2
