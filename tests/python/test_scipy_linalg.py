import numpy as np
import pytest
import scipy.linalg

import gpupool as gp
from arrays import BLAS_DTYPES, random
from gpupool.scipy import linalg
from like_scipy import assert_alike, comparer


@pytest.fixture
def compare(rng):
    return comparer(linalg, scipy.linalg, rng)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
@pytest.mark.parametrize("shape", [(1, 1), (6, 6), (7, 4), (4, 7), (30, 3), (2, 5, 5), (2, 3, 5), (2, 20, 2)], ids=str)
def test_lu(shape, dtype, compare, rng):
    a = random(rng, shape, dtype)
    compare("lu_factor", a)
    compare("lu", a)
    compare("lu", a, permute_l=True)
    if shape != (1, 1):  # there SciPy's indices are int64
        compare("lu", a, p_indices=True)


@pytest.mark.parametrize("shape", [(6, 6), (4, 7), (30, 3)], ids=str)
def test_lu_of_complex_matrices(shape, rng):
    a = random(rng, shape, "c16")
    p, lower, upper = linalg.lu(a)
    assert_alike(p @ lower @ upper, a, 1e-13)
    assert_alike((lower, upper), (np.tril(lower.get()), np.triu(upper.get())), 0)


def dominant(rng, shape, dtype):
    return (random(rng, shape, dtype) / shape[-1] + np.eye(shape[-1])).astype(dtype)


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_solving(dtype, compare, rng):
    for a_shape, b_shape in [((5, 5), 5), ((300, 300), (300, 2)), ((3, 3), (3, 301)), ((2, 4, 4), (3, 1, 4, 2))]:
        a, b = dominant(rng, a_shape, dtype), random(rng, b_shape, dtype)
        for trans in range(3):
            for lower in (False, True):
                compare("solve_triangular", a, b, trans, lower, unit_diagonal=bool(rng.integers(2)))
            shuffled = a[..., rng.permutation(a.shape[-1]), :]
            want = scipy.linalg.lu_solve(scipy.linalg.lu_factor(shuffled), b, trans)
            assert_alike(linalg.lu_solve(linalg.lu_factor(shuffled), b, trans), want, 1e-12)


def test_a_stack_of_vectors(rng):
    a, b = np.triu(dominant(rng, (4, 4, 4), "f8")), random(rng, (4, 4), "f8")
    assert_alike(linalg.solve_triangular(a, b), np.linalg.solve(a, b[..., None])[..., 0], 1e-12)


def test_the_other_triangle_is_not_used(rng):
    a, b = np.tril(dominant(rng, (200, 200), "f8")), random(rng, 200, "f8")
    spoiled = np.where(np.tri(200, dtype=bool), a, np.nan)
    assert_alike(linalg.solve_triangular(spoiled, b, lower=True), np.linalg.solve(a, b), 1e-12)


@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_expm(dtype, compare, rng):
    stack = random(rng, (4, 6, 6), dtype) * np.array([0, 1e-3, 1, 9], "f4")[:, None, None]
    for a in (stack, *stack, stack[2, :1, :1]):
        compare("expm", a)


def test_expm_of_a_matrix_whose_norm_overstates_its_size(compare):
    got = linalg.expm([[1, 1e12], [0, -1]]).get()
    np.testing.assert_allclose(got, [[np.e, 1e12 * np.sinh(1)], [0, 1 / np.e]], 1e-13)


@pytest.mark.parametrize("dtype", ["f4", "c16", "i2"])
def test_matrices_made_from_vectors(dtype, compare, rng):
    for n in (2, 3, 6, 7):
        c, r, stack = (random(rng, shape, dtype) for shape in (n, 4, (2, n)))
        for name in ("toeplitz", "circulant", "companion", "fiedler", "fiedler_companion"):
            compare(name, c)
            compare(name, stack)
        compare("hankel", c)
        compare("hankel", c, r)
        compare("toeplitz", c, r)
        compare("leslie", c, stack[0, 1:])
        compare("block_diag", c, stack, r[:0])
        compare("khatri_rao", stack, np.outer(r, c))
        for mode in ("full", "same", "valid"):
            compare("convolution_matrix", c, 4, mode)


def test_matrices_of_a_size(compare, rng):
    for n in (1, 2, 8):
        for name in ("hadamard", "helmert", "hilbert", "dft"):
            compare(name, n)
        compare("helmert", n, True)
        compare("dft", n, "sqrtn")
        compare("bandwidth", np.triu(np.tril(random(rng, (n, n), "f4"), 3), -2))


def test_mistakes():
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        linalg.solve_triangular(gp.zeros((2, 2)), gp.ones(2))
    with pytest.raises(ValueError, match="incompatible"):
        linalg.solve_triangular(gp.eye(2), gp.ones(3))
    with pytest.raises(ValueError, match="infs or NaNs"):
        linalg.lu_factor(gp.full((2, 2), np.nan))
    with pytest.warns(linalg.LinAlgWarning, match="Singular"):
        linalg.lu_factor(gp.ones((2, 2)))
    with pytest.raises(np.linalg.LinAlgError, match="square"):
        linalg.expm(gp.ones((2, 3)))
