"""Stand-ins for the names that only kernels use, and for those that gpupool refuses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from gpupool._errors import UnsupportedError
from gpupool.numba_cuda._recipes import Symbol


class DeviceName:
    """A name such as `cuda.grid` or `cuda.atomic.add`. The child process looks it up in the real module."""

    def __init__(self, module: str, *path: str) -> None:
        self._symbol = Symbol(module, path)

    def _recipe_in(self, snapshot: object) -> Symbol:
        return self._symbol

    def __getattr__(self, name: str) -> DeviceName:
        if name.startswith("_") or name == "py_func":
            raise AttributeError(name)
        return DeviceName(self._symbol.module, *self._symbol.path, name)

    def __call__(self, *arguments: object, **keywords: object) -> NoReturn:
        raise UnsupportedError(f"only a kernel can call {self!r}")

    def __repr__(self) -> str:
        return ".".join((self._symbol.module, *self._symbol.path))


def refused(name: str, reason: str) -> Callable[..., Any]:
    """Return a function that a program can import, and that raises if it is called."""

    def refuse(*arguments: object, **keywords: object) -> NoReturn:
        raise UnsupportedError(f"{name}: {reason}")

    return refuse
