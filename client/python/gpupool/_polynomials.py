"""Polynomials whose coefficients start with the highest power's, as in numpy.poly1d."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core, linalg
from gpupool._common import inexact, warn
from gpupool._core import apply, asarray, ndarray
from gpupool._creation import ones, zeros
from gpupool._manipulation import atleast_1d, trim_zeros
from gpupool._numpy_versions import RankWarning
from gpupool._products import convolve
from gpupool._ranges import arange, vander

if TYPE_CHECKING:
    from collections.abc import Iterator

    from gpupool._core import _Operand

__all__ = ["poly", "poly1d", "polyadd", "polyder", "polyfit", "polyint", "polymul", "polysub", "polyval", "roots"]


def _coefficients(p: Any) -> ndarray:
    vector: ndarray = atleast_1d(p.coeffs if isinstance(p, poly1d | np.poly1d) else p)
    if vector.ndim != 1:
        raise ValueError(f"a polynomial's coefficients must be a vector, not of shape {vector.shape}")
    return vector


def _like(result: ndarray, *given: Any) -> Any:
    return poly1d(result) if any(isinstance(each, poly1d | np.poly1d) for each in given) else result


def _padded(vector: ndarray, length: int) -> ndarray:
    return (
        vector if vector.size >= length else _core.concatenate([zeros(length - vector.size, vector.dtype), vector], 0)
    )


def _termwise(function: str, a1: Any, a2: Any) -> Any:
    first, second = _coefficients(a1), _coefficients(a2)
    return _like(apply(function, (_padded(first, second.size), _padded(second, first.size))), a1, a2)


def polyadd(a1: Any, a2: Any) -> Any:
    """Return the sum of two polynomials."""
    return _termwise("add", a1, a2)


def polysub(a1: Any, a2: Any) -> Any:
    """Return the difference of two polynomials."""
    return _termwise("subtract", a1, a2)


def polymul(a1: Any, a2: Any) -> Any:
    """Return the product of two polynomials. It waits, to drop their leading zeros."""
    return _like(convolve(poly1d(a1).coeffs, poly1d(a2).coeffs), a1, a2)


def polyval(p: Any, x: Any) -> Any:
    """Return a polynomial's values, or if `x` is a poly1d, the composition."""
    p = p.coeffs if isinstance(p, poly1d | np.poly1d) else asarray(p)
    if isinstance(x, poly1d):
        composed = poly1d(zeros(1, x.coeffs.dtype))
        for coefficient in p:
            composed = composed * x + coefficient
        return composed
    x = asarray(x)
    result = zeros(x.shape, np.result_type(p.dtype, x.dtype), device=x.device)
    for coefficient in p:
        result = apply("multiply_add", (result, x, coefficient))
    return result


def polyder(p: Any, m: int = 1) -> Any:
    """Return a polynomial's derivative of order `m`."""
    if (m := int(m)) < 0:
        raise ValueError(f"the order of a derivative cannot be {m}")
    result = _coefficients(p)
    for _ in range(m):
        result = result[:-1] * arange(result.size - 1, 0, -1)
    return _like(result, p)


def polyint(p: Any, m: int = 1, k: _Operand | None = None) -> Any:
    """Return a polynomial's integral of order `m`, with the constants `k`."""
    constants = _coefficients(0.0 if k is None else k)
    if (m := int(m)) < 0 or (constants.size != 1 and constants.size < m):
        raise ValueError(f"an integral of order {m} needs an order that is not negative, and one constant or as many")
    result = _coefficients(p)
    for step in range(m):
        result = _core.concatenate([result / arange(result.size, 0, -1), constants[step % constants.size, None]], 0)
    return _like(result, p)


def _real_if_exact(values: ndarray) -> ndarray:
    return values if values.imag.any() else values.real.copy()


def poly(seq_of_zeros: _Operand) -> ndarray:
    """Return the polynomial that has these roots, or a square matrix's characteristic polynomial."""
    given = atleast_1d(seq_of_zeros)
    if given.ndim == 2 and given.shape[0] == given.shape[1] != 0:
        given = linalg.eigvals(given)
    elif given.ndim != 1:
        raise ValueError(f"poly takes a vector or a square matrix that has elements, not shape {given.shape}")
    if given.size == 0:
        return ones(())
    given = asarray(given, np.mintypecode(given.dtype.char))
    result = zeros(given.size + 1, given.dtype)
    result[0] = 1
    for root in given:
        result[1:] -= result[:-1] * root
    in_pairs = given.dtype.kind == "c" and (_core.sort(given, 0, False) == _core.sort(given.conj(), 0, False)).all()
    return result.real.copy() if in_pairs else result


def roots(p: Any) -> ndarray:
    """Return a polynomial's roots, as the eigenvalues of its companion matrix."""
    leading = trim_zeros(_coefficients(p), "f")
    core = inexact(trim_zeros(leading, "b"))
    found = zeros(0)
    if core.size > 1:
        companion = zeros((core.size - 1,) * 2, core.dtype)
        companion.diagonal(-1).fill(1)
        companion[0] = -core[1:] / core[0]
        found = linalg.eigvals(companion)
        found = found if core.dtype.kind == "c" else _real_if_exact(found)
    return _core.concatenate([found, zeros(leading.size - core.size, found.dtype)], 0)


def polyfit(
    x: _Operand,
    y: _Operand,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: _Operand | None = None,
    cov: bool | str = False,
) -> Any:
    """Return the polynomial of a degree that fits points with the least squared error."""
    x, y, terms = inexact(x), inexact(y), int(deg) + 1
    if terms < 1:
        raise ValueError(f"a polynomial's degree cannot be {deg}")
    if x.ndim != 1 or x.size == 0 or y.ndim not in (1, 2) or len(y) != x.size:
        raise TypeError(f"polyfit takes a vector x, and a vector or matrix y as long, not {x.shape} and {y.shape}")
    rcond = x.size * np.finfo(x.dtype).eps if rcond is None else rcond
    powers = vander(x, terms)
    if w is not None:
        if (w := inexact(w)).shape != x.shape:
            raise TypeError(f"the weights have shape {w.shape} but x has {x.shape}")
        powers, y = powers * w[:, None], (y.T * w).T
    scales = apply("sqrt", ((powers * powers).sum(0),))  # columns of one length make the problem better conditioned
    powers = powers / scales
    solution, residuals, rank, singular_values = linalg.lstsq(powers, y, rcond)
    solution = (solution.T / scales).T
    if full:
        return solution, residuals, rank, singular_values, rcond
    if rank != terms:
        warn("Polyfit may be poorly conditioned", RankWarning)
    if not cov:
        return solution
    if cov != "unscaled" and x.size <= terms:
        raise ValueError(f"scaling the covariance of {terms} coefficients takes more points than {x.size}")
    covariance = linalg.inv(powers.T @ powers) / (scales[:, None] * scales)
    covariance = covariance[:, :, None] if y.ndim == 2 else covariance
    return solution, covariance if cov == "unscaled" else covariance * (residuals / (x.size - terms))


class poly1d:
    """A polynomial, from its coefficients or with `r` its roots. Making one waits, to drop leading zeros."""

    __array_ufunc__ = None  # so that NumPy's operators leave the work to this class's
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, c_or_r: Any, r: bool = False, variable: str | None = None) -> None:
        self.variable: str = variable or getattr(c_or_r, "variable", "x")
        self._coeffs = _padded(trim_zeros(_coefficients(poly(c_or_r) if r else c_or_r), "f"), 1)

    @property
    def coeffs(self) -> ndarray:
        return self._coeffs

    @coeffs.setter
    def coeffs(self, value: ndarray) -> None:
        if value is not self._coeffs:  # `p.coeffs += 1` assigns the same array
            raise AttributeError("a poly1d's coefficients can be changed in place, but not replaced")

    @property
    def order(self) -> int:
        return self._coeffs.size - 1

    @property
    def roots(self) -> ndarray:
        return roots(self._coeffs)

    c = coef = coefficients = coeffs
    o, r = order, roots

    def get(self, stream: object = None) -> np.poly1d:
        """Return the polynomial as NumPy's."""
        return np.poly1d(self._coeffs.get(), variable=self.variable)

    def set(self, polyin: np.poly1d, stream: object = None) -> None:
        """Take the coefficients and the variable of a polynomial of NumPy's."""
        if not isinstance(polyin, np.poly1d):
            raise TypeError(f"set takes a numpy.poly1d, not {type(polyin).__name__}")
        self._coeffs, self.variable = asarray(polyin.coeffs), polyin.variable

    def deriv(self, m: int = 1) -> poly1d:
        return poly1d(polyder(self._coeffs, m))

    def integ(self, m: int = 1, k: _Operand = 0) -> poly1d:
        return poly1d(polyint(self._coeffs, m, k))

    def __cupy_get_ndarray__(self) -> ndarray:
        return self._coeffs

    def __array__(self, *args: object, **kwargs: object) -> Any:
        raise TypeError("a gpupool poly1d does not turn into a NumPy array by itself; use .coeffs or .get()")

    def __repr__(self) -> str:
        return repr(self.get())

    def __str__(self) -> str:
        return str(self.get())

    def __len__(self) -> int:
        return self.order

    def __iter__(self) -> Iterator[ndarray]:
        return iter(self._coeffs)

    def __getitem__(self, power: int) -> ndarray:
        return self._coeffs[self.order - power] if 0 <= power <= self.order else zeros((), self._coeffs.dtype)

    def __setitem__(self, power: int, value: _Operand) -> None:
        if power < 0:
            raise ValueError(f"a polynomial has no power {power}")
        self._coeffs = _padded(self._coeffs, power + 1)
        self._coeffs[self.order - power] = value

    def __call__(self, val: Any) -> Any:
        return polyval(self._coeffs, val)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, poly1d):
            return NotImplemented
        return self.order == other.order and bool((self._coeffs == other.coeffs).all())

    def __neg__(self) -> poly1d:
        return poly1d(-self._coeffs)

    def __pos__(self) -> poly1d:
        return self

    def __add__(self, other: Any) -> Any:
        return polyadd(self, other)

    def __sub__(self, other: Any) -> Any:
        return polysub(self, other)

    def __rsub__(self, other: Any) -> Any:
        return polysub(other, self)

    def __mul__(self, other: Any) -> Any:
        return poly1d(self._coeffs * other) if np.isscalar(other) else polymul(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> poly1d:
        return poly1d(self._coeffs / other) if np.isscalar(other) else NotImplemented

    def __pow__(self, exponent: float) -> poly1d:
        if np.ndim(exponent) or int(exponent) != exponent or exponent < 0:
            raise ValueError(f"a polynomial's exponent must be a whole number that is not negative, not {exponent}")
        result = ones(1, int)
        for _ in range(int(exponent)):
            result = convolve(result, self._coeffs)
        return poly1d(result)
