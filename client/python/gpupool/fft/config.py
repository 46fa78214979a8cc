"""The settings of cupy.fft.config. Each thread has a plan cache for each device."""

from __future__ import annotations

import sys
import warnings
from types import ModuleType
from typing import NoReturn

from gpupool._device import Device
from gpupool._errors import UnsupportedError
from gpupool.fft import _planning  # noqa: F401  (once it is imported, transforms fill the cache)
from gpupool.fft._cache import PlanCache, cache_of

__all__ = [
    "clear_plan_cache", "get_plan_cache", "get_plan_cache_max_memsize", "get_plan_cache_size",
    "set_plan_cache_max_memsize", "set_plan_cache_size", "show_plan_cache_info",
]  # fmt: skip

devices = None


def get_plan_cache() -> PlanCache:
    """Return this thread's plan cache for the current device."""
    return cache_of(Device().id)


def clear_plan_cache() -> None:
    """Drop the cached plans."""
    get_plan_cache().clear()


def get_plan_cache_size() -> int:
    """Return how many plans the cache may hold."""
    return get_plan_cache().get_size()


def set_plan_cache_size(size: int) -> None:
    """Set how many plans the cache may hold."""
    get_plan_cache().set_size(size)


def get_plan_cache_max_memsize() -> int:
    """Return how many bytes the cached plans may hold."""
    return get_plan_cache().get_memsize()


def set_plan_cache_max_memsize(size: int) -> None:
    """Set how many bytes the cached plans may hold."""
    get_plan_cache().set_memsize(size)


def show_plan_cache_info() -> None:
    """Print the cache's limits, counts and plans."""
    get_plan_cache().show_info()


def set_cufft_gpus(gpus: object) -> NoReturn:
    raise UnsupportedError("set_cufft_gpus: a transform runs on one device")


def set_cufft_callbacks(*args: object, **kwargs: object) -> NoReturn:
    raise UnsupportedError("set_cufft_callbacks: there are no cuFFT callbacks; use a kernel before or after")


def _warn_of_nd_planning() -> None:
    message = "enable_nd_planning is deprecated, and has no effect: the daemon chooses the plans"
    warnings.warn(message, DeprecationWarning, stacklevel=3)


class _Config(ModuleType):
    """This module's class, for the settings that are assigned to."""

    _nd_planning = True

    @property
    def enable_nd_planning(self) -> bool:
        _warn_of_nd_planning()
        return self._nd_planning

    @enable_nd_planning.setter
    def enable_nd_planning(self, on: bool) -> None:
        _warn_of_nd_planning()
        self._nd_planning = on

    @property
    def use_multi_gpus(self) -> bool:
        return False

    @use_multi_gpus.setter
    def use_multi_gpus(self, on: bool) -> None:
        if on:
            raise UnsupportedError("use_multi_gpus: a transform runs on one device")


sys.modules[__name__].__class__ = _Config
