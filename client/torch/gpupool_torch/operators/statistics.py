"""Order statistics, running extremes, distinct values and counts."""

from __future__ import annotations

import functools
from typing import Any

import torch

import gpupool
from gpupool_torch._arrays import as_array, as_tensor
from gpupool_torch.operators._table import implements, widened

_Pair = tuple[torch.Tensor, torch.Tensor]
_Triple = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def _sorted_along(x: torch.Tensor, dim: int) -> _Pair:
    if x.ndim and x.shape[dim] == 0:
        raise IndexError(f"Expected reduction dim {dim} to have non-zero size.")
    return tuple(torch.atleast_1d(x).sort(dim=dim, stable=True))


def _at_ranks(x: torch.Tensor, dim: int, keeps_dim: bool, ordered: _Pair, ranks: torch.Tensor) -> _Pair:
    values, indices = (each.gather(dim, ranks) for each in ordered)
    return (values, indices) if keeps_dim and x.ndim else (values.squeeze(dim), indices.squeeze(dim))


@implements("kthvalue")
def kthvalue(x: torch.Tensor, k: int, dim: int, keeps_dim: bool) -> _Pair:
    ordered = _sorted_along(x, dim)
    if not 1 <= k <= ordered[0].shape[dim]:
        raise RuntimeError(f"kthvalue(): selected number k out of range for dimension {dim}")
    return _at_ranks(x, dim, keeps_dim, ordered, torch.full_like(ordered[1].narrow(dim, 0, 1), k - 1))


def _median_along(skips_nans: bool, x: torch.Tensor, dim: int, keeps_dim: bool) -> _Pair:
    ordered = _sorted_along(x, dim)  # with the NaNs last
    numbers = (~ordered[0].isnan()).sum(dim, keepdim=True)
    ranks = (numbers - 1).clamp(min=0) // 2
    if not skips_nans:
        ranks = ranks.where(numbers == ordered[0].shape[dim], numbers)
    return _at_ranks(x, dim, keeps_dim, ordered, ranks)


def _median(skips_nans: bool, x: torch.Tensor) -> torch.Tensor:
    return _median_along(skips_nans, x.reshape(-1), 0, False)[0] if x.numel() else torch.tensor(torch.nan).to(x)


for _name, _skips_nans in (("median", False), ("nanmedian", True)):
    implements(_name)(functools.partial(_median, _skips_nans))
    implements(f"{_name}.dim")(functools.partial(_median_along, _skips_nans))


@implements("mode")
def mode(x: torch.Tensor, dim: int, keeps_dim: bool) -> _Pair:
    """The least of the most frequent values, and its last position."""
    ordered = _sorted_along(x, dim)
    rows = ordered[0].movedim(dim, -1)
    run_lengths = torch.arange(rows.shape[-1], device=x.device) - torch.searchsorted(rows, rows)  # so far, less one
    return _at_ranks(x, dim, keeps_dim, ordered, run_lengths.argmax(-1, keepdim=True).movedim(-1, dim))


def _accumulated(function: Any, x: torch.Tensor, dim: int) -> torch.Tensor:
    """A scan by one of gpupool's ufuncs."""
    exact = x.float() if x.dtype == torch.bfloat16 else x
    return as_tensor(function.accumulate(as_array(torch.atleast_1d(exact)), dim)).view(x.shape).to(x.dtype)


def _running_extreme(function: Any, x: torch.Tensor, values: torch.Tensor, indices: torch.Tensor, dim: int) -> None:
    values.copy_(_accumulated(function, x, dim))
    positions = torch.arange(x.shape[dim], device=x.device).view(-1, *[1] * (x.ndim - 1 - dim % x.ndim))
    indices.copy_(_accumulated(gpupool.maximum, positions * ((x == values) | x.isnan()), dim))


implements("_cummax_helper")(functools.partial(_running_extreme, gpupool.maximum))
implements("_cummin_helper")(functools.partial(_running_extreme, gpupool.minimum))
implements("_logcumsumexp")(functools.partial(_accumulated, gpupool.logaddexp))


def _runs(slices: torch.Tensor) -> _Triple:
    """For runs of equal slices along the first axis: a slice of each, the run of each slice, and their lengths."""
    is_first = torch.ones(len(slices), dtype=torch.bool, device=slices.device)
    is_first[1:] = (slices[1:] != slices[:-1]).unsqueeze(-1).flatten(1).any(1)
    starts = is_first.nonzero().view(-1)
    return slices[starts], is_first.cumsum(0) - 1, starts.diff(append=starts.new_full((1,), len(slices)))


def _distinct(slices: torch.Tensor) -> _Triple:
    """The same, once the slices are in lexicographic order."""
    order = torch.arange(len(slices), device=slices.device)
    for column in reversed(slices.unsqueeze(-1).flatten(1).unbind(1)):
        order = order[column[order].argsort(stable=True)]
    values, runs, counts = _runs(slices[order])
    return values, torch.empty_like(runs).scatter_(0, order, runs), counts


def _unique(find: Any, x: torch.Tensor, dim: int | None, gives_inverse: bool, gives_counts: bool) -> _Triple:
    values, inverse, counts = find(x.reshape(-1) if dim is None else x.movedim(dim, 0))
    return (
        values if dim is None else values.movedim(0, dim),
        (inverse.view(x.shape) if dim is None else inverse) if gives_inverse else inverse.new_empty(0),
        counts if gives_counts else counts.new_empty(0),
    )


implements("_unique")(lambda x, _sorted, inverse: _unique(_distinct, x, None, inverse, False)[:2])
implements("_unique2")(lambda x, _sorted, *wanted: _unique(_distinct, x, None, *wanted))
implements("unique_dim")(lambda x, dim, _sorted, *wanted: _unique(_distinct, x, dim, *wanted))
implements("unique_dim_consecutive")(functools.partial(_unique, _runs))
implements("unique_consecutive")(lambda x, inverse, counts, dim: _unique(_runs, x, dim, inverse, counts))


@implements("bincount")
def bincount(x: torch.Tensor, weights: torch.Tensor | None, least_length: int) -> torch.Tensor:
    least, greatest = torch.stack(x.aminmax()).tolist() if x.numel() else (0, -1)
    if x.ndim != 1 or x.is_floating_point() or least < 0 or least_length < 0:
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs, and a minlength of 0 or more.")
    if weights is None or not x.numel():
        weights = torch.ones_like(x, dtype=torch.int64)
    elif weights.dtype != torch.float32:
        weights = weights.double()
    return weights.new_zeros(max(greatest + 1, least_length)).index_add_(0, x.long(), weights)


@implements("histc")
def histc(x: torch.Tensor, bins: int, low: float, high: float) -> torch.Tensor:
    values = widened(x).reshape(-1)
    if low == high and len(values):
        low, high = torch.stack(values.aminmax()).tolist()
    if low == high:
        low, high = low - 1, high + 1
    if bins < 1 or not -torch.inf < low < high < torch.inf:
        raise RuntimeError(f"torch.histc: cannot make {bins} bins of the range [{low}, {high}]")
    inside = (values >= low) & (values <= high)
    chosen = ((values - low) * bins / (high - low)).long().clamp(0, bins - 1)
    return chosen.new_zeros(bins).index_add_(0, chosen, inside.long()).to(x.dtype)
