"""gpupool.scipy.interpolate against SciPy."""

import numpy as np
import pytest
import scipy.interpolate
import scipy.sparse.linalg

import gpupool as gp
from arrays import random, scatter
from gpupool.scipy.interpolate import RegularGridInterpolator, interpn

SPLINES = ["slinear", "cubic", "quintic"]


def some_grid(rng, ndim, least=6):
    return [np.cumsum(rng.uniform(0.5, 1.5, rng.integers(least, 9)))[:: rng.choice([1, -1])] for _ in range(ndim)]


def reference(grid, values, method, **settings):
    """SciPy's default solver is iterative, and stops at about five digits."""
    solver = {"solver": scipy.sparse.linalg.spsolve} if method in SPLINES else {}
    return scipy.interpolate.RegularGridInterpolator(grid, values, method, **settings, **solver)


def assert_close(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    tolerance = 1e-9 if np.finfo(want.dtype).bits == 64 else 1e-4
    np.testing.assert_allclose(got.get(), want, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("method", ["linear", "nearest", "pchip", "cubic_legacy", *SPLINES])
@pytest.mark.parametrize(("ndim", "dtype"), [(1, "float64"), (2, "complex128"), (3, "float64")])
def test_values_on_and_off_the_grid(method, ndim, dtype, rng):
    for trailing, fill_value in (((), None), ((2,), np.nan), ((1, 3), 7)):
        grid = some_grid(rng, ndim)
        values = random(rng, (*map(len, grid), *trailing), "float64" if method == "pchip" else dtype)
        points = rng.uniform(0, 8, (4, 9, ndim))
        points[0, :6] = np.stack([line[:6] for line in grid], 1)
        points[1, 0, -1] = 2 if method in ("pchip", "cubic_legacy") else np.nan
        settings = {"bounds_error": False, "fill_value": fill_value}
        got = RegularGridInterpolator([gp.asarray(line) for line in grid], scatter(rng, values), method, **settings)
        want = reference(grid, values, method, **settings)
        assert_close(got(scatter(rng, points)), want(points))
        assert [line.tolist() for line in got.grid] == [line.tolist() for line in want.grid]
        if method in SPLINES:
            orders = rng.integers(0, 4, ndim)
            assert_close(got(points[2:], nu=orders), want(points[2:], nu=orders))


@pytest.mark.parametrize("method", ["linear", "nearest"])
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_dtypes_short_axes_and_forms_of_points(method, dtype, rng):
    grid, values = ([0, 1, 3], [5.0], [2, 4]), (rng.random((3, 1, 2)) * 99).astype(dtype)
    for points in ([0.5, 5, 3], (rng.uniform(0, 3, (4, 1)), 5, rng.uniform(2, 4, 6)), np.zeros((0, 3))):
        assert_close(interpn(grid, values, points, method), scipy.interpolate.interpn(grid, values, points, method))


def test_another_method_for_one_call_and_splinef2d(rng):
    grid = [np.sort(line) for line in some_grid(rng, 2)]
    values, points = rng.random([len(line) for line in grid]), rng.uniform(1.5, 3, (20, 2))
    want = scipy.interpolate.interpn(grid, values, points, "splinef2d")
    assert_close(interpn(grid, values, points, "splinef2d"), want)
    assert_close(RegularGridInterpolator(grid, values)(points, "cubic"), want)


def test_pchip_takes_the_parts_of_complex_values_separately(rng):
    grid = some_grid(rng, 2)
    values, points = random(rng, [len(line) for line in grid], "complex128"), rng.uniform(1.5, 3, (20, 2))
    real, imag = (reference(grid, part, "pchip")(points) for part in (values.real, values.imag))
    assert_close(interpn(grid, values, points, "pchip"), real + 1j * imag)


def test_scipy_has_ndimage():
    assert gp.scipy.ndimage.label is gp.ndimage.label


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"xi": [[1, 1], [1, 2.5]]}, "out of bounds in dimension 1"),
        ({"xi": [np.nan, 1]}, "out of bounds in dimension 0"),
        ({"xi": [[1, 1, 1]]}, "the grid has dimension 2"),
        ({"method": "sinc"}, "'sinc' is not defined"),
        ({"method": "cubic"}, "needs 4 points"),
        ({"points": ([0, 1, 1], [0, 1, 2])}, "strictly ascending or descending"),
        ({"points": ([0, 1], [0, 1, 2])}, "2 points and 3 values in dimension 0"),
        ({"values": np.ones(3)}, "2 point arrays"),
        ({"fill_value": 1j}, "compatible with float64"),
    ],
)
def test_mistakes(changes, message):
    with pytest.raises(ValueError, match=message):
        interpn(**{"points": ([0, 1, 2], [0, 1, 2]), "values": np.ones((3, 3)), "xi": [1, 1]} | changes)
