"""Tidying vectors of coefficients. Trimming waits, to learn the new length."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gpupool._core import asarray, ndarray
from gpupool._dtypes import common_type
from gpupool._manipulation import atleast_1d, trim_zeros

if TYPE_CHECKING:
    from collections.abc import Iterable

    from gpupool._core import _Operand

__all__ = ["as_series", "trimcoef", "trimseq"]


def trimseq(seq: _Operand) -> ndarray:
    """Return a vector without the zeros at its end. The first element always stays."""
    seq = asarray(seq)
    if seq.ndim != 1:
        raise (ValueError if seq.ndim else TypeError)(f"trimseq takes a vector, not shape {seq.shape}")
    return seq[: max(trim_zeros(seq, "b").size, 1)]


def as_series(alist: Iterable[_Operand], trim: bool = True) -> list[ndarray]:
    """Return copies of the vectors in one floating-point or complex dtype, by default trimmed."""
    vectors = [atleast_1d(each) for each in alist]
    for vector in vectors:
        if vector.size == 0 or vector.ndim != 1 or vector.dtype.kind == "b":
            raise ValueError(f"coefficients must be a vector of numbers, not {vector.dtype} of shape {vector.shape}")
    dtype = common_type(*vectors)
    return [(trimseq(vector) if trim else vector).astype(dtype) for vector in vectors]


def trimcoef(c: _Operand, tol: float = 0) -> ndarray:
    """Return the coefficients without those at the end whose magnitudes are at most `tol`."""
    if tol < 0:
        raise ValueError(f"tol cannot be {tol}")
    (c,) = as_series([c])
    length = trim_zeros(abs(c) > tol, "b").size
    return c[:length] if length else c[:1] * 0
