"""Sampling images and volumes at the points of a grid."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import torch

from gpupool_torch.operators._table import gradients_of, implements, widened

_LINEAR, _NEAREST, _CUBIC = range(3)
_ZEROS, _BORDER, _REFLECTION = range(3)


def _positions(coordinates: torch.Tensor, length: int, padding: int, aligns_corners: bool) -> torch.Tensor:
    """Turn coordinates from -1 to 1 into positions along an axis."""
    start, span = (0, length - 1) if aligns_corners else (-0.5, length)
    distances = (coordinates + 1) / 2 * span
    if padding == _REFLECTION:
        distances = span - (distances.abs() % (2 * span) - span).abs() if span else distances * 0
    positions = distances + start
    if padding == _ZEROS:
        return positions
    # At the border itself, the gradient is 0.
    return positions.where(positions > 0, 0).where(positions < length - 1, length - 1)


@implements("grid_sampler_2d", "grid_sampler_3d")
def sample(x: torch.Tensor, grid: torch.Tensor, mode: int, padding: int, aligns_corners: bool) -> torch.Tensor:
    if x.dtype != grid.dtype or grid.shape[:1] != x.shape[:1] or grid.ndim != x.ndim or grid.shape[-1] != x.ndim - 2:
        raise RuntimeError(f"grid_sampler(): a {grid.dtype} grid of {grid.shape} cannot sample {x.dtype} of {x.shape}")
    if 0 in x.shape[2:] or (mode == _CUBIC and x.ndim != 4):
        raise RuntimeError(f"grid_sampler(): this mode cannot sample an input of shape {x.shape}")
    if mode == _CUBIC:
        cubic = torch._decomp.decomposition_table[torch.ops.aten.grid_sampler_2d.default]
        return cubic(widened(x), widened(grid), mode, padding, aligns_corners).to(x.dtype)
    taps_by_axis = []
    for coordinates, length in zip(reversed(widened(grid).unbind(-1)), x.shape[2:], strict=True):
        positions = _positions(coordinates, length, padding, aligns_corners)
        below = positions.detach().floor()
        taps = (
            [(positions.round(), 1)]
            if mode == _NEAREST
            else [(below, below + 1 - positions), (below + 1, positions - below)]
        )
        taps_by_axis.append([(at.long().clamp(0, length - 1), (at >= 0) & (at < length), share) for at, share in taps])
    samples = torch.arange(len(x), device=x.device).view(-1, *[1] * (x.ndim - 2))
    total: Any = 0
    for corner in itertools.product(*taps_by_axis):
        indices, insides, shares = zip(*corner, strict=True)
        values = torch.ops.aten._unsafe_index(widened(x).movedim(1, 0), [None, samples, *indices])
        total = total + (values * math.prod(shares)).where(functools.reduce(torch.logical_and, insides), 0)
    return total.movedim(0, 1).to(x.dtype).contiguous()


@implements("grid_sampler_2d_backward", "grid_sampler_3d_backward")
def sample_gradients(gradient: torch.Tensor, x: torch.Tensor, grid: torch.Tensor, *options: Any) -> Any:
    return gradients_of(lambda x, grid: sample(x, grid, *options[:3]), (x, grid), gradient)
