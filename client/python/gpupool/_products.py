"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import into
from gpupool._core import apply, asarray, checked_axes, ndarray
from gpupool._manipulation import moveaxis

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _DType, _Operand

__all__ = [
    "convolve", "correlate", "cross", "dot", "inner", "kron", "matmul", "outer", "tensordot", "trace", "vdot", "vecdot",
]  # fmt: skip


def matmul(
    x1: _Operand,
    x2: _Operand,
    /,
    out: ndarray | None = None,
    *,
    dtype: _DType = None,
    casting: str = "same_kind",
    axes: Sequence[Any] | None = None,
    tf32: bool = False,
) -> ndarray:
    """Return the matrix product. Axes before the last two are batches, unless `axes` names each array's own.

    With `tf32`, a GPU may round float32 factors to 10 bits of mantissa, which is several times as fast.
    """
    if dtype is not None:
        x1, x2 = (asarray(x).astype(dtype, casting=casting, copy=False) for x in (x1, x2))
    if axes is not None:
        if len(axes) != 3:
            raise ValueError(f"axes must have an entry for each factor and one for the result, not {axes}")
        x1, x2 = (
            moveaxis(x, own, range(-min(x.ndim, 2), 0)) for x, own in ((asarray(x1), axes[0]), (asarray(x2), axes[1]))
        )
    product = _core.nn.matmul(x1, x2, tf32) if tf32 else _core.matmul(x1, x2)
    if axes is not None:
        product = moveaxis(product, range(-np.size(axes[2]), 0), axes[2])
    return into(out, product, casting)


def tensordot(a: _Operand, b: _Operand, axes: Any = 2) -> ndarray:
    """Sum products over pairs of axes: the last `axes` of `a` with the first of `b`, or those in two lists."""
    a, b = asarray(a), asarray(b)
    left, right = axes if isinstance(axes, tuple | list) else (range(-axes, 0), range(axes))
    left, right = checked_axes(left, a.ndim), checked_axes(right, b.ndim)
    summed = [a.shape[axis] for axis in left]
    if summed != [b.shape[axis] for axis in right]:
        raise ValueError(f"axes {left} of shape {a.shape} do not match axes {right} of shape {b.shape}")
    a, b = moveaxis(a, left, range(-len(left), 0)), moveaxis(b, right, range(len(right)))
    rows, depth, columns = a.shape[: a.ndim - len(left)], math.prod(summed), b.shape[len(right) :]
    return (a.reshape(math.prod(rows), depth) @ b.reshape(depth, math.prod(columns))).reshape((*rows, *columns))


def dot(a: _Operand, b: _Operand, out: ndarray | None = None) -> ndarray:
    """Sum products over the last axis of `a` and the second to last of `b`."""
    a, b = asarray(a), asarray(b)
    product = a * b if a.ndim == 0 or b.ndim == 0 else a @ b if b.ndim <= 2 else tensordot(a, b, (-1, -2))
    if isinstance(out, ndarray) and out.dtype != product.dtype:
        raise ValueError(f"out is an array of {out.dtype} but the result is of {product.dtype}")
    return into(out, product)


def inner(a: _Operand, b: _Operand, /) -> ndarray:
    """Sum products over the last axes."""
    a, b = asarray(a), asarray(b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


def vdot(a: _Operand, b: _Operand, /) -> ndarray:
    """Return the dot product of the flattened arrays, with `a` conjugated."""
    return asarray(a).conj().reshape(-1) @ asarray(b).reshape(-1)


def vecdot(x1: _Operand, x2: _Operand, /, out: ndarray | None = None, *, axis: int = -1) -> ndarray:
    """Return the dot products along an axis, with `x1` conjugated."""
    a, b = moveaxis(asarray(x1).conj(), axis, -1), moveaxis(x2, axis, -1)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vecdot: the vectors have {a.shape[-1]} and {b.shape[-1]} elements")
    products = a * b
    return into(out, products.sum(-1, products.dtype), "same_kind")


def outer(a: _Operand, b: _Operand, out: ndarray | None = None) -> ndarray:
    """Return the product of every pair of elements."""
    return apply("multiply", (asarray(a).reshape(-1)[:, None], asarray(b).reshape(-1)), out)


def kron(a: _Operand, b: _Operand) -> ndarray:
    """Return the Kronecker product."""
    a, b = asarray(a), asarray(b)
    pairs = list(zip((1,) * (b.ndim - a.ndim) + a.shape, (1,) * (a.ndim - b.ndim) + b.shape, strict=True))
    blocks = a.reshape([each for m, _ in pairs for each in (m, 1)]) * b.reshape(
        [each for _, n in pairs for each in (1, n)]
    )
    return blocks.reshape([m * n for m, n in pairs])


def cross(
    a: _Operand, b: _Operand, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> ndarray:
    """Return the cross products of vectors of three elements. One of two lacks its z, which is taken as 0."""
    if axis is not None:
        axisa = axisb = axisc = axis
    u, v = moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)
    if not {u.shape[-1], v.shape[-1]} <= {2, 3}:
        raise ValueError(f"a cross product needs vectors of 2 or 3 elements, not {u.shape[-1]} and {v.shape[-1]}")

    def term(i: int, j: int) -> ndarray | int:
        return u[..., i] * v[..., j] if i < u.shape[-1] and j < v.shape[-1] else 0

    if u.shape[-1] == v.shape[-1] == 2:
        return asarray(term(0, 1) - term(1, 0))
    pairs = [(term(i, j), term(j, i)) for i, j in ((1, 2), (2, 0), (0, 1))]
    z = asarray(pairs[-1][0])
    result = _core.empty((*z.shape, 3), z.dtype, z)
    for which, pair in enumerate(pairs):
        apply("subtract", pair, result[..., which])
    return moveaxis(result, -1, axisc)


def trace(
    a: _Operand, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: _DType = None, out: ndarray | None = None
) -> ndarray:
    """Return the sum along a diagonal."""
    return asarray(a).diagonal(offset, axis1, axis2).sum(-1, dtype, out)


def convolve(a: _Operand, v: _Operand, mode: str = "full") -> ndarray:
    """Return the convolution of two vectors, by the direct method."""
    short, long = sorted((asarray(v), asarray(a)), key=lambda vector: vector.size)
    if short.size == 0 or max(short.ndim, long.ndim) > 1:
        raise ValueError("convolve takes two vectors that are not empty")
    n, taps = long.size, short.size
    spans = {"full": (0, n + taps - 1), "same": ((taps - 1) // 2, n), "valid": (taps - 1, n - taps + 1)}
    if mode not in spans:
        raise ValueError(f"mode must be 'full', 'same' or 'valid', not {mode!r}")
    dtype = np.promote_types(short.dtype, long.dtype)
    padded = _core.empty(n + 2 * (taps - 1), dtype)
    padded.fill(0)
    padded[taps - 1 : taps - 1 + n] = long
    first, count = spans[mode]
    kernel = short.reshape(-1)[::-1].astype(dtype)
    windows = _core.view(padded, (n + taps - 1, taps), padded.strides * 2)

    def outputs(start: int, stop: int) -> ndarray:
        if dtype.kind not in "fc" or taps - 1 <= start < stop <= n:
            return windows[start:stop] @ kernel
        # These windows overhang an end, where a zero of the padding would turn an infinity or NaN into NaN.
        places = _core.sequence(np.int64, stop - start, start - taps + 1, 1)[:, None] + _core.sequence(
            np.int64, taps, 0, 1
        )
        return _core.apply("where", ((places >= 0) & (places < n), windows[start:stop] * kernel, 0)).sum(1)

    # The product packs its windows, so it gets a bounded number at a time.
    cuts = sorted({*range(first, first + count, max(2**24 // taps, 1)), taps - 1, n, first + count})
    return _core.concatenate([outputs(start, stop) for start, stop in itertools.pairwise(cuts)], 0)


def correlate(a: _Operand, v: _Operand, mode: str = "valid") -> ndarray:
    """Return the cross-correlation of two vectors."""
    a, v = asarray(a), asarray(v).conj()
    if a.ndim != 1 or v.ndim != 1:
        raise ValueError(f"correlate takes two vectors, not shapes {a.shape} and {v.shape}")
    return convolve(a, v[::-1], mode) if a.size >= v.size else convolve(v, a[::-1], mode)[::-1].copy()
