import numpy as np
from agent_envs import slider
from gymnasium.spaces import Box
from hypothesis import given, settings
from hypothesis import strategies as st

from eigenrl import RPI, collect
from eigenrl.agents.inputs import as_steps
from eigenrl.agents.models.dynamics import fit_dynamics
from eigenrl.agents.planning.evolution import evolve, maximize
from eigenrl.agents.planning.representation import represent
from eigenrl.agents.planning.simulator import Simulator
from eigenrl.agents.planning.trials import Judge


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_the_top_of_a_narrow_slanted_ridge_is_found(seed):
    rng = np.random.default_rng(seed)
    top, axes = rng.normal(size=4), np.linalg.qr(rng.normal(size=(4, 4)))[0] * [1, 3, 10, 30]

    def heights(points, _):
        return -np.square((points - top) @ axes).sum(axis=1)

    np.testing.assert_allclose(maximize(heights, np.zeros(4), 1.0, range(120), rng), top, atol=0.05)


def test_a_slider_is_pushed_home_from_no_preference():
    env, rng = slider(Box(-1, 1, (2,))), np.random.default_rng(0)
    task = RPI(env)._task
    steps = as_steps(collect(env, 300), task)
    dynamics = fit_dynamics(task, steps, rng)
    judge = Judge(Simulator(dynamics, 0.99), steps, rng)
    space = represent(dynamics.cells.graph, steps, task.spectrum)
    idle, best = (judge.trial(lambda rows, gain=gain: -gain * rows) for gain in (0, 5))
    assert evolve(judge, space, idle, 30).score > best.score - 0.02 * (best.score - idle.score)
