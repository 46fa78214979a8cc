"""Linear filters. Their coefficients are read on the host, so a call waits for those that are on the device."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool as gp
from gpupool._common import along, normalize_axis_index, on_host
from gpupool._core import asarray, ndarray
from gpupool.scipy._arrays import upload_beside
from gpupool.scipy.signal._extension import extended
from gpupool.scipy.signal._polyphase import polyphase
from gpupool.scipy.signal._recursion import run_cascade

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from gpupool._core import _Operand

__all__ = ["deconvolve", "filtfilt", "lfilter", "lfilter_zi", "lfiltic", "sosfilt", "sosfilt_zi", "sosfiltfilt"]

_PAD_MODES = {"odd": "antireflect", "even": "reflect", "constant": "edge", None: "constant"}


def _result_dtype(*arrays: Any) -> np.dtype[Any]:
    dtype = np.result_type(*(each.dtype for each in arrays if each is not None))
    return np.promote_types(dtype, np.float32) if dtype.kind in "fc" else np.dtype(np.float64)


def _polynomials(b: _Operand, a: _Operand) -> tuple[NDArray[Any], NDArray[Any]]:
    numerator, denominator = np.atleast_1d(on_host(b)), np.atleast_1d(on_host(a))
    if any(each.ndim != 1 or each.size == 0 for each in (numerator, denominator)):
        raise ValueError("b and a must be vectors that are not empty")
    if denominator[0] == 0:
        raise ValueError("the first coefficient of a cannot be zero")
    return numerator, denominator


def _normalised(b: NDArray[Any], a: NDArray[Any]) -> NDArray[Any]:
    """Return both polynomials as rows of one length, in double precision and divided by a[0]."""
    rows = np.zeros((2, max(len(b), len(a))), np.result_type(b, a, np.float64))
    rows[0, : len(b)], rows[1, : len(a)] = b, a
    rows /= rows[1, 0]
    return rows


def _checked_sections(sos: _Operand) -> NDArray[Any]:
    sections: NDArray[Any] = np.atleast_2d(on_host(sos))
    if sections.ndim != 2 or sections.shape[1] != 6 or len(sections) == 0:
        raise ValueError(f"sos must have the shape (n_sections, 6), not {sections.shape}")
    if not (sections[:, 3] == 1).all():
        raise ValueError("sos[:, 3] should be all ones")
    return sections


def _with_length(shape: tuple[int, ...], axis: int, length: int) -> tuple[int, ...]:
    return (*shape[:axis], length, *shape[axis + 1 :])


def lfilter(b: _Operand, a: _Operand, x: _Operand, axis: int = -1, zi: _Operand | None = None) -> Any:
    """Return the signal filtered by b / a along an axis. Given an initial state `zi`, return the final state too."""
    b, a = _polynomials(b, a)
    x, zi = asarray(x), None if zi is None else asarray(zi)
    x, axis = asarray(x, _result_dtype(b, a, x, zi)), normalize_axis_index(axis, x.ndim)
    rows = _normalised(b, a)
    length, order = x.shape[axis], rows.shape[1] - 1
    if zi is not None:
        wanted = _with_length(x.shape, axis, order)
        if zi.ndim != x.ndim or any(n not in (1, m) for n, m in zip(zi.shape, wanted, strict=True)):
            raise ValueError(f"zi must have the shape {wanted}, not {zi.shape}")
    if len(a) > 1:
        initial = None if zi is None else gp.moveaxis(zi, axis, -1)[..., None, :]
        y, final = run_cascade(rows[None], x, axis, initial)
        return y if zi is None else (y, gp.moveaxis(final[..., 0, :], -1, axis))
    y = polyphase(upload_beside(x, rows[0]), x, axis, 0, length if zi is None else length + order)
    if zi is None:
        return y
    y[along(axis, slice(order))] += zi
    return y[along(axis, slice(length))], y[along(axis, slice(length, None))]


def sosfilt(sos: _Operand, x: _Operand, axis: int = -1, zi: _Operand | None = None) -> Any:
    """Return the signal filtered by second-order sections. Given an initial state `zi`, return the final state too."""
    sos = _checked_sections(sos)
    x, zi = asarray(x), None if zi is None else asarray(zi)
    x, axis = asarray(x, _result_dtype(sos, x, zi)), normalize_axis_index(axis, x.ndim)
    if zi is None:
        return run_cascade(sos.reshape(-1, 2, 3), x, axis, None)[0]
    if zi.shape != (wanted := (len(sos), *_with_length(x.shape, axis, 2))):
        raise ValueError(f"Invalid zi shape: it must be {wanted}, not {zi.shape}")
    y, final = run_cascade(sos.reshape(-1, 2, 3), x, axis, gp.moveaxis(zi, (0, axis + 1), (-2, -1)))
    return y, gp.moveaxis(final, (-2, -1), (0, axis + 1))


def _steady_state(rows: NDArray[Any]) -> NDArray[Any]:
    """Return the state in which a filter stays while its input is 1."""
    b, a = rows
    if a.sum() == 0:
        raise ValueError("the filter has a pole at 1, and so no steady state")
    state: NDArray[Any] = (b - a * (b.sum() / a.sum()))[:0:-1].cumsum()[::-1]
    return state


def lfilter_zi(b: _Operand, a: _Operand) -> ndarray:
    """Return lfilter's initial state for the steady response to a step."""
    b, a = _polynomials(b, a)
    return asarray(_steady_state(_normalised(b, a)), _result_dtype(b, a))


def sosfilt_zi(sos: _Operand) -> ndarray:
    """Return sosfilt's initial state for the steady response to a step."""
    sos = _checked_sections(sos)
    sections = [_normalised(section[:3], section[3:]) for section in sos]
    states = np.array([_steady_state(rows) for rows in sections])
    inputs = np.cumprod([1, *(b.sum() / a.sum() for b, a in sections[:-1])])
    return asarray(states * inputs[:, None], _result_dtype(sos))


def lfiltic(b: _Operand, a: _Operand, y: _Operand, x: _Operand | None = None) -> ndarray:
    """Return lfilter's initial state, given the last outputs and inputs with the newest first."""
    b, a = _polynomials(b, a)
    rows = _normalised(b, a)
    order = rows.shape[1] - 1
    past = [np.asarray(on_host(each)) for each in ([] if x is None else x, y)]
    inputs, outputs = (np.pad(each[:order], (0, order - len(each[:order]))) for each in past)
    state = [rows[0, k + 1 :] @ inputs[: order - k] - rows[1, k + 1 :] @ outputs[: order - k] for k in range(order)]
    return asarray(np.array(state), _result_dtype(b, a, *past[x is None :]))


def _forward_and_back(
    run: Callable[[ndarray, ndarray], ndarray], x: ndarray, axis: int, padtype: str | None, padlen: int
) -> ndarray:
    """`run` takes a signal and its first sample, and filters it from the steady state for that sample."""
    if padtype not in _PAD_MODES:
        raise ValueError(f"padtype must be 'even', 'odd', 'constant' or None, not {padtype!r}")
    padlen, length = 0 if padtype is None else padlen, x.shape[axis]
    if not 0 <= padlen < length:
        raise ValueError(f"the length of x must be greater than padlen, which is {padlen}")
    y = extended(asarray(x, _result_dtype(x)), axis, padlen, padlen, _PAD_MODES[padtype])
    for _ in range(2):
        y = run(y, y[along(axis, slice(1))])[along(axis, slice(None, None, -1))]
    return y[along(axis, slice(padlen, padlen + length))]


def filtfilt(
    b: _Operand,
    a: _Operand,
    x: _Operand,
    axis: int = -1,
    padtype: str | None = "odd",
    padlen: int | None = None,
    method: str = "pad",
    irlen: int | None = None,
) -> ndarray:
    """Return the signal filtered forwards and then backwards, which leaves its phase unchanged."""
    if method == "gust":
        raise gp.UnsupportedError("filtfilt has no method='gust' in gpupool; use 'pad'")
    if method != "pad":
        raise ValueError(f"method must be 'pad' or 'gust', not {method!r}")
    (b, a), x = _polynomials(b, a), asarray(x)
    axis = normalize_axis_index(axis, x.ndim)
    steady = lfilter_zi(b, a).reshape(_with_length((1,) * x.ndim, axis, max(len(a), len(b)) - 1))
    padlen = 3 * max(len(a), len(b)) if padlen is None else padlen
    return _forward_and_back(lambda y, first: lfilter(b, a, y, axis, steady * first)[0], x, axis, padtype, padlen)


def sosfiltfilt(
    sos: _Operand, x: _Operand, axis: int = -1, padtype: str | None = "odd", padlen: int | None = None
) -> ndarray:
    """Return the signal filtered forwards and then backwards by second-order sections."""
    sos, x = _checked_sections(sos), asarray(x)
    axis = normalize_axis_index(axis, x.ndim)
    steady = sosfilt_zi(sos).reshape(len(sos), *_with_length((1,) * x.ndim, axis, 2))
    order = 2 * len(sos) - int((sos[:, [2, 5]] == 0).sum(0).min())
    padlen = 3 * (order + 1) if padlen is None else padlen
    return _forward_and_back(lambda y, first: sosfilt(sos, y, axis, steady * first)[0], x, axis, padtype, padlen)


def deconvolve(signal: _Operand, divisor: _Operand) -> tuple[ndarray, ndarray]:
    """Return the quotient and the remainder of dividing one polynomial by another."""
    signal, divisor = gp.atleast_1d(asarray(signal)), gp.atleast_1d(asarray(divisor))
    if signal.ndim != 1 or divisor.ndim != 1 or 0 in (signal.size, divisor.size):
        raise ValueError("signal and divisor must be vectors that are not empty")
    if divisor.size > signal.size:
        return gp.empty(0), signal
    quotient = lfilter([1.0], divisor, signal[: signal.size - divisor.size + 1])
    return quotient, signal - polyphase(divisor, quotient, 0, 0, signal.size)
