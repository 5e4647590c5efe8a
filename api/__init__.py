"""Reinforcement learning from the structure of the state graph."""

import lazy_loader

from .envs import registration as registration

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
