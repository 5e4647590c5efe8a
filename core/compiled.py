"""The decorators for compiled kernels. Importing this module imports Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Kernel = TypeVar("_Kernel", bound=Callable[..., Any])


def compiled(function: _Kernel, **options: Any) -> _Kernel:
    """Compile `function` at its first call, and cache the machine code where possible."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return cast(_Kernel, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Numba found no writable place for its cache.
        return cast(_Kernel, numba.njit(**options)(function))


def vectorized(function: _Kernel) -> _Kernel:
    """Compile like `compiled`, letting sums be reordered so that they use SIMD instructions."""
    return compiled(function, fastmath={"reassoc", "contract", "nsz", "arcp"})
