"""Sizes at which the GPU's kernels take their other paths: lines in parts, vector loads, tiles, radix passes."""

import numpy as np
import pytest
from twins import ORDERED

import gpupool as gp
from arrays import DTYPES, assert_near, assert_same, random, scatter, wide

SHAPES = [(300_000,), (262_144,), (3, 70_001), (70_001, 3), (400, 512), (33, 17, 130), (20_000, 16), (2, 9000, 5)]


def views(rng, values):
    yield gp.asarray(values)
    yield gp.asarray(np.asfortranarray(values))
    yield scatter(rng, values)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "float16", "float32", "float64", "complex128"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_reductions_and_scans(shape, dtype, rng):
    values = random(rng, shape, dtype)
    if values.dtype.kind in "fc":
        values = (values / 64 + 1 / 32).astype(dtype)  # so that no total cancels, or passes float16's range
    for a in views(rng, values):
        for axis in (None, *range(len(shape))):
            for name in ("max", "argmax", "argmin"):
                assert_same(getattr(a, name)(axis), np.asarray(getattr(values, name)(axis)))
            for name in ("sum", "cumsum"):
                if values.dtype.kind in "fc":
                    reference = getattr(values.astype(np.result_type(dtype, np.longdouble)), name)(axis)
                    assert_near(getattr(a, name)(axis), reference.astype(wide(values).dtype), dtype)
                else:
                    assert_same(getattr(a, name)(axis), np.asarray(getattr(values, name)(axis)))


def test_several_axes_apart(rng):
    values = random(rng, (6, 5, 40, 7, 30), "i4")
    for a in views(rng, values):
        for axes in [(0, 2), (0, 2, 4), (1, 3), (0, 3, 4), (2,)]:
            assert_same(a.sum(axes), values.sum(axes))


def test_a_long_sum_stays_accurate_and_repeats_to_the_last_bit(rng):
    a = gp.full(2**25, 0.1, "f4")
    assert float(a.sum()) == pytest.approx(2**25 * float(np.float32(0.1)), rel=2e-6)
    assert float(gp.ones(60_000, "f2").sum()) == 60_000
    assert float(gp.ones(2**20, "f2").mean()) == 1
    b = gp.asarray(random(rng, 2**20, "f4"))
    assert len({(b.sum().item(), b.cumsum()[-1].item()) for _ in range(5)}) == 1


def test_the_first_nan_or_extreme_is_found():
    a = gp.zeros(500_000, "f4")
    a[[400_000, 123_456]] = 7
    assert (int(a.argmax()), int(a.argmin())) == (123_456, 0)
    a[[499_999, 300_001]] = np.nan
    assert int(a.argmax()) == int(a.argmin()) == 300_001
    assert np.isnan(float(a.max()))


@pytest.mark.parametrize("dtype", ORDERED)
@pytest.mark.parametrize("shape", [(1,), (700, 3), (5, 2048), (3, 2049), (2, 6144), (200_003,)], ids=str)
def test_sorting_is_stable(shape, dtype, rng):
    values = random(rng, shape, dtype)
    values.flat[::3] = values.flat[0]
    if values.dtype.kind == "f":
        values.flat[1::7] = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]
    a, order = gp.asarray(values), np.argsort(values, kind="stable")
    assert_same(gp.argsort(a), order)
    assert gp.sort(a).tobytes() == np.take_along_axis(values, order, -1).tobytes()
    assert_same(
        gp.argsort(a, descending=True), np.argsort(-values if values.dtype.kind == "f" else ~values, kind="stable")
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_transposing_copies(dtype, rng):
    for shape, axes in [((301, 257), (1, 0)), ((3, 130, 2, 97), (2, 3, 0, 1)), ((64, 32, 33), (2, 1, 0))]:
        values = random(rng, shape, dtype)
        a = gp.asarray(values)
        assert_same(a.transpose(axes).copy(), values.transpose(axes))
        assert_same(a[::-1].transpose(axes).astype("c16", order="C"), values[::-1].transpose(axes).astype("c16"))


@pytest.mark.parametrize("shape", [(70_001,), (257, 256), (3, 7, 4099), (5, 1000, 2, 9), (2, 3, 50, 31, 8)], ids=str)
def test_strided_elementwise_work_and_indexing(shape, rng):
    x, y = random(rng, shape, "i4"), random(rng, shape[-1], "i2")
    assert_same(scatter(rng, x) + gp.asarray(y), x + y)
    order = rng.permutation(shape[0])
    a = scatter(rng, x)
    a[order] = a[order[::-1]]
    x[order] = x[order[::-1]]
    assert_same(a, x)


def test_masks_sets_and_counts(rng):
    values = rng.integers(0, 5000, (700, 600))
    a = gp.asarray(values)
    assert_same(a[a % 3 == 0], values[values % 3 == 0])
    assert_same(gp.bincount(a.ravel()), np.bincount(values.ravel()))
    assert_same(gp.unique(a, return_counts=True)[1], np.unique(values, return_counts=True)[1])
    assert_same(gp.histogram(a, 37)[0], np.histogram(values, 37)[0])
    assert_same(a @ a.T, values @ values.T)


def test_integers_compare_exactly_whatever_their_dtypes():
    signed, unsigned = np.array([-1, 2**63 - 1, 2**63 - 1, 5]), np.array([2**64 - 1, 2**63, 2**63 - 1, 4], "u8")
    for name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"):
        for x, y in [
            (signed, unsigned),
            (unsigned, signed),
            (signed, 2**63),
            (-1, unsigned),
            (unsigned, np.int64(2**63 - 1)),
        ]:
            assert_same(getattr(gp, name)(x, y), getattr(np, name)(x, y))
    assert gp.isin(signed, unsigned).tolist() == [False, True, True, False]


@pytest.mark.parametrize("size", [20_480, 100_003])
def test_many_values_in_few_bins(rng, size):
    values, weights = rng.integers(0, 5, size), rng.integers(-9, 9, size).astype(float)
    assert_same(gp.bincount(gp.asarray(values)), np.bincount(values))
    assert_same(gp.bincount(gp.asarray(values)[::-1], gp.asarray(weights)), np.bincount(values[::-1], weights))
    wanted = np.histogram(values, 3, weights=weights * 1j)[0]
    assert_same(gp.histogram(gp.asarray(values), 3, weights=gp.asarray(weights * 1j))[0], wanted)


@pytest.mark.gpu
def test_a_large_stack_is_factorised_in_batches(rng):
    """In one batch its workspace would be 7.7 GiB. `scripts/test small-gpu` runs this with 6 GiB free."""
    stack = rng.standard_normal((4096, 54, 108)).view(np.complex128)
    stack += stack.conj().swapaxes(1, 2)
    values, vectors = (each.get() for each in gp.linalg.eigh(gp.asarray(stack)))
    np.testing.assert_allclose(values, np.linalg.eigvalsh(stack), atol=1e-10)
    np.testing.assert_allclose(stack @ vectors, vectors * values[:, None], atol=1e-10)
