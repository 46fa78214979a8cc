"""Random arrays and views, and comparison with a reference."""

import numpy as np

import gpupool as gp

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
BLAS_DTYPES = ["float32", "float64", "complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, "float16", *BLAS_DTYPES]


def random(rng, shape, dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        return np.asarray(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
    values = rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if dtype.kind == "c" else 0)
    return np.asarray(values).astype(dtype)


def wide(values):
    return values.astype(np.result_type(values.dtype, np.float64))


class Scattered:
    """`values` as a permuted, stepped and perhaps reversed view of a larger array, on the device and in NumPy."""

    def __init__(self, rng, values):
        order = rng.permutation(values.ndim)
        steps = rng.choice([1, 1, 2, -1, -2], values.ndim)
        shape = [values.shape[axis] * abs(step) + 2 for axis, step in zip(order, steps, strict=True)]
        key = (..., *(slice(1, -1, step) if step > 0 else slice(-2, 0, step) for step in map(int, steps)))
        back = tuple(map(int, np.argsort(order)))
        self.host_base = random(rng, shape, values.dtype)
        self.host = self.host_base[key].transpose(back)
        self.host[...] = values
        self.base = gp.asarray(self.host_base)
        self.view = self.base[key].transpose(back)

    def written(self):
        """Return the view's values, having checked that nothing around it has changed."""
        values = self.view.get()
        self.host[...] = values
        np.testing.assert_array_equal(self.base.get(), self.host_base)
        return values


def scatter(rng, values):
    return Scattered(rng, values).view


def assert_same(got, want):
    got = gp.asnumpy(got)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_array_equal(got, want)


def assert_near(got, reference, dtype, epsilons=16, scale=None):
    """Compare in the 2-norm with a double-precision reference. Where terms may cancel, `scale` has their sizes."""
    got = gp.asnumpy(got)
    assert (got.dtype, got.shape) == (np.dtype(dtype), np.shape(reference))
    error = np.linalg.norm((wide(got) - reference).ravel())
    assert error <= epsilons * np.finfo(dtype).eps * np.linalg.norm(np.ravel(reference if scale is None else scale))


def bits_of(a):
    """All NaNs count as one."""
    parts = np.stack([a.real, a.imag]) if a.dtype.kind == "c" else a
    return a.dtype, a.shape, (np.where(np.isnan(parts), np.nan, parts) if parts.dtype.kind == "f" else a).tobytes()
