import numpy as np
from agent_envs import Task, slider
from gymnasium import spaces

from eigenrl import RPI
from eigenrl.agents.exploring.explorer import Explorer
from eigenrl.agents.planning.plan import Shifts


def test_a_combination_lock_is_opened_with_no_reward_to_follow():
    code = np.random.default_rng(0).integers(2, size=20)  # Chance needs two million steps.

    def move(state, action, rng):
        state = state + 1 if action == code[state] else 0
        return state, 0, state == 20

    lock = Task(spaces.Discrete(21), spaces.Discrete(2), lambda _: 0, move)
    assert RPI(lock).learn(1_000).data.terminated.any()


def test_a_shifted_policy_holds_other_set_points():
    agent = RPI(slider(spaces.Box(-1, 1, (2,)))).learn(40)
    task, steps = agent._task, agent._task.steps()
    guide = (
        agent._current_plan()
        .guide(steps, task.rng)
        ._replace(policy=lambda rows: -5 * rows, coverage=1.1, patience=np.inf)
    )

    def resting_places(spread):
        explorer = Explorer(task)
        explorer.follow(guide._replace(shifts=Shifts(1.0, np.array(spread))), steps.rows[:1])
        for _ in range(60):
            place = np.zeros(2)
            for step in range(15):
                place = place + 0.2 * explorer.act(place, None, step == 0)
            yield place

    deviations = np.std(list(resting_places([1.0, 0.0])), axis=0)
    assert deviations[0] > 0.3
    assert deviations[1] < 0.06
