"""Conservative Q-learning by d3rlpy, which pins an older Gymnasium and so needs its own Python.

`CQL` runs this file in that Python, and reads the policy back as TorchScript.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

UPDATES = 5_000


class CQL:
    """`seconds` is the CPU time of the training alone."""

    def __init__(self, python, data, seed):
        self.space = data.action_space
        timeouts = data.truncated.copy()
        timeouts[-1] = True
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            np.savez(
                folder / "log.npz",
                observations=np.float32(data.observations),
                actions=data.actions,
                rewards=np.float32(data.rewards),
                terminals=data.terminated,
                timeouts=timeouts & ~data.terminated,
            )
            command = python, Path(__file__).resolve(), str(seed)
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            self.policy = torch.jit.load(folder / "policy.pt")
            self.seconds = float((folder / "seconds").read_text())

    def predict(self, observations, deterministic=True):
        with torch.no_grad():
            return self.policy(torch.tensor(observations, dtype=torch.float32)).numpy(), None


def train(seed):
    import d3rlpy
    from d3rlpy import preprocessing

    torch.set_num_threads(1)
    d3rlpy.seed(seed)
    log = dict(np.load("log.npz"))
    scalers = {
        "observation_scaler": preprocessing.StandardObservationScaler(),
        "reward_scaler": preprocessing.MultiplyRewardScaler(1 / np.abs(log["rewards"]).mean()),
    }
    if log["actions"].dtype.kind == "f":
        kind = d3rlpy.ActionSpace.CONTINUOUS
        config = d3rlpy.algos.CQLConfig(action_scaler=preprocessing.MinMaxActionScaler(), **scalers)
    else:
        # The defaults are Atari's, under which the target network would never be updated here.
        kind = d3rlpy.ActionSpace.DISCRETE
        config = d3rlpy.algos.DiscreteCQLConfig(
            learning_rate=1e-3, batch_size=64, target_update_interval=100, **scalers
        )
    start = time.process_time()
    agent = config.create()
    agent.fit(
        d3rlpy.dataset.MDPDataset(**log, action_space=kind),
        n_steps=UPDATES,
        n_steps_per_epoch=UPDATES,
        show_progress=False,
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
    )
    Path("seconds").write_text(str(time.process_time() - start))
    agent.save_policy("policy.pt")


if __name__ == "__main__":
    train(int(sys.argv[1]))
