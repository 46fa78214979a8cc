"""Bags of embeddings, and the renormalisation of embeddings."""

from __future__ import annotations

from typing import Any

import torch

from gpupool_torch.operators._table import implements, widened

_SUM, _MEAN, _MAX = range(3)


@implements("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    table: torch.Tensor,
    indices: torch.Tensor,
    offsets: torch.Tensor,
    _scales_gradient: bool,
    mode: int,
    _is_sparse: bool,
    weights: torch.Tensor | None,
    includes_last_offset: bool,
    padding: int,
) -> tuple[torch.Tensor, ...]:
    """Returns the bags, each index's bag, each bag's size, and for a maximum the row that each element came from."""
    if len(offsets) and not (offsets[0] == 0) & (offsets[-1] <= len(indices)) & (offsets.diff() >= 0).all():
        raise RuntimeError(f"embedding_bag: the offsets must rise from 0 to at most {len(indices)}")
    count = len(offsets) - includes_last_offset
    positions = torch.arange(len(indices), device=table.device)
    # One more bag takes the padding, and whatever follows the last offset.
    bag_of = (torch.searchsorted(offsets, positions, right=True) - 1).masked_fill(indices == padding, count)
    sizes = bag_of.new_zeros(count + 1).index_add_(0, bag_of, torch.ones_like(bag_of))
    rows = widened(table.index_select(0, indices))
    bags = rows.new_zeros(count + 1, table.shape[1])
    sources = sizes[:count].clone()
    if mode == _MAX:
        spread = bag_of[:, None].expand_as(rows)
        bags.scatter_reduce_(0, spread, rows, "amax", include_self=False)
        is_source = (rows == bags[bag_of]) | rows.isnan()
        first = torch.full_like(bags, len(indices), dtype=torch.int64)
        first.scatter_reduce_(0, spread, positions[:, None].where(is_source, len(indices)), "amin")
        sources = torch.cat((indices, indices.new_zeros(1)))[first[:count]]
    else:
        bags.index_add_(0, bag_of, rows if weights is None else rows * weights[:, None])
    if mode == _MEAN:
        bags /= sizes.clamp(min=1)[:, None]
    return bags[:count].to(table.dtype), *(each.to(indices.dtype) for each in (bag_of, sizes[:count], sources))


def _gradient_of_each_index(gradient: torch.Tensor, bag_of: torch.Tensor) -> torch.Tensor:
    return torch.cat((gradient, gradient.new_zeros(1, gradient.shape[1]))).index_select(0, bag_of)


@implements("_embedding_bag_dense_backward")
def table_gradient(
    gradient: torch.Tensor,
    indices: torch.Tensor,
    bag_of: torch.Tensor,
    sizes: torch.Tensor,
    sources: torch.Tensor,
    row_count: int,
    scales: bool,
    mode: int,
    weights: torch.Tensor | None,
    padding: int,
) -> torch.Tensor:
    if mode == _MAX:
        return gradient.new_zeros(row_count, gradient.shape[1]).scatter_add_(
            0, sources.long(), gradient * (sizes > 0)[:, None]
        )
    rows = _gradient_of_each_index(gradient / sizes.clamp(min=1)[:, None] if mode == _MEAN else gradient, bag_of)
    rows = rows if weights is None else rows * weights[:, None]
    return torch.ops.aten.embedding_dense_backward(rows, indices, row_count, padding, scales)


@implements("_embedding_bag_backward")
def table_gradient_if_dense(gradient: torch.Tensor, indices: torch.Tensor, _offsets: torch.Tensor, *rest: Any) -> Any:
    """`rest` has the other arguments of table_gradient, and after six of them whether the gradient is to be sparse."""
    if rest[6]:
        raise NotImplementedError("gpupool's device has no sparse gradients")
    return table_gradient(gradient, indices, *rest[:6], *rest[7:])


@implements("_embedding_bag_per_sample_weights_backward")
def weights_gradient(
    gradient: torch.Tensor,
    table: torch.Tensor,
    indices: torch.Tensor,
    _: torch.Tensor,
    bag_of: torch.Tensor,
    *_rest: int,
) -> torch.Tensor:
    return (_gradient_of_each_index(gradient, bag_of) * table.index_select(0, indices)).sum(1)


@implements("embedding_renorm_")
def renormalise_(table: torch.Tensor, indices: torch.Tensor, greatest: float, p: float) -> torch.Tensor:
    rows = table[indices]
    norms = torch.linalg.vector_norm(rows, p, -1, keepdim=True)
    return table.index_put_((indices,), rows.where(norms <= greatest, rows * (greatest / (norms + 1e-7))))
