"""Convolutions, filters and resampling."""

import numpy as np
import pytest
import scipy.signal

import gpupool as gp
from arrays import random
from gpupool.scipy import signal
from like_scipy import assert_alike, comparer

MODES = ["full", "same", "valid"]
EXTENSIONS = ["constant", "edge", "wrap", "symmetric", "reflect", "antisymmetric", "antireflect", "smooth", "line"]


@pytest.fixture
def compare(rng):
    return comparer(signal, scipy.signal, rng)


def two_arrays(rng, rank, mode, dtype):
    shapes = rng.integers(1, 8, (2, rank))
    shapes = rng.permutation(np.sort(shapes, 0)) if mode == "valid" else shapes
    return [(random(rng, shape, np.result_type(dtype, "f4")) * 4).astype(dtype) for shape in shapes]


@pytest.mark.parametrize(("rank", "dtype"), [(1, "f4"), (2, "f8"), (2, "i4"), (3, "c8")])
def test_convolution_and_correlation(rank, dtype, compare, rng):
    for mode in MODES * 6:
        a, b = two_arrays(rng, rank, mode, dtype)
        for method in ("direct", "fft"):
            compare("convolve", a, b, mode, method)
            compare("correlate", a, b, mode, method)
        compare("fftconvolve", a, b, mode)
        compare("correlation_lags", a.size, b.size, mode)


@pytest.mark.parametrize("mode", MODES)
def test_convolution_in_blocks_and_along_some_axes(mode, compare, rng):
    for first, second, axes in [(2000, 17, None), (9, 1500, None), ((3, 900), (1, 6), 1), ((700, 5), (4, 3), None)]:
        a, b = random(rng, first, "f8"), random(rng, second, "f8")
        assert_alike(signal.oaconvolve(a, b, mode, axes), scipy.signal.fftconvolve(a, b, mode, axes), 1e-12)
        compare("fftconvolve", a, b * 1j, mode, axes)


def test_large_integers_are_convolved_exactly(rng):
    small, large = rng.integers(-9, 9, (2, 3000)), rng.integers(-(2**24), 2**24, (2, 3000))
    assert [signal.choose_conv_method(*pair) for pair in (small, large)] == ["fft", "direct"]
    for pair in (small, large):
        assert_alike(signal.convolve(*pair), np.convolve(*pair), 0)


@pytest.mark.parametrize("boundary", ["fill", "wrap", "symm"])
def test_boundaries_in_two_dimensions(boundary, compare, rng):
    for mode in MODES * 5:
        a, b = two_arrays(rng, 2, mode, "f8")
        for name in ("convolve2d", "correlate2d"):
            compare(name, a, b, mode, boundary, int(rng.integers(2)))


@pytest.mark.parametrize("mode", EXTENSIONS)
def test_upfirdn(mode, compare, rng):
    for _ in range(12):
        x, (up, down, taps) = random(rng, rng.integers(2, 9, 2), "f8"), map(int, rng.integers(1, [5, 5, 30]))
        axis = int(rng.integers(2))
        compare("upfirdn", random(rng, taps, "f8"), x, up, down, axis, mode, 2)
        compare("resample_poly", x, up, down, axis, padtype=mode)


@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_resampling(dtype, compare, rng):
    for length in (1, 2, 8, 9):
        for num in (1, 2, 4, 5, 8, 12, 13):
            x = random(rng, (length, 2), dtype)
            compare("resample", x, num)
            compare("resample", x.T + 0j, num, axis=1, domain="freq")
            if length > 2:
                compare("resample", x, num, np.arange(length) / 2, window=("kaiser", 3))
    x = random(rng, (2, 120), dtype)
    compare("resample_poly", x, 3, 2, 1, padtype="mean")
    for ftype in ("iir", "fir"):
        for zero_phase in (True, False):
            compare("decimate", x, 3, ftype=ftype, zero_phase=zero_phase)


@pytest.mark.parametrize("dtype", ["f8", "c8"])
@pytest.mark.parametrize(("shape", "axis"), [((1,), 0), ((2, 40, 3), 1), ((9001,), 0), ((2, 2500, 3), 1)], ids=str)
def test_recursive_filters(shape, axis, dtype, compare, rng):
    x = random(rng, shape, dtype)
    b, a = (each.astype(dtype) * 2 for each in scipy.signal.butter(3, 0.2))
    sos = scipy.signal.butter(4, 0.2, output="sos").astype(dtype)
    for denominator in (a, a[:1]):
        compare("lfilter", b, denominator, x, axis)
        compare("lfilter", b, denominator, x, axis, random(rng, (*shape[:axis], 3, *shape[axis + 1 :]), dtype))
    compare("sosfilt", sos, x, axis, random(rng, (2, *shape[:axis], 2, *shape[axis + 1 :]), dtype))
    for padtype in ("odd", "even", "constant", None) if x.size > 1 else ():
        compare("filtfilt", b, a, x, axis, padtype)
        compare("sosfiltfilt", sos, x, axis, padtype)


def test_long_signals_through_filters_that_remember_for_long(compare, rng):
    x = random(rng, 40000, "f8")
    compare("lfilter", [1.0], [1, -1], x)
    compare("lfilter", [1.0], [1, -2, 1], x, tolerance=1e-8)
    compare("lfilter", *scipy.signal.butter(3, 0.002), x, tolerance=1e-8)
    compare("sosfilt", scipy.signal.butter(4, 0.0005, output="sos"), x, tolerance=1e-9)


def test_initial_states_and_deconvolution(compare, rng):
    b, a = scipy.signal.butter(3, 0.3)
    compare("lfilter_zi", b * 2, a * 2)
    compare("sosfilt_zi", scipy.signal.butter(5, 0.3, output="sos"))
    compare("lfiltic", b, a, random(rng, 2, "f8"), random(rng, 5, "f8"))
    compare("deconvolve", random(rng, 9, "f8"), a)


@pytest.mark.parametrize(("band", "edges"), [("low", 0.2), ("high", 0.7), ("band", [0.1, 0.6]), ("stop", [0.3, 0.4])])
def test_design(band, edges, compare):
    for order in (1, 2, 5, 8):
        for output in ("ba", "sos"):
            compare("butter", order, edges, band, output=output)
            compare("cheby1", order, 0.5, edges, band, output=output)
        compare("butter", order, edges, band, analog=True)
    for options in ({}, {"width": 0.1}, {"scale": False, "window": "hann", "fs": 3}):
        compare("firwin", 21, edges, pass_zero=band in ("low", "stop"), **options)
    compare("kaiserord", 65, 0.05)


@pytest.mark.parametrize("mode", ["interp", "mirror", "nearest", "wrap", "constant"])
def test_savitzky_golay(mode, compare, rng):
    for length, degree, deriv in [(1, 0, 0), (5, 2, 0), (6, 3, 1), (11, 4, 2), (5, 1, 2)]:
        compare("savgol_coeffs", length, degree, deriv, 0.5)
        for dtype in ("f4", "f8"):
            compare("savgol_filter", random(rng, (12, 3), dtype), length, degree, deriv, 0.5, 0, mode, 1.5)


def test_other_smoothing(compare, rng):
    for dtype in ("u1", "f4"):
        image = random(rng, (9, 8), dtype)
        compare("medfilt", image, (3, 5))
        compare("medfilt2d", image)
        compare("order_filter", image, np.eye(3), 2)
    image = random(rng, (9, 8), "f8")
    compare("wiener", image)
    compare("wiener", image, (4, 3), 0.5)
    compare("detrend", image, type="constant")
    compare("detrend", image.astype("f4"), 0, bp=[1, 5])


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "same dimensionality", lambda x: signal.convolve(x, x[0])),
        (ValueError, "at least as large", lambda x: signal.fftconvolve(x, x.T, "valid")),
        (ValueError, "mode must be", lambda x: signal.correlate(x, x, "half")),
        (ValueError, "cannot be zero", lambda x: signal.lfilter([1], [0, 1], x)),
        (ValueError, r"zi must have the shape \(2, 1\)", lambda x: signal.lfilter([1], [1, 1], x, zi=x)),
        (ValueError, "greater than padlen", lambda x: signal.filtfilt([1], [1, 0.5], x)),
        (ValueError, "should be odd", lambda x: signal.medfilt(x, 2)),
        (gp.UnsupportedError, "gust", lambda x: signal.filtfilt([1], [1, 0.5], x, method="gust")),
    ],
)
def test_mistakes(error, message, call):
    with pytest.raises(error, match=message):
        call(gp.ones((2, 3)))
