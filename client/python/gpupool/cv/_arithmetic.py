"""Saturating arithmetic and bitwise functions.

Arithmetic on uint8 images has a kernel of its own. The rest is chains of elementwise calls, which the daemon fuses.
"""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._core import apply, ndarray
from gpupool.cv._common import (
    as_dst,
    as_image,
    channels_of,
    check_dtype,
    dtype_of_depth,
    into,
    per_channel,
    saturate_cast,
    saturate_on_host,
    working_dtype,
)
from gpupool.cv._launch import THREADS, deliver, kernel, output_for, packed
from gpupool.cv._operands import (
    as_numeric_image,
    as_operand,
    check_same_dtype,
    image_and_other,
    into_masked,
    scalar_to_compare,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from gpupool._core import _Operand

__all__ = [
    "absdiff", "accumulateWeighted", "add", "addWeighted", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor",
    "convertScaleAbs", "multiply", "subtract",
]  # fmt: skip

_INT32, _UINT8 = np.dtype(np.int32), np.dtype(np.uint8)
_ELEMENTS_AT_ONCE = 8  # as kElementsAtOnce
_LARGEST_TERM = 1e30  # times two bytes, it is still a float32


def _fits_kernel(src1: Any, src2: Any, depth: int, *terms: float) -> bool:
    """Return whether `_combine` takes these operands: two uint8 images of one shape, on the device, for uint8."""
    return (
        isinstance(src1, ndarray)
        and isinstance(src2, ndarray)
        and src1.dtype == src2.dtype == dtype_of_depth(depth, _UINT8) == _UINT8
        and src1.shape == src2.shape
        and src1.ndim in (2, 3)
        and all(abs(term) < _LARGEST_TERM for term in terms)
    )


def _combine(
    src1: _Operand,
    src2: _Operand,
    dst: ndarray | None,
    first: float = 0,
    second: float = 0,
    *,
    product: float = 0,
    offset: float = 0,
    magnitude: bool = False,
) -> ndarray:
    """Launch _templates/cv_arithmetic.cu."""
    a = packed(as_image(src1))
    b = a if src2 is src1 else packed(as_image(src2))
    out = output_for(dst, a.shape, _UINT8, a, b)
    terms = struct.pack("4fi", first, second, product, offset, magnitude)
    blocks = -(-a.size // (THREADS * _ELEMENTS_AT_ONCE))
    kernel("cv_arithmetic.cu", "combine")((blocks,), (THREADS,), (a, b, out, a.size, terms))
    return deliver(dst, out)


def _result_dtype(function: str, image: ndarray, other: ndarray | None, depth: int) -> np.dtype[Any]:
    if other is not None and (depth is None or depth < 0):
        check_same_dtype(function, image, other)
    return dtype_of_depth(depth, image.dtype)


def _scalar_to_compute(scalar: Any, image: ndarray) -> NDArray[np.float64]:
    """As in OpenCV's arithmetic, a bare number applies to every channel."""
    channels = channels_of(image)
    return per_channel(scalar, 1).repeat(channels) if np.ndim(scalar) == 0 else per_channel(scalar, channels)


def _operands(function: str, src1: Any, src2: Any, depth: int, is_sum: bool) -> tuple[Any, Any, np.dtype[Any]]:
    """Return both operands in a dtype in which the operation cannot overflow, and the result's dtype."""
    image, other, swapped = image_and_other(function, src1, src2)
    dtype = _result_dtype(function, image, other, depth)
    dtypes = (dtype, image.dtype, image.dtype if other is None else other.dtype)
    in_integers = is_sum and all(each.kind in "iu" for each in dtypes)
    working = (np.dtype(np.int64) if _INT32 in dtypes else _INT32) if in_integers else working_dtype(*dtypes)
    if other is not None:
        return image.astype(working, copy=False), other.astype(working, copy=False), dtype

    values = _scalar_to_compute(src1 if swapped else src2, image)
    if in_integers:  # A term this large saturates every result, and leaves room for the other term.
        bound = 2.0 ** (8 * working.itemsize - 2)
        values = np.fmin(np.fmax(np.rint(values), -bound), bound)
    pair = image.astype(working, copy=False), as_operand(saturate_on_host(values, working), image)
    return (pair[1], pair[0], dtype) if swapped else (*pair, dtype)


def add(
    src1: _Operand, src2: _Operand, dst: ndarray | None = None, mask: _Operand | None = None, dtype: int = -1
) -> ndarray:
    """Return the saturated sum of two images, or of an image and a scalar. `dtype` is a depth, such as CV_16S."""
    if mask is None and _fits_kernel(src1, src2, dtype):
        return _combine(src1, src2, dst, 1, 1)
    first, second, result_dtype = _operands("add", src1, src2, dtype, is_sum=True)
    return into_masked(dst, saturate_cast(apply("add", (first, second)), result_dtype), mask)


def subtract(
    src1: _Operand, src2: _Operand, dst: ndarray | None = None, mask: _Operand | None = None, dtype: int = -1
) -> ndarray:
    """Return the saturated `src1 - src2`. Either may be a scalar."""
    if mask is None and _fits_kernel(src1, src2, dtype):
        return _combine(src1, src2, dst, 1, -1)
    first, second, result_dtype = _operands("subtract", src1, src2, dtype, is_sum=True)
    return into_masked(dst, saturate_cast(apply("subtract", (first, second)), result_dtype), mask)


def absdiff(src1: _Operand, src2: _Operand, dst: ndarray | None = None) -> ndarray:
    """Return the saturated `abs(src1 - src2)`. Either may be a scalar."""
    if _fits_kernel(src1, src2, -1):
        return _combine(src1, src2, dst, 1, -1, magnitude=True)
    first, second, result_dtype = _operands("absdiff", src1, src2, -1, is_sum=True)
    return into(dst, saturate_cast(abs(apply("subtract", (first, second))), result_dtype))


def multiply(src1: _Operand, src2: _Operand, dst: ndarray | None = None, scale: float = 1, dtype: int = -1) -> ndarray:
    """Return the saturated `scale * src1 * src2`. Either may be a scalar."""
    if _fits_kernel(src1, src2, dtype, float(scale)):
        return _combine(src1, src2, dst, product=float(scale))
    first, second, result_dtype = _operands("multiply", src1, src2, dtype, is_sum=False)
    product = apply("multiply", (first, second))
    return into(dst, saturate_cast(product if scale == 1 else product * float(scale), result_dtype))


def addWeighted(
    src1: _Operand,
    alpha: float,
    src2: _Operand,
    beta: float,
    gamma: float,
    dst: ndarray | None = None,
    dtype: int = -1,
) -> ndarray:
    """Return the saturated `src1 * alpha + src2 * beta + gamma`."""
    alpha, beta, gamma = float(alpha), float(beta), float(gamma)
    if _fits_kernel(src1, src2, dtype, alpha, beta, gamma):
        return _combine(src1, src2, dst, alpha, beta, offset=gamma)
    first, second, result_dtype = _operands("addWeighted", src1, src2, dtype, is_sum=False)
    total = first * alpha + second * beta
    return into(dst, saturate_cast(total + gamma if gamma else total, result_dtype))


def convertScaleAbs(src: _Operand, dst: ndarray | None = None, alpha: float = 1, beta: float = 0) -> ndarray:
    """Return `abs(src * alpha + beta)`, saturated to uint8."""
    image, alpha, beta = as_numeric_image("convertScaleAbs", src), float(alpha), float(beta)
    if _fits_kernel(image, image, -1, alpha, beta):
        return _combine(image, image, dst, alpha, offset=beta, magnitude=True)
    values = image.astype(working_dtype(image.dtype), copy=False) * alpha
    return into(dst, saturate_cast(abs(values + beta if beta else values), np.uint8))


def accumulateWeighted(src: _Operand, dst: ndarray, alpha: float, mask: _Operand | None = None) -> ndarray:
    """Update the running mean in `dst`, which is float32 or float64, to `dst * (1 - alpha) + src * alpha`."""
    image = as_numeric_image("accumulateWeighted", src)
    mean = as_dst(dst, image.shape)
    check_dtype("the dst of accumulateWeighted", mean, "f4", "f8")
    updated = image.astype(mean.dtype, copy=False) * float(alpha) + mean * (1 - float(alpha))
    return into_masked(dst, updated, mask)


def _bits(image: ndarray) -> ndarray:
    return image.view(f"u{image.itemsize}") if image.dtype.kind == "f" else image


def _bitwise(function: str, src1: Any, src2: Any, dst: ndarray | None, mask: _Operand | None) -> ndarray:
    image, other, swapped = image_and_other(function, src1, src2)
    bits = _bits(image)
    if other is None:
        values = saturate_on_host(scalar_to_compare(src1 if swapped else src2, image), image.dtype)
        operand = as_operand(values.view(bits.dtype), image)
    else:
        check_same_dtype(function, image, other)
        operand = _bits(other)
    return into_masked(dst, apply(function, (bits, operand)).view(image.dtype), mask)


def bitwise_and(src1: _Operand, src2: _Operand, dst: ndarray | None = None, mask: _Operand | None = None) -> ndarray:
    """Return the bits that are set in both. Floating point counts as its bits."""
    return _bitwise("bitwise_and", src1, src2, dst, mask)


def bitwise_or(src1: _Operand, src2: _Operand, dst: ndarray | None = None, mask: _Operand | None = None) -> ndarray:
    """Return the bits that are set in either."""
    return _bitwise("bitwise_or", src1, src2, dst, mask)


def bitwise_xor(src1: _Operand, src2: _Operand, dst: ndarray | None = None, mask: _Operand | None = None) -> ndarray:
    """Return the bits that are set in exactly one."""
    return _bitwise("bitwise_xor", src1, src2, dst, mask)


def bitwise_not(src: _Operand, dst: ndarray | None = None, mask: _Operand | None = None) -> ndarray:
    """Return the image with every bit inverted."""
    image = as_numeric_image("bitwise_not", src)
    return into_masked(dst, (~_bits(image)).view(image.dtype), mask)
