"""The array functions at the top of cupyx."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import gpupool

if TYPE_CHECKING:
    from gpupool._core import _Key, _Operand, ndarray


def rsqrt(x: _Operand, out: ndarray | None = None, **options: Any) -> ndarray:
    """Return 1 / sqrt(x). The daemon fuses the two steps into one kernel."""
    return gpupool.reciprocal(gpupool.sqrt(x, dtype=options.get("dtype")), out=out, **options)


def scatter_add(a: ndarray, slices: _Key, value: _Operand) -> None:
    """Add `value` to `a[slices]`. An element that is named several times gets each of its values."""
    gpupool.add.at(a, slices, value)


def scatter_max(a: ndarray, slices: _Key, value: _Operand) -> None:
    """Raise each element of `a[slices]` to the greatest of its values, if that is greater."""
    gpupool.maximum.at(a, slices, value)


def scatter_min(a: ndarray, slices: _Key, value: _Operand) -> None:
    """Lower each element of `a[slices]` to the least of its values, if that is less."""
    gpupool.minimum.at(a, slices, value)
