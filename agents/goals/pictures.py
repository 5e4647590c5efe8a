"""The map of the steps to a goal."""

from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import Space

from ...bases.plots.maps import draw_functions
from ...core.arrays import FloatArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw_steps(
    states: FloatArray, steps: FloatArray, space: Space[Any], columns: Any, env: Any
) -> "Figure":
    """Draw the steps from each of the `states` from which the goal can be reached."""
    finite = np.isfinite(steps)
    return draw_functions({"steps to the goal": steps[finite]}, states[finite], space, columns, env)
