"""gpupool.cv's warps, resizing, borders and matrices, against OpenCV."""

import cv2
import numpy as np
import pytest
from cv_images import SIZES, any_form, assert_near, assert_writes_dst, noise, pick

import gpupool as gp
from gpupool import cv

BORDERS = [cv.BORDER_CONSTANT, cv.BORDER_REPLICATE, cv.BORDER_REFLECT, cv.BORDER_WRAP, cv.BORDER_REFLECT_101]
INTERPOLATIONS = [cv.INTER_NEAREST, cv.INTER_LINEAR, cv.INTER_CUBIC, cv.INTER_AREA, cv.INTER_LANCZOS4]


def tolerance(image):
    return 1e-4 if image.dtype.kind == "f" else 1


def border_options(rng, image):
    values = rng.random(4) * (1 if image.dtype.kind == "f" else 300)
    return {"borderMode": pick(rng, BORDERS), "borderValue": values.tolist()}


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_remap(dtype, interpolation, rng):
    # With INTER_CUBIC, OpenCV 5.0 never returns from reflecting an axis of one pixel.
    sizes = [size for size in SIZES if min(size) > 1 or interpolation != cv.INTER_CUBIC]
    for _ in range(20):
        image = noise(rng, dtype, pick(rng, sizes))
        # OpenCV 4 rounds coordinates to 1/32 of a pixel. Odd multiples are never halfway between two pixels.
        xs, ys = (
            (rng.integers(-160, 16 * length + 160, (9, 133)) * 2 + 1).astype("f4") / 32 for length in image.shape[1::-1]
        )
        forms = [(xs, ys), (np.dstack([xs, ys]), None), (np.dstack([xs, ys]).astype("i2"), None)]
        if interpolation != cv.INTER_NEAREST:
            forms[2] = cv2.convertMaps(xs, ys, cv2.CV_16SC2)
        maps, options = pick(rng, forms), border_options(rng, image)
        got = cv.remap(any_form(rng, image), any_form(rng, maps[0]), maps[1], interpolation, **options)
        want = cv2.remap(image, *maps, interpolation, **options)
        assert_near(got, want, tolerance(image) * (interpolation != cv.INTER_NEAREST), options)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_warps(dtype, interpolation, rng):
    for _ in range(8):
        image = noise(rng, dtype, (41, 53))
        matrix = np.eye(3) + rng.uniform(-1, 1, (3, 3)) * [[0.3, 0.3, 9], [0.3, 0.3, 9], [1e-3, 1e-3, 0]]
        options = {"flags": interpolation | pick(rng, [0, cv.WARP_INVERSE_MAP]), **border_options(rng, image)}
        # OpenCV 5's INTER_CUBIC stops reflecting and wrapping at one image's length from the border.
        size = (37, 25) if interpolation == cv.INTER_CUBIC else pick(rng, [(131, 30), (0, 0)])
        # Rounding two coordinates by 1/64 of a pixel moves a value by up to 1/32 of the range, and more with overshoot.
        allowed = 12 if dtype == "u1" else 12 / 255
        for name, rows in (("warpPerspective", 3), ("warpAffine", 2)):
            got = getattr(cv, name)(any_form(rng, image), matrix[:rows], size, **options)
            want = getattr(cv2, name)(image, matrix[:rows], size, **options)
            assert_near(got, want, allowed, (name, options), 0.005 * (interpolation == cv.INTER_NEAREST))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
@pytest.mark.parametrize("interpolation", [cv.INTER_AREA, cv.INTER_LANCZOS4])
def test_resize(dtype, interpolation, rng):
    for _ in range(25):
        image = noise(rng, dtype)
        height, width = image.shape[:2]
        options = pick(
            rng,
            [
                {"dsize": rng.integers(1, 150, 2).tolist()},
                {"dsize": (3 * width, 2 * height)},
                {"dsize": None, "fx": 1.7, "fy": pick(rng, [0.8, 2.3])},
            ],
        )
        got = cv.resize(any_form(rng, image), interpolation=interpolation, **options)
        want = cv2.resize(image, interpolation=interpolation, **options)
        assert_near(got, want, {"u1": 1, "i2": 2, "f4": 1e-4}[dtype], options)


@pytest.mark.parametrize("interpolation", INTERPOLATIONS)
def test_coordinates_that_are_far_or_not_finite(interpolation, rng):
    image = noise(rng, "f4", (1, 7), [()])
    xs, ys = np.array([[np.nan, np.inf, -np.inf, 2.0**40, -(2.0**100)]], "f4"), np.zeros((1, 5), "f4")
    for border, want in [
        (cv.BORDER_CONSTANT, [9] * 5),
        (cv.BORDER_REPLICATE, [9, *image[0, [-1, 0, -1, 0]]]),
        (cv.BORDER_WRAP, [9, 9, 9, *image[0, [2**40 % 7, -(2**100) % 7]]]),
    ]:
        assert_near(cv.remap(image, xs, ys, interpolation, None, border, 9), np.array([want], "f4"), 1e-6)
    for matrix in (np.zeros((3, 3)), np.full((3, 3), np.nan)):
        assert (cv.warpPerspective(image, matrix, (3, 2), flags=interpolation, borderValue=9) == 9).all()


@pytest.mark.parametrize("dtype", ["u1", "i4", "f8"])
def test_borders_and_flips(dtype, rng):
    for _ in range(30):
        image, code = noise(rng, dtype), int(rng.integers(-2, 3))
        arguments = (*rng.integers(0, 12, 4).tolist(), pick(rng, BORDERS), None, pick(rng, [(1.5, 300, -7, 4), (7,)]))
        want = cv2.copyMakeBorder(image, *arguments)
        assert_near(cv.copyMakeBorder(any_form(rng, image), *arguments), want, 0, arguments)
        assert_near(cv.flip(any_form(rng, image), code), cv2.flip(image, code))


@pytest.mark.parametrize(
    "call",
    [
        lambda src, dst: cv.flip(src, -1, dst),
        lambda src, dst: cv.warpPerspective(src, [[1, 0, 3], [0, 1, 2], [0, 0.01, 1]], None, dst),
        lambda src, dst: cv.remap(src, *np.indices((37, 50), "f4"), cv.INTER_LINEAR, dst),
        lambda src, dst: cv.copyMakeBorder(src[2:, 3:], 0, 2, 0, 3, cv.BORDER_CONSTANT, dst),
    ],
)
def test_dst(call, rng):
    assert_writes_dst(call, noise(rng, "u1", (37, 50), [(3,)]))


def test_matrices(rng):
    def compare(name, *arguments):
        got, want = getattr(cv, name)(*arguments), getattr(cv2, name)(*arguments)
        tolerance = 1 if want.dtype.kind == "i" else 1e-4 * abs(want).max()
        np.testing.assert_allclose(got, want, atol=tolerance, err_msg=name, strict=True)

    square = np.array([[0, 0], [99, 0], [99, 99], [0, 99]])
    for dtype in ["f4", "f8"] * 10:
        sources, targets = (square + rng.uniform(-20, 20, (2, 4, 2))).astype("f4")
        compare("getAffineTransform", sources[:3], targets[:3])
        compare("getPerspectiveTransform", sources, targets)
        compare("getRotationMatrix2D", sources[0].tolist(), rng.uniform(-400, 400), rng.uniform(0.1, 3))
        matrix = cv2.getPerspectiveTransform(sources, targets).astype(dtype)
        points = rng.uniform(0, 99, (*pick(rng, [(5, 1), (1, 5)]), 2)).astype(dtype)
        compare("invertAffineTransform", matrix[:2])
        compare("perspectiveTransform", points, matrix)
        compare("transform", points, pick(rng, [matrix[:2], matrix[:2, :2], matrix[:1], matrix]))
        compare("transform", points.astype("i4"), matrix[:2])
    compare("invertAffineTransform", np.ones((2, 3)))
    compare("getAffineTransform", np.ones((3, 2), "f4"), targets[:3])
    compare("perspectiveTransform", points, np.diag([1.0, 1, 0]))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: cv.resize(a, (2, 2), interpolation=cv.INTER_NEAREST_EXACT), gp.UnsupportedError, "NEAREST_EXACT"),
        (lambda a: cv.resize(a, None, interpolation=cv.INTER_LANCZOS4), ValueError, "cannot resize"),
        (lambda a: cv.resize(a, (10**9, 9), interpolation=cv.INTER_LANCZOS4), gp.UnsupportedError, r"2\^30"),
        (lambda a: cv.warpAffine(a, np.eye(2, 3), None, borderMode=5), gp.UnsupportedError, "BORDER_TRANSPARENT"),
        (lambda a: cv.warpAffine(a, np.eye(2, 3), None, flags=5), gp.UnsupportedError, "INTER_LINEAR_EXACT"),
        (lambda a: cv.warpPerspective(a, np.eye(2, 3), None), ValueError, r"shape \(3, 3\)"),
        (lambda a: cv.remap(a, a, a, 1 | cv.WARP_RELATIVE_MAP), gp.UnsupportedError, "WARP_RELATIVE_MAP"),
        (lambda a: cv.remap(a, a, a[1:], cv.INTER_LINEAR), ValueError, "map2 has"),
        (lambda a: cv.remap(a, a, None, cv.INTER_LINEAR), TypeError, "two float32 maps"),
        (lambda a: cv.copyMakeBorder(a, -1, 0, 0, 0, cv.BORDER_WRAP), ValueError, "0 or more"),
        (lambda a: cv.transform(a, np.eye(1)), gp.UnsupportedError, "on the host"),
        (lambda a: cv.transform(np.ones((5, 2)), np.eye(2, 3)), ValueError, "count, 1, coordinates"),
        (lambda a: cv.getAffineTransform(np.ones((4, 2)), np.ones((4, 2))), ValueError, "3 points"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call(gp.ones((4, 5), "f4"))
