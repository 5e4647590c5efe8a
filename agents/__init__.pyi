from .rpi import LSPI as LSPI
from .rpi import RPI as RPI
