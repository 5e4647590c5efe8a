from .evaluation.estimating import estimate_value as estimate_value
from .evaluation.intervals import ValueEstimate as ValueEstimate
from .goals.options import Option as Option
from .goals.options import OptionEnv as OptionEnv
from .goals.reaching import GoalPolicy as GoalPolicy
from .policies import RewardPolicy as RewardPolicy
from .rpi import LSPI as LSPI
from .rpi import RPI as RPI
