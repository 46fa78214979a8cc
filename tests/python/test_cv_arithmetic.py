"""Arithmetic, thresholds, channels and histograms against OpenCV. The tolerances are those of docs/images.md."""

import cv2
import numpy as np
import pytest

import gpupool as gp
from arrays import Scattered, assert_same, random, scatter
from gpupool import cv

DTYPES = ["u1", "i1", "u2", "i2", "f4", "f8"]
# OpenCV takes an image of up to four elements for a scalar, so the tiny shapes have a test of their own.
SHAPES = [(7, 1), (5, 9, 1), (5, 7, 2), (13, 21, 3), (6, 5, 4)]


def both(rng, name, *arguments, **settings):
    """Return gpupool's result, for which the images are views on the device, and OpenCV's."""

    def moved(value):
        return scatter(rng, value) if isinstance(value, np.ndarray) and value.ndim > 1 else value

    got = getattr(cv, name)(*map(moved, arguments), **{key: moved(value) for key, value in settings.items()})
    return got, getattr(cv2, name)(*arguments, **settings)


def assert_within_rounding(got, want):
    """An integer may round the other way. Floating point may differ in the last bits of the largest term."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    tolerance = 1 if want.dtype.kind in "iu" else 1e-6 * max(abs(want).max(), 1)
    np.testing.assert_allclose(got.get().astype(float), want, rtol=0, atol=tolerance)


def mask_for(rng, shape):
    return rng.choice(np.array([0, 0, 1, 255], "u1"), shape[:2])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["add", "subtract", "absdiff"])
def test_sums_and_differences(rng, name, dtype):
    for shape in SHAPES:
        a, b = random(rng, shape, dtype), random(rng, shape, dtype)
        assert_same(*both(rng, name, a, b))
        # OpenCV 5's absdiff saturates its operands to one dtype, so that is given a scalar that fits them all.
        for scalar in [(90.0, 0.0, 3.0, 2.0) if name == "absdiff" else (90.0, -7.0, 300.0, 2.0), (17.0,) * 4]:
            assert_same(*both(rng, name, a, scalar))
            assert_same(*both(rng, name, scalar, a))
        if name != "absdiff":
            assert_same(*both(rng, name, a, b, mask=mask_for(rng, shape)))


@pytest.mark.parametrize("name", ["add", "subtract", "multiply"])
def test_mixed_dtypes_with_a_depth(rng, name):
    for depth in (cv.CV_8U, cv.CV_16S, cv.CV_32S, cv.CV_32F, cv.CV_64F):
        a, b = (random(rng, (9, 7, 3), dtype) for dtype in rng.choice(["u1", "i1", "i2", "f4"], 2))
        assert_within_rounding(*both(rng, name, a, b, dtype=depth))


@pytest.mark.parametrize("dtype", DTYPES)
def test_scaled_arithmetic(rng, dtype):
    for shape in SHAPES:
        a, b = random(rng, shape, dtype), random(rng, shape, dtype)
        alpha, beta, gamma = rng.uniform(-1.5, 1.5, 3)
        assert_within_rounding(*both(rng, "addWeighted", a, alpha, b, beta, 9 * gamma))
        assert_within_rounding(*both(rng, "multiply", a, b, scale=1 / 255))
        assert_within_rounding(*both(rng, "multiply", a, (0.5, 2.0, -1.25, 0.0)))
        assert_within_rounding(*both(rng, "convertScaleAbs", a, alpha=alpha, beta=9 * beta))


def test_scalars_in_every_form():
    image = np.full((5, 6, 3), 100, "u1")
    for scalar, want in [
        (3, [103] * 3), (np.uint8(3), [103] * 3), (2.5, [102] * 3), ((3,), [103, 100, 100]), (1e30, [255] * 3),
        ([1, 2, 3], [101, 102, 103]), (np.array([[1.0, 2, 3]]), [101, 102, 103]), (-np.inf, [0] * 3),
        (gp.asarray([1, 2, 3]), [101, 102, 103]),
    ]:  # fmt: skip
        assert cv.add(image, scalar)[4, 5].tolist() == want


def test_tiny_images_and_values_out_of_range():
    for shape in [(1, 1), (1, 1, 3), (4, 1)]:
        assert_same(cv.add(np.full(shape, 200, "u1"), np.full(shape, 100, "u1")), np.full(shape, 255, "u1"))
    extremes = np.array([[-(2**31), 2**31 - 1, 5, 0, 0]], "i4")
    assert cv.add(extremes, extremes).tolist() == [[-(2**31), 2**31 - 1, 10, 0, 0]]
    assert cv.convertScaleAbs(np.array([[np.nan, np.inf, -1e30, 2.5, -3.5]], "f4")).tolist() == [[0, 255, 255, 2, 4]]


@pytest.mark.parametrize(("source", "target"), [("u1", "f4"), ("u2", "f4"), ("f4", "f4"), ("u1", "f8"), ("f8", "f8")])
def test_a_running_mean(rng, source, target):
    for shape in [(7, 5), (13, 21, 3)]:
        want = random(rng, shape, target)
        mean = Scattered(rng, want)
        for mask in (None, mask_for(rng, shape), None):
            frame = random(rng, shape, source)
            assert cv.accumulateWeighted(frame, mean.view, 0.3, mask) is mean.view
            cv2.accumulateWeighted(frame, want, 0.3, mask)
        assert_within_rounding(gp.asarray(mean.written()), want)


@pytest.mark.parametrize("dtype", [*DTYPES, "i4"])
@pytest.mark.parametrize("name", ["bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not"])
def test_bitwise(rng, name, dtype):
    for shape in SHAPES:
        a, b, mask = random(rng, shape, dtype), random(rng, shape, dtype), mask_for(rng, shape)
        for operands in [[a]] if name == "bitwise_not" else [[a, b], [a, (15.0, 300.0, -2.0, 1.0)], [a, 7], [a, (7,)]]:
            for settings in ({}, {"mask": mask}):
                got, want = both(rng, name, *operands, **settings)
                assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())


@pytest.mark.parametrize("name", ["add", "bitwise_xor"])
def test_dst_keeps_its_values_outside_the_mask_and_may_overlap(rng, name):
    a, b, mask = random(rng, (30, 9, 3), "u1"), random(rng, (30, 9, 3), "u1"), mask_for(rng, (30, 9))
    dst = Scattered(rng, a)
    assert getattr(cv, name)(dst.view[::-1], b, dst.view, mask) is dst.view
    assert_same(dst.written(), getattr(cv2, name)(a[::-1].copy(), b, a.copy(), mask))


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4", "f8"])
@pytest.mark.parametrize("kind", ["BINARY", "BINARY_INV", "TRUNC", "TOZERO", "TOZERO_INV"])
def test_threshold(rng, kind, dtype):
    for shape in SHAPES:
        image = random(rng, shape, dtype)
        for level, value in [(float(image.flat[0]), 200.5), (100.7, 1e6), (-0.5, -3), (-32768, 1), (1e6, 1)]:
            got, want = both(rng, "threshold", image, level, value, getattr(cv, f"THRESH_{kind}"))
            assert got[0] == want[0]
            assert_same(got[1], want[1])


def test_a_nan_passes_no_comparison():
    image = np.array([[np.nan, np.inf, -np.inf]], "f4")
    assert cv.threshold(image, 0, 9, cv.THRESH_BINARY)[1].tolist() == [[0, 9, 0]]
    assert cv.threshold(image, 0, 9, cv.THRESH_BINARY_INV)[1].tolist() == [[0, 0, 9]]
    assert cv.inRange(image, -np.inf, np.inf).tolist() == [[0, 255, 255]]
    assert cv.calcHist([image], [0], None, [2], [-1, 1]).tolist() == [[0], [0]]


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_otsu(rng, dtype):
    for shape in [(1, 1), (9, 7), (90, 111)]:
        peaks = rng.choice(rng.uniform(0.1, 0.9, 2), shape)
        image = (rng.normal(peaks, 0.08).clip(0, 1) * np.iinfo(dtype).max).astype(dtype)
        got, want = both(rng, "threshold", image, 0, 255, cv.THRESH_BINARY | cv.THRESH_OTSU)
        assert_same(got[1], want[1])
        # Any level in a gap of the histogram parts the image alike, and rounding decides which one OpenCV gives.
        assert_same(got[1], np.where(image > got[0], 255, 0).astype(dtype))


@pytest.mark.parametrize("dtype", [*DTYPES, "i4"])
def test_in_range(rng, dtype):
    for shape in SHAPES:
        image, low, high = (random(rng, shape, dtype) for _ in range(3))
        assert_same(*both(rng, "inRange", image, np.minimum(low, image), high))
        quantiles = np.quantile(image.reshape(shape[0] * shape[1], -1), [0.1, 0.8], axis=0)
        for bounds in [quantiles, ((-1e6,) * 4, (100.5,) * 4), ((3e5,) * 4, (4e5,) * 4), (0, 200)]:
            assert_same(*both(rng, "inRange", image, *bounds))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_split_and_merge(rng, dtype):
    for shape in [(1, 1), *SHAPES]:
        image = random(rng, shape, dtype)
        got, want = both(rng, "split", image)
        for got_plane, want_plane in zip(got, want, strict=True):
            assert_same(got_plane, want_plane)
        assert_same(cv.merge(got), cv2.merge(want))
        assert_same(cv.merge([image, got[0]]), np.dstack([image, want[0]]))


def test_split_copies_and_may_fill_the_image_itself():
    image = gp.asarray([[[1, 2]]], "u1")
    cv.split(image)[0][...] = 9
    cv.split(image, [image[..., 1], image[..., 0]])
    assert image.tolist() == [[[2, 1]]]


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_lut(rng, dtype):
    for shape in [(1, 1), *SHAPES]:
        for table_shape in [(256,), (1, 256), (256, 1, *shape[2:])]:
            assert_same(
                *both(rng, "LUT", random(rng, shape, rng.choice(["u1", "i1"])), random(rng, table_shape, dtype))
            )


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize(
    ("channels", "sizes", "ranges"),
    [
        ([0], [256], [0, 256]),
        ([3], [7], [10.5, 200]),
        ([2, 1], [180, 256], [0, 180, 0, 256]),
        ([0, 1, 2], [8, 5, 3], [0, 256, -20, 300, 0, 255]),
    ],
)
def test_histograms(rng, channels, sizes, ranges, dtype):
    for size in [(1, 1), (101, 93)]:
        images = [rng.uniform(0, 256, shape).astype(dtype) for shape in [(*size, 3), size]]
        for mask in (None, mask_for(rng, size)):
            want = cv2.calcHist(images, channels, mask, sizes, ranges)
            want = want.reshape(-1, 1) if len(sizes) == 1 else want  # OpenCV 5 gives a vector
            got = cv.calcHist([scatter(rng, image) for image in images], channels, mask, sizes, ranges)
            assert_same(got, want)
    assert cv.calcHist(images, channels, mask, sizes, ranges, got, accumulate=True) is got
    assert_same(got, 2 * want)


@pytest.mark.parametrize(("bins", "low", "high"), [(1, 0, 1), (10, 0, 1), (30, -1, 2), (7, -0.3, 1e-3)])
def test_values_on_and_beside_a_histograms_edges(bins, low, high):
    edges = np.linspace(low, high, bins + 1).astype(np.float32)
    image = np.stack([edges, *(np.nextafter(edges, np.float32(side)) for side in (-np.inf, np.inf))])
    want = cv2.calcHist([image], [0], None, [bins], [low, high]).reshape(-1, 1)
    assert_same(cv.calcHist([image], [0], None, [bins], [low, high]), want)


def test_equalize(rng):
    for shape in [(1, 1), (3, 5, 1), (101, 93)]:
        for spread in (0, 3, 60):
            assert_same(*both(rng, "equalizeHist", rng.normal(90, spread, shape).clip(0, 255).astype("u1")))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: cv.add(a, a[1:]), ValueError, r"\(5, 6, 3\) and \(4, 6, 3\)"),
        (lambda a: cv.add(a, a.astype("f4")), TypeError, "uint8 and float32"),
        (lambda a: cv.add(a, a, dtype=99), gp.UnsupportedError, "depth 99 is not supported; use CV_8U"),
        (lambda a: cv.add(a, a, a[1:]), ValueError, "dst has shape"),
        (lambda a: cv.add(a, "1"), TypeError, "a scalar is a number"),
        (lambda a: cv.absdiff(a[:0], a[:0]), ValueError, "an image has the shape"),
        (lambda a: cv.multiply(a.astype("i8"), 2), TypeError, "not int64"),
        (lambda a: cv.bitwise_not(a, mask=a), ValueError, "the mask has the shape"),
        (lambda a: cv.bitwise_not(a, mask=a[..., 0].astype("f4")), TypeError, "a mask is uint8"),
        (lambda a: cv.accumulateWeighted(a, a, 0.5), TypeError, "float32 or float64, not uint8"),
        (lambda a: cv.threshold(a, 1, 1, cv.THRESH_TRIANGLE | 1), gp.UnsupportedError, "THRESH_TRIANGLE is not"),
        (lambda a: cv.threshold(a, 1, 1, cv.THRESH_OTSU), ValueError, "one channel"),
        (lambda a: cv.threshold(a, np.nan, 1, cv.THRESH_BINARY), ValueError, "NaN"),
        (lambda a: cv.merge([]), ValueError, "at least one"),
        (lambda a: cv.merge([a, a[1:]]), ValueError, "differ in height or width"),
        (lambda a: cv.LUT(a, np.arange(255)), ValueError, "256 entries"),
        (cv.equalizeHist, ValueError, "one channel"),
        (lambda a: cv.calcHist(a, [0], None, [4], [0, 9]), TypeError, "a list"),
        (lambda a: cv.calcHist([a], [3], None, [4], [0, 9]), ValueError, "the images have 3"),
        (lambda a: cv.calcHist([a], [0], None, [4], [9, 9]), ValueError, "finite and rises"),
        (lambda a: cv.calcHist([a], [0, 1], None, [4], [0, 9]), ValueError, "for each of the channels"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call(gp.zeros((5, 6, 3), "u1"))
