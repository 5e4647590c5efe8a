import gymnasium as gym
import numpy as np
from agent_envs import scattered_steps, walled

from eigenrl import RPI, collect, policy_values
from eigenrl.agents.models.dynamics import fit_dynamics
from eigenrl.agents.models.sampled import sample_model
from eigenrl.agents.planning.representation import represent
from eigenrl.agents.planning.simulator import Simulator


class WithoutEigenvectors(RPI):
    def spectrum(self, graph, k, normalized):
        return np.ones(k), np.eye(graph.weights.shape[0], k)


def test_eigenvectors_carry_evidence_to_pairs_that_were_rarely_tried():
    env, scores = gym.make("eigenrl/DirectedTwoRoom-v0", success=0.45, max_episode_steps=20), []
    for seed in range(5):
        log = collect(env, 6_000, seed=seed)
        agents = (kind(env, gamma=0.98).fit(log) for kind in (RPI, WithoutEigenvectors))
        scores.append([policy_values(env, agent, 0.98).mean() for agent in agents])
    with_them, without = np.mean(scores, axis=0)
    assert with_them > 1.2 * without


def test_the_smoothest_eigenvectors_break_at_a_thin_wall():
    task, steps = RPI(walled())._task, scattered_steps(walled(), 5_000)
    space = represent(fit_dynamics(task, steps, task.rng).cells.graph, steps, task.spectrum)
    further, before, behind = (
        space.graph.extension.interpolate(
            space.eigenvectors[:, :4], np.c_[np.full(20, x), np.linspace(0, 0.5, 20)]
        )
        for x in (0.41, 0.47, 0.53)
    )
    assert np.linalg.norm(behind - before) > 3 * np.linalg.norm(before - further)


def test_values_on_the_graph_do_not_leak_through_a_thin_wall():
    task, steps = RPI(walled())._task, scattered_steps(walled(), 5_000)
    model = sample_model(Simulator(fit_dynamics(task, steps, task.rng), 0.9), 1, task.rng)
    values = model.solve(0.9, 1e-6).max(axis=1, keepdims=True)
    before, behind = (
        model.extension.interpolate(values, np.c_[np.full(5, x), np.linspace(0.25, 0.4, 5)]).mean()
        for x in (0.47, 0.53)
    )
    # The way round by the door is some fifteen steps longer, which leaves a fifth of the value.
    assert before < 0.5 * behind
