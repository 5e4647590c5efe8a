"""RPI on tasks that its recipe was not tuned on, each with one call of `learn` and no settings.

    python benchmarks/rpi_variants.py

The reference is the best possible return where that is known, and else that of a hand-made rule.
"""

import argparse
from functools import partial

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from gymnasium.wrappers import TransformObservation, TransformReward
from versus_sb3 import print_markdown
from versus_tasks import EVALUATION_SEEDS

import eigenrl
from eigenrl.envs.registration import PENDULUM
from eigenrl.experiments.evaluation import (
    Episodes,
    exact_return,
    greedy_policy,
    horizon_of,
    tabulate,
)


def altered(env_id, **constants):
    env = gym.make(env_id)
    vars(env.unwrapped).update(constants)
    return env


def disguised(env_id):
    """Reverse, rescale and shift the columns, drop the bounds, and multiply rewards by 1,000."""
    env = gym.make(env_id)
    (size,) = env.observation_space.shape
    scale = np.geomspace(1e-3, 1e4, size) * (-1) ** np.arange(size)
    space = gym.spaces.Box(-np.inf, np.inf, (size,), np.float64)
    env = TransformObservation(env, lambda x: (x[::-1] + 50.0) * scale, space)
    return TransformReward(env, lambda reward: 1000 * reward)


def noisy(env_id, deviation):
    env = gym.make(env_id)
    return TransformObservation(env, lambda x: env.np_random.normal(x, deviation), None)


def pump(column):
    """Push the way that a velocity points."""
    return lambda observations: 2 * (np.array(observations)[:, column] > 0)


def lake(size, seed):
    return gym.make("FrozenLake8x8-v1", desc=generate_random_map(size, 0.9, seed))


CART, CAR, ACROBOT = "CartPole-v1", "MountainCar-v0", "Acrobot-v1"
LONG_POLE = {"length": 1.0, "masspole": 0.5, "total_mass": 1.5, "polemass_length": 0.5}
VARIANTS = [  # Name, maker, steps, and the reference: a return, a rule, or None for the table's.
    ("pendulum, disguised", partial(disguised, PENDULUM), 300, 0),
    ("pendulum, noisy sensors", partial(noisy, PENDULUM, 0.02), 300, 0),
    ("CartPole, disguised", partial(disguised, CART), 1_000, 500_000),
    ("CartPole, long heavy pole", partial(altered, CART, **LONG_POLE), 1_000, 500),
    ("CartPole, gravity 20", partial(altered, CART, gravity=20.0, force_mag=15.0), 1_000, 500),
    ("CartPole, half the time step", partial(altered, CART, tau=0.01), 1_000, 500),
    ("CartPole, noisy sensors", partial(noisy, CART, 0.01), 1_000, 500),
    ("MountainCar, disguised", partial(disguised, CAR), 5_000, -110_000),
    ("MountainCar, weak engine", partial(altered, CAR, force=0.0007), 5_000, pump(1)),
    ("MountainCar, steep", partial(altered, CAR, gravity=0.0035), 5_000, pump(1)),
    ("Acrobot, disguised", partial(disguised, ACROBOT), 3_000, -100_000),
    ("Acrobot, heavy tip", partial(altered, ACROBOT, LINK_MASS_2=1.6), 3_000, pump(5)),
    ("Acrobot, noisy torque", partial(altered, ACROBOT, torque_noise_max=0.7), 3_000, pump(5)),
    ("FrozenLake, another 8 × 8 map", partial(lake, 8, 11), 30_000, None),
    ("FrozenLake, a 12 × 12 map", partial(lake, 12, 12), 30_000, None),
]


def scorer(make_env, reference):
    """Return a function that scores a policy, and the reference's score."""
    horizon = horizon_of(make_env())
    if reference is None:
        mdp = eigenrl.TabularMDP.from_env(make_env())
        best = exact_return(mdp, horizon)
        return lambda policy: exact_return(mdp, horizon, tabulate(policy, mdp)), best
    episodes = Episodes(make_env, horizon)

    def score(policy):
        return episodes.returns(policy, EVALUATION_SEEDS[:20]).mean()

    return score, score(reference) if callable(reference) else reference


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", default="", help="run the variants whose name holds this text")
    args = parser.parse_args()
    rows = []
    for name, make_env, steps, reference in VARIANTS:
        if args.only in name:
            score, reference = scorer(make_env, reference)
            agents = (eigenrl.RPI(make_env(), seed=s).learn(steps) for s in range(args.seeds))
            scores = [score(greedy_policy(agent, agent.observation_space)) for agent in agents]
            figures = reference, np.median(scores), min(scores)
            rows.append([name, f"{steps:,}", *(f"{round(x, 2):,g}" for x in figures)])
    print_markdown("variant | steps | reference | median return | worst seed", rows)


if __name__ == "__main__":
    main()
