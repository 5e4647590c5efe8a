"""Small engineering tasks by subject. Those in `held_out` are no part of `ENGINEERING`."""

from .arms import ARMS
from .facilities import FACILITIES
from .material_flow import MATERIAL_FLOW
from .process import PROCESS
from .process_units import PROCESS_UNITS
from .queues import QUEUES
from .robots import ROBOTS
from .stock import STOCK
from .supply import SUPPLY
from .vehicles import VEHICLES

ENGINEERING = [
    *PROCESS,
    *PROCESS_UNITS,
    *STOCK,
    *SUPPLY,
    *QUEUES,
    *MATERIAL_FLOW,
    *ROBOTS,
    *ARMS,
    *VEHICLES,
    *FACILITIES,
]
