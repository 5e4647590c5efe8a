"""Bases inside pickles, such as the models that Stable-Baselines3 saves.

A built-in basis is pickled as its saved state, so a pickle names nothing of ours but
`eigenrl.bases.pickling.unpickle_basis`. That name must never change.

Release 0.1.0 pickled each object inside a basis by its module's path. Importing this module, as
every basis does, makes those paths lead to today's classes.
"""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ..core.archive import FORMAT_VERSION, State

if TYPE_CHECKING:
    from .protocol import Basis


def portable_state(basis: Any) -> State | None:
    """Return the state from which `basis` can be rebuilt, or None if it holds a user's own code."""
    try:
        return basis.to_state() if type(basis).__module__.startswith(f"{__package__}.") else None
    except TypeError:  # Its extension is the user's own.
        return None


def unpickle_basis(version: int, state: State) -> "Basis":
    """Rebuild a basis from its state in the given version of the file format."""
    from .kinds import basis_from_state

    if version > FORMAT_VERSION:
        raise ValueError(f"the basis has format version {version}, which needs a newer eigenrl")
    return basis_from_state(state)


# For each module of 0.1.0 that has moved, where its classes are now. None marks a tuple of fields.
_MOVED: dict[str, dict[str, str | None]] = {
    "eigenrl.bases.extensions": {"Lookup": ".vertices", "NeighborMean": ".vertices"},
    "eigenrl.bases.graphs": {"StateGraph": ".builders", "TransitionGraph": ".builders"},
    "eigenrl.bases.kernel": {"SmoothKernel": "..extensions.kernel", "Frame": None},
    "eigenrl.bases.neighbor_graphs": {
        "LandmarkGraph": "..graphs.neighbor_graphs",
        "PrunedNeighborGraph": "..graphs.neighbor_graphs",
    },
    "eigenrl.envs.spaces": {"ObservationCodec": "...core.spaces", "_Leaf": None},
}
# Classes that derive private attributes are constructed anew, from these of the old ones.
_ARGUMENTS: dict[str, Callable[[State], tuple[Any, ...]]] = {
    "Lookup": lambda old: (old["codec"], old["states"]),
    "ObservationCodec": lambda old: (old["space"], old["name"]),
    "SmoothKernel": lambda old: (old["states"], old["frame"][1]),
}


class _Fields:
    def __new__(cls, *fields: Any) -> Any:
        return fields


def _moved_class(module: str, name: str) -> type:
    if name not in _MOVED[module]:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    if (home := _MOVED[module][name]) is None:
        return _Fields
    today: type = getattr(importlib.import_module(home, module), name)
    if name not in _ARGUMENTS:
        return today

    def construct(self: Any, old: State) -> None:
        self.__class__ = today
        self.__init__(*_ARGUMENTS[name](old))

    return type(name, (), {"__setstate__": construct})


def _answer_to_old_paths() -> None:
    for name in _MOVED:
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError:
            module = sys.modules[name] = ModuleType(name)
        vars(module)["__getattr__"] = partial(_moved_class, name)


_answer_to_old_paths()
