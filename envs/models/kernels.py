"""Numba's options and integer types for the kernels that walk a tabular model."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from ...core.arrays import UInt32Array
from ...core.compiled import compiled

Indices: TypeAlias = UInt32Array
"""Unsigned, which spares compiled loops a test for negative indices on every access."""
NONE = 2**32 - 1

# Conversions inside kernels. Numba compiles a callee anew for each integer type and each literal
# that it is given, and its `int` does not widen.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint32)

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function, **options: Any) -> _Function:
    """Compile a function that neither allocates nor returns an array: it counts no references."""
    defaults = {"_nrt": False, "no_cfunc_wrapper": True, "fastmath": {"contract"}}
    return compiled(function, **defaults | options)


def allocating(function: _Function) -> _Function:
    """Compile like `kernel` a function that makes arrays."""
    return kernel(function, _nrt=True)


def subroutine(function: _Function) -> _Function:
    """Compile like `kernel`, but sooner, a function for other kernels. Python must not call it."""
    return kernel(function, no_cpython_wrapper=True)


def inlined(function: _Function) -> _Function:
    """Compile like `kernel`, with every rounding as written, a small function for inner loops."""
    return kernel(function, forceinline=True, fastmath=False)


def indices(size: int) -> Indices:
    """Return zeroed room for `size` indices."""
    return np.zeros(size, np.uint32)
