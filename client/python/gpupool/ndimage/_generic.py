"""Filters whose function is the user's kernel, as in CuPy."""

from __future__ import annotations

import functools
import math
import string
from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool
from gpupool import _core
from gpupool._common import normalize_axis_index
from gpupool._core import asarray, empty, ndarray
from gpupool._kernel import RawKernel, read_template
from gpupool._parameters import C_TYPES, prelude
from gpupool._user_kernels import ReductionKernel
from gpupool.ndimage._launch import checked_size, launch, shape_of
from gpupool.ndimage._settings import border_of, delivered, dtype_of, packed, real_input
from gpupool.ndimage._windows import check_rank, checked_length, footprint_of, window_axes

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _Axes, _Operand
    from gpupool.ndimage._settings import Ints, Output

__all__ = ["generic_filter", "generic_filter1d"]

_PAD_MODES = {
    _core.BORDER_REFLECT: "symmetric",
    _core.BORDER_MIRROR: "reflect",
    _core.BORDER_NEAREST: "edge",
    _core.BORDER_WRAP: "wrap",
    _core.BORDER_CONSTANT: "constant",
}


def _padded(
    a: ndarray, axes: Sequence[int], lengths: Sequence[int], origins: Sequence[int], mode: str, cval: float
) -> ndarray:
    """Return the array with as much border as a window reaches."""
    pad_mode, widths = _PAD_MODES[border_of(mode)], [(0, 0)] * a.ndim
    for axis, length, origin in zip(axes, lengths, origins, strict=True):
        before = length // 2 + origin
        if not 0 <= before < length:
            raise ValueError(f"the origin along axis {axis} lies outside the filter's {length} elements")
        widths[axis] = (before, length - 1 - before)
    if a.size == 0 or a.ndim == 0:
        return a
    fill = {"constant_values": np.float64(cval)} if pad_mode == "constant" else {}
    return packed(gpupool.pad(a, widths, pad_mode, **fill))


def _with_filter(code: str, name: str, options: Sequence[str]) -> RawKernel:
    source = "\n".join(["#include <cupy/arrays.cuh>", code, "namespace gpupool_filter {"])
    source += read_template("ndimage_common.cuh") + read_template("ndimage_generic.cu") + "}\n"
    return RawKernel(source, f"gpupool_filter::{name}", options)


@functools.lru_cache(64)
def _raw_filter(function: RawKernel, name: str) -> RawKernel:
    """Return one of the filters, calling a RawKernel's function as a device function."""
    code = function.code.replace("__global__", "__device__")
    return _with_filter(f"{code}\n#define GPUPOOL_FUNCTION ::{function.name}", name, function.options)


@functools.lru_cache(64)
def _reducing_filter(
    function: ReductionKernel, in_dtype: np.dtype[Any], out_dtype: np.dtype[Any], taps: int
) -> RawKernel:
    """Return the filter that runs a ReductionKernel over each window."""
    if (function.nin, function.nout) != (1, 1):
        raise TypeError(
            f"a filter's ReductionKernel has one input and one output, not {function.nin} and {function.nout}"
        )
    source, target = function.params
    placeholders = {target.type: out_dtype} | {source.type: in_dtype}
    dtypes = [placeholders[each.type] if isinstance(each.type, str) else each.type for each in function.params]
    by_name = {dtype.name: c_type for dtype, c_type in C_TYPES.items()}
    code = string.Template(read_template("ndimage_reduction.cu.in")).substitute(
        function._code,
        prelude=prelude(function.params, dtypes, function.preamble, " ".join(function._code.values())),
        input=source.name,
        output=target.name,
        in_type=C_TYPES[dtypes[0]],
        out_type=C_TYPES[dtypes[1]],
        reduce_type=by_name.get(function.reduce_type or dtypes[1].name, function.reduce_type),
    )
    types = ", ".join(C_TYPES[each] for each in (in_dtype, *dtypes, out_dtype))
    return _with_filter(code, f"filter_windows<{types}, {taps}>", function.options)


def _widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32) if dtype == np.float16 else dtype


def generic_filter(
    input: _Operand,
    function: RawKernel | ReductionKernel,
    size: Ints | None = None,
    footprint: _Operand | None = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return a kernel's result for each neighbourhood.

    The kernel is a ReductionKernel with one input and one output, or a RawKernel declared as
    ``void f(const double* values, int count, double* result)``.
    """
    if not isinstance(function, RawKernel | ReductionKernel):
        raise TypeError(f"the function must be a RawKernel or a ReductionKernel, not {type(function).__name__}")
    a = real_input(input)
    which, origins = window_axes(axes, origin, a.ndim)
    chosen, dtype = footprint_of(size, footprint, len(which)), dtype_of(output, a.dtype)
    check_rank(chosen, which)
    padded = _padded(asarray(a, _widened(a.dtype)), which, chosen.shape, origins, mode, cval)
    offsets = np.argwhere(chosen) @ np.array([math.prod(padded.shape[axis + 1 :]) for axis in which], int)
    out = empty(a.shape, _widened(np.finfo(dtype).dtype if dtype.kind == "c" else dtype))
    if isinstance(function, RawKernel):
        types = f"{C_TYPES[padded.dtype]}, double, double, {C_TYPES[out.dtype]}"
        kernel = _raw_filter(function, f"filter_windows<{types}, {len(offsets)}>")
    else:
        kernel = _reducing_filter(function, padded.dtype, out.dtype, len(offsets))
    launch(kernel, a.size, out, shape_of(a.shape), padded, shape_of(padded.shape), asarray(offsets.astype(np.int32)))
    return delivered(output, asarray(out, dtype))


def generic_filter1d(
    input: _Operand,
    function: RawKernel,
    filter_size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> ndarray:
    """Return a kernel's result for each line along an axis, which it gets with `filter_size - 1` elements of border.

    The kernel is declared as ``void f(const double* line, ptrdiff_t length, double* out, ptrdiff_t out_length)``.
    """
    if not isinstance(function, RawKernel):
        raise TypeError(f"the function must be a RawKernel, not {type(function).__name__}")
    a = real_input(input)
    axis, dtype = normalize_axis_index(axis, a.ndim), dtype_of(output, a.dtype)
    lines = packed(a.swapaxes(axis, -1), np.float64)
    padded = _padded(lines, [a.ndim - 1], [checked_length(filter_size)], [origin], mode, cval)
    out = gpupool.zeros(lines.shape)
    count = checked_size(padded.shape) // max(padded.shape[-1], 1)
    launch(_raw_filter(function, "filter_lines<double>"), count, out, lines.shape[-1], padded, padded.shape[-1], count)
    return delivered(output, packed(out.swapaxes(axis, -1), dtype))
