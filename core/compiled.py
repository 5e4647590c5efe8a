"""The decorators for compiled kernels. Importing this module imports Numba."""

import _signal  # type: ignore[import-not-found]
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

_Kernel = TypeVar("_Kernel", bound=Callable[..., Any])


def compiled(function: _Kernel, **options: Any) -> _Kernel:
    """Compile `function` at its first call, and cache the machine code where possible."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        kernel = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Numba found no writable place for its cache.
        kernel = numba.njit(**options)(function)
    if isinstance(kernel, CPUDispatcher) and not _returns_plainly(function):
        kernel.__class__ = _InterruptSafeKernel
    return cast(_Kernel, kernel)


def vectorized(function: _Kernel) -> _Kernel:
    """Compile like `compiled`, letting sums be reordered so that they use SIMD instructions."""
    return compiled(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _returns_plainly(function: Callable[..., Any]) -> bool:
    result = function.__annotations__.get("return", object)
    kind: object = get_origin(result) or result
    if kind is tuple and get_args(result):
        return set(get_args(result)) <= {bool, int, float}
    return kind in (None, bool, int, float, np.ndarray)


class _InterruptSafeKernel(CPUDispatcher):  # type: ignore[misc]
    """A kernel that holds back Ctrl-C until its result is whole.

    Numba runs Python code to hand over each array of a tuple, and does not check it for errors.
    An interrupt that arrived during the kernel is raised just there, which gives a `SystemError`
    or, for a named tuple, ends the process.
    """

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        # The wrappers in `signal` would add 8 microseconds to each call, where these add 1.5.
        handler = _signal.getsignal(_signal.SIGINT)
        if not callable(handler) or threading.current_thread() is not threading.main_thread():
            return super().__call__(*arguments, **keywords)
        held = []

        def hold(number: int, frame: FrameType | None) -> None:
            if global_compiler_lock.is_locked():  # Compiling is slow, and safe to interrupt.
                handler(number, frame)
            else:
                held.append((number, frame))

        try:
            _signal.signal(_signal.SIGINT, hold)
            return super().__call__(*arguments, **keywords)
        finally:
            _signal.signal(_signal.SIGINT, handler)
            if held:
                handler(*held[0])
