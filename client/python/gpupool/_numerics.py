"""Elementwise functions on the parts and bits of numbers, and the Bessel function."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool import _elementwise as each
from gpupool._common import flat_or_axis, inexact
from gpupool._core import apply, asarray, ndarray
from gpupool._lazy import load
from gpupool._manipulation import moveaxis
from gpupool._ufunc import Composed
from gpupool._user_kernels import ElementwiseKernel

if TYPE_CHECKING:
    from gpupool._core import _Operand

__all__ = ["bitwise_count", "divmod", "float_power", "frexp", "i0", "ldexp", "modf", "packbits", "unpackbits"]

_BLOCK_THREADS = 256  # with the default of 128, starting the blocks takes longer than reading a large array
_frexp = ElementwiseKernel(
    "T x", "T mantissa, int32 exponent", "mantissa = frexp(x, &exponent); if (x - x != 0) exponent = 0", "split_float"
)
_count_bits = ElementwiseKernel("T x", "uint8 y", "y = __popcll(x > 0 ? x : 0 - (unsigned long long)x)", "count_bits")


def _floats(x: _Operand, function: str) -> tuple[ndarray, np.dtype[Any]]:
    """Return real values in at least single precision, and the smallest floating-point dtype that holds them."""
    x = asarray(x)
    if x.dtype.kind == "c":
        raise TypeError(f"{function} is not defined for {x.dtype}")
    dtype = np.promote_types(x.dtype, np.float16)
    return asarray(x, np.promote_types(dtype, np.float32)), dtype


@Composed
def divmod(x1: _Operand, x2: _Operand) -> tuple[ndarray, ndarray]:
    """Return the floored quotients and the remainders."""
    return each.floor_divide(x1, x2), each.remainder(x1, x2)


@Composed
def modf(x: _Operand) -> tuple[ndarray, ndarray]:
    """Return the fractional and the whole parts."""
    x = asarray(x)
    x = asarray(x, np.promote_types(x.dtype, np.float16))
    whole = each.trunc(x)
    return each.copysign(apply("where", (each.isinf(x), 0, x - whole)), x), whole


@Composed
def float_power(x1: _Operand, x2: _Operand) -> ndarray:
    """Return powers, in double precision."""
    x1 = asarray(x1)
    return each.power(asarray(x1, np.promote_types(x1.dtype, np.float64)), x2)


@Composed
def frexp(x: _Operand) -> tuple[ndarray, ndarray]:
    """Return the mantissas, from 0.5 up to 1, and the exponents of 2."""
    values, dtype = _floats(x, "frexp")
    mantissas, exponents = _frexp(values, block_size=_BLOCK_THREADS)
    return asarray(mantissas, dtype), exponents


@Composed
def ldexp(x1: _Operand, x2: _Operand) -> ndarray:
    """Return `x1` times 2 to the power `x2`."""
    values, exponents = asarray(x1), asarray(x2)
    if not np.can_cast(exponents.dtype, np.int64):
        raise TypeError(f"ldexp takes exponents that fit int64, not {exponents.dtype}")
    shape = _core.broadcast_arrays((values, exponents))[0].shape
    return apply("ldexp", (values, exponents), _core.empty(shape, np.promote_types(values.dtype, np.float16), values))


@Composed
def bitwise_count(x: _Operand) -> ndarray:
    """Return how many bits are set in each integer's magnitude."""
    x = asarray(x)
    if x.dtype.kind not in "biu":
        raise TypeError(f"bitwise_count is not defined for {x.dtype}")
    return asarray(_count_bits(x, block_size=_BLOCK_THREADS))


def i0(x: _Operand) -> ndarray:
    """Return the modified Bessel function of the first kind and order 0."""
    values, dtype = _floats(inexact(x), "i0")
    return asarray(load("gpupool.scipy.special").i0(values), dtype)


def _bit_shifts(bitorder: str) -> ndarray:
    if bitorder not in ("big", "little"):
        raise ValueError(f"bitorder must be 'big' or 'little', not {bitorder!r}")
    return _core.sequence(np.uint8, 8, *((7, -1) if bitorder == "big" else (0, 1)))


def packbits(a: _Operand, axis: int | None = None, bitorder: str = "big") -> ndarray:
    """Return the truth values along an axis, or of the flattened array, eight to a byte."""
    a, axis = flat_or_axis(a, axis)
    if a.dtype.kind not in "biu":
        raise TypeError(f"packbits takes integers or bools, not {a.dtype}")
    lines = moveaxis(a, axis, -1)
    *others, length = lines.shape
    bits = _core.empty((*others, -(-length // 8) * 8), np.uint8, a)
    apply("not_equal", (lines, 0), bits[..., :length])
    bits[..., length:] = 0
    packed = (bits.reshape(*others, bits.shape[-1] // 8, 8) << _bit_shifts(bitorder)).sum(-1, np.uint8)
    return moveaxis(packed, -1, axis)


def unpackbits(a: _Operand, axis: int | None = None, bitorder: str = "big") -> ndarray:
    """Return the bits of the bytes along an axis, or of the flattened array."""
    a, axis = flat_or_axis(a, axis)
    if a.dtype != np.uint8:
        raise TypeError(f"unpackbits takes uint8, not {a.dtype}")
    lines = moveaxis(a, axis, -1)
    bits = lines[..., None] >> _bit_shifts(bitorder) & 1
    return moveaxis(bits.reshape(*lines.shape[:-1], 8 * lines.shape[-1]), -1, axis)
