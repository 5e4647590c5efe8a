from .solving import Solution as Solution
from .solving import policy_values as policy_values
from .solving import solve as solve
