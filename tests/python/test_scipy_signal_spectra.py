"""Windows and spectra."""

import numpy as np
import pytest
import scipy.signal

from arrays import random
from gpupool.scipy import signal
from like_scipy import assert_alike, comparer

PARAMETERS = {
    "chebwin": [60], "gaussian": [2.5], "general_cosine": [[1, 0.6, 0.2]], "general_gaussian": [1.5, 3],
    "general_hamming": [0.7], "kaiser": [14], "kaiser_bessel_derived": [4], "tukey": [0.3],
}  # fmt: skip


@pytest.fixture
def compare(rng):
    return comparer(signal, scipy.signal, rng)


@pytest.mark.parametrize("name", sorted(set(signal.windows.__all__) - {"get_window"}))
def test_windows(name):
    only_even = name == "kaiser_bessel_derived"
    for length in (0, 2, 16) if only_even else (0, 1, 2, 3, 6, 7, 16, 101):
        for sym in (True,) if only_even else (True, False):
            got, want = (
                getattr(each.windows, name)(length, *PARAMETERS.get(name, ()), sym=sym)
                for each in (signal, scipy.signal)
            )
            np.testing.assert_allclose(got.get(), want, 0, 1e-12, strict=True)


def test_windows_by_name(compare):
    for window in ("hamm", ("general gaussian", 1, 2), 8.0, "hann_symmetric", ("tukey_periodic", 2)):
        compare("get_window", window, 9)
    for window, message in [("nameless", "Invalid window name"), ("kaiser", "wrong number of parameters")]:
        with pytest.raises(ValueError, match=message):
            signal.get_window(window, 9)


def settings(rng, dtype):
    size = int(rng.integers(4, 20))
    return {
        "fs": 3.0,
        "window": ["hann", ("tukey", 0.4), rng.uniform(0.5, 1, size)][rng.integers(3)],
        "nperseg": size,
        "noverlap": [None, 1, size - 1][rng.integers(3)],
        "nfft": [None, size + 3][rng.integers(2)],
        "detrend": [False, "constant", "linear"][rng.integers(3)],
        "return_onesided": np.dtype(dtype).kind != "c" and bool(rng.integers(2)),
        "axis": int(rng.integers(-2, 2)),
    }


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
def test_spectral_densities(dtype, compare, rng):
    for _ in range(10):
        x, y = random(rng, (2, 40, 45), dtype)
        options, scaling = settings(rng, dtype), ["density", "spectrum"][rng.integers(2)]
        for average in ("mean", "median"):
            compare("welch", x, average=average, scaling=scaling, **options)
            compare("csd", x, y, average=average, scaling=scaling, **options)
        compare("periodogram", x, nfft=options["nfft"], axis=options["axis"], scaling=scaling)
        for mode in ("psd", "complex", "magnitude"):
            compare("spectrogram", x, mode=mode, scaling=scaling, **options)
        compare("coherence", x, y, nperseg=8, axis=options["axis"])


@pytest.mark.filterwarnings("ignore:NOLA")
@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("boundary", ["zeros", "even", "odd", "constant", None])
def test_stft_and_back(boundary, dtype, compare, rng):
    for padded in (True, False) * 3:
        x, options = random(rng, (30, 33), dtype), settings(rng, dtype)
        options |= {"scaling": ["psd", "spectrum"][rng.integers(2)]}
        compare("stft", x, boundary=boundary, padded=padded, **options)
        spectra = scipy.signal.stft(x, boundary=boundary, padded=padded, **options)[2]
        options["nfft"] = options["nfft"] or options["nperseg"]
        options |= {"freq_axis": options.pop("axis") % 2, "input_onesided": options.pop("return_onesided")}
        del options["detrend"]
        compare("istft", spectra, boundary=boundary is not None, **options)


def test_stft_keeps_single_precision(rng):
    x = random(rng, 1024, "f4")
    assert_alike(signal.istft(signal.stft(x)[2])[1], x, 0)


def test_overlap_conditions(compare):
    for name in ("check_COLA", "check_NOLA"):
        for window, noverlap in [("hann", 6), ("hann", 0), ("hann", 5), ("boxcar", 8)]:
            compare(name, window, 12, noverlap)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_analytic_signals(dtype, compare, rng):
    x = random(rng, (7, 10), dtype)
    for n in (None, 1, 4, 13):
        compare("hilbert", x, n)
        compare("hilbert", x, n, 0)
        compare("hilbert2", x, n)
