"""The matrix exponential, and other functions of matrices."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

import gpupool as gp
from gpupool._core import asarray, ndarray
from gpupool.linalg import LinAlgError, matrix_norm, solve
from gpupool.scipy._arrays import count_beside, floating, real_of

if TYPE_CHECKING:
    from gpupool._core import _Operand

__all__ = ["bandwidth", "expm", "khatri_rao"]

# The numerator of the Pade approximant of degree 13, and the 1-norm up to which it is exact in double (Higham, 2005).
_PADE = [math.comb(13, k) / math.perm(26, k) for k in range(14)]
_MAX_NORM = 5.37


def _squarings(a: ndarray) -> ndarray:
    """Return how often each matrix must be halved.

    The roots of its powers' norms bound the error too, and may be far below its own norm (Al-Mohy and Higham, 2009).
    Halving more often than needed would lose digits.
    """
    norm = matrix_norm(a, ord=1, keepdims=True)
    unit = a / gp.where(norm > 0, norm, 1)
    square = unit @ unit
    fourth = square @ square
    roots = [matrix_norm(power, ord=1, keepdims=True) ** (1 / k) for k, power in [(4, fourth), (5, fourth @ unit)]]
    size = norm * gp.maximum(gp.maximum(*roots), 1e-30)  # the floor allows for powers that underflowed
    return gp.where(gp.isfinite(size), gp.ceil(gp.log2(gp.maximum(size / _MAX_NORM, 1))), 0)


def _pade(a: ndarray) -> ndarray:
    identity = gp.eye(a.shape[-1], dtype=real_of(a.dtype), device=a.device)
    square = a @ a
    fourth = square @ square
    sixth = fourth @ square

    def in_even_powers(c: list[float]) -> ndarray:
        high = sixth @ (c[4] * square + c[5] * fourth + c[6] * sixth)
        return high + c[3] * sixth + c[2] * fourth + c[1] * square + c[0] * identity

    even, odd = in_even_powers(_PADE[::2]), a @ in_even_powers(_PADE[1::2])
    return solve(even - odd, even + odd)


def expm(A: _Operand) -> ndarray:
    """Return the exponential of each matrix, by scaling and squaring in double precision. It waits."""
    a = floating(A)
    a = a.reshape(1, 1) if a.size == 1 and a.ndim < 2 else a
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise LinAlgError(f"expm takes square matrices, not the shape {a.shape}")
    if a.size == 0 or a.shape[-1] == 1:
        return gp.exp(a)
    wide = asarray(a, np.promote_types(a.dtype, np.float64))
    squarings = _squarings(wide)
    counts = squarings.get()
    result = _pade(wide * gp.exp2(-squarings))
    for done in range(int(counts.max())):
        result = result @ result if done < counts.min() else gp.where(done < squarings, result @ result, result)
    return asarray(result, a.dtype)


def khatri_rao(a: _Operand, b: _Operand) -> ndarray:
    """Return the Kronecker products of corresponding columns."""
    a, b = asarray(a), asarray(b)
    if min(a.ndim, b.ndim) < 2 or a.shape[-1] != b.shape[-1]:
        raise ValueError(f"khatri_rao takes matrices with equally many columns, not shapes {a.shape} and {b.shape}")
    products = a[..., :, None, :] * b[..., None, :, :]
    return products.reshape(*products.shape[:-3], a.shape[-2] * b.shape[-2], a.shape[-1])


def bandwidth(a: _Operand) -> tuple[int, int]:
    """Return how far the elements that are not zero reach below and above the diagonal."""
    if (a := asarray(a)).ndim != 2:
        raise ValueError(f"bandwidth takes a matrix, not an array of shape {a.shape}")
    if a.size == 0:
        return 0, 0
    offsets = count_beside(a, a.shape[1], np.int32) - count_beside(a, a.shape[0], np.int32)[:, None]
    used = gp.where(a != 0, offsets, 0)
    below, above = used.min(), used.max()
    return max(-int(below), 0), max(int(above), 0)
