import json
from functools import partial

import numpy as np
import pytest
import torch
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.utils import LinearSchedule

from eigenrl import LaplacianBasis
from eigenrl.experiments.comparing.descriptions import describe


def from_script(source, name):
    script = {"__name__": "script"}
    exec(source, script)
    return script[name]


def in_a_cycle(rate):
    holder = [rate]
    holder.append(holder)
    return holder


SETTINGS = {
    "object": lambda rate: LinearSchedule(rate, 0, 1),
    "closure": lambda rate: lambda progress: rate * progress,
    "default": lambda rate: lambda progress, rate=rate: rate * progress,
    "partial": lambda rate: partial(max, rate),
    "method": lambda rate: LinearSchedule(rate, 0, 1).__call__,
    "constant": lambda rate: from_script(f"f = lambda p: {rate} * p", "f"),
    "global": lambda rate: from_script(f"RATE = {rate}\nf = lambda p: [RATE for _ in p]", "f"),
    "helper": lambda rate: from_script(f"g = lambda: {rate}\nf = lambda p: g()", "f"),
    "class": lambda rate: from_script(f"class Net:\n def forward(self): return {rate}", "Net"),
    "activation": lambda rate: torch.nn.ReLU if rate > 1e-3 else torch.nn.Tanh,
    "array": lambda rate: NormalActionNoise(np.zeros(2), np.full(2, rate)),
    "tensor": lambda rate: torch.tensor([rate]),
    "basis": lambda rate: LaplacianBasis(2 if rate > 1e-3 else 3).fit(np.arange(9)),
    "set": lambda rate: {rate, "a", "b"},
    "cycle": in_a_cycle,
}


@pytest.mark.parametrize("make", SETTINGS.values(), ids=SETTINGS)
def test_a_setting_is_described_by_its_content(make):
    first, again, other = (json.dumps(describe(make(rate))) for rate in (1e-2, 1e-2, 1e-6))
    assert first == again != other
