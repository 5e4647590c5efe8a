"""A basis as the input layer of a Stable-Baselines3 policy."""

import copy
from typing import Any

from .protocol import Basis, NotFittedError, is_fitted


def policy_kwargs(basis: Basis, **others: Any) -> dict[str, Any]:
    """Return the `policy_kwargs` with which PPO, A2C, DQN or SAC sees features of observations.

    The model keeps its own copy of the fitted `basis`, through `save` and `load` too. `others`,
    such as `net_arch`, are passed on.
    """
    if not is_fitted(basis):
        raise NotFittedError.of(basis)
    from .sb3_extractor import BasisExtractor

    return {
        "features_extractor_class": BasisExtractor,
        "features_extractor_kwargs": {"basis": copy.deepcopy(basis)},
        **others,
    }
