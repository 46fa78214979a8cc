"""Power series."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

from gpupool._common import inexact
from gpupool._core import asarray, broadcast, ndarray
from gpupool._creation import zeros
from gpupool._manipulation import atleast_1d
from gpupool.polynomial.polyutils import as_series

if TYPE_CHECKING:
    from gpupool._core import _Operand

__all__ = ["polycompanion", "polyval", "polyvalfromroots", "polyvander"]


def _spread(values: _Operand, x: ndarray, tensor: bool) -> ndarray:
    """Return coefficients or roots, with `tensor` given new axes so that each polynomial meets every x."""
    array = inexact(atleast_1d(values))
    return array[(..., *[None] * x.ndim)] if tensor else array


def polyval(x: _Operand, c: _Operand, tensor: bool = True) -> ndarray:
    """Return the values of polynomials whose coefficients lie along the first axis of `c`."""
    points = asarray(x)
    c = _spread(c, points, tensor)
    factor = x if isinstance(x, int | float | complex) else points
    result = c[-1] + factor * 0
    for coefficient in c[-2::-1] if len(c) > 1 else ():
        result = coefficient + result * factor
    return result


def polyvalfromroots(x: _Operand, r: _Operand, tensor: bool = True) -> ndarray:
    """Return the values of polynomials whose roots lie along the first axis of `r`."""
    points = asarray(x)
    r = _spread(r, points, tensor)
    if points.ndim >= r.ndim:
        raise ValueError(f"without `tensor`, x must have fewer dimensions than r, not {points.ndim} and {r.ndim}")
    return ((x if isinstance(x, int | float | complex) else points) - r).prod(0)


def polyvander(x: _Operand, deg: int) -> ndarray:
    """Return the powers of `x` from 0 to `deg`, along a last axis."""
    if operator.index(deg) < 0:
        raise ValueError(f"a polynomial's degree cannot be {deg}")
    x = inexact(atleast_1d(x))
    factors = broadcast(x[..., None], (*x.shape, deg + 1)).copy()
    factors[..., 0] = 1
    return factors.cumprod(-1)


def polycompanion(c: _Operand) -> ndarray:
    """Return the companion matrix, whose eigenvalues are the polynomial's roots."""
    (c,) = as_series([c])
    if c.size < 2:
        raise ValueError("a companion matrix needs a polynomial of degree 1 or more")
    matrix = zeros((c.size - 1,) * 2, c.dtype)
    matrix.diagonal(-1).fill(1)
    matrix[:, -1] -= c[:-1] / c[-1]
    return matrix
