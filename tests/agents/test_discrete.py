import gymnasium as gym
import numpy as np
import pytest
from control_envs import mean_return, observed, steps_of
from gymnasium import spaces
from toy_envs import Chain, Guess

from eigenrl import RPI, LaplacianBasis, TabularEnv, TabularMDP, policy_values
from eigenrl.agents.discrete.recipe import smallest_basis
from eigenrl.agents.discrete.smoothing import smooth_advantages

ROOM = "S..X.\n.X...\n...XG"  # The shortest way takes 6 steps.


@pytest.mark.parametrize(("steps", "seeds"), [(4_000, 5), (16_000, 10)])
def test_the_two_rooms_are_nearly_solved(steps, seeds):
    env = "eigenrl/DirectedTwoRoom-v0"
    agents = (RPI(env, seed=seed).learn(steps) for seed in range(seeds))
    solved = [policy_values(env, agent, 0.95).mean() >= 0.95 * 49.53 for agent in agents]
    assert sum(solved) >= seeds - 1


def test_the_cliff_is_solved_at_any_scale_of_reward():
    for scale in 1e-9, 1.0, 1e9:
        env = gym.wrappers.TransformReward(gym.make("CliffWalking-v1"), lambda r, s=scale: s * r)
        assert mean_return(RPI(env).learn(1_000), env, 1, 50) == pytest.approx(-13 * scale)


def test_taxi_is_solved():
    agent, env = RPI("Taxi-v4").learn(8_000), gym.make("Taxi-v4")
    starts = env.unwrapped.initial_state_distrib > 0
    assert policy_values(env, agent, 0.9)[starts].mean() == pytest.approx(-1.263323, abs=1e-6)


def test_blackjack_learns_the_plain_choices():
    agent = RPI("Blackjack-v1").learn(5_000)
    assert agent.predict([(20, 10, 0), (19, 5, 0), (8, 10, 0)])[0].tolist() == [0, 0, 1]


def test_spaces_that_start_above_zero():
    agent = RPI(Guess()).learn(50)
    assert agent.predict([3, 4])[0].tolist() == [10, 11]
    assert set(agent.data.actions) == {10, 11}


@pytest.mark.parametrize(
    ("space", "encode"),
    [
        (spaces.Discrete(10**15), lambda s: s * 10**13),
        (spaces.MultiDiscrete([4, 4]), lambda s: np.array(divmod(s, 4))),
        (spaces.MultiBinary(70), lambda s: np.eye(70, dtype=np.int8)[5 * s]),
        (spaces.Tuple([spaces.Discrete(4)] * 2), lambda s: divmod(s, 4)),
        (spaces.Box(0, 4, (2,), np.int64), lambda s: np.array(divmod(s, 4))),
        (spaces.Box(-1, 1, (2,)), lambda s: np.sin(np.float32([s, s * s]))),
        (spaces.Box(-1, 1, (2,)), lambda s: np.float32(divmod(s, 4)) / 7 - 0.3),
        (
            spaces.Dict(a=spaces.Box(0, 4, (1,)), b=spaces.Discrete(4)),
            lambda s: {"a": np.float32([s // 4]), "b": s % 4},
        ),
    ],
)
def test_a_maze_in_any_encoding(space, encode):
    env = observed(gym.make("eigenrl/Maze-v0", layout=ROOM), encode, space)
    agent = RPI(env, gamma=0.5).learn(400)
    assert agent.q_values(encode(0)).max() == pytest.approx(0.5**5)


def test_the_values_lie_in_the_directed_laplacian_basis():
    agent, states = RPI("FrozenLake-v1").learn(2_000), np.arange(16)
    assert isinstance(agent.basis, LaplacianBasis)
    assert agent.basis.symmetrization == "directed"
    spanned = agent.basis.transform(states) @ agent.weights
    np.testing.assert_allclose(agent.q_values(states), spanned, atol=1e-12)


def test_a_large_graph_gets_patches_that_hold_the_exact_values(tmp_path):
    env = Chain(1_500)
    rows = [(s, a, a, s + 1, s == 1_499, False) for s in range(1_500) for a in (0, 1)]
    agent, states = RPI(env, gamma=0.9).fit(steps_of(env, rows)), np.arange(1_500)
    q = agent.q_values(states)
    np.testing.assert_allclose(q[:, 1], (1 - 0.9 ** (1_500 - states)) / 0.1)
    np.testing.assert_allclose(agent.basis.transform(states) @ agent.weights, q)
    agent.save(tmp_path / "agent")
    np.testing.assert_array_equal(RPI.load(tmp_path / "agent").q_values(states), q)


def test_an_untried_action_is_not_preferred_to_a_costly_one():
    agent = RPI(Chain()).fit(steps_of(Chain(), [(0, 1, -5, 1, False, False)]))
    assert agent.predict(0)[0] == 1


def test_a_trap_with_no_time_limit_is_left_by_a_reset():
    # Action 0 falls into state 3 for good; only 1, 1, 1 earns the reward.
    transitions = np.eye(4)[[[3, 1], [3, 2], [3, 3], [3, 3]]]
    rewards = np.array([[0, 0], [0, 0], [0, 1], [0, 0]])

    class FromTheStart(TabularEnv):
        def reset(self, *, seed=None, options=None):
            return super().reset(seed=seed, options={"state": 0})

    agent = RPI(FromTheStart(TabularMDP.from_arrays(transitions, rewards))).learn(6_000)
    assert agent.predict([0, 1, 2])[0].tolist() == [1, 1, 1]


def test_the_basis_stops_at_the_last_vector_that_matters():
    vectors = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    weights = np.array([[1.0, 2], [3, 1], [0, 1], [0, 0], [0, 0], [0, 0]])
    assert smallest_basis(vectors, weights, vectors @ weights) == 3


def test_smoothing_follows_only_the_columns_that_have_an_order():
    rng, states = np.random.default_rng(0), np.indices((30, 30)).reshape(2, -1).T.astype(float)
    truth = np.c_[rng.normal(0, 2, 30)[states[:, 0].astype(int)], np.zeros(900)]
    noisy = truth + rng.normal(0, 0.3, truth.shape)
    smoothed = smooth_advantages(noisy, np.full((900, 2), 0.09), np.ones(900, bool), states)
    before, after = (np.diff(q - truth).std() for q in (noisy, smoothed))
    assert after < 0.6 * before
