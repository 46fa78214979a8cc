"""Operators that find or place elements by masks and searches."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch

import gpupool
from gpupool_torch._arrays import as_array, as_tensor
from gpupool_torch.operators._table import implements

if TYPE_CHECKING:
    from collections.abc import Sequence


def _check_mask(name: str, mask: torch.Tensor) -> None:
    if mask.dtype != torch.bool:
        raise RuntimeError(f"{name}: expected BoolTensor for mask, but got {mask.dtype}")


def _positions(mask: torch.Tensor) -> torch.Tensor:
    """The row-major positions of the true elements. Waits, to learn how many there are."""
    return as_tensor(gpupool.flatnonzero(as_array(mask)))


@implements("nonzero")
def nonzero(x: torch.Tensor) -> torch.Tensor:
    flat = _positions(x.bool())
    coordinates = flat.new_empty(len(flat), x.ndim)
    for axis in reversed(range(x.ndim)):
        coordinates[:, axis] = flat % max(x.shape[axis], 1)
        flat = flat // max(x.shape[axis], 1)
    return coordinates


@implements("nonzero_static")
def nonzero_static(x: torch.Tensor, size: int, filler: int) -> torch.Tensor:
    found = nonzero(x)[:size]
    return torch.cat((found, found.new_full((size - len(found), x.ndim), filler)))


@implements("masked_select")
def masked_select(x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    _check_mask("masked_select", mask)
    x, mask = torch.broadcast_tensors(x, mask)
    return torch.ops.aten._unsafe_index(x.reshape(-1), [_positions(mask)])


@implements("masked_scatter_")
def masked_scatter_(x: torch.Tensor, mask: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    _check_mask("masked_scatter_", mask)
    if source.dtype != x.dtype:
        raise RuntimeError(f"masked_scatter_: expected the same dtypes, but got {x.dtype} and {source.dtype}")
    positions = _positions(mask.expand(x.shape))
    if len(positions) > source.numel():
        raise RuntimeError("masked_scatter_: the source has fewer elements than the mask has ones")
    return x.put_(positions, source.reshape(-1)[: len(positions)])


@implements("put_")
def put_(x: torch.Tensor, index: torch.Tensor, source: torch.Tensor, accumulates: bool) -> torch.Tensor:
    if index.numel() != source.numel():
        raise IndexError(f"put_(): the index has {index.numel()} elements, but the source has {source.numel()}")
    flat = x.reshape(-1).index_put_((index.reshape(-1),), source.reshape(-1), accumulates)
    return x if flat.untyped_storage() is x.untyped_storage() else x.copy_(flat.view(x.shape))


@implements("index_reduce")
def index_reduce(
    x: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor, reduction: str, includes_self: bool
) -> torch.Tensor:
    along = index.view([-1 if axis == dim % max(x.ndim, 1) else 1 for axis in range(source.ndim)])
    return x.scatter_reduce(dim, along.expand(source.shape).long(), source, reduction, include_self=includes_self)


@implements("repeat_interleave.Tensor")
def repeated_indices(repeats: torch.Tensor, total: int | None) -> torch.Tensor:
    if repeats.ndim != 1 or repeats.dtype not in (torch.int32, torch.int64):
        raise RuntimeError("repeat_interleave takes a vector of int32 or int64 as its repeats")
    least, count = torch.stack((repeats.min().long(), repeats.sum())).tolist() if len(repeats) else (0, 0)
    if least < 0:
        raise RuntimeError("repeats can not be negative")
    if total not in (None, count):
        raise RuntimeError(f"repeat_interleave: output_size is {total}, but the repeats add up to {count}")
    positions = torch.arange(count, device=repeats.device)
    return torch.searchsorted(repeats.cumsum(0), positions, right=True).to(repeats.dtype)


def _search_each_row(rows: torch.Tensor, values: torch.Tensor, right: bool) -> torch.Tensor:
    """A binary search that takes one bit of each answer at a time."""
    length = rows.shape[-1]
    found = torch.zeros_like(values, dtype=torch.int64)
    for bit in reversed(range(length.bit_length())):
        trial = found + (1 << bit)
        last = rows.gather(-1, trial.clamp(max=length) - 1)
        found = trial.where((trial <= length) & ~(last > values if right else last >= values), found)
    return found


@implements("searchsorted.Tensor", "searchsorted.Scalar")
def searchsorted(
    rows: torch.Tensor,
    values: torch.Tensor | float,
    gives_int32: bool,
    right: bool,
    side: str | None = None,
    sorter: torch.Tensor | None = None,
) -> torch.Tensor:
    if side not in (None, "left", "right") or (side == "left" and right):
        raise RuntimeError(f"torch.searchsorted(): side cannot be {side!r} with right={right}")
    dtype = torch.result_type(rows, values)
    dtype = torch.float32 if dtype == torch.bfloat16 else dtype
    values = torch.as_tensor(values, dtype=dtype, device=rows.device)
    if rows.ndim == 0 or (rows.ndim > 1 and rows.shape[:-1] != values.shape[:-1]):
        raise RuntimeError(f"torch.searchsorted(): cannot search shape {rows.shape} for shape {values.shape}")
    rows = (rows if sorter is None else rows.gather(-1, sorter)).to(dtype)
    right = right or side == "right"
    if rows.ndim == 1:
        found = as_tensor(gpupool.searchsorted(as_array(rows), as_array(values), "right" if right else "left"))
    else:
        found = _search_each_row(rows, values, right)
    return found.int() if gives_int32 else found


@implements("bucketize.Tensor", "bucketize.Scalar")
def bucketize(values: torch.Tensor | float, boundaries: torch.Tensor, gives_int32: bool, right: bool) -> torch.Tensor:
    if boundaries.ndim != 1:
        raise RuntimeError(f"boundaries tensor must be 1 dimension, but got dim({boundaries.ndim})")
    return searchsorted(boundaries, values, gives_int32, right)


@implements("equal")
def equal(a: torch.Tensor, b: torch.Tensor) -> bool:
    if a.device != b.device:
        raise RuntimeError(f"Expected all tensors to be on the same device, but found {a.device} and {b.device}")
    return a.shape == b.shape and bool((a == b).all())


@implements("_assert_async", "_assert_async.msg")
def assert_true(condition: torch.Tensor, message: str = "Expected Tensor with single nonzero value") -> None:
    if not condition:
        raise RuntimeError(message)


@implements("roll")
def roll(x: torch.Tensor, shifts: Sequence[int], dims: Sequence[int]) -> torch.Tensor:
    if not shifts or len(shifts) != max(len(dims), 1):
        raise RuntimeError(f"shifts and dimensions must align. shifts: {len(shifts)}, dims: {len(dims)}")
    rolled = x if dims else x.reshape(-1)
    for shift, dim in zip(shifts, dims or [0], strict=True):
        rolled = torch.cat(rolled.tensor_split([-shift % max(rolled.size(dim), 1)], dim)[::-1], dim)
    return rolled.view(x.shape)
