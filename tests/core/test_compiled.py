import signal
import subprocess
import sys

import numpy as np

from eigenrl.core.compiled import compiled

# The kernel interrupts itself, through C's `raise`, so that the moment is never left to chance.
INTERRUPTED = """
import ctypes, signal, typing
import numpy as np
from eigenrl.core.compiled import compiled

signal.signal(signal.SIGINT, signal.default_int_handler)
send = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(("raise", ctypes.CDLL(None)))

class Pair(typing.NamedTuple):
    first: np.ndarray
    second: np.ndarray

def plain(number) -> tuple:
    send(number)
    return np.ones(2), np.ones(2)

def named(number) -> Pair:
    send(number)
    return Pair(np.ones(2), np.ones(2))

for kernel in compiled(plain), compiled(named):
    for attempt in range(2):
        try:
            kernel(2)
        except KeyboardInterrupt:
            print("interrupted")
"""


def test_an_interrupt_inside_a_kernel_is_a_keyboard_interrupt():
    run = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, text=True)
    assert (run.stdout.split(), run.returncode) == (["interrupted"] * 4, 0), run.stderr


@compiled
def halves(values):
    return values[:1], values[1:]


def test_a_kernel_leaves_the_handler_of_interrupts_as_it_was():
    before = signal.getsignal(signal.SIGINT)
    assert [half.tolist() for half in halves(np.arange(3))] == [[0], [1, 2]]
    assert signal.getsignal(signal.SIGINT) is before
