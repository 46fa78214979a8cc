"""Matrices with a special structure. Those that are made from vectors also take stacks of vectors, as in SciPy."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING

import numpy as np

import gpupool as gp
from gpupool._core import asarray, broadcast, concatenate, ndarray
from gpupool.scipy._arrays import sliding, zeros_beside

if TYPE_CHECKING:
    from gpupool._core import _DType, _Operand

__all__ = [
    "block_diag", "circulant", "companion", "convolution_matrix", "dft", "fiedler", "fiedler_companion", "hadamard",
    "hankel", "helmert", "hilbert", "leslie", "toeplitz",
]  # fmt: skip


def _vectors(a: _Operand) -> ndarray:
    a = asarray(a)
    return a if a.ndim else a[None]


def _joined(first: ndarray, second: ndarray) -> ndarray:
    batch = np.broadcast_shapes(first.shape[:-1], second.shape[:-1])
    return concatenate([broadcast(each, (*batch, each.shape[-1])) for each in (first, second)], -1)


def _from_antidiagonals(values: ndarray, rows: int, columns: int, upside_down: bool = False) -> ndarray:
    """Return the matrices whose element (i, j) is values[i + j]."""
    if rows == 0 or columns == 0:
        return zeros_beside(values, (*values.shape[:-1], rows, columns))
    return sliding(values, values.ndim - 1, columns, 1)[..., :: -1 if upside_down else 1, :].copy("C")


def toeplitz(c: _Operand, r: _Operand | None = None) -> ndarray:
    """Return the matrix with constant diagonals that has this first column and row. By default it is Hermitian."""
    c = _vectors(c)
    r = (c.conj() if c.dtype.kind == "c" else c) if r is None else _vectors(r)
    return _from_antidiagonals(_joined(c[..., ::-1], r[..., 1:]), c.shape[-1], r.shape[-1], upside_down=True)


def circulant(c: _Operand) -> ndarray:
    """Return the matrix whose columns are the rotations of `c`."""
    c = _vectors(c)
    return _from_antidiagonals(_joined(c[..., ::-1], c[..., :0:-1]), c.shape[-1], c.shape[-1], upside_down=True)


def hankel(c: _Operand, r: _Operand | None = None) -> ndarray:
    """Return the matrix with constant antidiagonals that has this first column and last row, by default zeros."""
    c = asarray(c).ravel()
    r = zeros_beside(c, c.shape) if r is None else asarray(r).ravel()
    return _from_antidiagonals(_joined(c, r[1:]), c.size, r.size)


def convolution_matrix(a: _Operand, n: int, mode: str = "full") -> ndarray:
    """Return the matrix that convolves a vector of `n` elements with `a`."""
    a = _vectors(a)
    if (taps := a.shape[-1]) == 0 or n < 1:
        raise ValueError(f"n and the length of a must be positive, not {n} and {taps}")
    least, most = sorted((n, taps))
    spans = {"full": (0, n + taps - 1), "same": ((least - 1) // 2, most), "valid": (least - 1, most - least + 1)}
    if mode not in spans:
        raise ValueError(f"mode must be 'full', 'same' or 'valid', not {mode!r}")
    first, rows = spans[mode]
    zeros = zeros_beside(a, (*a.shape[:-1], n - 1))
    values = concatenate([zeros, a, zeros], -1)[..., first : first + rows + n - 1]
    return _from_antidiagonals(values[..., ::-1], rows, n, upside_down=True)


def _with_subdiagonal(first_row: ndarray, below: ndarray | int) -> ndarray:
    dtype = np.promote_types(first_row.dtype, below.dtype) if isinstance(below, ndarray) else first_row.dtype
    batch = np.broadcast_shapes(first_row.shape[:-1], below.shape[:-1] if isinstance(below, ndarray) else ())
    matrix = zeros_beside(first_row, (*batch, first_row.shape[-1], first_row.shape[-1]), dtype)
    matrix[..., 0, :] = first_row
    matrix.diagonal(-1, -2, -1)[...] = below
    return matrix


def leslie(f: _Operand, s: _Operand) -> ndarray:
    """Return the matrix of a population's growth, given its age groups' fecundities and rates of survival."""
    f, s = _vectors(f), _vectors(s)
    if not 1 <= s.shape[-1] == f.shape[-1] - 1:
        raise ValueError(f"s must have one element fewer than f, and at least one, not {s.shape[-1]} and {f.shape[-1]}")
    return _with_subdiagonal(f, s)


def _monic_negated(a: ndarray) -> ndarray:
    if not a[..., 0].all():
        raise ValueError("the leading coefficient must not be zero")
    return -(a[..., 1:] / a[..., :1])


def companion(a: _Operand) -> ndarray:
    """Return the matrix whose eigenvalues are the roots of the polynomial `a`."""
    if (a := _vectors(a)).shape[-1] < 2:
        raise ValueError("a polynomial needs at least 2 coefficients to have a companion matrix")
    return _with_subdiagonal(_monic_negated(a), 1)


def fiedler_companion(a: _Operand) -> ndarray:
    """Return the matrix of five diagonals whose eigenvalues are the roots of the polynomial `a`."""
    if (a := _vectors(a)).shape[-1] < 2:
        return zeros_beside(a, (*a.shape[:-1], 0))
    c = _monic_negated(a)
    matrix = zeros_beside(c, (*c.shape, c.shape[-1]))
    matrix[..., 0, 0] = c[..., 0]
    matrix[..., 1:2, 0] = 1
    matrix.diagonal(-2, -2, -1)[..., 1::2] = 1
    matrix.diagonal(-1, -2, -1)[..., 1::2] = c[..., 2::2]
    matrix.diagonal(1, -2, -1)[..., ::2] = c[..., 1::2]
    matrix.diagonal(2, -2, -1)[..., ::2] = 1
    return matrix


def fiedler(a: _Operand) -> ndarray:
    """Return the distance between each pair of elements."""
    a = _vectors(a)
    if a.size <= 1:
        return zeros_beside(a, (1, 1) if a.size else (0,), np.float64)
    return abs(a[..., :, None] - a[..., None, :])


def block_diag(*arrs: _Operand) -> ndarray:
    """Return the matrix that has these along its diagonal, and zeros elsewhere."""
    blocks = [gp.atleast_2d(asarray(each)) for each in arrs or ([],)]
    batch = np.broadcast_shapes(*(block.shape[:-2] for block in blocks))
    sides = [sum(block.shape[axis] for block in blocks) for axis in (-2, -1)]
    matrix = zeros_beside(blocks[0], (*batch, *sides), np.result_type(*(block.dtype for block in blocks)))
    row = column = 0
    for block in blocks:
        rows, columns = block.shape[-2:]
        matrix[..., row : row + rows, column : column + columns] = block
        row, column = row + rows, column + columns
    return matrix


def hadamard(n: int, dtype: _DType = int) -> ndarray:
    """Return Sylvester's matrix of orthogonal rows of 1 and -1."""
    if operator.index(n) < 1 or n & (n - 1):
        raise ValueError(f"n must be a positive integer and a power of 2, not {n}")
    matrix, size = gp.ones((n, n), dtype), 1
    while size < n:
        corner = matrix[:size, :size]
        matrix[:size, size : 2 * size] = matrix[size : 2 * size, :size] = corner
        matrix[size : 2 * size, size : 2 * size] = -corner
        size *= 2
    return matrix


def helmert(n: int, full: bool = False) -> ndarray:
    """Return orthonormal contrasts as rows. With `full`, the constant row comes first."""
    columns = gp.arange(n, dtype=np.float64)
    rows = columns[:, None]
    matrix = gp.where(columns == rows, -rows, columns < rows) / gp.sqrt(rows * (rows + 1))
    matrix[0] = 1 / math.sqrt(n)
    return matrix if full else matrix[1:]


def hilbert(n: int) -> ndarray:
    """Return the matrix whose element (i, j) is 1 / (i + j + 1)."""
    return _from_antidiagonals(1 / gp.arange(1, 2 * n, dtype=np.float64), n, n)


def dft(n: int, scale: str | None = None) -> ndarray:
    """Return the matrix of the discrete Fourier transform, perhaps divided by "sqrtn" or "n"."""
    if scale not in (None, "sqrtn", "n"):
        raise ValueError(f"scale must be None, 'sqrtn' or 'n', not {scale!r}")
    k = gp.arange(n)
    roots = gp.exp(k * (-2j * math.pi) / n) / {None: 1, "sqrtn": math.sqrt(n), "n": n}[scale]
    return roots[k[:, None] * k % max(n, 1)]
