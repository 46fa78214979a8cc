"""Finding connected components, and where each label lies."""

from __future__ import annotations

import itertools
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool
from gpupool import _core
from gpupool._common import into, on_host
from gpupool._core import asarray, empty, ndarray
from gpupool.ndimage._launch import checked_size, kernel, launch, shape_of
from gpupool.ndimage._settings import dtype_of, neighbours, packed, real_input

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from gpupool._core import _Operand
    from gpupool.ndimage._settings import Output

__all__ = ["find_objects", "label", "value_indices"]

_SOURCE = "ndimage_labels.cu"


def _earlier_neighbours(structure: NDArray[np.bool_], shape: tuple[int, ...]) -> NDArray[np.int32]:
    """Return the kernels' `Neighbour` for each one that comes before the centre, except the one in the same row."""
    steps = np.argwhere(structure) - 1
    steps = steps[: len(steps) // 2]  # the structure is symmetric
    steps = steps[steps[:, :-1].any(1)]
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    bits = 1 << np.arange(len(shape))
    return np.stack([steps @ strides, (steps < 0) @ bits, (steps > 0) @ bits], 1).astype(np.int32)


def _forest(mask: ndarray, structure: NDArray[np.bool_]) -> ndarray:
    """Return each element's parent in a forest whose roots are the components' first elements, or -1 off the mask."""
    mask, size = packed(mask), checked_size(mask.shape)
    parents = empty(mask.shape, np.int32)
    joins_rows = bool(structure.flat[structure.size // 2 - 1])
    table = _earlier_neighbours(structure, mask.shape)
    launch(kernel(_SOURCE, "start_runs"), size, parents, mask, size, mask.shape[-1], joins_rows)
    arguments = (parents, mask, shape_of(mask.shape), asarray(table), len(table), joins_rows)
    launch(kernel(_SOURCE, "join_neighbours"), size, *arguments)
    return parents


def _value_at_root(parents: ndarray, values: ndarray) -> ndarray:
    """Return, for each element of a component, the value at its root, and 0 elsewhere."""
    out = empty(parents.shape, values.dtype)
    launch(kernel(_SOURCE, "read_roots", values.dtype), out.size, out, parents, values, out.size)
    return out


def connected_to(seeds: ndarray, mask: ndarray, structure: NDArray[np.bool_]) -> ndarray:
    """Return the components of the mask that hold a seed."""
    parents, seeded = _forest(mask, structure), gpupool.zeros(mask.size, bool)
    launch(kernel(_SOURCE, "mark_roots"), mask.size, seeded, parents, packed(seeds), mask.size)
    return _value_at_root(parents, seeded)


def _connectivity(structure: _Operand | None, ndim: int) -> NDArray[np.bool_]:
    chosen = neighbours(ndim, 1) if structure is None else np.asarray(on_host(structure), bool)
    if chosen.ndim != ndim:
        raise RuntimeError(f"structure and input must have equal rank, not {chosen.ndim} and {ndim}")
    if any(length != 3 for length in chosen.shape):
        raise ValueError(f"structure dimensions must be equal to 3, not {chosen.shape}")
    if not np.array_equal(chosen, np.flip(chosen)):
        raise ValueError("the structure must be symmetric about its centre")
    return chosen


def label(input: _Operand, structure: _Operand | None = None, output: Output = None) -> Any:
    """Number the connected components of the elements that are not 0, in the order of their first elements.

    Return the labels and their count, or only the count if `output` is an array. Waits for the count.
    """
    mask = asarray(real_input(input), bool)
    chosen, dtype = _connectivity(structure, mask.ndim), dtype_of(output, np.int32)
    if isinstance(output, ndarray) and output.shape != mask.shape:
        raise ValueError(f"output has the shape {output.shape}, but the input has {mask.shape}")
    if mask.ndim == 0 or mask.size == 0:
        labels, count = mask, int(mask.sum())
    else:
        parents = _forest(mask, chosen)
        is_root = parents.reshape(-1) == _core.sequence(np.int32, mask.size, 0, 1)
        roots_so_far = is_root.cumsum(dtype=np.int32)
        labels, count = _value_at_root(parents, roots_so_far), int(roots_so_far[-1])
    most = 1 if dtype.kind == "b" else np.iinfo(dtype).max if dtype.kind in "iu" else 2 ** (np.finfo(dtype).nmant + 1)
    if count > most:
        raise RuntimeError(f"insufficient bit-depth in requested output type: {dtype} cannot hold {count} labels")
    if isinstance(output, ndarray):
        into(output, labels)
        return count
    return asarray(labels, dtype), count


def find_objects(input: _Operand, max_label: int = 0) -> list[tuple[slice, ...] | None]:
    """Return the slices of the box around each label from 1 up, or None for a label that is absent. Waits."""
    a = asarray(input)
    if a.dtype.kind not in "biu":
        raise TypeError(f"find_objects takes integer labels, not {a.dtype}")
    count = operator.index(max_label) if max_label >= 1 else max(int(a.max()), 0)
    if a.ndim == 0:
        return [() if number == int(a) else None for number in range(1, count + 1)]
    checked_size((count, a.ndim))
    starts, stops = gpupool.full((count, a.ndim), max(a.shape), np.int32), gpupool.zeros((count, a.ndim), np.int32)
    launch(kernel(_SOURCE, "widen_boxes", a.dtype), a.size, starts, stops, count, packed(a), shape_of(a.shape))
    lows, highs = _core.stack([starts.T, stops.T], 0).tolist()
    boxes = zip(*(map(slice, low, high) for low, high in zip(lows, highs, strict=True)), strict=True)
    return [box if stop else None for box, stop in zip(boxes, highs[0], strict=True)]


def value_indices(
    arr: _Operand, *, ignore_value: int | None = None, adaptive_index_dtype: bool = False
) -> dict[int, tuple[ndarray, ...]]:
    """Return, for each distinct value, the indices of its elements as `nonzero` gives them. Waits.

    With CuPy's `adaptive_index_dtype`, the indices have the smallest signed dtype that holds them.
    """
    a = asarray(arr)
    if a.dtype.kind not in "iu":
        raise ValueError(f"value_indices takes an integer array, not {a.dtype}")
    if a.size == 0:
        return {}
    flat = a.reshape(-1)
    order = _core.argsort(flat, 0, False)
    ordered = flat[order]
    starts = _core.concatenate([asarray([0]), _core.flatnonzero(ordered[1:] != ordered[:-1]) + 1], 0)
    dtype = np.min_scalar_type(-max(a.shape, default=1) - 1) if adaptive_index_dtype else np.dtype(np.intp)
    indices = [asarray(order // math.prod(a.shape[axis + 1 :]) % a.shape[axis], dtype) for axis in range(a.ndim)]
    runs = itertools.pairwise([*starts.tolist(), a.size])
    return {
        value: tuple(each[start:stop] for each in indices)
        for value, (start, stop) in zip(ordered[starts].tolist(), runs, strict=True)
        if value != ignore_value
    }
