"""Solves triangular systems. A kernel solves the blocks on the diagonal, and matmuls do the rest."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.linalg import LinAlgError

from gpupool._core import apply, asarray, broadcast, ndarray
from gpupool.scipy._kernels import kernel

if TYPE_CHECKING:
    from gpupool._core import _Operand

_BLOCK_ROWS = 128
_COLUMNS_AT_ONCE = 8
_RESIDENT_BLOCKS = 1024  # roughly how many a GPU runs at once. Up to so many columns get a block each
_TRANSPOSITIONS = {0: "N", 1: "T", 2: "C", "N": "N", "T": "T", "C": "C"}


def lapack_dtype(*arrays: ndarray) -> np.dtype[Any]:
    return np.result_type(*(each.dtype for each in arrays), np.float32)


def require_finite(*arrays: ndarray) -> None:
    if not all(finite for finite in [apply("isfinite", (each,)).all() for each in arrays]):
        raise ValueError("array must not contain infs or NaNs")


def transposition(trans: int | str) -> str:
    if trans not in _TRANSPOSITIONS:
        raise ValueError(f"trans must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    return _TRANSPOSITIONS[trans]


class Systems:
    """Square matrices `a` and a copy `x` of their right-hand sides, broadcast together and with one batch axis."""

    def __init__(self, a: ndarray, b: ndarray) -> None:
        if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
            raise ValueError(f"expected square matrices, not the shape {a.shape}")
        columns = b[:, None] if b.ndim == 1 else b
        if b.ndim == 0 or columns.shape[-2] != a.shape[-1]:
            raise ValueError(f"shapes of a {a.shape} and b {b.shape} are incompatible")
        self._batch, dtype = np.broadcast_shapes(a.shape[:-2], columns.shape[:-2]), lapack_dtype(a, b)
        self.result_shape = (*self._batch, *b.shape[-2:])
        self.a = self.stacked(asarray(a, dtype), 2)
        self.x = self.stacked(columns, 2).astype(dtype, order="C")

    def stacked(self, array: ndarray, rank: int) -> ndarray:
        """Return the array with the systems' batch axis before its last `rank` axes."""
        own = array.shape[-rank:]
        return broadcast(array, (*self._batch, *own)).reshape(math.prod(self._batch), *own)

    def conjugate(self) -> None:
        if self.x.dtype.kind == "c":
            apply("conjugate", (self.x,), self.x)


def substitute(a: ndarray, x: ndarray, lower: bool, unit_diagonal: bool) -> None:
    """Solve in place. Both arrays have one batch axis, and each matrix of `x` is contiguous."""
    count, rows, columns = x.shape
    if x.size == 0:
        return
    if rows <= _BLOCK_ROWS:
        width = _COLUMNS_AT_ONCE if count * columns > _RESIDENT_BLOCKS and columns > 1 else 1
        strides = [stride // x.itemsize for stride in (*a.strides, x.strides[0])]
        function = kernel("linalg.cu", "substitute", x.dtype, _BLOCK_ROWS, width)
        function(count * -(-columns // width), rows, (a, x, rows, columns, *strides, lower, unit_diagonal))
        return
    middle = -(-rows // (2 * _BLOCK_ROWS)) * _BLOCK_ROWS
    first, second = (slice(middle), slice(middle, None))[:: 1 if lower else -1]
    solved, rest = x[:, first], x[:, second]
    substitute(a[:, first, first], solved, lower, unit_diagonal)
    rest -= a[:, second, first] @ solved
    substitute(a[:, second, second], rest, lower, unit_diagonal)


def solve_triangular(
    a: _Operand,
    b: _Operand,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = False,
) -> ndarray:
    """Return x such that a @ x is b, reading one triangle of `a`. It waits, to raise if the diagonal has a zero."""
    a, b, how = asarray(a), asarray(b), transposition(trans)
    if a.ndim > 2 and b.shape == a.shape[:-1]:  # a stack of vectors, as in CuPy
        return solve_triangular(a, b[..., None], how, lower, unit_diagonal, overwrite_b, check_finite)[..., 0]
    systems = Systems(a, b)
    if check_finite:
        require_finite(a, b)
    if not unit_diagonal and not a.diagonal(0, -2, -1).all():
        raise LinAlgError("singular matrix: there is a zero on the diagonal")
    if how == "C":
        systems.conjugate()
    substitute(systems.a if how == "N" else systems.a.mT, systems.x, bool(lower) == (how == "N"), bool(unit_diagonal))
    if how == "C":
        systems.conjugate()
    return systems.x.reshape(systems.result_shape)
