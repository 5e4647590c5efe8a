import numpy as np
from agent_envs import scattered_steps, walled

from eigenrl import RPI, collect
from eigenrl.agents.inputs import as_steps
from eigenrl.agents.models.dynamics import fit_dynamics


def test_the_model_predicts_steps_that_it_has_not_seen():
    task, rng = RPI("Acrobot-v1")._task, np.random.default_rng(0)
    seen, unseen = (as_steps(collect("Acrobot-v1", 1_000, seed=seed), task) for seed in (0, 1))
    drawn = fit_dynamics(task, seen, rng).step(unseen.rows, unseen.actions, rng.random(1_000))
    errors, moves = (np.abs(unseen.next_rows - rows) for rows in (drawn.rows, unseen.rows))
    assert np.median(errors) < 0.1 * np.median(moves)
    np.testing.assert_allclose(np.hypot(*drawn.rows.T[:2]), 1, atol=0.05)
    np.testing.assert_allclose(drawn.rewards, -1)


def test_a_simulated_step_stops_at_a_wall_and_passes_its_door():
    env, rng = walled(), np.random.default_rng(0)
    dynamics = fit_dynamics(RPI(env)._task, scattered_steps(env, 5_000), rng)

    def crossings(low, high):
        rows = np.c_[np.full(200, 0.47), np.linspace(low, high, 200)]
        return np.mean(dynamics.step(rows, np.zeros(200, int), rng.random(200)).rows[:, 0] > 0.51)

    assert crossings(0, 0.7) < 0.1
    assert crossings(0.9, 1) > 0.7
