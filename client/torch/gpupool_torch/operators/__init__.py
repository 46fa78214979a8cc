"""Operators written in Python, of other operators and of gpupool's functions on arrays.

They are those that PyTorch does not decompose, or decomposes into something much slower. This package is imported when
an operator without a kernel in C++ is first called.
"""

from gpupool_torch.operators import (
    bags,
    distances,
    distributions,
    elementwise,
    fft,
    grids,
    linalg,
    optimisers,
    recurrent,
    resampling,
    selection,
    statistics,
)
from gpupool_torch.operators._table import IMPLEMENTATIONS

__all__ = [
    "IMPLEMENTATIONS", "bags", "distances", "distributions", "elementwise", "fft", "grids", "linalg", "optimisers", "recurrent",
    "resampling", "selection", "statistics",
]  # fmt: skip
