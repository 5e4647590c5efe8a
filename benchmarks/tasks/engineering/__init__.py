"""Small engineering tasks by subject. Those in `held_out` are no part of `ENGINEERING`."""

from .process import PROCESS
from .queues import QUEUES
from .robots import ROBOTS
from .stock import STOCK

ENGINEERING = [*PROCESS, *STOCK, *QUEUES, *ROBOTS]
