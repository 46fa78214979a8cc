"""Tells the program's own code from that of the libraries, which a child process can import for itself."""

from __future__ import annotations

import io
import os
import pickle
import sys
from types import FunctionType
from typing import Any

STAND_IN = "gpupool.numba_cuda"
_STANDARD_DIRECTORY = os.path.dirname(os.__file__) + os.sep


def is_library(module: str) -> bool:
    """Return whether a module belongs to Python, NumPy or Numba. Their versions are in the disk cache's key."""
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:  # a program may have a module of the same name
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return not file.endswith(".py") or file.startswith(_STANDARD_DIRECTORY)
    return package in ("numpy", "numba", "llvmlite")


def is_of_library(value: FunctionType | type) -> bool:
    # `functools.wraps` copies `__module__`, so a function's globals are the better witness.
    return is_library(str(value.__module__ if isinstance(value, type) else value.__globals__.get("__name__")))


class _LibraryPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        owner = value if isinstance(value, FunctionType | type) else type(value)
        if not is_of_library(owner):
            raise pickle.PicklingError(f"{owner.__qualname__} is the program's own")
        return NotImplemented


def pickle_plain(value: object) -> bytes | None:
    """Return the value's pickle, or None if it has none, or if loading it would import any of the program's code."""
    file = io.BytesIO()
    try:
        _LibraryPickler(file, protocol=4).dump(value)
    except Exception:  # an object's own `__reduce__` may raise anything
        return None
    return file.getvalue()
