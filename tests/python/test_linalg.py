import numpy as np
import pytest

import gpupool as gp
from arrays import BLAS_DTYPES, assert_near, assert_same, random, scatter, wide

la = gp.linalg
# Real matrices of up to 16, 46 or 65 rows, depending on the function, go to gpupool's own kernels. On a GPU, the others
# go to a library's routines for one matrix or for a batch.
SQUARES = [
    (1, 1),
    (5, 5),
    (46, 46),
    (65, 65),
    (70, 70),
    (2, 3, 4, 4),
    (2, 16, 16),
    (2, 32, 32),
    (3, 40, 40),
    (2, 66, 66),
]
RECTANGLES = [(1, 1), (6, 4), (4, 6), (70, 33), (300, 2), (2, 3, 5, 3), (3, 4, 4), (2, 20, 40)]
RECTANGLES += [(2, 600, 3), (2, 16, 16), (2, 32, 32)]
pytestmark = pytest.mark.parametrize("dtype", BLAS_DTYPES)


def adjoint(a):
    return np.conj(a).mT


def regular(rng, shape, dtype):
    """Return well-conditioned matrices that need pivoting."""
    n = shape[-1]
    return (random(rng, shape, dtype) / (2 * np.sqrt(n)) + 2 * np.eye(n)[rng.permutation(n)]).astype(dtype)


def assert_orthonormal(columns):
    gram = adjoint(wide(columns)) @ wide(columns)
    assert_near(gram.astype(columns.dtype), np.broadcast_to(np.eye(gram.shape[-1]), gram.shape), columns.dtype, 64)


@pytest.mark.parametrize("shape", SQUARES, ids=str)
def test_solve_inverse_and_determinants(shape, dtype, rng):
    a = regular(rng, shape, dtype)
    on_device = scatter(rng, a)
    for b in (random(rng, shape[-1], dtype), random(rng, (shape[-1], 3), dtype), random(rng, (*shape[:-1], 2), dtype)):
        assert_near(la.solve(on_device, b), np.linalg.solve(wide(a), wide(b)), dtype)
    assert_near(la.inv(on_device), np.linalg.inv(wide(a)), dtype)
    assert_near(la.matrix_power(on_device, -2), np.linalg.matrix_power(wide(a), -2), dtype, 32)
    assert_near(la.det(on_device), np.linalg.det(wide(a)), dtype, 256)
    for got, want, kind in zip(la.slogdet(on_device), np.linalg.slogdet(wide(a)), (dtype, a.real.dtype), strict=True):
        assert_near(got, want, kind, 256)
    for p in (None, 1):
        assert_near(la.cond(on_device, p), np.linalg.cond(wide(a), p).real, a.real.dtype, 256)
    assert_same(on_device, a)


@pytest.mark.parametrize("shape", SQUARES, ids=str)
@pytest.mark.parametrize("upper", [False, True])
def test_hermitian_matrices_are_read_from_one_triangle(shape, upper, dtype, rng):
    root = wide(regular(rng, shape, dtype))
    a = (root @ adjoint(root)).astype(dtype)
    a = (a + adjoint(a)) / 2
    half = scatter(rng, np.where((np.triu if upper else np.tril)(np.ones(shape, bool)), a, np.nan))
    assert_near(la.cholesky(half, upper=upper), np.linalg.cholesky(wide(a), upper=upper), dtype)
    values, vectors = (each.get() for each in la.eigh(half, "U" if upper else "L"))
    assert_near(values, np.linalg.eigvalsh(wide(a)), a.real.dtype, 64)
    assert_near(la.eigvalsh(half, "U" if upper else "L"), np.linalg.eigvalsh(wide(a)), a.real.dtype, 64)
    assert_near(vectors * values[..., None, :], wide(a) @ vectors, dtype, 64)
    assert_orthonormal(vectors)


@pytest.mark.parametrize("shape", RECTANGLES, ids=str)
@pytest.mark.parametrize("complete", [False, True])
def test_qr_and_svd(shape, complete, dtype, rng):
    a = random(rng, shape, dtype)
    mode, k = "complete" if complete else "reduced", min(shape[-2:])
    q, r = (each.get() for each in la.qr(scatter(rng, a), mode))
    assert [q.shape, r.shape] == [each.shape for each in np.linalg.qr(a, mode)]
    assert_near(q @ r, wide(a), dtype)
    assert_same(r, np.triu(r))
    assert_orthonormal(q)

    u, s, vh = (each.get() for each in la.svd(scatter(rng, a), complete))
    assert [u.shape, s.shape, vh.shape] == [each.shape for each in np.linalg.svd(a, complete)]
    assert_near(u[..., :k] * s[..., None, :] @ vh[..., :k, :], wide(a), dtype, 128)
    assert_near(la.svdvals(a), np.linalg.svdvals(wide(a)), s.dtype, 64)
    assert_orthonormal(u)
    assert_orthonormal(adjoint(vh))


@pytest.mark.parametrize("shape", SQUARES, ids=str)
def test_eig(shape, dtype, rng):
    a, complex_dtype = random(rng, shape, dtype), np.promote_types(dtype, "c8")
    values, vectors = (each.get() for each in la.eig(scatter(rng, a)))
    assert_near(vectors * values[..., None, :], wide(a) @ vectors, complex_dtype, 128)
    assert_near(np.linalg.norm(vectors, axis=-2), np.ones(shape[:-1]), a.real.dtype)
    assert_near(gp.sort(abs(la.eigvals(a))), np.sort(abs(np.linalg.eigvals(wide(a)))), a.real.dtype, 1024)


def test_rank_pseudo_inverse_and_least_squares(dtype, rng):
    a = (rng.integers(-3, 4, (2, 7, 2)) @ rng.integers(-3, 4, (2, 2, 5))).astype(dtype)
    assert_same(la.matrix_rank(a), np.linalg.matrix_rank(a))
    assert_near(la.pinv(a, 1e-4), np.linalg.pinv(wide(a), 1e-4), dtype, 256)
    tall, b = random(rng, (30, 4), dtype), random(rng, (30, 2), dtype)
    (x, residuals, rank, _), want = la.lstsq(tall, b), np.linalg.lstsq(wide(tall), wide(b))
    assert_near(x, want[0], dtype, 64)
    assert_near(residuals, want[1], tall.real.dtype, 64)
    assert rank == 4


@pytest.mark.parametrize("shape", [(3, 3), (500, 7, 4), (2, 3, 9), (80, 60)], ids=str)
def test_qr_has_numpys_signs(shape, dtype, rng):
    a = random(rng, shape, dtype).real
    for got, want in zip(la.qr(a), np.linalg.qr(wide(a)), strict=True):
        assert_near(got, want, a.dtype, 256)
    for got, want in zip(la.qr(np.triu(a)), np.linalg.qr(np.triu(a)), strict=True):
        assert_near(got, want, a.dtype)


@pytest.mark.parametrize("side", [3, 70])
def test_a_nan_or_a_failure_belongs_to_its_own_matrix_of_the_stack(side, dtype, rng):
    root = regular(rng, (5, side, side), dtype)
    a = root @ adjoint(root)
    a[1, 2, 1] = np.nan
    inverses, factors = la.inv(a).get(), la.cholesky(a).get()
    assert np.isnan(inverses[1]).all()
    assert_near(inverses[::2], np.linalg.inv(wide(a[::2])), dtype, 64)
    assert_near(factors[1, :2, :2], np.linalg.cholesky(wide(a[1, :2, :2])), dtype)
    assert np.isnan(factors[1, 2, 1:3]).all()
    a[3:, -1] = 0
    with pytest.raises(la.LinAlgError, match="matrix 3 of the stack is singular"):
        la.solve(a, a[0])
    with pytest.raises(la.LinAlgError, match="matrix 3 of the stack is not positive definite"):
        la.cholesky(a)


def test_elements_whose_squares_do_not_fit(dtype, rng):
    a = random(rng, (4, 4), dtype)
    for scale in (2.0 ** (np.finfo(dtype).maxexp * 5 // 8), 2.0 ** (np.finfo(dtype).minexp * 5 // 8)):
        assert_near(gp.matmul(*la.qr(a * scale)) / scale, wide(a), dtype)
        assert_near(la.svdvals(a * scale) / scale, np.linalg.svdvals(wide(a)), a.real.dtype, 64)


def test_a_subnormal_column_of_a_small_real_matrix_leaves_the_vectors_orthonormal(dtype, rng):
    a = random(rng, (20, 4, 3), dtype).real
    a[..., 2] *= 64 * np.finfo(dtype).smallest_subnormal
    assert_orthonormal(la.qr(a).Q.get())
    assert_orthonormal(la.svd(a).U.get())


def hard_matrices(rng, side, dtype):
    """Return a stack of symmetric matrices whose values are zero, repeated, close together or far apart."""
    turn = np.linalg.qr(rng.standard_normal((side, side)))[0]
    places = np.arange(side)
    spectra = [places == 0, places % 2, (-1.0) ** places, 1 + 1e-9 * places, 0.1**places, 0 * places]
    without_last_row = np.pad(np.ones((side - 1, side - 1)) + np.eye(side - 1), (0, 1))
    plain = [np.ones((side, side)), np.eye(side)[::-1], np.diag(10.0 ** -(places % 30)), without_last_row]
    a = np.stack([(turn * spectrum) @ turn.T for spectrum in spectra] + plain).astype(dtype)
    return (a + a.mT) / 2


@pytest.mark.parametrize("side", [2, 3, 8, 15, 31])
def test_stacks_with_repeated_and_vanishing_values(side, dtype, rng):
    stack = hard_matrices(rng, side, dtype)
    for a, values, vectors in zip(stack, *(each.get() for each in la.eigh(stack)), strict=True):
        assert_near(values, np.linalg.eigvalsh(wide(a)), values.dtype, 256)
        assert_near(vectors * values @ adjoint(vectors), wide(a), dtype, 256)
        assert_orthonormal(vectors)
    for matrices in (stack, stack[..., 1:], stack[:, 1:]):
        for a, u, s, vh in zip(matrices, *(each.get() for each in la.svd(matrices)), strict=True):
            assert_near(s, np.linalg.svdvals(wide(a)), s.dtype, 256)
            assert_near(u[:, : len(s)] * s @ vh[: len(s)], wide(a), dtype, 256)
            assert_orthonormal(u)
            assert_orthonormal(vh)


def test_a_small_real_matrix_has_the_same_bits_in_any_stack(dtype, rng):
    stack = hard_matrices(rng, 5, dtype).real
    for function in (la.svd, la.eigh):
        for together, alone in zip(function(stack), function(stack[4:5]), strict=True):
            assert_same(together[4], alone[0].get())


def test_tiny_singular_values_keep_their_relative_accuracy(dtype):
    values = np.finfo(dtype).smallest_normal ** np.array([0, 0.25, 0.75], np.finfo(dtype).dtype)
    assert_same(la.svdvals(np.diag(values)[::-1]), values)


def test_a_stack_longer_than_one_batch(dtype, rng):
    a = regular(rng, (17_000, 2, 2), dtype)
    assert_near(la.inv(a), np.linalg.inv(wide(a)), dtype)
    assert_near(la.eigvalsh(a), np.linalg.eigvalsh(wide(a)), a.real.dtype)
    a[16_500] = 1
    with pytest.raises(la.LinAlgError, match="matrix 16500 of the stack is singular"):
        la.inv(a)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0), (3, 0), (0, 3)], ids=str)
def test_empty_matrices(shape, dtype):
    a = np.zeros(shape, dtype)
    calls = [("qr", "complete"), ("svd", True), ("svd", False), ("pinv",)]
    for name, *more in calls + [("inv",), ("det",), ("cholesky",), ("eigh",)] * (shape[-1] == shape[-2]):
        got, want = (getattr(module, name)(a, *more) for module in (la, np.linalg))
        for pair in zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]:
            assert_same(pair[0], np.asarray(pair[1]))


def test_a_matrix_that_does_not_suit_raises_at_the_call(dtype):
    ones, spoiled = gp.ones((3, 3), dtype), gp.full((3, 3), np.nan, dtype)
    for call, message in [
        (lambda: la.solve(ones, ones), "the matrix is singular"),
        (lambda: la.cholesky(-ones), "not positive definite"),
        (
            lambda: la.cholesky(gp.stack([gp.eye(3, dtype=dtype), -ones])),
            "matrix 1 of the stack is not positive definite",
        ),
        (lambda: la.inv(ones[:2]), "2 by 3 is not square"),
        (lambda: la.det(ones[0]), "at least two-dimensional"),
        (lambda: la.svd(spoiled), "infinities or NaNs"),
        (lambda: la.eigh(spoiled), "infinities or NaNs"),
        (lambda: la.svdvals(gp.stack([ones, ones * np.inf])), "infinities or NaNs"),
        (lambda: la.eigh(gp.stack([spoiled, ones])), "infinities or NaNs"),
        (lambda: la.eigvalsh(ones[:2]), "2 by 3 is not square"),
        (lambda: la.eig(spoiled), "infinities or NaNs"),
    ]:
        with pytest.raises(np.linalg.LinAlgError, match=message):
            call()
    gp.synchronize()  # nothing is left to report
    assert la.det(ones) == 0
    assert_same(la.inv(gp.eye(2, dtype="i4")), np.eye(2))
