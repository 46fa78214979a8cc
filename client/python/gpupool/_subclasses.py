"""`ndarray.view`, which can also give an array another class."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from gpupool import _core, _methods
from gpupool._core import ndarray


def view(a: ndarray, dtype: Any = None, type: type[ndarray] | None = None) -> ndarray:
    """Return a view with another dtype or class. As in NumPy, a class may also be given as `dtype`."""
    if isinstance(dtype, builtins.type) and issubclass(dtype, ndarray | np.ndarray):
        if type is not None:
            raise ValueError("the view's class is given twice")
        dtype, type = None, dtype
    viewed = _methods.view(a, dtype)
    return viewed if type is None else _core.view_as(viewed, type, a)
