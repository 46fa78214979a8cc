"""The names that programs take from cupy.cuda.device."""

from gpupool._device import Device

__all__ = ["Device", "get_compute_capability", "get_device_id"]


def get_device_id() -> int:
    """Return the current device's number."""
    return Device().id


def get_compute_capability() -> str:
    """Return the current device's compute capability, such as "90"."""
    return Device().compute_capability
