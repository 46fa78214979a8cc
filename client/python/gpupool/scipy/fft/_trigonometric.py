"""The discrete cosine and sine transforms of types 1 to 4, each by way of one Fourier transform.

The private transforms work along the last axis of a real array, and multiply SciPy's unnormalised sums by `scale`.
"""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import normalize_axis_index
from gpupool._core import apply, asarray, checked_axes, concatenate, empty, ndarray
from gpupool.scipy._arrays import complex_from, complex_of, count_beside, fitted, floating, zeros_beside

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from gpupool._core import _Operand
    from gpupool.fft import _Norm

    _Lengths = int | Sequence[int] | None


def _phases(x: ndarray, count: int, step: float, scale: float = 1, first: float = 0) -> ndarray:
    """Return scale * exp(i * step * (first + k)) for each k below `count`, in the precision of `x`."""
    return asarray(apply("exp", ((count_beside(x, count) + first) * (1j * step),)) * scale, complex_of(x.dtype))


def _rfft(x: ndarray) -> ndarray:
    return _core.fft(_core.RFFT, x, None, -1, None)


def _cosine_1(x: ndarray, scale: float) -> ndarray:
    return _rfft(concatenate([x, x[..., -2:0:-1]], -1)).real * scale


def _sine_1(x: ndarray, scale: float) -> ndarray:
    zero = zeros_beside(x, (*x.shape[:-1], 1))
    return _rfft(concatenate([zero, x, zero, -x[..., ::-1]], -1)).imag[..., 1:-1] * -scale


def _type_2(x: ndarray, scale: float, sine: bool) -> ndarray:
    """Makhoul's method. The sine transform is the reversed cosine transform of the signal with alternating signs."""
    n = x.shape[-1]
    odd = x[..., 1::2][..., ::-1]
    spectrum = _rfft(concatenate([x[..., ::2], -odd if sine else odd], -1))
    spectrum = spectrum * _phases(x, n // 2 + 1, -math.pi / (2 * n), 2 * scale)
    result = empty(x.shape, x.dtype, x)
    target = result[..., ::-1] if sine else result
    target[..., : n // 2 + 1] = spectrum.real
    apply("negative", (spectrum.imag[..., (n - 1) // 2 : 0 : -1],), target[..., n // 2 + 1 :])
    return result


def _type_3(x: ndarray, scale: float, sine: bool) -> ndarray:
    """The steps of `_type_2`, undone in reverse order."""
    n = x.shape[-1]
    x = x[..., ::-1] if sine else x
    spectrum = x[..., : n // 2 + 1].astype(complex_of(x.dtype), order="C")
    apply("negative", (x[..., : (n - 1) // 2 : -1],), spectrum.imag[..., 1:])
    spectrum = spectrum * _phases(x, n // 2 + 1, math.pi / (2 * n), scale)
    shuffled = _core.fft(_core.IRFFT, spectrum, n, -1, "forward")
    result = empty(x.shape, x.dtype, x)
    result[..., ::2] = shuffled[..., : (n + 1) // 2]
    apply("negative" if sine else "positive", (shuffled[..., : (n - 1) // 2 : -1],), result[..., 1::2])
    return result


def _type_4(x: ndarray, scale: float, sine: bool) -> ndarray:
    n = x.shape[-1]
    step = -math.pi / (2 * n)
    spectrum = _core.fft(_core.FFT, x * _phases(x, n, step), 2 * n, -1, None)[..., :n]
    spectrum = spectrum * _phases(x, n, step, -2 * scale if sine else 2 * scale, 0.5)
    return (spectrum.imag if sine else spectrum.real).copy("C")


def _along_last_axis(x: ndarray, sine: bool, kind: int, power: float, orthogonalize: bool) -> ndarray:
    """Return a transform, divided by the length of the equivalent Fourier transform to this `power`."""
    n = x.shape[-1]
    if kind == 1 and not sine and n < 2:
        raise ValueError("a cosine transform of type 1 needs at least 2 points")
    scale = (2 * (n if kind != 1 else n + 1 if sine else n - 1)) ** -power
    # The matrix is orthogonal once the columns and rows at these ends are rescaled.
    ends = ([] if sine else [0, -1]) if kind == 1 else [-1 if sine else 0]
    if orthogonalize and kind in (1, 3) and ends:
        x = x.copy()
        for end in ends:
            x[..., end] *= math.sqrt(2)
    if kind == 1:
        result = _sine_1(x, scale) if sine else _cosine_1(x, scale)
    else:
        result = (_type_2, _type_3, _type_4)[kind - 2](x, scale, sine)
    if orthogonalize and kind in (1, 2):
        for end in ends:
            result[..., end] *= math.sqrt(0.5)
    return result


def _transform(
    x: ndarray,
    steps: Sequence[tuple[int, int]],
    sine: bool,
    inverse: bool,
    kind: int,
    norm: _Norm,
    orthogonalize: bool | None,
) -> ndarray:
    """Transform along each step's axis, at its length."""
    if kind not in (1, 2, 3, 4):
        raise ValueError(f"the type of a cosine or sine transform is 1, 2, 3 or 4, not {kind!r}")
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f"invalid norm value {norm!r}; should be 'backward', 'ortho' or 'forward'")
    if x.dtype.kind == "c":
        parts = [_transform(part, steps, sine, inverse, kind, norm, orthogonalize) for part in (x.real, x.imag)]
        return complex_from(*parts)
    power = 0.5 if norm == "ortho" else float(inverse != (norm == "forward"))
    orthogonalize = norm == "ortho" if orthogonalize is None else orthogonalize
    kind = 5 - kind if inverse and kind in (2, 3) else kind
    for axis, length in sorted(steps, reverse=True):
        if length < 1:
            raise ValueError(f"invalid number of data points ({length}) for axis {axis}")
        lines = fitted(x, length, axis).swapaxes(axis, -1)
        x = _along_last_axis(lines, sine, int(kind), power, orthogonalize).swapaxes(axis, -1)
    return x if _core.is_contiguous(x) else x.copy("C")


def _integers(values: Any, name: str) -> list[int]:
    try:
        return [operator.index(value) for value in (values if np.iterable(values) else [values])]
    except TypeError:
        raise ValueError(f"{name} must be an integer or a sequence of integers, not {values!r}") from None


def _steps(shape: Sequence[int], s: _Lengths, axes: _Lengths) -> list[tuple[int, int]]:
    lengths = None if s is None else _integers(s, "s")
    if lengths is not None and len(lengths) > len(shape):
        raise ValueError(f"s has {len(lengths)} lengths but the array has {len(shape)} axes")
    listed = range(-len(shape if lengths is None else lengths), 0) if axes is None else _integers(axes, "axes")
    which = checked_axes(tuple(listed), len(shape))
    if lengths is not None and len(lengths) != len(which):
        raise ValueError(f"s has {len(lengths)} lengths but there are {len(which)} axes")
    return [(axis, shape[axis] if n == -1 else n) for axis, n in zip(which, lengths or [-1] * len(which), strict=True)]


def _family(name: str, sine: bool, inverse: bool) -> tuple[Callable[..., ndarray], Callable[..., ndarray]]:
    def along_axis(
        x: _Operand,
        type: int = 2,
        n: int | None = None,
        axis: int = -1,
        norm: _Norm = None,
        overwrite_x: bool = False,
        workers: object = None,
        orthogonalize: bool | None = None,
    ) -> ndarray:
        x = floating(x)
        axis = normalize_axis_index(axis, x.ndim)
        length = x.shape[axis] if n is None else operator.index(n)
        return _transform(x, [(axis, length)], sine, inverse, type, norm, orthogonalize)

    def over_axes(
        x: _Operand,
        type: int = 2,
        s: _Lengths = None,
        axes: _Lengths = None,
        norm: _Norm = None,
        overwrite_x: bool = False,
        workers: object = None,
        orthogonalize: bool | None = None,
    ) -> ndarray:
        x = floating(x)
        return _transform(x, _steps(x.shape, s, axes), sine, inverse, type, norm, orthogonalize)

    what = f"Return the {'inverse ' * inverse}discrete {'sine' if sine else 'cosine'} transform"
    for function, suffix, where in [(along_axis, "", "along one axis"), (over_axes, "n", "by default over all axes")]:
        function.__name__ = function.__qualname__ = name + suffix
        function.__doc__ = f"{what}, {where}."
    return along_axis, over_axes


dct, dctn = _family("dct", sine=False, inverse=False)
idct, idctn = _family("idct", sine=False, inverse=True)
dst, dstn = _family("dst", sine=True, inverse=False)
idst, idstn = _family("idst", sine=True, inverse=True)
