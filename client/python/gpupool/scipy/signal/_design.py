"""Filter design. A recursive filter's few coefficients are worked out on the host, and then uploaded."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool as gp
from gpupool._common import on_host
from gpupool._core import asarray, ndarray
from gpupool.scipy.signal.windows import get_window

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from gpupool._core import _Operand

    _Roots = NDArray[Any]
    _Factored = tuple[_Roots, _Roots, float]  # zeros, poles and gain

__all__ = ["butter", "cheby1", "firwin", "kaiser_atten", "kaiser_beta", "kaiserord"]

_BANDS = {
    alias: names[0]
    for names in [
        ("lowpass", "low", "l", "lp"), ("highpass", "high", "h", "hp"), ("bandpass", "band", "pass", "bp"),
        ("bandstop", "stop", "bands", "bs"),
    ]
    for alias in names
}  # fmt: skip


def kaiser_beta(a: float) -> float:
    """Return the `beta` of the Kaiser window that attenuates by `a` decibels."""
    return 0.1102 * (a - 8.7) if a > 50 else 0.5842 * (a - 21) ** 0.4 + 0.07886 * (a - 21) if a > 21 else 0.0


def kaiser_atten(numtaps: int, width: float) -> float:
    """Return a Kaiser filter's attenuation in decibels, given its transition's width over the Nyquist frequency."""
    return 2.285 * (numtaps - 1) * math.pi * width + 7.95


def kaiserord(ripple: float, width: float) -> tuple[int, float]:
    """Return the number of taps and the `beta` of a Kaiser filter."""
    if abs(ripple) < 8:
        raise ValueError(f"an attenuation of {abs(ripple)} dB is too small for Kaiser's formula")
    return math.ceil((abs(ripple) - 7.95) / 2.285 / (math.pi * width) + 1), kaiser_beta(abs(ripple))


def _band_edges(frequencies: _Operand, nyquist: float, limit: float = 1) -> list[float]:
    edges = np.atleast_1d(np.asarray(on_host(frequencies), np.float64)) / nyquist
    if edges.ndim > 1 or edges.size == 0:
        raise ValueError("the cutoff frequencies must be a number, or a vector that is not empty")
    if not np.all(np.diff([0, *edges, limit]) > 0):
        raise ValueError(f"the cutoff frequencies must increase strictly, from above 0 to below {limit * nyquist}")
    return list(map(float, edges))


def firwin(
    numtaps: int,
    cutoff: _Operand,
    *,
    width: float | None = None,
    window: Any = "hamming",
    pass_zero: bool | str = True,
    scale: bool = True,
    fs: float | None = None,
) -> ndarray:
    """Return the taps of a filter that passes and stops the bands between the cutoffs in turn, by the window method."""
    nyquist = 1 if fs is None else float(fs) / 2
    edges = _band_edges(cutoff, nyquist)
    if pass_zero in ("lowpass", "highpass", "bandpass", "bandstop"):
        if (len(edges) > 1) != pass_zero.startswith("band"):
            raise ValueError(f"cutoff cannot have {len(edges)} elements if pass_zero is {pass_zero!r}")
        pass_zero = pass_zero in ("lowpass", "bandstop")
    elif pass_zero not in (True, False):
        raise ValueError(f"pass_zero must be True, False or the name of a kind of filter, not {pass_zero!r}")
    edges = [0, *edges] if pass_zero else edges
    if len(edges) % 2:
        if numtaps % 2 == 0:
            raise ValueError("a filter with an even number of taps cannot pass the Nyquist frequency")
        edges.append(1)
    if width is not None:
        window = ("kaiser", kaiser_beta(kaiser_atten(numtaps, float(width) / nyquist)))
    offsets = gp.arange(numtaps) - (numtaps - 1) / 2
    lowpasses = (edge * (1 if i % 2 else -1) * gp.sinc(edge * offsets) for i, edge in enumerate(edges) if edge)
    taps = sum(lowpasses, gp.zeros(numtaps)) * get_window(window, numtaps, fftbins=False)
    if not scale:
        return taps
    unit_gain_at = 0 if edges[0] == 0 else 1 if edges[1] == 1 else (edges[0] + edges[1]) / 2
    return taps / (taps * gp.cos(math.pi * unit_gain_at * offsets)).sum()


def _moved_to_band(poles: _Roots, gain: float, band: str, edges: list[float]) -> _Factored:
    """Return an analogue filter, given the poles of a low-pass one that has no zeros, and its cutoff at 1."""
    order = len(poles)
    if band in ("highpass", "bandstop"):
        poles, gain = 1 / poles, gain / float(np.prod(-poles).real)
    if band == "lowpass":
        return np.zeros(0), poles * edges[0], gain * edges[0] ** order
    if band == "highpass":
        return np.zeros(order), poles * edges[0], gain
    width, centre = edges[1] - edges[0], math.sqrt(edges[0] * edges[1])
    middles = poles * width / 2
    spread = np.sqrt(middles**2 - centre**2)
    poles = np.concatenate([middles + spread, middles - spread])
    if band == "bandpass":
        return np.zeros(order), poles, gain * width**order
    return np.repeat([1j * centre, -1j * centre], order), poles, gain


def _bilinear(zeros: _Roots, poles: _Roots, gain: float) -> _Factored:
    """Return the digital filter that has (z - 1) / (z + 1) in place of s."""
    gain *= float((np.prod(1 - zeros) / np.prod(1 - poles)).real)
    from_infinity = -np.ones(len(poles) - len(zeros))
    return np.concatenate([(1 + zeros) / (1 - zeros), from_infinity]), (1 + poles) / (1 - poles), gain


def _is_real(root: complex) -> bool:
    return abs(root.imag) <= 1e-13 * abs(root)


def _take_pair(roots: list[complex], near: complex | None) -> list[complex]:
    """Remove the root that is nearest to a point, or else to the unit circle, and its conjugate or another real one."""

    def distance(root: complex) -> float:
        return abs(1 - abs(root)) if near is None else abs(root - near)

    first = min(roots, key=distance)
    roots.remove(first)
    if not _is_real(first):
        return [first, first.conjugate()]
    second = min(filter(_is_real, roots), key=distance)
    roots.remove(second)
    return [first, second]


def _sections(zeros: _Roots, poles: _Roots, gain: float) -> NDArray[Any]:
    """Return second-order sections. The poles nearest the unit circle come last, each with the zeros nearest to it."""
    upper_zeros, upper_poles = (
        [complex(root) for root in roots if root.imag > 0 or _is_real(root)] + [0j] * (len(poles) % 2)
        for roots in (zeros, poles)
    )
    sections = np.tile([1.0, 0, 0], (max((len(poles) + 1) // 2, 1), 2))
    for section in sections[::-1] if len(poles) else ():
        pair = _take_pair(upper_poles, None)
        section[:3], section[3:] = np.poly(_take_pair(upper_zeros, pair[0])).real, np.poly(pair).real
    sections[0, :3] *= gain
    return sections


def _designed(poles: _Roots, gain: float, Wn: _Operand, btype: str, analog: bool, output: str, fs: float | None) -> Any:
    if (band := _BANDS.get(btype.lower())) is None:
        raise ValueError(f"btype must be 'lowpass', 'highpass', 'bandpass' or 'bandstop', not {btype!r}")
    if output not in ("ba", "zpk", "sos"):
        raise ValueError(f"output must be 'ba', 'zpk' or 'sos', not {output!r}")
    if analog and fs is not None:
        raise ValueError("fs cannot be specified for an analog filter")
    if analog and output == "sos":
        raise gp.UnsupportedError("an analog filter has no output='sos' in gpupool")
    edges = _band_edges(Wn, 1 if fs is None else fs / 2, math.inf if analog else 1)
    if len(edges) != 1 + band.startswith("band"):
        raise ValueError(f"a {band} filter cannot have {len(edges)} critical frequencies")
    if analog:
        zeros, poles, gain = _moved_to_band(poles, gain, band, edges)
    else:
        zeros, poles, gain = _bilinear(*_moved_to_band(poles, gain, band, [math.tan(math.pi * w / 2) for w in edges]))
    if output == "zpk":
        return asarray(zeros), asarray(poles), gain
    if output == "sos":
        return asarray(_sections(zeros, poles, gain))
    return asarray(gain * np.atleast_1d(np.poly(zeros)).real), asarray(np.atleast_1d(np.poly(poles)).real)


def _pole_angles(order: int) -> _Roots:
    if order < 0 or order != int(order):
        raise ValueError(f"a filter's order must be a non-negative integer, not {order}")
    return np.arange(1 - order, order, 2) * (math.pi / (2 * max(order, 1)))


def butter(
    N: int, Wn: _Operand, btype: str = "low", analog: bool = False, output: str = "ba", fs: float | None = None
) -> Any:
    """Return a Butterworth filter of order `N`."""
    return _designed(-np.exp(1j * _pole_angles(N)), 1.0, Wn, btype, analog, output, fs)


def cheby1(
    N: int,
    rp: float,
    Wn: _Operand,
    btype: str = "low",
    analog: bool = False,
    output: str = "ba",
    fs: float | None = None,
) -> Any:
    """Return a Chebyshev filter of order `N`, with `rp` decibels of ripple in its passband."""
    if rp <= 0:
        raise ValueError(f"the passband's ripple must be positive, not {rp}")
    epsilon = math.sqrt(10 ** (rp / 10) - 1)
    poles = -np.sinh(math.asinh(1 / epsilon) / max(N, 1) + 1j * _pole_angles(N))
    gain = float(np.prod(-poles).real) / (1 if N % 2 else math.hypot(1, epsilon))
    return _designed(poles, gain, Wn, btype, analog, output, fs)
