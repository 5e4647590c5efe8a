from .evaluation.estimating import estimate_value as estimate_value
from .evaluation.intervals import ValueEstimate as ValueEstimate
from .rpi import LSPI as LSPI
from .rpi import RPI as RPI
