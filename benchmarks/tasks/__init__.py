"""The tasks that the agents are measured on, each scored in one way for every agent.

    task = TASKS["Reach"]
    task.score(RPI(task.make(), gamma=task.gamma).learn(task.budget))

`engineering.held_out.HELD_OUT` is no part of `TASKS`, so that no sweep runs it by accident.
"""

from .engineering import ENGINEERING
from .floor import FLOORS, Floor
from .logs import CONTROLLERS, LOGS, make_log
from .operations import INVENTORY, ROUTING
from .plants import REACH, ROUNDED_THERMOSTAT, TANKS, THERMOSTAT
from .registered import CLASSIC, HARDER
from .task import Task

DEVELOPMENT = [INVENTORY, ROUTING, TANKS, *ENGINEERING]
"""Engineers' tasks, whose thresholds are 95% of the way from random actions to the rule."""
TASKS = {
    task.name: task
    for task in [*CLASSIC, *HARDER, REACH, THERMOSTAT, ROUNDED_THERMOSTAT, *DEVELOPMENT, *FLOORS]
}

__all__ = [
    "CLASSIC",
    "CONTROLLERS",
    "DEVELOPMENT",
    "FLOORS",
    "LOGS",
    "TASKS",
    "Floor",
    "Task",
    "make_log",
]
