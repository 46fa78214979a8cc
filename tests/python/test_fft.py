import numpy as np
import pytest

import gpupool as gp
from arrays import assert_near, assert_same, random, scatter, wide

KINDS = ["fft", "ifft", "rfft", "irfft"]
NORMS = [None, "backward", "ortho", "forward"]


def check(name, values, on_device, **options):
    single = values.dtype.char in "efF"
    dtype = ("f4" if single else "f8") if name.startswith("irfft") else ("c8" if single else "c16")
    got = getattr(gp.fft, name)(on_device, **options)
    assert_near(got, getattr(np.fft, name)(wide(values), **options), dtype, epsilons=32)
    assert got.size == 0 or got.strides == np.empty(got.shape, dtype).strides
    assert_same(on_device, values)


def input_dtype(kind, precision):
    return precision if kind == "rfft" else np.result_type(precision, 1j)


def test_against_the_definition(rng):
    x = random(rng, 37, "c16")
    k = np.arange(37)
    assert_near(gp.fft.fft(gp.asarray(x)), np.exp(-2j * np.pi * (np.outer(k, k) % 37) / 37) @ x, "c16")


@pytest.mark.parametrize("precision", ["f4", "f8"])
@pytest.mark.parametrize("kind", KINDS)
def test_lengths(kind, precision, rng):
    # For irfft these spectra are not Hermitian, and NumPy's answer is still the right one.
    for n in (1, 2, 3, 16, 37, 210, 1000, 4099, 2**15):
        values = random(rng, (3, n // 2 + 1 if kind == "irfft" else n), input_dtype(kind, precision))
        check(kind, values, gp.asarray(values), n=n)


@pytest.mark.parametrize("precision", ["f4", "f8"])
@pytest.mark.parametrize("kind", KINDS)
def test_any_axes_lengths_and_norm_on_strided_views(kind, precision, rng):
    for _ in range(16):
        values = random(rng, rng.integers(2, 7, rng.integers(1, 6)), input_dtype(kind, precision))
        axes = [int(axis) - values.ndim * int(rng.integers(2)) for axis in rng.permutation(values.ndim)]
        axes = axes[: rng.integers(1, values.ndim + 1)]
        s = [int(n) for n in rng.integers(1, 9, len(axes))] if rng.random() < 0.6 else None
        norm = NORMS[rng.integers(4)]
        check(kind + "n", values, scatter(rng, values), s=s, axes=axes, norm=norm)
        check(kind, values, scatter(rng, values), n=s and s[0], axis=axes[0], norm=norm)


@pytest.mark.parametrize("kind", KINDS)
def test_defaults_and_repeated_axes(kind, rng):
    values = random(rng, (5, 12, 10), input_dtype(kind, "f4"))
    for suffix in ("", "2", "n"):
        check(kind + suffix, values, gp.asarray(values))
    check(kind + "n", values, gp.asarray(values), s=(4, -1, 7, 6), axes=(0, 1, 0, 2))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32"])
def test_real_dtypes(dtype, rng):
    values = random(rng, (4, 16), dtype)
    check("fft2", values, gp.asarray(values))
    check("rfft", values, gp.asarray(values))


def test_real_input_that_is_not_aligned_as_complex(rng):
    values = random(rng, 65, "f4")
    check("rfft", values[1:], gp.asarray(values)[1:])


def test_empty_batch_and_padding_from_nothing():
    check("fft", np.ones((0, 8), "c8"), gp.ones((0, 8), "c8"))
    assert_same(gp.fft.fft(gp.ones((2, 0), "c8"), n=4), np.zeros((2, 4), "c8"))


@pytest.mark.parametrize("shape", [(12, 16), (1, 7, 4, 8), (100, 32)], ids=str)
def test_columns_of_whole_cache_lines(shape, rng):
    values, axis = random(rng, shape, "c8"), shape.index(1) + 1 if 1 in shape else 0
    for transform, n in [("fft", None), ("ifft", 9)]:
        assert_near(
            getattr(gp.fft, transform)(values, n, axis), getattr(np.fft, transform)(wide(values), n, axis), "c8"
        )
    assert_near(gp.fft.irfftn(values), np.fft.irfftn(wide(values)), "f4")


def test_irfft_twice_leaves_its_input_and_agrees(rng):
    values = random(rng, (8, 513), "c8")
    spectrum = gp.asarray(values)
    for transform in (gp.fft.irfft, gp.fft.irfft2):
        assert_same(transform(spectrum), transform(spectrum).get())
    assert_same(spectrum, values)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, r"FFT data points \(0\)", lambda a: gp.fft.fft(a, n=0)),
        (ValueError, r"FFT data points \(0\)", lambda a: gp.fft.fft(a[:, :0])),
        (ValueError, "too big", lambda a: gp.fft.fft(a, n=2**62)),
        (ValueError, "norm value 'unit'", lambda a: gp.fft.fft(a, norm="unit")),
        (ValueError, "2 lengths but there are 1 axes", lambda a: gp.fft.fftn(a, s=(2, 2), axes=(0,))),
        (np.exceptions.AxisError, "fft: axis 2 is out of bounds", lambda a: gp.fft.fft(a, axis=2)),
        (np.exceptions.AxisError, "axis -2 is out of bounds", lambda a: gp.fft.fft2(a[0])),
        (TypeError, "rfft: the input must be real, not complex64", gp.fft.rfft),
    ],
)
def test_mistakes(error, message, call):
    with pytest.raises(error, match=message):
        call(gp.ones((2, 4), "c8"))
