"""Steps a CPU second of the environments, beside Gymnasium's CartPole in the same run.

python -m benchmarks.vector_envs
"""

import time

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from eigenrl.envs.registration import MAZE, PENDULUM, TWO_ROOMS

HUGE_MAZE = {"layout": ("." * 1000 + "\n") * 1000, "success": 0.9}
CASES = {
    "CartPole-v1 (Gymnasium's)": ("CartPole-v1", {}),
    "DirectedTwoRoom-v0": (TWO_ROOMS, {}),
    "NoisyInvertedPendulum-v0": (PENDULUM, {}),
    "Maze-v0": (MAZE, {}),
    "Maze-v0, 10⁶ cells, success 0.9": (MAZE, HUGE_MAZE),
}
REPEATS = 5


def rate(run, n_steps):
    """Millions of steps a second, the median of several runs."""
    seconds = []
    for _ in range(REPEATS):
        started = time.process_time()
        run()
        seconds.append(time.process_time() - started)
    return n_steps / np.median(seconds) / 1e6


def single_rate(env_id, settings):
    env = gym.make(env_id, **settings)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=20_000).tolist()

    def run():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return rate(run, len(actions))


def vector_rate(env_id, settings, n_envs, mode):
    if mode != AutoresetMode.NEXT_STEP:
        if env_id == "CartPole-v1":  # It has no other mode.
            return None
        settings = {**settings, "autoreset_mode": mode}
    env = gym.make_vec(env_id, n_envs, **settings)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.single_action_space.n, size=(300, n_envs))

    def run():
        for batch in actions:
            _, _, terminated, truncated, _ = env.step(batch)
            if mode == AutoresetMode.DISABLED and (ended := terminated | truncated).any():
                env.reset(options={"reset_mask": ended})

    return rate(run, actions.size)


def main():
    columns = [(16, AutoresetMode.NEXT_STEP), *((4096, mode) for mode in AutoresetMode)]
    header = ["million steps a second", "single", *(f"{n:,}, {mode.name}" for n, mode in columns)]
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
    for name, case in CASES.items():
        rates = single_rate(*case), *(vector_rate(*case, *column) for column in columns)
        print("|", " | ".join([name, *(f"{r:.3g}" if r else "-" for r in rates)]), "|")


if __name__ == "__main__":
    main()
