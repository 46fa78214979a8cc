"""ndimage's labelling, measurements and distance transform against SciPy."""

import numpy as np
import pytest
import scipy.ndimage

import gpupool as gp
from arrays import Scattered, assert_same, random, scatter

# SciPy warns when it divides by the size of an empty region.
pytestmark = pytest.mark.filterwarnings("ignore:invalid value:RuntimeWarning")


def some_shape(rng, ndim, size=3000):
    return rng.integers(1, 2 * size ** (1 / ndim), ndim).tolist()


def on_host(result):
    """Return nested tuples and lists of arrays as one array."""
    return np.array([on_host(each) for each in result]) if isinstance(result, tuple | list) else gp.asnumpy(result)


@pytest.mark.parametrize("ndim", [1, 2, 3, 5])
def test_label_and_find_objects(ndim, rng):
    for density in (0, 0.1, 0.3, 0.5, 0.6, 0.7, 0.95, 1) * 3:
        host = rng.random(some_shape(rng, ndim)) < density
        half = rng.random([3] * ndim) < 0.3
        for structure in (None, np.ones_like(half), half | np.flip(half)):
            want, count = scipy.ndimage.label(host, structure)
            got = gp.ndimage.label(scatter(rng, host), structure)
            assert got[1] == count
            assert_same(got[0], want)
        gapped = np.where(want % 5 == 2, -1, want)
        for most in (0, 3, count + 2):
            assert gp.ndimage.find_objects(scatter(rng, gapped), most) == scipy.ndimage.find_objects(gapped, most)


def test_label_a_large_array_with_winding_components(rng):
    host = rng.random((700, 900)) < 0.6  # near the density at which one component spans the array
    assert_same(gp.ndimage.label(host)[0], scipy.ndimage.label(host)[0])


def test_label_outputs_and_odd_inputs(rng):
    host = rng.integers(0, 2, (9, 8)) * 0.5
    want, count = scipy.ndimage.label(host)
    out = Scattered(rng, np.zeros(host.shape, "u2"))
    assert gp.ndimage.label(host, output=out.view) == count
    assert out.written().tolist() == want.tolist()
    for odd in (np.zeros((0, 3)), np.array(2), np.array(0)):
        assert_same(gp.ndimage.label(odd, output="i8")[0], scipy.ndimage.label(odd, output="i8")[0])
    assert gp.ndimage.find_objects(np.array(2)) == scipy.ndimage.find_objects(np.array(2))


STATISTICS = ["sum", "sum_labels", "mean", "variance", "standard_deviation", "center_of_mass"]
SELECTIONS = ["minimum", "maximum", "minimum_position", "maximum_position"]


@pytest.mark.parametrize("dtype", ["int16", "float64"])
@pytest.mark.parametrize("regions", [3, 300, 4000])  # the kernel keeps many copies of the totals, a few, or none
def test_measurements(dtype, regions, rng):
    host = (rng.permutation(6000).reshape(20, 6, 50) - 99).astype(dtype)  # no ties
    labels = np.repeat(rng.integers(-1, regions, (20, 6, 25), "i4"), 2, 2)
    present = np.unique(labels)
    listed = rng.integers(-3, regions + 2, regions + 4)  # unsorted, with repeats and with labels that are absent
    for given in ((), (labels,), (labels, int(present[-1])), (labels, listed), (labels[0], np.arange(regions))):
        arguments = [scatter(rng, each) if isinstance(each, np.ndarray) else each for each in (host, *given)]
        for name in STATISTICS + SELECTIONS:
            got, want = getattr(gp.ndimage, name)(*arguments), getattr(scipy.ndimage, name)(host, *given)
            assert isinstance(got, list) == isinstance(want, list)
            assert on_host(got).dtype == np.array(want).dtype
            np.testing.assert_allclose(on_host(got), want, rtol=1e-9, err_msg=name)
        for got, want in zip(gp.ndimage.extrema(*arguments), scipy.ndimage.extrema(host, *given), strict=True):
            assert_same(on_host(got), np.array(want))
    for given in ((), (labels,), (labels, rng.permutation(present))):
        assert_same(gp.ndimage.median(host, *given), np.array(scipy.ndimage.median(host, *given)))


def test_wide_integers_fractional_labels_and_nans(rng):
    host, labels = random(rng, 50, "uint64"), rng.integers(0, 4, 50) / 2
    for name in ("minimum", "maximum"):
        want = [getattr(host[labels == each], name[:3])() for each in (1.5, 0.5)]
        assert_same(getattr(gp.ndimage, name)(host, labels, [1.5, 0.5]), np.array(want))
    holed, labels = np.array([2, np.nan, 1, np.nan, 5, -np.inf]), np.array([1, 1, 1, 2, 3, 3])
    for name in ("sum", "median", *SELECTIONS):
        got, want = (getattr(each, name)(holed, labels, [1, 2, 3]) for each in (gp.ndimage, scipy.ndimage))
        assert_same(on_host(got), np.array(want))


def test_the_variance_of_one_region_rounds_as_in_scipy():
    host = np.arange(40, dtype="f2") / 3
    assert gp.ndimage.variance(host).item() == scipy.ndimage.variance(host)


def test_ties_and_empty_regions_have_the_documented_results():
    host, labels = np.array([4.0, 7, 7, 4]), np.ones(4, "i4")
    assert gp.ndimage.extrema(host, labels, [1, 5])[2:] == ([(0,), (0,)], [(1,), (0,)])
    assert gp.ndimage.median(host, labels, [5, 1]).tolist() == [0, 5.5]
    assert gp.ndimage.variance(host, labels, np.zeros(0, int)).shape == (0,)


def test_histogram_and_labeled_comprehension(rng):
    host, labels = rng.integers(-2, 13, (30, 20)), rng.integers(0, 6, (30, 20), "i4")
    for given in ((None, None), (labels, None), (labels, 2), (labels, [4, 9, 0, 4])):
        got, want = (each.histogram(host, 0, 10, 5, *given) for each in (gp.ndimage, scipy.ndimage))
        assert [each if each is None else each.tolist() for each in got] == [
            each if each is None else each.tolist() for each in want
        ]
        arguments = (host, *given, lambda values, places: (values * places).sum(), np.float32, -1, True)
        got, want = (each.labeled_comprehension(*arguments) for each in (gp.ndimage, scipy.ndimage))
        assert_same(got, np.array(want))


@pytest.mark.parametrize("ignored", [None, 0])
def test_value_indices(ignored, rng):
    host = rng.integers(-3, 9, (5, 6, 7)) * 1000
    got, want = (each.value_indices(host, ignore_value=ignored) for each in (gp.ndimage, scipy.ndimage))
    assert list(got) == list(want)
    for value, indices in want.items():
        assert_same(on_host(got[value]), np.array(indices))
    assert gp.ndimage.value_indices(host, adaptive_index_dtype=True)[1000][0].dtype == np.int8


@pytest.mark.parametrize("ndim", [1, 2, 3, 4])
@pytest.mark.parametrize("zeros", [0, 0.0005, 0.01, 0.5, 1])
def test_distance_transform(ndim, zeros, rng):
    for sampling in (None, 2, rng.integers(1, 4, ndim), rng.uniform(0.3, 3, ndim)):
        host = rng.random(some_shape(rng, ndim, 6000)) >= zeros
        distances, indices = gp.ndimage.distance_transform_edt(scatter(rng, host), sampling, return_indices=True)
        want, nearest = scipy.ndimage.distance_transform_edt(host, sampling, return_indices=True)
        np.testing.assert_allclose(distances.get(), want, rtol=1e-13)
        assert_same(indices, nearest)


@pytest.mark.parametrize("zeros", [0, 3e-4, 0.01])
@pytest.mark.parametrize("shape", [(1500, 11), (11, 1500), (3, 600, 9)])
def test_distance_transform_of_long_lines(shape, zeros, rng):
    host = rng.random(shape) >= zeros
    distances, indices = gp.ndimage.distance_transform_edt(host, return_indices=True)
    want, nearest = scipy.ndimage.distance_transform_edt(host, return_indices=True)
    np.testing.assert_allclose(distances.get(), want, rtol=1e-13)
    assert_same(indices, nearest)


def test_distance_transform_outputs(rng):
    host = rng.random((9, 8)) < 0.9
    want, nearest = scipy.ndimage.distance_transform_edt(host, return_indices=True)
    distances, indices = Scattered(rng, np.zeros_like(want)), Scattered(rng, np.zeros_like(nearest))
    assert gp.ndimage.distance_transform_edt(host, None, True, True, distances.view, indices.view) is None
    assert (distances.written().tolist(), indices.written().tolist()) == (want.tolist(), nearest.tolist())
    assert_same(gp.ndimage.distance_transform_edt(host, float64_distances=False), want.astype("f4"))
    assert gp.ndimage.distance_transform_edt(np.ones((0, 3))).shape == (0, 3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: gp.ndimage.label(a, np.ones(3)), RuntimeError, "equal rank"),
        (lambda a: gp.ndimage.label(a, np.ones((3, 2))), ValueError, "equal to 3"),
        (lambda a: gp.ndimage.label(a, np.tri(3)), ValueError, "symmetric"),
        (lambda a: gp.ndimage.label(a, np.zeros((3, 3)), "i1"), RuntimeError, "int8 cannot hold 200 labels"),
        (lambda a: gp.ndimage.find_objects(a), TypeError, "integer labels"),  # noqa: PLW0108
        (lambda a: gp.ndimage.mean(a, a.T, [1]), ValueError, "broadcast"),
        (lambda a: gp.ndimage.sum(a * 1j, a, [1]), TypeError, "takes real arrays"),
        (lambda a: gp.ndimage.maximum(a, a, 7), ValueError, "zero-size"),
        (lambda a: gp.ndimage.histogram(a, 0, 1, 2, index=[1]), ValueError, "without defined labels"),
        (lambda a: gp.ndimage.distance_transform_edt(a, return_distances=False), RuntimeError, "at least one"),
        (lambda a: gp.ndimage.distance_transform_edt(a, distances=a.T), RuntimeError, "must have the shape"),
        (lambda a: gp.ndimage.distance_transform_edt(a, np.nan), ValueError, "must be finite"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call(gp.ones((10, 20)))
