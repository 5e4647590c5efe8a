"""Imports of the optional dependencies."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which extra of eigenrl brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}, which comes with eigenrl's '{extra}' extra: run "
            f'pip install ".[{extra}]" in a clone of eigenrl',
            name=error.name,
        ) from error
