"""Tensors as gpupool's arrays and arrays as tensors, in the same memory."""

from __future__ import annotations

from typing import Any

import torch

import gpupool
from gpupool import _core
from gpupool_torch._extension import is_on_device, native


def as_tensor(array: Any) -> torch.Tensor:
    """Return a tensor in the memory of a gpupool array. Anything else is first uploaded, as by `gpupool.asarray`."""
    return native.from_capsule(_core.to_capsule(gpupool.asarray(array)))


def as_array(tensor: torch.Tensor) -> gpupool.ndarray:
    return _core.from_capsule(native.to_capsule(tensor))


def install() -> None:
    """Let `gpupool.asarray`, and so every function of gpupool, take a tensor that is on the device."""
    torch.Tensor.__gpupool_array__ = lambda tensor: as_array(tensor) if is_on_device(tensor) else None
