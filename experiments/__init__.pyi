from .comparing.comparison import compare as compare
from .comparing.curves import Stepwise as Stepwise
from .comparing.peers import Peer as Peer
from .comparing.results import Comparison as Comparison
