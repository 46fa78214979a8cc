"""Calls a function of gpupool.scipy and SciPy's of the same name, and compares their results."""

import operator

import numpy as np

import gpupool as gp
from arrays import scatter


def assert_alike(got, want, tolerance):
    """Errors are measured against the largest element."""
    if isinstance(want, tuple | list) and isinstance(got, tuple):
        assert len(got) == len(want)
        for pair in zip(got, want, strict=True):
            assert_alike(*pair, tolerance)
        return
    got, want = gp.asnumpy(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind in "fc":
        limit = max(tolerance, 500 * np.finfo(want.dtype).eps) * abs(want).max(initial=0)
        np.testing.assert_allclose(got, want, 0, limit)
    else:
        np.testing.assert_array_equal(got, want)


def comparer(ours, theirs, rng):
    """Return a function that compares one call. Its NumPy arguments reach gpupool as strided views."""

    def on_device(value):
        return scatter(rng, value) if isinstance(value, np.ndarray) else value

    def compare(name, *args, tolerance=1e-11, **options):
        find = operator.attrgetter(name)
        given = [on_device(arg) for arg in args]
        got = find(ours)(*given, **{key: on_device(value) for key, value in options.items()})
        assert_alike(got, find(theirs)(*args, **options), tolerance)
        for arg, before in zip(given, args, strict=True):
            if isinstance(arg, gp.ndarray):
                np.testing.assert_array_equal(arg.get(), before)

    return compare
