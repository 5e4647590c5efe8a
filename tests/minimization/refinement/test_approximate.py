import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mdp_oracles import (
    all_policies,
    block_rows,
    coarse_model,
    dense,
    deviations,
    first_seen,
    optimal_values,
    smooth_model,
    terminal,
    values_of,
    with_twins,
)

from eigenrl import TabularMDP, minimize
from eigenrl.experiments.papers.noise_model import add_noise, cube, cube_blocks

quick = settings(max_examples=80, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 10**6)
tolerances = st.sampled_from([0.02, 0.1, 0.3, 0.6, 1.0])


def noisy_twins(seed, n, copies, noise):
    base = smooth_model(seed, n) if seed % 2 else coarse_model(seed, n, rewards=(-1, 0, 0, 1))
    mdp = add_noise(with_twins(base, copies, seed)[0], noise, seed)
    jitter = noise * np.random.default_rng(seed).random(mdp.rewards.shape)
    return TabularMDP(mdp.transitions, mdp.rewards + jitter, mdp.terminations)


@quick
@given(seeds, st.integers(1, 8), st.sampled_from([1, 3, 30]), tolerances, st.floats(0, 2))
def test_every_pair_is_within_the_tolerance_of_its_image(seed, n, copies, tolerance, share):
    mdp = noisy_twins(seed, n, copies, min(1, share * tolerance))
    reduction = minimize(mdp, tolerance)
    small, unit = reduction.mdp, np.ptp(mdp.rewards[mdp.rewards > -np.inf])
    variation, reward = deviations(mdp, reduction)
    assert variation <= tolerance + 1e-9
    assert reward <= tolerance * unit + 1e-9

    offered = small.rewards[reduction.state_map] > -np.inf
    assert ((reduction.lift_map >= 0) == offered).all()
    lifted = block_rows(mdp, reduction.state_map)[
        np.arange(n * copies)[:, None], reduction.lift_map
    ]
    images = block_rows(small, np.arange(small.n_states))
    assert (
        np.abs(lifted - images[reduction.state_map])[offered].sum(axis=1).max()
        <= 2 * tolerance + 1e-9
    )
    assert images.sum(axis=2) == pytest.approx(1)


@pytest.mark.parametrize("n", [30, 1000])
def test_merges_do_not_chain(n):
    rewards = np.random.default_rng(0).permutation(np.linspace(0, 1, n))
    blocks = minimize(terminal(*rewards), 0.1).state_map
    assert max(np.ptp(rewards[blocks == block]) for block in set(blocks)) <= 0.1
    assert blocks.max() < 20

    leaking = TabularMDP(np.diag(rewards)[:, None], np.zeros((n, 1)), 1 - rewards[:, None])
    blocks = minimize(leaking, 0.1).state_map
    assert max(np.ptp(rewards[blocks == block]) for block in set(blocks)) <= 0.1


@pytest.mark.parametrize("side", [2, 4, 7])
@pytest.mark.parametrize("noise", [0.01, 0.03, 0.1, 0.4])
def test_noisy_cubes_give_back_their_blocks(side, noise):
    for seed in range(4):
        reduction = minimize(add_noise(cube(side), noise, seed), noise)
        assert reduction.state_map.tolist() == first_seen(cube_blocks(side))
        assert not reduction.exact


@pytest.mark.parametrize("seed", range(4))
def test_noisy_twins_are_found(seed):
    mdp, origins = with_twins(smooth_model(seed, 60), 4, seed)
    assert minimize(add_noise(mdp, 0.1, seed), 0.1).state_map.tolist() == first_seen(origins)


def test_the_quotient_pools_the_samples():
    mdp = terminal(0.0, 0.04, 1.0)
    assert minimize(mdp, 0.05).mdp.rewards.ravel() == pytest.approx([0.02, 1])
    mdp.counts = np.array([[1], [3], [1]])
    assert minimize(mdp, 0.05).mdp.rewards.ravel() == pytest.approx([0.03, 1])


@quick
@given(seeds, st.integers(1, 4), tolerances, st.sampled_from([0, 0.5, 0.99]))
def test_the_loss_bound_holds_for_every_optimal_policy_and_is_tight(seed, n, tolerance, gamma):
    mdp = noisy_twins(seed, n, 2, tolerance / 2 * (seed % 3 > 0))
    reduction = minimize(mdp, tolerance)
    small, best = reduction.mdp, optimal_values(mdp, gamma)
    solution = reduction.solve(gamma)
    policies = [solution.policy]
    if small.n_states <= 4:
        target = optimal_values(small, gamma) - 1e-9
        optimal = (p for p in all_policies(small) if (values_of(small, p, gamma) >= target).all())
        policies += map(reduction.lift, optimal)
    loss = max((best - values_of(mdp, policy, gamma)).max() for policy in policies)
    bound = reduction.loss_bound(gamma)
    assert loss - 1e-10 <= bound <= reduction.loss_bound(gamma, quick=True)
    assert np.abs(solution.values - best).max() <= solution.error_bound + 1e-10
    if small.n_states <= 4 and seed % 3:
        assert bound <= loss + 1e-3


def test_only_a_truly_exact_result_claims_no_loss():
    assert minimize(cube(3), 0.01).loss_bound(0.9) == 0
    reduction = minimize(terminal((0, 1), (0, 1.001)), 0.01)
    loss = ([1, 1.001] - values_of(reduction.original, reduction.solve(0.9).policy, 0.9)).max()
    assert reduction.mdp.n_states == 1
    assert not reduction.exact
    assert reduction.loss_bound(0.9) >= loss


@pytest.mark.parametrize("penalty", [-20, -1e6, -1e300])
@pytest.mark.parametrize("offset", [0, -3, 2])
@pytest.mark.parametrize("copies", [1, 40])
def test_a_penalty_does_not_hide_the_differences_of_other_rewards(penalty, offset, copies):
    avoidable = np.array([(1, penalty), (1.01, penalty), (2, penalty)] * copies)
    assert minimize(terminal(*avoidable + offset), 0.05).state_map.tolist() == [0, 0, 1] * copies
    trap = np.array([1, 1.01, 2, penalty, 1.02 * penalty, 2 * penalty, 2] * copies)
    blocks = minimize(terminal(*trap + offset), 0.05).state_map
    assert blocks.tolist() == [0, 0, 1, 2, 2, 3, 1] * copies


def test_a_forbidding_action_leaves_the_blocks_of_a_noisy_model_alone():
    mdp, _ = with_twins(smooth_model(0, 6), 2, 0)
    moves = np.concatenate([dense(add_noise(mdp, 0.3, 0)), np.eye(12)[:, None]], axis=1)
    wider = TabularMDP(moves, np.c_[mdp.rewards, np.full(12, -1e9)])
    blocks = minimize(wider, 0.3).state_map
    assert max(np.ptp(mdp.rewards.max(axis=1)[blocks == block]) for block in blocks) <= 0.3
    assert blocks.max() < 11


def test_the_undiscounted_loss():
    mdp = add_noise(cube(3), 0.3, seed=0)
    mdp = TabularMDP(mdp.transitions, -np.ones((27, 6)), mdp.terminations)
    reduction = minimize(mdp, 0.3)
    loss = (optimal_values(mdp, 1) - values_of(mdp, reduction.solve(1).policy, 1)).max()
    assert loss > 0.01
    assert reduction.loss_bound(1) == pytest.approx(loss)
