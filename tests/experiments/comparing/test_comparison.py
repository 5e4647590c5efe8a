import csv
import time
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from toy_envs import Chain, Guess, dict_chain

from eigenrl import TabularMDP, compare
from eigenrl.experiments import Comparison, Stepwise
from eigenrl.experiments.comparing.curves import Point, at_checkpoints, learning_curve
from eigenrl.experiments.evaluation import Episodes, exact_return


class Scripted:
    """Plays `Guess` wrongly until it has had 100 * (seed + 1) steps, then rightly."""

    built = []  # noqa: RUF012
    interrupted_seed = None

    def __init__(self, env, seed):
        if seed == self.interrupted_seed:
            raise KeyboardInterrupt
        self.built.append(seed)
        self.left = 100 * (seed + 1)

    def learn(self, steps):
        self.left -= steps

    def predict(self, observations, deterministic):
        return observations + 7 if self.left <= 0 else 14 - observations, None


def scripted(env=Guess, **settings):
    usual = {"agents": {"=x": Stepwise(Scripted)}, "seeds": 3, "n_checkpoints": 7, "n_jobs": 1}
    return compare(env, **{"total_timesteps": 256, "threshold": 1, **usual, **settings})


def scores(result):
    return [{**row, "seconds": None} for row in result.rows()]


def test_curves_and_summary_of_an_agent_with_a_known_course():
    result = scripted()
    assert [point.steps for point in result.curves["=x", 0]] == [4, 8, 16, 32, 64, 128, 256]
    assert [point.score for point in result.curves["=x", 0]] == [0, 0, 0, 0, 0, 1, 1]
    (summary,) = result.summary()
    assert summary["final_return"] == pytest.approx(2 / 3)
    assert (summary["low"], summary["high"]) == (0, 1)
    assert (summary["reached"], summary["steps_to_threshold"]) == (2, 256)
    assert scripted(seeds=[0, 2, 3]).summary()[0]["steps_to_threshold"] is None


def test_an_interrupted_sweep_resumes_without_repeating_a_run(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Scripted, "interrupted_seed", 2)
        with pytest.raises(KeyboardInterrupt):
            scripted(out=tmp_path)
    Scripted.built.clear()
    resumed = scripted(out=tmp_path, seeds=4)
    assert Scripted.built == [2, 3]
    assert scores(resumed) == scores(scripted(seeds=4))
    with (tmp_path / "curves.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[0]["agent"]) == (28, "'=x")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "change",
    [
        {"env": partial(Guess, prize=2.0)},
        {"total_timesteps": 128},
        {"seed": 1},
        {"eval_episodes": 3},
        {"agents": {"=x": Stepwise(Scripted, {"other": "setting"})}},
    ],
)
def test_another_sweeps_folder_is_left_alone(tmp_path, change, monkeypatch):
    monkeypatch.setattr(Comparison, "plot", lambda self, path: None)
    scripted(out=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(FileExistsError, match="differs in its"):
        scripted(out=tmp_path, **change)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_strangers_file_is_left_alone(tmp_path):
    (tmp_path / "curves.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="exists already"):
        scripted(out=tmp_path)


def test_evaluations_are_not_counted_in_the_seconds(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "process_time", lambda: clock[0])

    class Slow(Scripted):
        def learn(self, steps):
            clock[0] += steps

    def score(policy):
        clock[0] += 1000
        return 0

    schedule = partial(at_checkpoints, [2, 5])
    curve = learning_curve("slow", Stepwise(Slow), Guess, 0, 5, schedule, score)
    assert curve == [Point(2, 2, 0), Point(5, 5, 0)]


def test_measuring_does_not_change_what_a_peer_learns():
    often, once = (
        compare("CartPole-v1", 200, agents=["DQN", "A2C"], seeds=1, n_checkpoints=n, n_jobs=1)
        for n in (4, 1)
    )
    for run, (final,) in once.curves.items():
        assert (often.curves[run][-1].steps, often.curves[run][-1].score) == (200, final.score)


def test_spaces_that_do_not_start_at_zero_are_learnt():
    from eigenrl import RPI
    from eigenrl.experiments import Peer

    agents = {"RPI": Stepwise(RPI), "A2C": Peer("A2C", {"learning_rate": 0.01}, 2, normalize=True)}
    result = compare(Guess(), 300, agents=agents, seeds=1, n_checkpoints=1, n_jobs=1)
    assert [row["final_return"] for row in result.summary()] == [1, 1]


@pytest.mark.parametrize(
    ("env", "low", "high"),
    [("Blackjack-v1", -1, 1), (dict_chain, 2, 2), ("CliffWalking-v1", -100_000, -13)],
)
def test_nested_observations_and_endless_episodes(env, low, high):
    result = compare(env, 20, agents=["rpi", "dqn"], seeds=1, n_checkpoints=1, n_jobs=1)
    assert all(low <= row["final_return"] <= high for row in result.summary())


def test_a_dask_cluster_gives_the_same_results():
    from distributed import LocalCluster

    run = partial(
        compare, lambda: gym.make("CartPole-v1"), 150, agents=["DQN"], seeds=3, n_checkpoints=2
    )
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=3, **local) as cluster:
        remote = run(scheduler=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 3
    assert scores(remote) == scores(run(n_jobs=1))


def test_the_exact_return_respects_the_time_limit():
    lake = TabularMDP.from_env("FrozenLake-v1")
    assert exact_return(lake, 100) == pytest.approx(0.744190, abs=1e-6)
    actions = np.random.default_rng(0).choice([1, 2], 16)
    episodes = Episodes(partial(gym.make, "FrozenLake-v1"), 100)
    sampled = episodes.returns(lambda states: actions[states], range(3000))
    assert exact_return(lake, 100, actions) == pytest.approx(sampled.mean(), abs=0.01)


shared = Guess()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agents": ["SARSA"]}, "unknown agent"),
        ({"agents": []}, "agents is empty"),
        ({"env": "Pendulum-v1", "agents": ["RPI"]}, "discrete actions"),
        ({"env": gym.vector.SyncVectorEnv([Chain])}, "single"),
        ({"env": lambda: shared}, "new environment"),
        ({"seeds": []}, "seeds"),
        ({"threshold": np.nan}, "threshold"),
        ({"total_timesteps": 0}, "total_timesteps"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        scripted(**arguments)
