from dataclasses import replace

import numpy as np
import pytest
from agent_envs import Task, box, slider
from control_envs import mean_return
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TimeLimit

from eigenrl import RPI, collect
from eigenrl.agents.inputs import as_steps
from eigenrl.agents.models.dynamics import fit_dynamics
from eigenrl.agents.models.roughness import Roughness
from eigenrl.agents.planning.improvement import PolicyIteration, surprises
from eigenrl.agents.planning.representation import represent
from eigenrl.agents.planning.simulator import Simulator
from eigenrl.agents.planning.trials import Judge
from eigenrl.bases.extensions.tree import Tree


def planning(env, gamma, rough=None):
    task, rng = RPI(env)._task, np.random.default_rng(0)
    steps = as_steps(collect(env, 300), task)
    simulator = Simulator(fit_dynamics(task, steps, rng), gamma)
    space = represent(simulator.dynamics.cells.graph, steps, task.spectrum)
    blends = space.blends(simulator.dynamics.gaps, steps.rows, 1.0)
    method = PolicyIteration(simulator, space, blends, steps, rng, rough)
    return method, Judge(simulator, steps, rng)


def beyond(edge):
    """The states whose first column is over `edge` are rough."""
    tree = Tree(np.zeros(3, int), np.full(3, edge), np.array([1, -1, -2]))
    return Roughness(tree, np.array([False, True]), np.linspace([edge, -1], [1, 1], 20))


def test_lambda_returns_by_hand():
    rewards, discounts, values = np.c_[[1.0, 2.0]], np.c_[[0.5, 0.25]], np.c_[[10.0, 20.0, 40.0]]
    # The last step returns 2 + 40 / 4 = 12, and the first 1 + (0.2 * 20 + 0.8 * 12) / 2 = 7.8.
    np.testing.assert_allclose(surprises(rewards, discounts, values, 0.8)[:, 0], [-2.2, -8])


@pytest.mark.parametrize("rough", [None, beyond(0.6)], ids=["smooth", "rough"])
def test_a_slider_is_pushed_home_from_no_preference(rough):
    method, judge = planning(slider(Box(-1, 1, (2,))), 0.9, rough)
    idle, best = (judge.trial(lambda rows, gain=gain: -gain * rows).score for gain in (0, 5))
    *_, policy = method.improve(50)
    assert judge.trial(policy).score > best - 0.03 * (best - idle)


def test_a_search_begins_at_the_policy_and_values_that_it_is_given():
    method, judge = planning(slider(Box(-1, 1, (2,))), 0.9)
    method.begin_at(lambda rows: -rows / 2, lambda rows: 500 + 10 * rows[:, :1], judge.starts)
    np.testing.assert_allclose(method.policy(judge.starts), -judge.starts / 2, atol=0.05)
    np.testing.assert_allclose(method.values(judge.starts), 500 + 10 * judge.starts[:, :1], atol=1)


def test_an_episode_stops_at_a_rough_state_and_earns_its_value():
    plain = planning(slider(Box(-1, 1, (2,))), 0.9)[1].simulator
    simulator = replace(plain, rest=(beyond(0.6), lambda rows: np.full((len(rows), 1), 10.0)))
    rows, pushes = np.array([[0.5, 0.0], [0.1, 0.0]]), np.array([[1.0, 0.0]] * 2)
    _, rewards, onward = simulator.step(rows, pushes, np.zeros(2))
    np.testing.assert_allclose(rewards, [-(0.7**2) + 0.9 * 10, -(0.3**2)], atol=0.01)
    np.testing.assert_array_equal(onward, [0, 1])


def test_the_values_of_rough_states_decide_between_policies():
    judge = planning(slider(Box(-1, 1, (2,))), 0.9)[1]
    home, away = (judge.trial(lambda rows, x=x: 5 * ([x, 0] - rows)) for x in (0, 1))
    for worth, wanted in (100.0, away), (-100.0, home):
        for trials in [home, away], [away, home]:
            best = judge.up_to(beyond(0.9), lambda rows, w=worth: w + 0 * rows[:, :1], trials)
            assert best.policy is wanted.policy


def test_a_gain_that_another_model_denies_is_not_taken():
    judge = planning(slider(Box(-1, 1, (2,))), 0.9)[1]
    sound = judge.simulator

    def flawed(rows):
        return 9 * (rows.min(axis=1) > 0.8) - np.square(rows).sum(axis=1)

    judge.simulator = replace(sound, dynamics=replace(sound.dynamics, given_reward=flawed))
    last, better, lured = (
        judge.trial(lambda rows, gain=gain, aim=aim: gain * (aim - rows))
        for gain, aim in ((1, 0), (5, 0), (5, 0.9))
    )
    assert lured.score > better.score
    assert judge.confirmed([last, better, lured], last, sound) is better


def test_a_model_that_never_met_the_goal_cannot_deny_it():
    def line(goal):
        def move(place, action, rng):
            after = np.minimum(place + 0.2 * action, 1.5)
            return after, 50 * (after[0] > goal) - action[0] ** 2, after[0] > goal

        return TimeLimit(Task(box(-9, 9, 1), Box(-1, 1, (1,)), lambda r: r.random(1), move), 20)

    judge, unaware = planning(line(1), 0.9)[1], planning(line(2), 0.9)[1].simulator
    idle, going = (judge.trial(lambda rows, push=push: push + 0 * rows) for push in (0, 1))
    assert judge.confirmed([idle, going], idle, unaware) is going


def test_a_point_is_steered_by_a_hundred_speeds():
    def move(place, action, rng):
        after = np.clip(place + 0.2 * (action / 99 - 0.5), 0, 1)
        return after, -abs(after[0] - 0.5), False

    env = TimeLimit(Task(box(0, 1, 1), Discrete(100), lambda rng: rng.random(1), move), 15)
    # Standing still loses 3.75 on average, and the best policy about 0.3.
    assert mean_return(RPI(env, gamma=0.8).learn(120), env, 10) > -1
