"""Tasks that are put aside to test a finished design. Do not read them or develop on them."""

from .process import PROCESS
from .queues import QUEUES
from .robots import ROBOTS
from .stock import STOCK

HELD_OUT = [*PROCESS, *STOCK, *QUEUES, *ROBOTS]
