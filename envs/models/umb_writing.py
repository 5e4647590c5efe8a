"""From a model to a UMB file."""

import re
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from ...core.archive import PathLike
from .umb_file import write_umb

if TYPE_CHECKING:
    from .mdp import TabularMDP

TOOL = "eigenrl"

_DOUBLE = {"type": "double", "size": 64}
_BOOL = {"type": "bool", "size": 1}


def reward_sign(objective: str) -> float:
    """Return what turns a file's rewards into a model's, which are always maximized, and back."""
    if objective not in ("max", "min"):
        raise ValueError(f"objective must be 'max' or 'min', not {objective!r}")
    return 1.0 if objective == "max" else -1.0


def save_umb(mdp: "TabularMDP", path: PathLike, goal: str, reward: str, objective: str) -> None:
    """Write `mdp` as `TabularMDP.to_umb` describes."""
    sign = reward_sign(objective)
    end = mdp.n_states
    offered = mdp.rewards > -np.inf
    ending = sparse.csr_array(mdp.terminations[offered][:, None])
    choices = sparse.hstack([mdp.transitions[offered.ravel()], ending], format="csr")
    # The added states have one choice each, and the first is where episodes end.
    added = [np.arange(end + 1) == end]
    start = np.ones(end) if mdp.start is None else mdp.start
    initial = np.append(start > 0, False)
    if np.ptp(start[start > 0]) > 0:
        added.append(np.append(start, 0))
        initial = np.arange(end + 2) == end + 1
    choices = sparse.vstack([choices, sparse.csr_array(np.array(added, float))], format="csr")
    counts = np.append(offered.sum(axis=1), [1] * len(added))
    rewards = np.append(sign * mdp.rewards[offered] + 0.0, [0.0] * len(added))

    goal_id = _identifier(goal, "goal")
    reward_id = _identifier(reward, "reward")
    index = {
        "format-version": 1,
        "format-revision": 0,
        "file-data": {"tool": TOOL},
        "transition-system": {
            "time": "discrete",
            "#players": 1,
            "#states": len(counts),
            "#initial-states": int(initial.sum()),
            "#choices": len(rewards),
            "#choice-actions": 0,
            "#branches": int(choices.nnz),
            "#branch-actions": 0,
            "#observations": 0,
            "branch-probability-type": _DOUBLE,
        },
        "annotations": {
            "aps": {goal_id: {"alias": goal, "applies-to": ["states"], "type": _BOOL}},
            "rewards": {reward_id: {"alias": reward, "applies-to": ["choices"], "type": _DOUBLE}},
        },
    }
    arrays = {
        "state-to-choices.bin": np.append(0, np.cumsum(counts)),
        "state-is-initial.bin": initial,
        "choice-to-branches.bin": choices.indptr,
        "branch-to-target.bin": choices.indices,
        "branch-to-probability.bin": choices.data,
        f"annotations/aps/{goal_id}/states/values.bin": np.arange(len(counts)) == end,
        f"annotations/rewards/{reward_id}/choices/values.bin": rewards,
    }
    write_umb(path, index, arrays)


def _identifier(name: str, otherwise: str) -> str:
    """Name an annotation's folder, for which the format allows few characters."""
    return name if re.fullmatch("[0-9a-z_-]{1,60}", name) else otherwise
