"""An agent's fields in a file, and the way from earlier formats."""

import numpy as np

from ..bases.kinds import basis_from_state
from ..bases.protocol import Basis
from ..core.archive import State
from ..core.checks import check_finite
from .task import Task
from .values import LinearQ, is_built_in


def basis_to_state(basis: Basis) -> State | None:
    """Describe a built-in basis. Any other would need pickle, and is left out."""
    return basis.to_state() if is_built_in(basis) else None


def restore_basis(state: State | None, own: Basis | None) -> Basis:
    """Rebuild the basis of `basis_to_state`, or take the user's `own` where it was left out."""
    if state is not None:
        return basis_from_state(state)
    if own is None:
        raise ValueError("its basis is of your own class; pass that basis, fitted, as basis=")
    return own


def restore_values(state: State, own: Basis | None, task: Task) -> LinearQ:
    """Rebuild saved values, whose basis is as in `restore_basis`."""
    basis = restore_basis(state["basis"], own)
    weights = check_finite("weights", state["weights"])
    if weights.shape != (getattr(basis, "n_features", len(weights)), task.actions.width):
        raise ValueError(f"its weights have shape {weights.shape}, which fits no basis in it")
    return LinearQ(basis, weights, task.codec)


def migrate(state: State) -> State:
    """Return an agent's state in the current format.

    Format 1 had no masks and no history. Its values are kept as they are, and become the policy
    from which the next plan starts.
    """
    if "history" in state:
        return {"serves_goals": True, **state}  # The first files of format 2 lack it.
    steps = state["steps"]
    offered = np.ones((len(steps["rows"]), state["spaces"][1]["n"]), dtype=bool)
    return {
        **state,
        "steps": {**steps, "offered": offered, "next_offered": offered},
        # Those values may have been a little behind the steps, but are what the agent did.
        "solved_at": len(offered) if state["values"] else 0,
        "entropy": state["generators"][0]["state"]["inc"] % 2**31,
        "history": [],
        "from_log": False,
        "serves_goals": False,  # It took a desired goal for a part of the state, and goes on so.
        "action_labels": None,
    }
