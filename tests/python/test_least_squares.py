"""Which singular values of a single-precision matrix lstsq counts as zero."""

import numpy as np
import pytest

from arrays import assert_near, random, wide
from gpupool import linalg as la


@pytest.mark.parametrize("rcond", [None, -1])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_it_does_not_invert_rounding_errors(dtype, rcond, rng):
    for rows, columns, rank in [(40, 3, 2), (5, 5, 1), (60, 60, 30), (8, 50, 4), (2000, 6, 5)]:
        exact = wide(random(rng, (rows, rank), dtype)) @ wide(random(rng, (rank, columns), dtype))
        b = random(rng, (rows,), dtype)
        x, _, found, _ = la.lstsq(exact.astype(dtype), b, rcond)
        assert found == rank
        assert_near(x, np.linalg.lstsq(exact, wide(b), 1e-10)[0], dtype, 1024)


def test_it_keeps_columns_of_very_different_sizes():
    a = np.vander(np.linspace(0, 1e4, 5000), 3).astype(np.float32)
    b = (a @ [1e-8, 1e-4, 1]).astype(np.float32)
    x, _, rank, values = la.lstsq(a, b)
    assert values[-1] < values[0] * np.finfo(np.float32).eps
    assert rank == 3
    np.testing.assert_allclose(x.get(), [1e-8, 1e-4, 1], rtol=1e-5)


def test_it_obeys_a_given_tolerance(rng):
    a = (rng.standard_normal((40, 2)) @ rng.standard_normal((2, 3))).astype(np.float32)
    assert la.lstsq(a, a[:, 0], 1e-12)[2] == 3
