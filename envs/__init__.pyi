from .data.rollouts import collect as collect
from .data.transitions import Transitions as Transitions
from .grids import DirectedTwoRoom as DirectedTwoRoom
from .grids import Maze as Maze
from .models.mdp import TabularMDP as TabularMDP
from .pendulum import NoisyInvertedPendulum as NoisyInvertedPendulum
from .tabular import TabularEnv as TabularEnv
