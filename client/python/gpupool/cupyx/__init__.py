"""What `import cupyx` gives under `gpupool run`: CuPy's functions that NumPy does not have."""

from typing import Any

from gpupool._lazy import load
from gpupool.cupyx._errstate import errstate, geterr, seterr
from gpupool.cupyx._functions import rsqrt, scatter_add, scatter_max, scatter_min
from gpupool.cupyx._pinned import empty_like_pinned, empty_pinned, zeros_like_pinned, zeros_pinned

__all__ = [
    "empty_like_pinned", "empty_pinned", "errstate", "geterr", "rsqrt", "scatter_add", "scatter_max", "scatter_min",
    "seterr", "zeros_like_pinned", "zeros_pinned",
]  # fmt: skip

_SUBMODULES = {"scipy": "gpupool.scipy", "profiler": "gpupool.cupyx.profiler"}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return load(_SUBMODULES[name])
    raise AttributeError(f"gpupool stands in for cupyx, and has no cupyx.{name}; docs/porting.md lists what it has")
