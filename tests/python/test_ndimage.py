"""ndimage's filters, morphology and interpolation against SciPy. The tolerances are those of docs/ndimage.md."""

import cv2
import numpy as np
import pytest
import scipy.ndimage
from twins import Draw

import gpupool as gp
from arrays import Scattered, assert_same, random, scatter

FILTER_MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]
MODES = [*FILTER_MODES, "grid-wrap", "grid-constant", "grid-mirror"]


def compare(rng, name, host, *arguments, tolerance=0.0, **settings):
    print(name, host.shape, host.dtype, arguments, settings)
    got = getattr(gp.ndimage, name)(scatter(rng, host), *arguments, **settings).get()
    want = getattr(scipy.ndimage, name)(host, *arguments, **settings)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if tolerance:
        np.testing.assert_allclose(got.astype(complex), want.astype(complex), rtol=0, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, want)


def scipy_is_wrong_on_short_axes(order, mode):
    is_old = np.lib.NumpyVersion(scipy.__version__) < "1.18.0"
    return is_old and order > 1 and mode in ("reflect", "grid-mirror", "nearest")


def tolerance_of(dtype):
    return 1e-4 if np.finfo(dtype).bits == 32 else 1e-10


@pytest.fixture
def d(rng):
    return Draw(int(rng.integers(2**32)), on_device=False)


def some_shape(d, least_rank=1, most_rank=3, least=1, most=12):
    return [d.int(least, most) for _ in range(d.int(least_rank, most_rank))]


def some_axes(d, ndim):
    return tuple(d.rng.permutation(ndim)[: d.int(1, ndim)].tolist())


def some_window(d, ndim):
    """Return a footprint that is not empty, and origins that lie inside it whichever axis they go to."""
    footprint = d.rng.random([d.int(3, 4) for _ in range(ndim)]) < 0.7
    footprint.flat[0] = True
    return footprint, [d.int(-1, 0) for _ in range(ndim)]


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_linear_filters_of_real_and_complex_arrays(dtype, d, rng):
    for _ in range(20):
        host = random(rng, some_shape(d, least=4), dtype)
        axes = some_axes(d, host.ndim)
        footprint, origin = some_window(d, len(axes))
        weights = random(rng, footprint.shape, d.pick("f8", "c16")) * footprint / 8
        cval = d.pick(0, 2, 1 - 3j if host.dtype.kind == "c" else -1)
        edge = {"mode": d.pick(*FILTER_MODES), "cval": cval, "tolerance": tolerance_of(dtype)}
        compare(rng, d.pick("correlate", "convolve"), host, weights, origin=origin, axes=axes, **edge)
        compare(rng, d.pick("correlate1d", "convolve1d"), host, weights.ravel()[:4], axes[0], origin=origin[0], **edge)
        compare(rng, "uniform_filter", host, footprint.shape, origin=origin, axes=axes, **edge)
        compare(rng, d.pick("sobel", "prewitt"), host, axes[0], **edge)
        compare(rng, "laplace", host, axes=axes, **edge)
        sigmas = rng.uniform(0.6, 2, len(axes)).tolist()
        compare(rng, d.pick("gaussian_filter", "gaussian_laplace"), host, sigmas, axes=axes, truncate=3, **edge)
        # The square root of a complex number jumps across the negative axis.
        compare(rng, "gaussian_gradient_magnitude", host.real, 1.5, axes=axes, **edge | {"cval": 2})


@pytest.mark.parametrize("name", ["generic_laplace", "generic_gradient_magnitude"])
def test_a_derivative_of_the_callers(name, rng):
    def derivative(module):
        return lambda a, axis, output, mode, cval, weights, origin: module.correlate1d(
            a, weights, axis, output, mode, cval, origin
        )

    host = random(rng, (5, 6, 7), "f8")
    settings = {"mode": ["wrap", "constant"], "cval": 2, "axes": (2, 0)}
    settings |= {"extra_arguments": ([1, -3, 2],), "extra_keywords": {"origin": 1}}
    got, want = (getattr(each, name)(host, derivative(each), **settings) for each in (gp.ndimage, scipy.ndimage))
    np.testing.assert_allclose(got.get(), want, atol=1e-12)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
def test_rank_filters_and_grey_morphology(dtype, d, rng):
    composed = "grey_opening grey_closing morphological_gradient morphological_laplace white_tophat black_tophat"
    for _ in range(10):
        host = rng.integers(20, 100, some_shape(d, 2, least=4)).astype(dtype)
        axes = some_axes(d, host.ndim)
        footprint, origin = some_window(d, len(axes))
        settings = {"mode": d.pick(*FILTER_MODES), "cval": d.pick(30, 40.5), "origin": origin, "axes": axes}
        window = d.pick({"size": footprint.shape}, {"footprint": footprint})
        compare(rng, d.pick("median_filter", "minimum_filter", "maximum_filter"), host, **window, **settings)
        if "footprint" in window and d.flag():
            window["structure"] = rng.integers(0, 20, footprint.shape) / 4
        for name in ("grey_erosion", "grey_dilation", *composed.split()):
            compare(rng, name, host, output=d.pick(None, np.float64), **window, **settings)


@pytest.mark.parametrize("name", ["uniform_filter", "minimum_filter", "grey_dilation"])
def test_a_size_of_zero_leaves_its_axis_alone(name, rng):
    compare(rng, name, rng.random((5, 6)), (0, 4), tolerance=1e-12)


def test_binary_morphology(d, rng):
    for _ in range(40):
        host = rng.random(some_shape(d, least=4, most=40, most_rank=2) + [4] * d.int(0, 1)) < d.pick(0.3, 0.6)
        axes = some_axes(d, host.ndim)
        structure, origin = some_window(d, len(axes))
        compare(rng, "binary_hit_or_miss", host, structure & (rng.random(structure.shape) < 0.3), axes=axes)
        sparse = rng.random((2, *structure.shape)) < 0.1
        compare(rng, "binary_hit_or_miss", host, *sparse, origin1=origin, origin2=d.pick(None, 0), axes=axes)
        compare(rng, "binary_opening", host, structure, 2, np.float32, origin, brute_force=True, axes=axes)
        structure[tuple(length // 2 for length in structure.shape)] = True
        # A symmetric structure of length 3 goes by labelling, and any other by repeating.
        chosen = d.pick(None, np.ones([3] * len(axes)), structure)
        compare(rng, "binary_fill_holes", host, chosen, axes=axes)
        seeds = rng.random(host.shape) < 0.02
        compare(rng, "binary_propagation", seeds, chosen, host, border_value=d.int(0, 1), axes=axes)
        assert_same(*(each.iterate_structure(structure, 3) for each in (gp.ndimage, scipy.ndimage)))
    assert gp.ndimage.iterate_structure(np.ones((3, 2)), 2, (1, -1))[1] == [2, -2]


def test_an_int_or_a_tuple_is_the_shape_of_a_structure(rng):
    host = rng.random((9, 9)) < 0.1
    assert_same(gp.ndimage.binary_dilation(host, (2, 3)), scipy.ndimage.binary_dilation(host, np.ones((2, 3))))
    assert_same(gp.ndimage.binary_closing(host, 3), scipy.ndimage.binary_closing(host, np.ones((3, 3))))


@pytest.mark.parametrize("order", range(6))
@pytest.mark.parametrize("mode", MODES)
def test_every_order_and_mode(order, mode, d, rng):
    least = 20 if scipy_is_wrong_on_short_axes(order, mode) else 1
    for dtype in ("float64", "complex128", "int64"):
        host = (random(rng, some_shape(d, 2, 2, least, 30), "c16" if dtype == "complex128" else "f8") * 50).astype(
            dtype
        )
        settings = {"order": order, "mode": mode, "tolerance": 1 if dtype == "int64" else 1e-9}
        compare(rng, "spline_filter1d", host, axis=d.int(0, 1), output=np.result_type(host, 1.0), **settings)
        settings |= {"cval": 3 - 1j if dtype == "complex128" else 3, "prefilter": d.pick(True, True, False)}
        compare(rng, "map_coordinates", host, rng.uniform(-40, 60, (2, 90)), **settings)
        compare(rng, "affine_transform", host, rng.normal(size=(2, 2)), 2.3, (9, 7), **settings)
        compare(rng, "shift", host, rng.uniform(-3, 3, 2), **settings)
        compare(rng, "rotate", np.stack([host, host[::-1]]), 90, (1, 2), **settings)
        if order:  # order 0 would land on halves, where the last bit decides
            # SciPy 1.17 ignores grid_mode for a complex array.
            grid_mode = dtype != "complex128" and mode not in ("constant", "wrap")
            compare(rng, "zoom", host, 1.7, grid_mode=grid_mode, **settings)


@pytest.mark.parametrize(
    ("ndim", "order", "dtype"), [(1, 4, "f4"), (3, 5, "f4"), (3, 2, "c8"), (5, 0, "f8"), (5, 3, "f8")]
)
def test_other_ranks_and_single_precision(ndim, order, dtype, d, rng):
    for mode in MODES if ndim < 5 else ("constant", "reflect", "mirror", "wrap", "grid-wrap"):
        if scipy_is_wrong_on_short_axes(order, mode):
            continue
        host = random(rng, some_shape(d, ndim, ndim, 2, 6), dtype)
        points = rng.uniform(-1, 5, (ndim, 50)).astype("f4")
        compare(rng, "map_coordinates", host, points, order=order, mode=mode, tolerance=tolerance_of(dtype))


@pytest.mark.parametrize("order", range(2, 6))
@pytest.mark.parametrize("mode", MODES)
def test_a_spline_passes_through_the_elements_of_short_axes(order, mode, rng):
    host = rng.random((2, 3, 5))
    points = np.indices(host.shape, float)
    np.testing.assert_allclose(gp.ndimage.map_coordinates(host, points, order=order, mode=mode).get(), host, atol=1e-9)


def test_interpolation_saturates_integers_and_keeps_nans_in_place(rng):
    edge = np.repeat(np.array([[0, 255]], "u1"), 9, 1).repeat(3, 0)
    compare(rng, "shift", edge, 0.3, order=5, mode="mirror")
    holed = rng.random((40, 50))
    holed[20, 20] = np.nan
    compare(rng, "spline_filter1d", holed, 5, tolerance=1e-10)
    compare(rng, "shift", holed, 0.3, order=4, prefilter=False, tolerance=1e-10)


def test_the_mode_opencv(rng):
    image, matrix = rng.random((30, 40), "f4"), np.array([[0.9, 0.2, -3], [-0.1, 1.1, 2.5]])
    settings = {"order": 1, "mode": "opencv"}
    for got, warp in (
        (gp.ndimage.affine_transform(image, matrix, **settings), matrix),
        (gp.ndimage.affine_transform(image, gp.asarray(matrix), **settings), matrix),
        (gp.ndimage.shift(image, (1.25, -2.5), **settings), np.array([[1, 0, -2.5], [0, 1, 1.25]])),
        (gp.ndimage.rotate(image, 20, reshape=False, **settings), cv2.getRotationMatrix2D((19.5, 14.5), 20, 1)),
    ):  # OpenCV 4 rounds coordinates to 1/32 of a pixel
        np.testing.assert_allclose(got.get(), cv2.warpAffine(image, warp, (40, 30)), atol=0.04)
    np.testing.assert_allclose(gp.ndimage.zoom(image, 2.5, **settings).get(), cv2.resize(image, (100, 75)), atol=1e-4)
    points = rng.uniform(-3, 42, (2, 200))
    want = scipy.ndimage.map_coordinates(np.pad(image, 1, constant_values=2), points + 1, cval=2)
    np.testing.assert_allclose(gp.ndimage.map_coordinates(image, points, mode="opencv", cval=2).get(), want, atol=1e-4)


def test_texture_memory_interpolates_linearly_up_to_the_border(rng):
    image, matrix = rng.random((9, 8), "f4"), np.array([[0.9, 0.2, -1.5], [-0.1, 1.1, 0.5], [0, 0, 1]])
    want = scipy.ndimage.affine_transform(image, matrix, order=1, mode="grid-constant")
    np.testing.assert_allclose(gp.ndimage.affine_transform(image, matrix, texture_memory=True).get(), want, atol=1e-5)


@pytest.mark.parametrize("name", ["fourier_gaussian", "fourier_uniform", "fourier_ellipsoid", "fourier_shift"])
@pytest.mark.parametrize("dtype", ["int16", "float32", "complex64", "complex128"])
def test_fourier_filters(name, dtype, d, rng):
    for _ in range(8):
        host = (random(rng, some_shape(d), "c16" if "complex" in dtype else "f8") * 2).astype(dtype)
        axis = d.axis(host)
        n = d.pick(-1, 2 * host.shape[axis] - 1)
        widths = d.pick(0.1, 2, rng.uniform(0.5, 4, host.ndim))
        # SciPy's Bessel function has 8 digits.
        compare(rng, name, host, widths, n, axis, tolerance=1e-5 if dtype in ("float32", "complex64") else 1e-7)


WEIGHTED = gp.RawKernel(
    """extern "C" __global__ void weighted(const double* x, int count, double* y) {
      for (int i = 0; i < count; ++i) *y += x[i] * (i + 1);
    }""",
    "weighted",
)
BELOW_MIDDLE = gp.ReductionKernel(
    "X x", "Y y", "x < _raw_x[_in_ind.size() / 2]", "a + b", "y = a", "0", "below_middle", reduce_type="int"
)
DIFFERENCE = gp.RawKernel(
    """__global__ void difference(const double* line, ptrdiff_t length, double* out, ptrdiff_t out_length) {
      for (int i = 0; i < out_length; ++i) out[i] = line[i + length - out_length] - 2 * line[i];
    }""",
    "difference",
)


@pytest.mark.parametrize("mode", FILTER_MODES)
def test_generic_filters(mode, d, rng):
    def difference(line, out):
        out[...] = line[-len(out) :] - 2 * line[: len(out)]

    footprint = np.array([[1, 0, 1, 1], [0, 1, 1, 0], [1, 1, 0, 0]], bool)
    for _ in range(5):
        host = rng.integers(-99, 99, some_shape(d, 2, 3, 2, 7)).astype("i2")
        axes = tuple(rng.permutation(host.ndim)[:2].tolist())
        edge = {"mode": mode, "cval": 7}
        settings = {"footprint": footprint, "origin": (d.int(-1, 1), d.int(-1, 1)), "axes": axes, **edge}
        for kernel, function in (
            (WEIGHTED, lambda x: x @ np.arange(1, 8)),
            (BELOW_MIDDLE, lambda x: np.sum(x < x[len(x) // 2])),
        ):
            want = scipy.ndimage.generic_filter(host, function, **settings)
            assert_same(gp.ndimage.generic_filter(scatter(rng, host), kernel, **settings), want)
        settings = {"filter_size": d.int(3, 9), "axis": axes[0], "origin": d.int(-1, 1), **edge}
        want = scipy.ndimage.generic_filter1d(host, difference, **settings)
        assert_same(gp.ndimage.generic_filter1d(scatter(rng, host), DIFFERENCE, **settings), want)


@pytest.mark.parametrize(
    "call",
    [
        lambda module, a, out: module.gaussian_laplace(a, 1, out),
        lambda module, a, out: module.white_tophat(a, 3, output=out),
        lambda module, a, out: module.morphological_laplace(a, 3, output=out),
        lambda module, a, out: module.shift(a, 0.5, out, 4),
        lambda module, a, out: module.fourier_gaussian(a, 1, output=out),
        lambda module, a, out: module.binary_fill_holes(a, output=out),
    ],
)
def test_the_output_may_be_a_view_of_the_input(call, rng):
    host = rng.random((9, 8)).round(1)
    out, want = Scattered(rng, host), np.empty_like(host)
    assert call(gp.ndimage, out.view, out.view) is out.view
    call(scipy.ndimage, host, want)
    np.testing.assert_allclose(out.written(), want, atol=1e-10)


def test_scipys_warnings():
    with pytest.warns(UserWarning, match="promoting specified output dtype"):
        assert gp.ndimage.convolve1d(gp.ones(4), [1j], output=np.float32).dtype == np.complex64
    with pytest.warns(UserWarning, match="ignoring size"):
        assert gp.ndimage.maximum_filter(gp.arange(3), 3, [1]).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: gp.ndimage.shift(a, 1, order=6), RuntimeError, "0 to 5, not 6"),
        (lambda a: gp.ndimage.spline_filter(a, 1), RuntimeError, "2 to 5, not 1"),
        (lambda a: gp.ndimage.shift(a, 1, "i4", cval=np.nan), gp.UnsupportedError, "cval=nan cannot be stored"),
        (lambda a: gp.ndimage.zoom(a * 1j, 2, gp.empty((8, 10))), RuntimeError, "must have a complex dtype"),
        (lambda a: gp.ndimage.sobel(a, output=a.T), RuntimeError, r"output has the shape \(5, 4\)"),
        (lambda a: gp.ndimage.median_filter(a * 1j, 3), TypeError, "takes real arrays"),
        (lambda a: gp.ndimage.uniform_filter1d(a, 0), RuntimeError, "incorrect filter size: 0"),
        (lambda a: gp.ndimage.gaussian_filter(a, 1, radius=1.5), ValueError, "nonnegative integer"),
        (lambda a: gp.ndimage.convolve1d(a, []), RuntimeError, "not be empty"),
        (lambda a: gp.ndimage.convolve1d(a, [1j], cval=1j), ValueError, "cval cannot be complex"),
        (lambda a: gp.ndimage.generic_filter(a, np.mean, 3), TypeError, "a RawKernel or a ReductionKernel"),
        (lambda a: gp.ndimage.generic_filter1d(a, DIFFERENCE, 3, origin=2), ValueError, "origin along axis"),
        (lambda a: gp.ndimage.fourier_shift(a, 1, output=a), RuntimeError, "cannot give float64"),
        (lambda a: gp.ndimage.fourier_ellipsoid(a[None, None], 1), gp.UnsupportedError, "1 to 3 dimensions"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call(gp.ones((4, 5)))
