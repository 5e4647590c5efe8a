from .mdp import TabularMDP as TabularMDP
from .rollouts import collect as collect
from .transitions import Transitions as Transitions
