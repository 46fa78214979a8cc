"""Histograms and look-up tables.

Counting is a kernel, in `_templates/cv_histograms.cu`: a scatter would queue every pixel on a few addresses.
"""

from __future__ import annotations

import functools
import math
import operator
from typing import TYPE_CHECKING

import numpy as np

from gpupool._core import WRAP, apply, asarray, empty, searchsorted, take, take_along_axis
from gpupool._errors import UnsupportedError
from gpupool.cv._common import as_dst, as_image, channels_of, check_dtype, into, planes_of
from gpupool.cv._launch import MAX_ELEMENTS, kernel, packed, upload
from gpupool.cv._operands import selected_by

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from gpupool._core import _Operand, ndarray

__all__ = ["LUT", "calcHist", "equalizeHist"]

_LEVELS = 256
_BLOCK_THREADS = 512
_LEAST_PER_THREAD = 16  # a block has to count many values to repay adding its bins to the total
_MAX_BLOCKS = 512
_MAX_SHARED_BINS = 12288  # the 48 KiB of shared memory that a block can have on any GPU
_RANK_OF_INFINITY = 0x7F800000  # how many float32 numbers lie from 0 up to it


def count_bins(numbers: ndarray, bins: int) -> ndarray:
    """Return how often each number from 0 to `bins - 1` occurs, in int32. Other numbers are ignored."""
    if numbers.dtype != np.uint8:
        numbers = numbers.astype(np.int32, copy=False)
    numbers = packed(numbers)
    counts = empty(bins, np.int32, numbers)
    counts.fill(0)
    per_block = bins <= _MAX_SHARED_BINS
    blocks = min(-(-numbers.size // (_BLOCK_THREADS * _LEAST_PER_THREAD)), _MAX_BLOCKS)
    count = kernel("cv_histograms.cu", "count_bins", numbers.dtype)
    arguments = (numbers, numbers.size, counts, bins, int(per_block))
    count(blocks, _BLOCK_THREADS, arguments, shared_mem=counts.nbytes if per_block else 0)
    return counts


def _planes(images: Sequence[_Operand], channels: Sequence[int]) -> list[ndarray]:
    """Return the chosen channels, which are numbered through all the images."""
    if not isinstance(images, list | tuple) or not images:
        raise TypeError("calcHist takes a list of one or more images, such as [image]")
    planes = []
    for image in map(as_image, images):
        check_dtype("calcHist", image, "u1", "u2", "f4")
        planes += planes_of(image)
    if any(plane.shape != planes[0].shape for plane in planes):
        raise ValueError("calcHist: the images differ in height or width")
    if not all(0 <= channel < len(planes) for channel in channels):
        raise ValueError(f"calcHist: the channels are {list(channels)}, but the images have {len(planes)}")
    return [planes[channel] for channel in channels]


@functools.lru_cache(maxsize=16)
def _inner_edges(bins: int, low: float, high: float) -> NDArray[np.float32]:
    """Return the least float32 of each bin except the first.

    OpenCV finds a value's bin in float64, which a GeForce is slow at. In float32, a value on an edge would often change
    sides. So the host bisects the float32 numbers with OpenCV's formula, and the device only compares.
    """

    def values_at(ranks: NDArray[np.int64]) -> NDArray[np.float32]:
        return np.copysign(np.abs(ranks).astype(np.int32).view(np.float32), ranks, dtype=np.float32)

    scale, numbers = bins / (high - low), np.arange(1, bins)
    below, inside = np.full(bins - 1, -_RANK_OF_INFINITY, np.int64), np.full(bins - 1, _RANK_OF_INFINITY, np.int64)
    for _ in range(32):
        middle = (below + inside) // 2
        reaches = values_at(middle).astype(np.float64) * scale - low * scale >= numbers
        below, inside = np.where(reaches, below, middle), np.where(reaches, middle, inside)
    return values_at(inside)


def _bin_numbers(plane: ndarray, bins: int, low: float, high: float) -> tuple[ndarray, ndarray | None]:
    """Return each value's bin, and which values lie in the range. That is None if they all must."""
    if not -math.inf < low < high < math.inf:
        raise ValueError(f"calcHist: a range is finite and rises, unlike {low} to {high}")
    if plane.dtype == np.uint8 and (bins, low, high) == (_LEVELS, 0, _LEVELS):
        return plane, None
    edges = upload(_inner_edges(bins, low, high), plane)
    numbers = searchsorted(edges, plane.astype(np.float32, copy=False), True).astype(np.int32)
    return numbers, (plane >= low) & (plane < high)


def calcHist(
    images: Sequence[_Operand],
    channels: Sequence[int],
    mask: _Operand | None,
    histSize: Sequence[int],
    ranges: Sequence[float],
    hist: ndarray | None = None,
    accumulate: bool = False,
) -> ndarray:
    """Return the float32 counts in equal bins, with an axis for each of `channels`.

    `ranges` has each channel's lower bound and its upper bound, which is excluded. As in OpenCV 4, the histogram of one
    channel is a column.
    """
    sizes = [operator.index(size) for size in histSize]
    bounds = np.asarray(ranges, np.float32).ravel().tolist()
    if not sizes or min(sizes) < 1 or len(channels) != len(sizes) or len(bounds) != 2 * len(sizes):
        raise ValueError(
            f"calcHist needs a positive size and two bounds for each of the channels {list(channels)}, "
            f"not the sizes {sizes} and the bounds {bounds}"
        )
    if math.prod(sizes) >= MAX_ELEMENTS:
        raise UnsupportedError(f"calcHist takes fewer than 2^30 bins, not {math.prod(sizes)}")

    planes = _planes(images, channels)
    counted = None if mask is None else selected_by(mask, planes[0])
    numbers, inside = _bin_numbers(planes[0], sizes[0], *bounds[:2])
    for axis, plane in enumerate(planes):
        if axis > 0:
            along_axis, inside = _bin_numbers(plane, sizes[axis], *bounds[2 * axis : 2 * axis + 2])
            numbers = numbers.astype(np.int32, copy=False) * sizes[axis] + along_axis
        if inside is not None:
            counted = inside if counted is None else counted & inside
    if counted is not None:
        numbers = apply("where", (counted, numbers.astype(np.int32, copy=False), -1))

    counts = count_bins(numbers, math.prod(sizes)).astype(np.float32).reshape(sizes)
    if hist is None:
        return counts[:, None] if len(sizes) == 1 else counts
    return into(hist, counts + as_dst(hist, counts.shape) if accumulate else counts)


def equalizeHist(src: _Operand, dst: ndarray | None = None) -> ndarray:
    """Return a grey uint8 image with its levels spread so that its histogram is as flat as it can be."""
    image = as_image(src)
    check_dtype("equalizeHist", image, "u1")
    if image.ndim != 2:
        raise ValueError(f"equalizeHist takes an image of one channel, not the shape {image.shape}")
    table = empty(_LEVELS, np.uint8, image)
    kernel("cv_histograms.cu", "equalizing_table")(1, _LEVELS, (count_bins(image, _LEVELS), image.size, table))
    return into(dst, take(table, image, 0, WRAP))


def LUT(src: _Operand, lut: _Operand, dst: ndarray | None = None) -> ndarray:
    """Return the entry of a table of 256 for each byte of the image. The table may have entries for each channel."""
    image, table = as_image(src), asarray(lut)
    check_dtype("LUT", image, "u1", "i1")
    indices, channels = image.view(np.uint8), channels_of(image)
    if table.size == _LEVELS and channels_of(table) == 1:
        return into(dst, take(table.reshape(_LEVELS), indices, 0, WRAP))
    if table.size != _LEVELS * channels or channels_of(table) != channels:
        raise ValueError(f"a table has 256 entries, of 1 or {channels} channels, not the shape {table.shape}")
    return into(dst, take_along_axis(table.reshape(_LEVELS, 1, channels), indices, 0, WRAP))
