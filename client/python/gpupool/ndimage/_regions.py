"""Reducing an array over many labelled regions at once."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool
from gpupool import _core
from gpupool._core import apply, asarray, empty, ndarray
from gpupool.ndimage._launch import THREADS, checked_size, kernel, launch
from gpupool.ndimage._settings import packed

if TYPE_CHECKING:
    from gpupool._core import _Operand

_SOURCE = "ndimage_regions.cu"
_ELEMENTS_PER_THREAD = 8  # as the kernel's kRunLength
_MAX_BLOCKS = 1024  # each block adds its own totals to the result, so more blocks contend more


def _without_halves(a: ndarray) -> ndarray:
    return packed(a, np.float32 if a.dtype == np.float16 else None)


def reduced(operation: str, values: ndarray, slots: ndarray, count: int, dtype: Any, identity: Any) -> ndarray:
    """Return the "Sum", "Least" or "Greatest" of the values in each of `count` slots. A slot of -1 is left out.

    There is a value for each element of `slots`, or one for all. The totals have a dtype of 64 bits.
    """
    size, values = checked_size(slots.shape), _without_halves(values)
    totals = gpupool.full(checked_size([count]), identity, dtype)
    threads = min(-(-size // _ELEMENTS_PER_THREAD), _MAX_BLOCKS * THREADS) if count else 0
    function = kernel(_SOURCE, "reduce_slots", operation, values.dtype, totals.dtype)
    launch(function, threads, totals, count, totals.dtype.type(identity), slots, size, values, values.size > 1)
    return totals


def slot_sizes(slots: ndarray, count: int) -> ndarray:
    return reduced("Sum", gpupool.ones(1), slots, count, np.float64, 0)


class Regions:
    """The regions of a labelled array that an index lists.

    A region's slot is the first place of its label in the sorted index. Methods take flat values, and return a value
    for each slot; `in_index_order` puts those in the order and shape of the index. Nothing here waits.
    """

    def __init__(self, labels: ndarray, index: _Operand) -> None:
        index = asarray(index)
        if "c" in (labels.dtype.kind, index.dtype.kind):
            raise TypeError("labels and index cannot be complex")
        wanted = asarray(index, np.float64 if "f" in (labels.dtype.kind, index.dtype.kind) else np.int64)
        ordered = _core.sort(wanted.reshape(-1), 0, False)
        self._places = _core.searchsorted(ordered, wanted, False)
        self.count = index.size
        labels, size = _without_halves(labels), checked_size(labels.shape)
        self.slots = empty(size, np.int32)
        function = kernel(_SOURCE, "find_slots", labels.dtype, ordered.dtype)
        launch(function, size, self.slots, labels, size, ordered, self.count)

    def in_index_order(self, totals: ndarray) -> ndarray:
        return totals[self._places]

    def spread(self, totals: ndarray) -> ndarray:
        """Return each element's total. An element outside every region gets an arbitrary one."""
        return _core.take(totals, self.slots, 0, _core.CLIP) if self.count else gpupool.zeros(self.slots.size)

    @functools.cached_property
    def sizes(self) -> ndarray:
        return slot_sizes(self.slots, self.count)

    def sums(self, values: ndarray) -> ndarray:
        return reduced("Sum", values, self.slots, self.count, np.float64, 0)

    def extremes(self, values: ndarray, greatest: bool) -> ndarray:
        """Return the least or greatest values, or 0 for an empty region. A NaN counts as the greatest of all."""
        dtype: Any = np.float64 if values.dtype.kind == "f" else np.uint64 if values.dtype == np.uint64 else np.int64
        first, last = (-math.inf, math.nan) if dtype is np.float64 else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        operation, identity = ("Greatest", first) if greatest else ("Least", last)
        totals = reduced(operation, values, self.slots, self.count, dtype, identity)
        return apply("where", (self.sizes > 0, totals, 0)).astype(values.dtype)

    def first_positions(self, values: ndarray, sought: ndarray) -> ndarray:
        """Return the flat position at which each region first has its sought value, or 0 for an empty region."""
        size, each = values.size, self.spread(sought)
        matches = (values == each) | ((values != values) & (each != each))
        slots = apply("where", (matches, self.slots, -1))
        return reduced("Least", _core.sequence(np.int32, size, 0, 1), slots, self.count, np.int64, size) % max(size, 1)

    def bounds(self) -> tuple[ndarray, ndarray]:
        """Return where each region starts and stops, once the elements are sorted by slot."""
        sizes = self.sizes.astype(np.int64)
        stops = sizes.cumsum() + (self.slots.size - sizes.sum())
        return stops - sizes, stops

    def medians(self, values: ndarray) -> ndarray:
        """Return the medians, or 0 for an empty region."""
        dtype = values.dtype if values.dtype.kind == "f" else np.dtype(np.float64)
        if values.size == 0:
            return gpupool.zeros(self.count, dtype)
        by_value = _core.argsort(values, 0, False)
        by_slot = _core.argsort(self.slots[by_value], 0, False)
        starts, stops = self.bounds()
        middles = _core.stack([(starts + stops - 1) // 2, (starts + stops) // 2], 0)
        low, high = asarray(values[by_value[_core.take(by_slot, middles, 0, _core.CLIP)]], dtype)
        return apply("where", (stops > starts, (low + high) / 2, 0))
