"""The calls of cupy.cuda.runtime that need no device pointer."""

from __future__ import annotations

from typing import Any

from gpupool._device import Device, attributes_of, count_devices, figures_of
from gpupool._errors import Error

__all__ = [
    "CUDARuntimeError", "deviceSynchronize", "driverGetVersion", "getDevice", "getDeviceCount", "getDeviceProperties",
    "is_hip", "memGetInfo", "runtimeGetVersion", "setDevice",
]  # fmt: skip

CUDARuntimeError = Error
is_hip = False

# The device's attribute for each of its properties.
_PROPERTIES = {
    "ECCEnabled": "EccEnabled", "asyncEngineCount": "AsyncEngineCount", "clockRate": "ClockRate",
    "computeMode": "ComputeMode", "concurrentKernels": "ConcurrentKernels", "integrated": "Integrated",
    "kernelExecTimeoutEnabled": "KernelExecTimeout", "l2CacheSize": "L2CacheSize", "major": "ComputeCapabilityMajor",
    "maxBlocksPerMultiProcessor": "MaxBlocksPerMultiprocessor", "maxThreadsPerBlock": "MaxThreadsPerBlock",
    "maxThreadsPerMultiProcessor": "MaxThreadsPerMultiProcessor", "memoryBusWidth": "GlobalMemoryBusWidth",
    "memoryClockRate": "MemoryClockRate", "minor": "ComputeCapabilityMinor",
    "multiProcessorCount": "MultiProcessorCount", "pciBusID": "PciBusId", "pciDeviceID": "PciDeviceId",
    "pciDomainID": "PciDomainId", "regsPerBlock": "MaxRegistersPerBlock",
    "regsPerMultiprocessor": "MaxRegistersPerMultiprocessor", "sharedMemPerBlock": "MaxSharedMemoryPerBlock",
    "sharedMemPerBlockOptin": "MaxSharedMemoryPerBlockOptin",
    "sharedMemPerMultiprocessor": "MaxSharedMemoryPerMultiprocessor", "totalConstMem": "TotalConstantMemory",
    "warpSize": "WarpSize",
}  # fmt: skip


def driverGetVersion() -> int:
    """Return the version of CUDA that the daemon's driver supports, such as 13000 for 13.0."""
    return attributes_of(Device().id)["DriverVersion"]


def runtimeGetVersion() -> int:
    """Return the driver's version too, since the daemon uses the driver without CUDA's run-time library."""
    return driverGetVersion()


def getDeviceCount() -> int:
    """Return how many devices this process can use."""
    return count_devices()


def getDevice() -> int:
    """Return the current device's number."""
    return Device().id


def setDevice(device: int) -> None:
    """Make a device the calling thread's current one."""
    Device(device).use()


def getDeviceProperties(device: int) -> dict[str, Any]:
    """Return the device's name, memory, limits and compute capability, as the fields of cudaDeviceProp."""
    figures = figures_of(device)
    attributes = figures["attributes"]
    return {
        "name": figures["name"].encode(),
        "totalGlobalMem": figures["bytes_total"],
        "maxThreadsDim": tuple(attributes[f"MaxBlockDim{axis}"] for axis in "XYZ"),
        "maxGridSize": tuple(attributes[f"MaxGridDim{axis}"] for axis in "XYZ"),
        **{field: attributes[name] for field, name in _PROPERTIES.items() if name in attributes},
    }


def deviceSynchronize() -> None:
    """Wait for this process's jobs."""
    Device().synchronize()


def memGetInfo() -> tuple[int, int]:
    """Return the bytes that the daemon has not taken, and the device's total."""
    return Device().mem_info
