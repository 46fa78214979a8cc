"""torchvision's operators for detectors."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch

from gpupool_torch.operators._table import implements, widened

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

_MOST_ELEMENTS = 2**26  # in one temporary


@implements("torchvision::nms")
def non_maximum_suppression(boxes: torch.Tensor, scores: torch.Tensor, threshold: float) -> torch.Tensor:
    """The device compares the boxes, a block of rows at a time. The host makes the greedy pass, as with CUDA."""
    if boxes.ndim != 2 or boxes.shape[1] != 4 or scores.shape != boxes.shape[:1]:
        raise RuntimeError(f"nms takes boxes of (n, 4) and n scores, not shapes {boxes.shape} and {scores.shape}")
    order = scores.argsort(descending=True, stable=True)
    left, top, right, bottom = widened(boxes)[order].unbind(1)
    areas = (right - left) * (bottom - top)
    is_suppressed = np.zeros(len(boxes), bool)
    kept = []
    rows_at_once = 1024
    for first in range(0, len(boxes), rows_at_once):
        rows = (slice(first, first + rows_at_once), None)
        widths = (right[rows].minimum(right) - left[rows].maximum(left)).clamp(min=0)
        shared = widths * (bottom[rows].minimum(bottom) - top[rows].maximum(top)).clamp(min=0)
        for index, overlaps in enumerate((shared / (areas[rows] + areas - shared) > threshold).cpu().numpy(), first):
            if not is_suppressed[index]:
                kept.append(index)
                is_suppressed |= overlaps
    return order[torch.tensor(kept, dtype=torch.int64)]


def _bin_weights(starts: torch.Tensor, extents: torch.Tensor, bins: int, length: int, samples: int) -> torch.Tensor:
    """Along one axis, (regions, bins, length): each bin averages linear interpolations at evenly spaced samples."""
    counts = (torch.full_like(extents, samples) if samples > 0 else (extents / bins).ceil().clamp(min=0))[:, None]
    pixels, bin_numbers = (torch.arange(each, device=starts.device) for each in (length, bins))
    weights = starts.new_zeros(len(starts), bins, length)
    for sample in range(int(counts.max())):
        positions = starts[:, None] + (bin_numbers + (sample + 0.5) / counts) * extents[:, None] / bins
        counts_here = (sample < counts) & (positions >= -1) & (positions <= length)
        shares = (1 - (positions.clamp(0, length - 1)[..., None] - pixels).abs()).clamp(min=0)
        weights += shares.where(counts_here[..., None], 0)
    return weights / counts.clamp(min=1)[..., None]


def _blocks_of_regions(
    shape: Sequence[int], regions: torch.Tensor, scale: float, bins: Sequence[int], samples: int, is_aligned: bool
) -> Iterator[tuple[int, torch.Tensor, torch.Tensor, torch.Tensor]]:
    """Yield an image's number, the numbers of some of its regions, and their weights for rows and for columns."""
    corners = widened(regions[:, 1:]) * scale - 0.5 * is_aligned
    extents = corners[:, 2:] - corners[:, :2]
    extents = extents if is_aligned else extents.clamp(min=1)
    at_once = max(_MOST_ELEMENTS // max(shape[1] * max(bins) * max(shape[2:]), 1), 1)
    for image in range(shape[0]):
        for chosen in filter(len, (regions[:, 0].long() == image).nonzero().view(-1).split(at_once)):
            rows = _bin_weights(corners[chosen, 1], extents[chosen, 1], bins[0], shape[2], samples)
            yield image, chosen, rows, _bin_weights(corners[chosen, 0], extents[chosen, 0], bins[1], shape[3], samples)


@implements("torchvision::roi_align")
def roi_align(
    x: torch.Tensor, regions: torch.Tensor, scale: float, height: int, width: int, samples: int, is_aligned: bool
) -> torch.Tensor:
    result = x.new_zeros(len(regions), x.shape[1], height, width)
    blocks = _blocks_of_regions(x.shape, regions, scale, (height, width), samples, is_aligned)
    for image, chosen, rows, columns in blocks:
        by_rows = torch.einsum("kph,chw->kcpw", rows, x[image].to(rows.dtype))
        result[chosen] = torch.einsum("kcpw,kqw->kcpq", by_rows, columns).to(x.dtype)
    return result


@implements("torchvision::_roi_align_backward")
def roi_align_gradient(gradient: torch.Tensor, regions: torch.Tensor, scale: float, *rest: int) -> torch.Tensor:
    height, width, *shape, samples, is_aligned = rest
    result = widened(gradient).new_zeros(shape)
    blocks = _blocks_of_regions(shape, regions, scale, (height, width), samples, bool(is_aligned))
    for image, chosen, rows, columns in blocks:
        by_columns = torch.einsum("kcpq,kqw->kcpw", gradient[chosen].to(rows.dtype), columns)
        result[image] += torch.einsum("kph,kcpw->chw", rows, by_columns)
    return result.to(gradient.dtype)
