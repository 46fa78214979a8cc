"""Distances between all pairs of rows."""

from __future__ import annotations

import torch

from gpupool_torch.operators._table import gradients_of, implements

_MOST_DIFFERENCES = 2**26  # held at once


@implements("_cdist_forward")
def cdist(a: torch.Tensor, b: torch.Tensor, p: float, _mode: int | None = None) -> torch.Tensor:
    if a.shape[-1] != b.shape[-1]:
        raise RuntimeError(f"X1 and X2 must have the same number of columns. X1: {a.shape[-1]} X2: {b.shape[-1]}")
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if a.shape[-1] == 0:
        return a.new_zeros(*batch, a.shape[-2], b.shape[-2])
    rows = max(_MOST_DIFFERENCES // max(batch.numel() * b.shape[-2] * b.shape[-1], 1), 1)
    blocks = [torch.linalg.vector_norm(each.unsqueeze(-2) - b.unsqueeze(-3), p, -1) for each in a.split(rows, -2)]
    return torch.cat(blocks, -2)


@implements("_pdist_forward")
def pdist(x: torch.Tensor, p: float) -> torch.Tensor:
    return cdist(x, x, p)[torch.ones(len(x), len(x), dtype=torch.bool, device=x.device).triu(1)]


@implements("_cdist_backward")
def cdist_gradient(gradient: torch.Tensor, a: torch.Tensor, b: torch.Tensor, p: float, _: torch.Tensor) -> torch.Tensor:
    whole = a.expand(*gradient.shape[:-2], -1, -1)
    if p == 0 or a.shape[-1] == 0:
        return torch.zeros_like(whole)
    return gradients_of(lambda a: cdist(a, b.detach(), p), (whole,), gradient)[0]


@implements("_pdist_backward")
def pdist_gradient(gradient: torch.Tensor, x: torch.Tensor, p: float, _: torch.Tensor) -> torch.Tensor:
    return torch.zeros_like(x) if p == 0 or x.numel() == 0 else gradients_of(lambda x: pdist(x, p), (x,), gradient)[0]
