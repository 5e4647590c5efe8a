import gymnasium as gym
import numpy as np
from agent_envs import scattered_steps, walled

from eigenrl import RPI, collect, policy_values
from eigenrl.agents.models.dynamics import fit_dynamics
from eigenrl.agents.planning.representation import represent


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
