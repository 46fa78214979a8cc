"""Linear algebra on stacks of matrices, with the signatures of numpy.linalg. On a GPU, most of it uses cuSOLVER.

A function that can raise LinAlgError waits for its result.
"""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

import numpy as np
from numpy.linalg import LinAlgError

from gpupool import _core, _products
from gpupool._common import all_axes, inexact
from gpupool._core import apply, asarray, ndarray
from gpupool._errors import UnsupportedError
from gpupool._manipulation import expand_dims, matrix_transpose, moveaxis
from gpupool._products import matmul, tensordot, vecdot
from gpupool._ranges import eye

if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import EllipsisType

    from gpupool._core import _Axes, _DType, _Operand

    _Order = float | Literal["fro", "nuc"] | None

__all__ = [
    "LinAlgError", "cholesky", "cond", "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "lstsq",
    "matmul", "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "norm", "outer", "pinv", "qr",
    "slogdet", "solve", "svd", "svdvals", "tensordot", "tensorinv", "tensorsolve", "trace", "vecdot", "vector_norm",
]  # fmt: skip


class EigResult(NamedTuple):
    eigenvalues: ndarray
    eigenvectors: ndarray


class QRResult(NamedTuple):
    Q: ndarray
    R: ndarray


class SlogdetResult(NamedTuple):
    sign: ndarray
    logabsdet: ndarray


class SVDResult(NamedTuple):
    U: ndarray
    S: ndarray
    Vh: ndarray


def cholesky(a: _Operand, /, *, upper: bool = False) -> ndarray:
    """Return the triangular factor of positive definite matrices."""
    return _core.cholesky(asarray(a), bool(upper))


def solve(a: _Operand, b: _Operand) -> ndarray:
    """Return x such that a @ x is b."""
    return _core.solve(asarray(a), asarray(b))


def tensorsolve(a: _Operand, b: _Operand, axes: Sequence[int] | None = None) -> ndarray:
    """Return x such that tensordot(a, x, x.ndim) is b, once `axes` of `a` have moved to the end."""
    a, b = asarray(a), asarray(b)
    if axes is not None:
        a = moveaxis(a, axes, range(-len(axes), 0))
    shape = a.shape[b.ndim :]
    if a.size != (side := math.prod(shape)) ** 2:
        raise LinAlgError(f"an array of shape {a.shape} is not square when it is cut after {b.ndim} axes")
    return solve(a.reshape(side, side), b.reshape(-1)).reshape(shape)


def tensorinv(a: _Operand, ind: int = 2) -> ndarray:
    """Return the inverse with respect to tensordot over `ind` axes."""
    a = asarray(a)
    if ind <= 0:
        raise ValueError(f"ind must be positive, not {ind}")
    return inv(a.reshape(math.prod(a.shape[ind:]), -1)).reshape((*a.shape[ind:], *a.shape[:ind]))


def inv(a: _Operand) -> ndarray:
    """Return the inverse."""
    return _core.inv(asarray(a))


def det(a: _Operand) -> ndarray:
    """Return the determinant."""
    return _core.det(asarray(a))


def slogdet(a: _Operand) -> SlogdetResult:
    """Return the determinant's sign, and the logarithm of its magnitude."""
    return SlogdetResult(*_core.slogdet(asarray(a)))


@overload
def qr(a: _Operand, mode: Literal["reduced", "complete"] = ...) -> QRResult: ...
@overload
def qr(a: _Operand, mode: Literal["r"]) -> ndarray: ...
def qr(a: _Operand, mode: str = "reduced") -> QRResult | ndarray:
    """Return an orthonormal and an upper triangular factor."""
    if mode == "raw":
        raise UnsupportedError("qr has no mode 'raw'; 'reduced' gives Q as a matrix")
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    factors = QRResult(*_core.qr(asarray(a), mode == "complete"))
    return factors.R if mode == "r" else factors


@overload
def svd(a: _Operand, full_matrices: bool = ..., compute_uv: Literal[True] = ...) -> SVDResult: ...
@overload
def svd(a: _Operand, full_matrices: bool = ..., *, compute_uv: Literal[False]) -> ndarray: ...
def svd(a: _Operand, full_matrices: bool = True, compute_uv: bool = True) -> SVDResult | ndarray:
    """Return the singular value decomposition."""
    values, *vectors = _core.svd(asarray(a), bool(compute_uv), bool(full_matrices))
    return SVDResult(vectors[0], values, vectors[1]) if vectors else values


def svdvals(x: _Operand, /) -> ndarray:
    """Return the singular values, largest first."""
    return svd(x, compute_uv=False)


def _is_upper(triangle: str) -> bool:
    if triangle.upper() not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    return triangle.upper() == "U"


def eigh(a: _Operand, UPLO: str = "L") -> EigResult:
    """Return the eigenvalues of Hermitian matrices, smallest first, and their eigenvectors as columns."""
    return EigResult(*_core.eigh(asarray(a), True, _is_upper(UPLO)))


def eigvalsh(a: _Operand, UPLO: str = "L") -> ndarray:
    """Return the eigenvalues of Hermitian matrices, smallest first."""
    return _core.eigh(asarray(a), False, _is_upper(UPLO))[0]


def eig(a: _Operand) -> EigResult:
    """Return the eigenvalues, and the eigenvectors as columns. Both are always complex."""
    a = asarray(a)
    values, vectors = _core.eig(a, True)
    if vectors.size:  # as in LAPACK, each vector is turned so that its largest element is real
        largest = _core.take_along_axis(vectors, abs(vectors).argmax(-2, keepdims=True), -2, _core.WRAP)
        if a.dtype.kind != "c":  # a real vector keeps its sign
            largest = apply("where", (largest.real < 0, -largest, largest))
        vectors *= apply("sign", (largest,)).conj()
    return EigResult(values, vectors)


def eigvals(a: _Operand) -> ndarray:
    """Return the eigenvalues, always as complex numbers."""
    return _core.eig(asarray(a), False)[0]


def _check_square(a: ndarray) -> None:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise LinAlgError(f"an array of shape {a.shape} does not hold square matrices")


def _significant(a: ndarray, values: ndarray, rtol: _Operand | None) -> ndarray:
    """Return which of a matrix's singular values are above the largest times `rtol`."""
    tolerance = max(a.shape[-2:]) * float(np.finfo(values.dtype).eps) if rtol is None else rtol
    return values > values[..., :1] * asarray(tolerance)[..., None]


def _hermitian(a: ndarray) -> ndarray:
    """Return the Hermitian matrices that have these lower triangles."""
    _check_square(a)
    below = _core.triangle(a, False, -1)
    return below + below.mT.conj() + _core.triangle(_core.triangle(a.real, False, 0), True, 0)


def _in_double(a: ndarray) -> ndarray:
    """Return the array as NumPy factorises it. In single precision, rounding errors would pass its tolerances."""
    return asarray(a, np.promote_types(a.dtype, np.float64))


def _pseudo_inverse(a: ndarray, rtol: _Operand | None, element_error: float = 0) -> tuple[ndarray, ndarray, ndarray]:
    """Return the pseudo-inverse, the singular values, and which of them were kept.

    A singular value is also dropped if a relative error of `element_error` in each element could account for it.
    """
    # The vectors' signs cancel here, so a lone matrix can go as a stack, for which the SVD of small ones is faster.
    u, values, vh = (each[0] for each in svd(a[None], False)) if a.ndim == 2 else svd(a, False)
    kept = _significant(a, values, rtol)
    if element_error:
        # To first order, such errors move a singular value by at most element_error * |u|' |a| |v|, for its u and v.
        kept &= values > element_error * (abs(u) * (abs(a) @ abs(vh).mT)).sum(-2)
    return (u * apply("where", (kept, 1 / values, 0))[..., None, :] @ vh).mT.conj(), values, kept


def pinv(
    a: _Operand, rcond: _Operand | None = None, hermitian: bool = False, *, rtol: _Operand | EllipsisType | None = ...
) -> ndarray:
    """Return the pseudo-inverse. The tolerance is by default 1e-15, and with `rtol=None` the longer side times eps."""
    if rcond is not None and rtol is not ...:
        raise ValueError("pinv takes `rcond` or `rtol`, not both")
    a = _hermitian(inexact(a)) if hermitian else inexact(a)
    if rtol is not ... or rcond is not None:
        return _pseudo_inverse(a, rcond if rtol is ... else rtol)[0]
    return asarray(_pseudo_inverse(_in_double(a), 1e-15)[0], np.promote_types(a.dtype, np.float32))


def lstsq(a: _Operand, b: _Operand, rcond: float | None = None) -> tuple[ndarray, ndarray, np.int32, ndarray]:
    """Return the least-squares solution, the sums of squared residuals, the rank and the singular values.

    Unless `rcond` gives a tolerance, singular values that come from rounding `a` to single precision count as zero.
    """
    a, b = inexact(a), inexact(b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise LinAlgError(
            f"lstsq takes a matrix, and a vector or matrix with as many rows, not {a.shape} and {b.shape}"
        )
    dtype = np.result_type(a.dtype, b.dtype, np.float32)
    real = np.finfo(dtype).dtype
    has_tolerance = rcond is not None and 0 < rcond < 1
    element_error = float(np.finfo(np.float32).eps) if np.finfo(a.dtype).bits < 64 and not has_tolerance else 0
    a, b = _in_double(a), _in_double(b)
    if rcond is not None and not has_tolerance:  # LAPACK then takes the unit roundoff
        rcond = 2.0**-53
    inverse, values, kept = _pseudo_inverse(a, rcond, element_error)
    x, rank = inverse @ b, int(kept.sum())
    residuals = asarray(apply("squared_distance", (a @ x, b)).sum(0).reshape(-1), real)
    return (
        asarray(x, dtype),
        residuals if rank == a.shape[1] < a.shape[0] else residuals[:0],
        np.int32(rank),
        asarray(values, real),
    )


def matrix_rank(
    A: _Operand, tol: _Operand | None = None, hermitian: bool = False, *, rtol: _Operand | None = None
) -> ndarray:
    """Return how many singular values are above `tol`, or above the largest times `rtol`."""
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank takes `tol` or `rtol`, not both")
    a = asarray(A)
    if a.ndim < 2:
        return a.any().astype(np.int64)
    values = svdvals(_hermitian(a) if hermitian else a)
    return (_significant(a, values, rtol) if tol is None else values > asarray(tol)[..., None]).sum(-1)


def matrix_power(a: _Operand, n: int) -> ndarray:
    """Return a matrix to an integer power."""
    a, n = asarray(a), operator.index(n)
    _check_square(a)
    if n == 0:
        return _core.broadcast(eye(a.shape[-1], dtype=a.dtype), a.shape).copy()
    result = base = inv(a) if n < 0 else a.copy()
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result


def _largest(a: ndarray, axis: _Axes, keepdims: bool = False) -> ndarray:
    """Return the largest of some magnitudes, or 0 if there are none."""
    return a.max(axis, keepdims=keepdims) if a.size else a.sum(axis, keepdims=keepdims)


def vector_norm(x: _Operand, /, *, axis: _Axes = None, keepdims: bool = False, ord: float = 2) -> ndarray:
    """Return the norm of the vectors that some axes hold, by default all."""
    x = inexact(x)
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order {ord!r} for vectors")
    if x.dtype == np.float16:  # powers overflow early in float16
        return vector_norm(x.astype(np.float32), axis=axis, keepdims=keepdims, ord=ord).astype(x.dtype)
    if ord == 2:
        return apply("sqrt", (apply("squared_distance", (x, 0)).sum(axis, keepdims=keepdims),))
    if ord == 0:
        return (x != 0).sum(axis, x.real.dtype, keepdims=keepdims)
    if math.isinf(ord):
        return _largest(abs(x), axis, keepdims) if ord > 0 else abs(x).min(axis, keepdims=keepdims)
    if ord == 1:
        return abs(x).sum(axis, keepdims=keepdims)
    return (abs(x) ** float(ord)).sum(axis, keepdims=keepdims) ** (1 / float(ord))


def matrix_norm(x: _Operand, /, *, keepdims: bool = False, ord: _Order = "fro") -> ndarray:
    """Return the norm of each matrix."""
    x = inexact(x)
    if ord in ("fro", "f", None):
        result = vector_norm(x, axis=(-2, -1))
    elif ord == "nuc":
        result = svdvals(x).sum(-1)
    elif not isinstance(ord, str | None) and abs(ord) in (1, 2, math.inf):
        sizes = svdvals(x) if abs(ord) == 2 else abs(x).sum(-2 if abs(ord) == 1 else -1)
        result = _largest(sizes, -1) if ord > 0 else sizes.min(-1)
    else:
        raise ValueError(f"Invalid norm order {ord!r} for matrices.")
    return result[..., None, None] if keepdims else result


def norm(x: _Operand, ord: Any = None, axis: _Axes = None, keepdims: bool = False) -> ndarray:
    """Return a vector norm over one axis, or a matrix norm over two."""
    x = asarray(x)
    axes = all_axes(axis, x.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ValueError("Improper number of dimensions to norm.")
    result = matrix_norm(moveaxis(x, axes, (-2, -1)), ord=ord)
    return expand_dims(result, axes) if keepdims else result


def _inverses(x: ndarray) -> tuple[ndarray, ndarray]:
    """Return the inverses, and which matrices have one. The identity stands in for each that is missing."""
    identity = eye(x.shape[-1], dtype=x.dtype, device=x.device)
    try:
        inverse = inv(x)
    except LinAlgError:
        regular = slogdet(x).logabsdet > -math.inf
        inverse = inv(apply("where", (regular[..., None, None], x, math.nan)))
    found = apply("isfinite", (inverse,)).all((-2, -1))
    return apply("where", (found[..., None, None], inverse, identity)), found


def cond(x: _Operand, p: _Order = None) -> ndarray:
    """Return the condition number, by default in the 2-norm. That of a singular matrix is infinite."""
    x = inexact(x)
    if x.ndim < 2 or 0 in x.shape[-2:]:
        raise LinAlgError(f"cond is not defined on empty arrays or vectors, such as this of shape {x.shape}")
    if p in (None, 2, -2):
        values = svdvals(x)
        ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    else:
        inverse, found = _inverses(x)
        ratio = apply("where", (found, matrix_norm(x, ord=p) * matrix_norm(inverse, ord=p), math.nan))
    return apply("where", (apply("isnan", (ratio,)) & ~apply("isnan", (x,)).any((-2, -1)), math.inf, ratio))


def cross(x1: _Operand, x2: _Operand, /, *, axis: int = -1) -> ndarray:
    """Return the cross products of vectors of three elements."""
    u, v = asarray(x1), asarray(x2)
    if u.shape[axis] != 3 or v.shape[axis] != 3:
        raise ValueError(f"cross takes vectors of 3 elements, not {u.shape[axis]} and {v.shape[axis]}")
    return _products.cross(u, v, axis=axis)


def outer(x1: _Operand, x2: _Operand, /) -> ndarray:
    """Return the outer product of two vectors."""
    x1, x2 = asarray(x1), asarray(x2)
    if x1.ndim != 1 or x2.ndim != 1:
        raise ValueError(f"outer takes two vectors, not shapes {x1.shape} and {x2.shape}")
    return _products.outer(x1, x2)


def diagonal(x: _Operand, /, *, offset: int = 0) -> ndarray:
    """Return a view of each matrix's diagonal."""
    return asarray(x).diagonal(offset, -2, -1)


def trace(x: _Operand, /, *, offset: int = 0, dtype: _DType = None) -> ndarray:
    """Return the sum along each matrix's diagonal."""
    return _products.trace(x, offset, -2, -1, dtype)
