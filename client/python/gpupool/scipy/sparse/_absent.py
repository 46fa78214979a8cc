"""Names that can be imported, and that raise when they are called."""

from collections.abc import Callable
from typing import NoReturn

from gpupool._errors import UnsupportedError


class _Absent:
    def __new__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise _error(cls.__module__, cls.__name__)


def _error(module: str, name: str) -> UnsupportedError:
    return UnsupportedError(f"{module}.{name}: gpupool has no sparse matrices")


def _function(module: str, name: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise _error(module, name)

    refuse.__name__ = refuse.__qualname__ = name
    return refuse


def absent(module: str, classes: str, functions: str) -> dict[str, object]:
    """Return what a module defines for these names, which are separated by spaces."""
    return {
        **{name: type(name, (_Absent,), {"__module__": module}) for name in classes.split()},
        **{name: _function(module, name) for name in functions.split()},
    }
