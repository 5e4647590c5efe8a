"""The model in which ways to goals are found."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..planning.simulator import Simulator
from ..states.cells import within
from .dynamics import Dynamics
from .graph_model import GraphModel
from .sampled import sample_model


class Map(NamedTuple):
    """The moves that the data show to be possible: on the graph, and between its vertices."""

    model: GraphModel
    dynamics: Dynamics | None


def map_of(dynamics: Dynamics, stride: int, rng: np.random.Generator) -> Map:
    """Let no move leave a cell further than its real steps did, since there may be a wall."""
    cells = replace(
        dynamics.cells, extension=within(dynamics.cells.extension, dynamics.cells.reach)
    )
    unpaid = replace(
        dynamics, cells=cells, bounds=cells.reach, given_reward=lambda rows: np.zeros(len(rows))
    )
    return Map(sample_model(Simulator(unpaid, 1.0), stride, rng), unpaid)
