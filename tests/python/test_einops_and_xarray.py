"""Libraries that take CuPy's arrays take gpupool's."""

import einops
import pytest
import xarray as xr

import gpupool as gp
from arrays import assert_same, random


def test_einops(rng):
    def pooled(x):
        return einops.reduce(einops.repeat(x, "h w -> h w c", c=2), "(h a) w c -> c (w h)", "max", a=2)

    host = random(rng, (4, 3), "f4")
    assert_same(pooled(gp.asarray(host)), pooled(host))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x - x.mean("t")) / x.std("t"),
        lambda x: x.where(x > 0).sum("t"),
        lambda x: xr.concat([x, x.isel(t=[2, 0])], "t").T,
        lambda x: x.groupby(xr.DataArray([0, 1, 0, 1], dims="t", name="odd")).max(),
        lambda x: x.shift(t=1).fillna(0).cumsum("t"),
        lambda x: xr.dot(x, x, dim="t"),
    ],
)
def test_xarray(function, rng):
    host = random(rng, (4, 3), "f8")
    result = function(xr.DataArray(gp.asarray(host), dims=("t", "x")))
    assert isinstance(result.data, gp.ndarray)
    xr.testing.assert_allclose(result.as_numpy(), function(xr.DataArray(host, dims=("t", "x"))))
