from .grids import DirectedTwoRoom as DirectedTwoRoom
from .grids import Maze as Maze
from .mdp import TabularMDP as TabularMDP
from .pendulum import NoisyInvertedPendulum as NoisyInvertedPendulum
from .rollouts import collect as collect
from .tabular import TabularEnv as TabularEnv
from .transitions import Transitions as Transitions
