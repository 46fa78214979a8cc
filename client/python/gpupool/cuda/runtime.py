"""The calls of cupy.cuda.runtime that need no device pointer."""

from __future__ import annotations

from typing import Any

from gpupool._device import Device
from gpupool._errors import Error
from gpupool._status import status

__all__ = [
    "CUDARuntimeError", "deviceSynchronize", "getDevice", "getDeviceCount", "getDeviceProperties", "memGetInfo",
    "setDevice",
]  # fmt: skip

CUDARuntimeError = Error


def getDeviceCount() -> int:
    """Return how many devices Python can use."""
    return 1


def getDevice() -> int:
    """Return the current device's number."""
    return 0


def setDevice(device: int) -> None:
    """Accept device 0."""
    Device(device).use()


def getDeviceProperties(device: int) -> dict[str, Any]:
    """Return the device's `name` and `totalGlobalMem`."""
    figures = status()["devices"][Device(device).use().id]
    return {"name": figures["name"].encode(), "totalGlobalMem": figures["bytes_total"]}


def deviceSynchronize() -> None:
    """Wait for this process's jobs."""
    Device().synchronize()


def memGetInfo() -> tuple[int, int]:
    """Return the bytes that the daemon has not taken, and the device's total."""
    return Device().mem_info
