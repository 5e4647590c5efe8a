"""Spaces in saved files."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from .archive import State


def space_to_state(space: Space[Any]) -> State:
    """Describe a supported space by JSON values and arrays."""
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "parts": [space_to_state(part) for part in space.spaces]}
    if isinstance(space, spaces.Dict):
        parts = [space_to_state(part) for part in space.spaces.values()]
        return {"kind": "Dict", "keys": list(space.spaces), "parts": parts}
    if isinstance(space, spaces.Discrete):
        size = {"n": int(space.n), "start": int(space.start), "dtype": str(space.dtype)}
        return {"kind": "Discrete", **size}
    if isinstance(space, spaces.MultiDiscrete):
        return {"kind": "MultiDiscrete", "nvec": space.nvec, "start": space.start}
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "MultiBinary", "n": np.asarray(space.n).tolist()}
    if isinstance(space, spaces.Box):
        return {"kind": "Box", "low": space.low, "high": space.high}
    raise ValueError(f"cannot save the space {space}")


def space_from_state(state: Mapping[str, Any]) -> Space[Any]:
    """Rebuild the space that `space_to_state` described."""
    parts = [space_from_state(part) for part in state.get("parts", ())]
    try:
        match state["kind"]:
            case "Tuple":
                return spaces.Tuple(parts)
            case "Dict":
                return spaces.Dict(list(zip(state["keys"], parts, strict=True)))
            case "Discrete":
                return spaces.Discrete(state["n"], start=state["start"], dtype=state["dtype"])
            case "MultiDiscrete":
                nvec = state["nvec"]
                return spaces.MultiDiscrete(nvec, dtype=nvec.dtype, start=state["start"])
            case "MultiBinary":
                return spaces.MultiBinary(state["n"])
            case "Box":
                return spaces.Box(state["low"], state["high"], dtype=state["low"].dtype)
    except AssertionError as error:
        raise ValueError(f"its {state['kind']} space is malformed: {error}") from error
    raise ValueError(f"unknown kind of space {state['kind']!r}")
