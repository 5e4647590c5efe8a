"""Every way to hold some environments that `collect` takes, as functions of their makers."""

from functools import partial

import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import DictInfoToList


def sb3(makers):
    from stable_baselines3.common.vec_env import DummyVecEnv

    return DummyVecEnv(makers)


def listing(mode, makers):
    return DictInfoToList(SyncVectorEnv(makers, autoreset_mode=mode))


VECTORS = {mode.name: partial(SyncVectorEnv, autoreset_mode=mode) for mode in AutoresetMode}
VECTORS |= {f"listing {mode.name}": partial(listing, mode) for mode in AutoresetMode}
VECTORS |= {"uncopied": partial(SyncVectorEnv, copy=False), "sb3": sb3}
SOURCES = {"single": lambda makers: makers[0](), **VECTORS}
every_source = pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
