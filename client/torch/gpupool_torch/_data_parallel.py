"""The copies between devices that `nn.DataParallel` makes. PyTorch's own are written for CUDA."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from collections.abc import Sequence


def _broadcast(tensor: torch.Tensor, devices: Sequence[int]) -> list[torch.Tensor]:
    return [tensor.to(device) for device in devices]


def _broadcast_all(tensors: Sequence[torch.Tensor], devices: Sequence[int], _bytes: int) -> list[list[torch.Tensor]]:
    return [[tensor.to(device) for tensor in tensors] for device in devices]


def _scatter(
    tensor: torch.Tensor, devices: Sequence[int], lengths: Sequence[int] | None, dim: int, _streams: object
) -> list[torch.Tensor]:
    parts = tensor.chunk(len(devices), dim) if lengths is None else tensor.split(lengths, dim)
    return [part.to(device) for part, device in zip(parts, devices, strict=False)]


def _gather(tensors: Sequence[torch.Tensor], dim: int, destination: int | None) -> torch.Tensor:
    device = "cuda" if destination is None else "cpu" if destination == -1 else destination
    return torch.cat([tensor.to(device) for tensor in tensors], dim)


def install() -> None:
    torch._C._broadcast, torch._C._broadcast_coalesced = _broadcast, _broadcast_all
    torch._C._scatter, torch._C._gather = _scatter, _gather
    torch.cuda.nccl.is_available = lambda tensors: False
