"""ndimage against SciPy, and cv against OpenCV. The tolerances are in docs/ndimage.md and docs/images.md."""

import runpy
from pathlib import Path

import cv2
import numpy as np
import pytest
import scipy.ndimage
import skimage.data
from twins import Draw

import gpupool as gp
from arrays import Scattered, scatter

FILTER_MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]
MODES = [*FILTER_MODES, "grid-wrap", "grid-constant", "grid-mirror"]


def edge(d, modes=FILTER_MODES):
    return {"mode": d.pick(*modes), "cval": d.pick(0, 3)}


def window(d, a):
    """Return a footprint that is not empty, and origins inside it."""
    footprint = d.rng.random([d.int(1, 4) for _ in a.shape]) < 0.7
    footprint.flat[0] = True
    return footprint, [d.int(-(n // 2), (n - 1) // 2) for n in footprint.shape]


def neighbourhood(d, a):
    footprint, origin = window(d, a)
    return {**d.pick({"footprint": footprint}, {"size": footprint.shape}), "origin": origin, **edge(d)}


def weighted(d, a):
    footprint, origin = window(d, a)
    return {"weights": footprint * d.rng.integers(1, 4, footprint.shape) / 64, "origin": origin, **edge(d)}


def binary(d, a):
    structure, origin = window(d, a)
    given = d.pick({}, {"structure": structure, "origin": origin})
    return {
        **given,
        "iterations": d.pick(1, 2, 1 if given else 0),
        "border_value": d.int(0, 1),
        "brute_force": True,
        "mask": d.pick(None, d.rng.random(a.shape) < 0.8),
    }


def grey(d, a):
    settings = neighbourhood(d, a)
    if "footprint" in settings and a.dtype.kind != "u":
        settings["structure"] = d.rng.integers(0, 3, settings["footprint"].shape)
    return settings


def spline(d):
    return {"order": d.pick(0, 1, 3), "prefilter": d.pick(True, True, False), **edge(d, MODES)}


def each(names, settings):
    return dict.fromkeys(names.split(), settings)


SETTINGS = {
    **each("correlate convolve", weighted),
    **each(
        "correlate1d convolve1d",
        lambda d, a: {"weights": [0.25, 0.5, 0, 0.125], "axis": d.axis(a), "origin": d.int(-2, 1), **edge(d)},
    ),
    "gaussian_filter": lambda d, a: {
        "sigma": d.pick(0, 0.7, 6, [1.5] * a.ndim),
        "order": d.int(0, 3) * (a.dtype.kind == "f"),
        "axes": None,
        **edge(d),
    },
    "gaussian_filter1d": lambda d, a: {"sigma": 2, "axis": d.axis(a), "radius": d.pick(None, 3), **edge(d)},
    "uniform_filter": lambda d, a: {
        "size": d.pick(1, 3, 4),
        "axes": d.pick(None, (0,)),
        "output": d.pick(None, "f8"),
        **edge(d),
    },
    **each(
        "uniform_filter1d minimum_filter1d maximum_filter1d",
        lambda d, a: {"size": d.pick(2, 5), "axis": d.axis(a), "origin": d.int(-1, 0), **edge(d)},
    ),
    **each("sobel prewitt", lambda d, a: {"axis": d.axis(a), "output": "f4", **edge(d)}),
    "laplace": lambda d, a: {"output": "f8", **edge(d)},
    **each("minimum_filter maximum_filter median_filter", neighbourhood),
    "rank_filter": lambda d, a: {"rank": d.pick(1, -2), "size": d.pick(3, 5 if a.ndim == 3 else 9), **edge(d)},
    "percentile_filter": lambda d, a: {"percentile": d.pick(0, 30, -20, 100), **neighbourhood(d, a)},
    **each("binary_erosion binary_dilation binary_opening binary_closing", binary),
    **each("grey_erosion grey_dilation", grey),
    "spline_filter": lambda d, a: {"mode": d.pick(*MODES)},
    "map_coordinates": lambda d, a: {
        "coordinates": d.rng.uniform(-40, 60, (a.ndim, 9, 11)).astype(d.pick("f4", "f8")) / d.pick(1, 4),
        **spline(d),
    },
    "affine_transform": lambda d, a: {
        "matrix": d.rng.normal(size=(a.ndim, a.ndim + d.int(0, 1))),
        "offset": 2.3,
        "output_shape": [9] * a.ndim,
        **spline(d),
    },
    "shift": lambda d, a: {"shift": d.pick(2, -1.25, 0.5, [30.3] * a.ndim), **spline(d)},
    "zoom": lambda d, a: {
        "zoom": d.pick(0.61, 1, 1.7),
        **spline(d),
        **d.pick({}, {"grid_mode": True, "mode": d.pick("reflect", "grid-constant"), "order": 3}),
    },
    "rotate": lambda d, a: {
        "angle": d.pick(90, -180, 33, 200.5),
        "reshape": d.flag(),
        "axes": d.pick((1, 0), (0, -1)),
        **spline(d),
    },
}
EXACT = ("minimum", "maximum", "median", "rank", "percentile", "binary", "grey")


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32", "float64"])
@pytest.mark.parametrize("name", SETTINGS)
def test_agrees_with_scipy(name, dtype, rng):
    d = Draw(int(rng.integers(2**32)), on_device=False)
    for _ in range(25):
        # In one dimension, SciPy 1.17's rank filters take no notice of a footprint's holes.
        least_rank = 2 if name in ("rotate", "median_filter", "percentile_filter") else 1
        shape = [d.int(12, 20) for _ in range(d.int(least_rank, 3))]
        host = (rng.random(shape) < 0.8 if name.startswith("binary") else rng.uniform(0, 200, shape)).astype(dtype)
        settings = SETTINGS[name](d, host)
        print(shape, settings)
        got, want = (
            getattr(gp.ndimage, name)(scatter(rng, host), **settings).get(),
            getattr(scipy.ndimage, name)(host, **settings),
        )
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if name == "rotate" and settings["order"] == 0 and settings["angle"] % 90:
            # The centre may come from halfway between two elements, where the last bit of a sine decides.
            plane = [axis % host.ndim for axis in settings["axes"]]
            centre = tuple(length // 2 if axis in plane else slice(None) for axis, length in enumerate(want.shape))
            got[centre] = want[centre]
        tolerance = (
            0
            if name.startswith(EXACT)
            else host.ndim
            if want.dtype.kind != "f"
            else 200 * (1e-5 if want.dtype == "f4" else 1e-11)
        )
        np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=0, atol=tolerance)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("length", [1, 2, 5])
def test_exact_halves_round_as_in_scipy(mode, length):
    host, points = np.arange(1.0, length + 1), [np.arange(-22, 22, 0.25)]
    got, want = (each.map_coordinates(host, points, order=0, mode=mode) for each in (gp.ndimage, scipy.ndimage))
    assert got.tolist() == want.tolist()


def test_generate_binary_structure():
    assert gp.ndimage.generate_binary_structure(3, 2).tolist() == scipy.ndimage.generate_binary_structure(3, 2).tolist()


def test_settings_on_the_device_outputs_and_odd_inputs(rng):
    host, weights, matrix = rng.random((9, 8)), rng.random((3, 2)), rng.normal(size=(2, 2))
    out = Scattered(rng, host)
    assert gp.ndimage.convolve(out.view, gp.asarray(weights), out.view) is out.view
    np.testing.assert_allclose(out.written(), scipy.ndimage.convolve(host, weights))
    got = gp.ndimage.affine_transform(host, gp.asarray(matrix), gp.asarray([1, 2]), mode="nearest")
    np.testing.assert_allclose(
        got.get(), scipy.ndimage.affine_transform(host, matrix, [1, 2], mode="nearest"), atol=1e-9
    )
    assert gp.ndimage.map_coordinates(host, [[np.nan, np.inf]] * 2, mode="reflect", cval=7).tolist() == [7] * 2
    holed = np.array([True, True, True, False])
    want = scipy.ndimage.median_filter(host[:1], footprint=holed[None])[0]
    assert gp.ndimage.median_filter(host[0], footprint=holed).tolist() == want.tolist()
    assert gp.ndimage.median_filter(gp.empty((0, 3)), 3).shape == (0, 3)
    assert gp.ndimage.uniform_filter(gp.full((1, 2, 1, 2, 1, 2), 255, "u1"), 7).min() == 255


def test_a_changed_sigma_or_matrix_compiles_nothing(site):
    def kernels_after(sigma):
        gp.ndimage.rotate(gp.ndimage.gaussian_filter(gp.ones((50, 50), "f4"), sigma), 10 * sigma).get()
        return site.device()["kernels"]

    site.start_daemon("--without", "general")  # so that each kernel is loaded before its job runs
    assert kernels_after(1) == kernels_after(2.5) == kernels_after(11)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: gp.ndimage.sobel(a, mode="edge"), RuntimeError, "boundary mode not supported: 'edge'"),
        (lambda a: gp.ndimage.correlate(a, [1, 2]), RuntimeError, "has 1 dimensions, but there are 2"),
        (lambda a: gp.ndimage.correlate1d(a, [1, 2], origin=1), ValueError, "origin along axis 1 lies outside"),
        (lambda a: gp.ndimage.gaussian_filter(a, [1, 2, 3]), RuntimeError, "3 settings was given for 2 axes"),
        (lambda a: gp.ndimage.median_filter(gp.ones([2] * 5), 3), gp.UnsupportedError, "1 to 4 axes, not 5"),
        (lambda a: gp.ndimage.affine_transform(a, np.ones((3, 3))), ValueError, "last row"),
        (lambda a: gp.ndimage.zoom(a, 1e4), gp.UnsupportedError, r"fewer than 2\^30"),
        (lambda a: gp.cv.cvtColor(a, gp.cv.COLOR_BGR2Lab), ValueError, "three channels"),
        (lambda a: gp.cv.resize(a, (9, 9), interpolation=99), gp.UnsupportedError, "interpolation 99"),
        (lambda a: gp.cv.warpAffine(a, np.eye(2), (3, 3)), ValueError, r"shape \(2, 3\)"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call(gp.ones((4, 5)))


@pytest.fixture(params=["uint8", "float32"])
def photo(request):
    """A public-domain portrait, from scikit-image."""
    image = np.ascontiguousarray(skimage.data.astronaut()[30:270:2, 100:370:2, ::-1])
    return image if request.param == "uint8" else (image / 255).astype("f4")


def assert_within(got, want, levels, outliers=0.0):
    """A level is 1 in uint8, and 1/255 in floating point."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    errors = abs(got.get().astype(float) - want) * (1 if want.dtype == "u1" else 255)
    assert np.mean(errors > levels) <= outliers, errors.max()


def test_the_constants_are_opencvs():
    constants = [name for name in gp.cv.__all__ if isinstance(getattr(gp.cv, name), int)]
    # OpenCV has no conversion to NV12 or NV21, and gained the others of these late in version 4.
    optional = ("2YUV_NV", "2YUV_YUY", "2YUV_UYVY", "2YUV_YVYU", "ALGO_HINT_", "MORPH_DIAMOND", "WARP_RELATIVE_MAP")
    names = [name for name in constants if hasattr(cv2, name) or not any(part in name for part in optional)]
    assert [getattr(gp.cv, name) for name in names] == [getattr(cv2, name) for name in names]


@pytest.mark.parametrize("interpolation", [cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_AREA])
def test_resize(photo, interpolation):
    for image in (photo, photo[..., 0]):
        for size, scales in [((50, 77), {}), (None, {"fx": 0.4, "fy": 0.25}), ((301, 200), {})][
            : 2 if interpolation == cv2.INTER_AREA else 3
        ]:
            assert_within(
                *(module.resize(image, size, interpolation=interpolation, **scales) for module in (gp.cv, cv2)), 1
            )


@pytest.mark.parametrize("border", range(5))
@pytest.mark.parametrize(
    "flags", [cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP]
)
def test_warp(photo, flags, border):
    fill = (9, 200, 30) if photo.dtype == "u1" else 0.5
    arguments = (photo, cv2.getRotationMatrix2D((50, 70), 25, 0.8), (160, 110), None, flags, border, fill)
    # OpenCV 4 rounds coordinates to 1/32 of a pixel.
    assert_within(gp.cv.warpAffine(*arguments), cv2.warpAffine(*arguments), 6, 0.005 * (flags == cv2.INTER_NEAREST))


@pytest.mark.parametrize(
    "name", ["BGR2RGB", "BGR2GRAY", "RGB2GRAY", "GRAY2BGR", "BGR2Lab", "RGB2Lab", "Lab2BGR", "Lab2RGB"]
)
def test_colours(photo, name):
    code = getattr(cv2, f"COLOR_{name}")
    image = (
        photo[..., 1]
        if name.startswith("GRAY")
        else cv2.cvtColor(photo, cv2.COLOR_BGR2Lab)
        if name.startswith("Lab")
        else photo
    )
    levels = 255 * 0.6 if name.endswith("Lab") and photo.dtype == "f4" else 2 if "Lab" in name else 1
    assert_within(gp.cv.cvtColor(image, code), cv2.cvtColor(image, code), levels)


def test_the_benchmark_jobs_agree_with_numpy_and_scipy(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "bench" / "workloads.py"))["check"]("gpupool")
    assert "merge: error" in capsys.readouterr().out
