"""The LU factorisation with partial pivoting. The daemon factorises square matrices; others are reduced to those."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING

import numpy as np

import gpupool as gp
from gpupool import _core
from gpupool._core import asarray, empty, ndarray
from gpupool.scipy._arrays import count_beside, fitted, real_of
from gpupool.scipy._kernels import kernel, launch, packed
from gpupool.scipy.linalg._triangular import Systems, lapack_dtype, require_finite, substitute, transposition

if TYPE_CHECKING:
    from gpupool._core import _Operand

__all__ = ["LinAlgWarning", "lu", "lu_factor", "lu_solve"]

_INDEX = np.dtype(np.int32)
_MAX_PADDING = 4  # a taller matrix than this many times its width is not padded to a square


class LinAlgWarning(RuntimeWarning):
    """A matrix that was factorised is singular."""


def _row_order(pivots: ndarray, rows: int) -> ndarray:
    """Return which row of the matrix each row of the factors stands for."""
    order = empty((*pivots.shape[:-1], rows), _INDEX, pivots)
    function = kernel("linalg.cu", "apply_swaps", _INDEX)
    launch(function, math.prod(order.shape[:-1]), packed(pivots, _INDEX), order, pivots.shape[-1], rows)
    return order


def _rows_in(order: ndarray, matrices: ndarray) -> ndarray:
    return gp.take_along_axis(matrices, order[..., None], -2)


def _by_columns(a: ndarray) -> tuple[ndarray, ndarray]:
    """Factorise narrow matrices by eliminating one column at a time."""
    factors = a.copy("C")
    pivots = empty((*a.shape[:-2], a.shape[-1]), _INDEX, a)
    for j in range(a.shape[-1]):
        column = factors[..., j:, j]
        sizes = abs(column.real) + abs(column.imag) if a.dtype.kind == "c" else abs(column)
        pivots[..., j] = sizes.argmax(-1) + j
        chosen = pivots[..., j, None, None]
        row = gp.take_along_axis(factors, chosen, -2)
        gp.put_along_axis(factors, chosen, factors[..., j : j + 1, :].copy(), -2)
        factors[..., j : j + 1, :] = row
        pivot, multipliers = row[..., j : j + 1], factors[..., j + 1 :, j : j + 1]
        multipliers /= gp.where(pivot == 0, 1, pivot)
        factors[..., j + 1 :, j + 1 :] -= multipliers * row[..., j + 1 :]
    return factors, pivots


def _factorise(a: _Operand, check_finite: bool) -> tuple[ndarray, ndarray]:
    a = asarray(a)
    if a.ndim < 2:
        raise ValueError(f"the input array must be at least two-dimensional, not of shape {a.shape}")
    a = asarray(a, lapack_dtype(a))
    if check_finite:
        require_finite(a)
    rows, columns = a.shape[-2:]
    if rows > _MAX_PADDING * columns:
        return _by_columns(a)
    factors, pivots = _core.lu(fitted(a, rows, a.ndim - 1))
    if rows >= columns:
        return factors[..., :columns], pivots[..., :columns]
    rest = Systems(factors, _rows_in(_row_order(pivots, rows), a[..., rows:]))
    substitute(rest.a, rest.x, lower=True, unit_diagonal=True)
    return _core.concatenate([factors, rest.x.reshape(rest.result_shape)], -1), pivots


def lu_factor(a: _Operand, overwrite_a: bool = False, check_finite: bool = True) -> tuple[ndarray, ndarray]:
    """Return L and U in one array, and the row that each row was swapped with. It waits, to warn if `a` is singular."""
    factors, pivots = _factorise(a, check_finite)
    if not factors.diagonal(0, -2, -1).all():
        warnings.warn("Singular matrix: U has a zero on its diagonal", LinAlgWarning, stacklevel=2)
    return factors, pivots


def lu(
    a: _Operand, permute_l: bool = False, overwrite_a: bool = False, check_finite: bool = True, p_indices: bool = False
) -> tuple[ndarray, ...]:
    """Return P, L and U whose product is `a`. With `permute_l` return P @ L and U; with `p_indices`, P as indices."""
    factors, pivots = _factorise(a, check_finite)
    rows, rank = factors.shape[-2], min(factors.shape[-2:])
    lower, upper = _core.triangle(factors[..., :rank], False, -1), _core.triangle(factors[..., :rank, :], True, 0)
    lower.diagonal(0, -2, -1).fill(1)
    order = _row_order(pivots, rows)
    if permute_l:
        return _rows_in(order.argsort(), lower), upper
    if p_indices:
        return order.argsort().astype(_INDEX), lower, upper
    permutation = count_beside(order, rows, _INDEX)[:, None] == order[..., None, :]
    return permutation.astype(real_of(factors.dtype)), lower, upper


def lu_solve(
    lu_and_piv: tuple[_Operand, _Operand],
    b: _Operand,
    trans: int = 0,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> ndarray:
    """Return x such that a @ x is b, given what lu_factor returned for `a`."""
    (factors, pivots), b, how = map(asarray, lu_and_piv), asarray(b), transposition(trans)
    systems = Systems(factors, b)
    if pivots.shape != factors.shape[:-1]:
        raise ValueError(f"factors of shape {factors.shape} cannot have pivots of shape {pivots.shape}")
    if check_finite:
        require_finite(b)
    order = systems.stacked(_row_order(pivots, factors.shape[-1]), 1)
    if how == "N":
        x = packed(_rows_in(order, systems.x), systems.x.dtype)
        substitute(systems.a, x, lower=True, unit_diagonal=True)
        substitute(systems.a, x, lower=False, unit_diagonal=False)
        return x.reshape(systems.result_shape)
    if how == "C":
        systems.conjugate()
    substitute(systems.a.mT, systems.x, lower=True, unit_diagonal=False)
    substitute(systems.a.mT, systems.x, lower=False, unit_diagonal=True)
    if how == "C":
        systems.conjugate()
    return _rows_in(order.argsort(), systems.x).reshape(systems.result_shape)
