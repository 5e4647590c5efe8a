import numpy as np
import pytest
from agent_envs import square
from control_envs import reach

from eigenrl import RPI
from eigenrl.agents.models.dynamics import Dynamics


def test_the_history_has_a_row_for_each_plan():
    agent = RPI("CliffWalking-v1").learn(1_000)
    steps, last = [row["steps"] for row in agent.history], agent.history[-1]
    assert steps == sorted(set(steps))
    assert (last["steps"], last["states"]) == (1_000, "counted")
    assert last["expected_return"] == pytest.approx(-(1 - 0.99**13) / 0.01)
    assert all(row["seconds"] > 0 and row["basis_size"] > 0 for row in agent.history)
    assert all(0 <= row["model_error"] <= 1 for row in agent.history)


def test_the_history_shows_a_good_model_of_continuous_states():
    *earlier, last = RPI(reach(), gamma=0.9).learn(200).history
    assert last["states"] == "interpolated"
    # A model is tested on the steps that follow it, and now and then those leave its range.
    assert np.median([row["model_error"] for row in (*earlier[-2:], last)]) < 0.1
    assert last["expected_return"] == pytest.approx(-(1 - 0.9**10) / 0.1, abs=1)


def test_single_steps_learn_as_one_long_call_does():
    agent = RPI("CliffWalking-v1")
    for _ in range(1_500):
        agent.learn(1)
    assert agent.q_values(36).max() == pytest.approx(-(1 - 0.99**13) / 0.01)


def test_many_short_calls_plan_about_as_much_as_one():
    whole, pieces = RPI("Taxi-v4").learn(1_500), RPI("Taxi-v4")
    for _ in range(150):
        pieces.learn(10)
    planned = [sum(row["steps"] for row in agent.history) for agent in (whole, pieces)]
    assert planned[1] < 2 * planned[0]


def test_simulated_steps_grow_no_faster_than_the_actions(monkeypatch):
    step, batches = Dynamics.step, []

    def counted(self, rows, *arguments, **keywords):
        batches.append(len(rows))
        return step(self, rows, *arguments, **keywords)

    def work(n_actions):
        batches.clear()
        agent = RPI(square(n_actions), gamma=0.8).learn(20)
        return np.sum(batches) / len(agent.history)

    monkeypatch.setattr(Dynamics, "step", counted)
    assert 0 < work(50) < 10 * work(5)
