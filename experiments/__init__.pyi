from .comparison import compare as compare
from .curves import Stepwise as Stepwise
from .peers import Peer as Peer
from .results import Comparison as Comparison
