"""RPI beside Stable-Baselines3's agents, with equal seeds and one evaluation protocol."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from ...core.archive import PathLike
from ...core.checks import check_count, check_finite
from ...core.seeds import spawn_seeds
from ...core.spaces import ObservationCodec
from ..evaluation import EVALUATION_ENTROPY, EnvMaker, Episodes, horizon_of
from ..parallel import as_finished
from .contenders import choose_contenders
from .copies import env_maker
from .curves import Contender, Curve, at_checkpoints, learning_curve
from .descriptions import describe_contender, describe_env
from .results import Comparison
from .sweep import Sweep

_FIRST_CHECKPOINT = 1 / 64


@dataclass(frozen=True)
class _Protocol:
    total_timesteps: int
    checkpoints: list[int]
    eval_episodes: int
    horizon: int


def compare(
    env: str | gym.Env[Any, Any] | Callable[[], gym.Env[Any, Any]],
    total_timesteps: int = 10_000,
    *,
    agents: Iterable[Any] | Mapping[str, Any] | None = None,
    seeds: int | Iterable[int] = 5,
    seed: int = 0,
    threshold: float | None = None,
    eval_episodes: int = 30,
    n_checkpoints: int = 13,
    horizon: int | None = None,
    out: PathLike | None = None,
    n_jobs: int = -1,
    scheduler: str | None = None,
) -> Comparison:
    """Train each agent once for each seed, and return their learning curves.

    Args:
        env: an id, a function that makes the environment, or an environment to copy.
        total_timesteps: steps of each run; evaluations count in neither steps nor seconds.
        agents: a list, or a mapping from labels, of any of these: a name among RPI, PPO, DQN, SAC
            and A2C; a contender such as `Peer("PPO", {"n_steps": 256})` or `Stepwise(RPI)`; a
            hand rule or a trained model, which gives a flat line. By default, each of the names
            that takes the environment's actions.
        seeds: the seeds, or how many to take from `seed` on.
        seed: the first seed.
        threshold: the mean return to reach; by default the registered `reward_threshold`.
        eval_episodes: episodes of the greedy policy at a checkpoint, the same ones for all runs.
        n_checkpoints: evaluations in a run, spaced geometrically from a 64th of its steps.
        horizon: steps after which an evaluation episode is cut; by default the time limit, or
            1,000 if there is none.
        out: a folder that gets each run as it ends, then the CSV files and the plot. Calling
            again resumes, and may add agents or seeds. Other settings are refused.
        n_jobs: joblib's number of processes; -1 is one a core.
        scheduler: the address of a Dask scheduler, to run there instead.
    """
    total = check_count("total_timesteps", total_timesteps)
    run_seeds = _seeds(seeds, seed)
    make_env = env_maker(env)
    with closing(make_env()) as sample:
        _check_env(sample)
        contenders = choose_contenders(agents, sample.action_space)
        protocol = _Protocol(
            total,
            _checkpoints(total, check_count("n_checkpoints", n_checkpoints)),
            check_count("eval_episodes", eval_episodes),
            check_count("horizon", horizon_of(sample) if horizon is None else horizon),
        )
        if threshold is None and sample.spec:
            threshold = sample.spec.reward_threshold
        if threshold is not None:
            threshold = float(check_finite("threshold", threshold))
        title = sample.spec.id if sample.spec else type(sample.unwrapped).__name__
        settings = {}
        if out:
            described = {
                name: describe_contender(each, sample) for name, each in contenders.items()
            }
            settings = {**vars(protocol), "environment": describe_env(sample), "agents": described}
    sweep = Sweep(out, settings, contenders, run_seeds)
    missing = sweep.missing()
    tasks = [(name, contenders[name], run_seed) for name, run_seed in missing]
    run = partial(_run, make_env, protocol)
    for index, curve in as_finished(run, tasks, f"comparing on {title}", n_jobs, scheduler):
        sweep.add(missing[index], curve)
    result = Comparison(title, sweep.curves(), threshold)
    sweep.publish(result)
    return result


def _run(make_env: EnvMaker, protocol: _Protocol, task: tuple[str, Contender, int]) -> Curve:
    name, contender, seed = task
    episode_seeds = spawn_seeds(EVALUATION_ENTROPY, protocol.eval_episodes)
    with closing(Episodes(make_env, protocol.horizon)) as episodes:
        return learning_curve(
            name,
            contender,
            make_env,
            seed,
            protocol.total_timesteps,
            partial(at_checkpoints, protocol.checkpoints),
            lambda policy: episodes.returns(policy, episode_seeds).mean(),
        )


def _check_env(env: Any) -> None:
    if not isinstance(env, gym.Env):
        raise TypeError(f"compare takes a single Gymnasium environment, not {type(env).__name__}")
    ObservationCodec(env.observation_space)


def _seeds(seeds: int | Iterable[int], first: int) -> list[int]:
    if not isinstance(seeds, Iterable):
        first = check_count("seed", first, minimum=0)
        seeds = range(first, first + check_count("seeds", seeds))
    chosen = list(dict.fromkeys(check_count("a seed", seed, minimum=0) for seed in seeds))
    if not chosen or max(chosen) >= 2**32:
        raise ValueError(f"seeds must be one or more numbers below 2**32, not {chosen}")
    return chosen


def _checkpoints(total: int, count: int) -> list[int]:
    steps = np.geomspace(total, total * _FIRST_CHECKPOINT, min(count, total))
    return sorted({max(round(value), 1) for value in steps.tolist()})
