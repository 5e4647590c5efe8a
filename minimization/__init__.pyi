from .minimizing import minimize as minimize
from .reduction import Reduction as Reduction
from .solvers.solving import Solution as Solution
from .solvers.solving import policy_values as policy_values
from .solvers.solving import solve as solve
from .spectral.route import SpectralSettings as SpectralSettings
from .wrappers import MinimizedEnv as MinimizedEnv
