"""Operators written in Python, of other operators and of gpupool's functions on arrays.

They are those that PyTorch does not decompose, or decomposes into something much slower. This package is imported when
an operator without a kernel in C++ is first called. Importing each of its modules fills the table.
"""

import importlib
import pkgutil

from gpupool_torch.operators._table import IMPLEMENTATIONS

__all__ = ["IMPLEMENTATIONS"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
