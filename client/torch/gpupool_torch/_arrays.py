"""Tensors as gpupool's arrays and arrays as tensors, in the same memory."""

from __future__ import annotations

from typing import Any

import torch

import gpupool
from gpupool import _core, _pointer
from gpupool_torch._extension import is_on_device, native


def as_tensor(array: Any) -> torch.Tensor:
    """Return a tensor in the memory of a gpupool array. Anything else is first uploaded, as by `gpupool.asarray`."""
    return native.from_capsule(_core.to_capsule(gpupool.asarray(array)))


def as_array(tensor: torch.Tensor) -> gpupool.ndarray:
    return _core.from_capsule(native.to_capsule(tensor))


def _bytes_from(data_ptr: int) -> gpupool.ndarray | None:
    tensor = native.bytes_from(data_ptr)
    return None if tensor is None else as_array(tensor)


def install() -> None:
    """Let `gpupool.asarray` take a tensor that is on the device, and kernels and models take its `data_ptr()`."""
    _pointer.address_owners.append(_bytes_from)
    torch.Tensor.__gpupool_array__ = lambda tensor: as_array(tensor) if is_on_device(tensor) else None
