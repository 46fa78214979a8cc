"""gpupool.scipy's transforms against SciPy's, and CuPy's plans."""

import subprocess
import sys
import threading

import numpy as np
import pytest
import scipy.fft
import scipy.fftpack

import gpupool as gp
from arrays import assert_near, assert_same, random, scatter, wide
from gpupool.cuda import cufft
from gpupool.scipy import fft, fftpack, sparse

NORMS = [None, "backward", "ortho", "forward"]


def check(name, values, on_device, ours=fft, theirs=scipy.fft, **options):
    want = getattr(theirs, name)(wide(values), **options)
    dtype = getattr(theirs, name)(values, **options).dtype
    assert_near(getattr(ours, name)(on_device, **options), want, dtype, 32, scale=abs(want) + abs(wide(values)).mean())
    assert_same(on_device, values)


@pytest.mark.parametrize("kind", [1, 2, 3, 4])
@pytest.mark.parametrize("name", ["dct", "idct", "dst", "idst"])
def test_cosine_and_sine_transforms(name, kind, rng):
    for n in (2, 3, 4, 5, 64, 97) if kind == 1 else (1, 2, 3, 4, 5, 64, 97):
        values = random(rng, n, "f8")
        check(name, values, gp.asarray(values), type=kind)
    for dtype in ["f4", "f8", "c8", "c16", "f2", "i2"] * 2:
        values = random(rng, rng.integers(2, 8, rng.integers(1, 4)), dtype)
        axes = [int(axis) for axis in rng.permutation(values.ndim)[: rng.integers(1, values.ndim + 1)]]
        s = [int(n) for n in rng.integers(2, 9, len(axes))] if rng.random() < 0.5 else None
        options = {"type": kind, "norm": NORMS[rng.integers(4)]}
        if values.dtype.kind != "c":  # SciPy ignores this argument for complex input
            options["orthogonalize"] = [None, False, True][rng.integers(3)]
        check(name + "n", values, scatter(rng, values), s=s, axes=axes, **options)
        check(name, values, scatter(rng, values), n=s and s[0], axis=axes[0], **options)


@pytest.mark.parametrize("name", ["hfft", "ihfft"])
def test_hermitian_transforms(name, rng):
    for norm in NORMS:
        values = random(rng, (3, 6, 5), "c8" if name == "hfft" else "f4")
        check(name + "2", values, scatter(rng, values), norm=norm)
        check(name + "n", values, scatter(rng, values), s=(4, 7), axes=(2, 0), norm=norm)


def test_fftpack(rng):
    for n in (None, 1, 4, 7, 12):
        values = random(rng, (5, 6), "f4")
        for name in ("fft", "ifft", "rfft", "irfft"):
            for axis in (0, -1):
                check(name, values, scatter(rng, values), fftpack, scipy.fftpack, n=n, axis=axis)
        for name in ("fft2", "ifft2", "fftn", "ifftn"):
            check(name, values, scatter(rng, values), fftpack, scipy.fftpack, shape=n and (n, 3))


def test_column_major_input_gives_column_major_output(rng):
    values = random(rng, (3, 4, 5), "c16")
    for s, axes in [(None, (0, 1, 2)), ((2, 7), (-1, 0)), ((6, 2), (1, 2))]:
        got = gp.fft.ifftn(gp.asarray(values).copy("F"), s, None if axes[-1] == 2 else axes)
        assert got.flags.f_contiguous
        assert_near(got, np.fft.ifftn(values, s, axes), "c16")


def test_overwrite_x_transforms_in_place(rng):
    values = random(rng, (4, 6), "c16")
    x = gp.asarray(values)
    assert fft.ifft2(x, overwrite_x=True) is x
    assert_near(x, np.fft.ifft2(values), "c16")


def test_fast_lengths():
    fast = sorted(2**a * 3**b * 5**c * 7**d for a in range(11) for b in range(7) for c in range(5) for d in range(4))
    for n in range(1, 1000):
        assert fft.next_fast_len(n) == next(each for each in fast if each >= n)
        assert fft.prev_fast_len(n) == next(each for each in fast[::-1] if each <= n)


@pytest.mark.parametrize("axes", [(2,), (1, 2), (0, 1), (0, 1, 2)], ids=str)
@pytest.mark.parametrize(("name", "value_type"), [("fftn", "C2C"), ("rfftn", "R2C"), ("irfftn", "C2R")])
def test_a_plan_as_an_argument_in_a_block_and_on_its_own(name, value_type, axes, rng):
    values = random(rng, (3, 4, 6), "f4" if value_type == "R2C" else "c8")
    want = getattr(np.fft, name)(wide(values), axes=axes, norm="forward" if value_type == "C2R" else None)
    dtype, norm = ("f4", "forward") if value_type == "C2R" else ("c8", None)
    for order in "CF" if value_type == "C2C" and len(axes) > 1 else "C":
        x = gp.asarray(values).copy(order)
        plan = fft.get_fft_plan(x, axes=axes, value_type=value_type)
        assert_near(getattr(fft, name)(x, axes=axes, norm=norm, plan=plan), want, dtype)
        with plan:
            assert cufft.get_current_plan() is plan
            assert_near(getattr(gp.fft, name)(x, axes=axes, norm=norm), want, dtype)
        assert cufft.get_current_plan() is None
        out = plan.get_output_array(x, order)
        plan.fft(x, out, cufft.CUFFT_FORWARD)
        assert_near(out, want, dtype)


def test_mistakes_with_plans():
    x = gp.ones((4, 6), "c8")
    plan = fft.get_fft_plan(x)
    for wrong in (x[:2], x.astype("c16")):
        with pytest.raises(ValueError, match="does not match"):
            fft.fft2(wrong, plan=plan)
    with plan, pytest.raises(RuntimeError, match="cannot also take plan="):
        fft.fft2(x, plan=plan)
    with pytest.raises(ValueError, match="needs an output of 24 elements, not 12"):
        plan.fft(x, x[:2], cufft.CUFFT_INVERSE)
    with pytest.raises(ValueError, match="first or last two or three"):
        fft.get_fft_plan(gp.ones((2, 2, 2)), axes=(0, 2))
    with pytest.raises(gp.UnsupportedError, match="use_multi_gpus"):
        gp.fft.config.use_multi_gpus = True


def test_the_plan_cache_keeps_to_its_limits():
    counts = []

    def count_plans():  # in a thread, which has a cache of its own
        cache = gp.fft.config.get_plan_cache()
        for limit in (cache.clear, lambda: cache.set_size(2), lambda: cache.set_memsize(0)):
            limit()
            for n in (4, 5, 6, 4):
                gp.fft.fft(gp.ones(n))
            counts.append(cache.get_curr_size())

    thread = threading.Thread(target=count_plans)
    thread.start()
    thread.join()
    assert counts == [3, 2, 0]
    assert gp.fft.config.get_plan_cache().get_size() == 16


def test_sparse_names_import_and_raise():
    assert not sparse.issparse(gp.ones(1))
    assert not isinstance(gp.ones(1), sparse.spmatrix | sparse.csr_matrix)
    for call in (sparse.csr_matrix, sparse.eye, sparse.linalg.cg):
        with pytest.raises(gp.UnsupportedError, match=f"{call.__name__}: gpupool has no sparse"):
            call(3)


def test_get_array_module():
    assert gp.scipy.get_array_module(1, gp.ones(1)) is gp.scipy
    assert gp.scipy.get_array_module(np.ones(1)) is scipy


def test_submodules_load_on_first_use_and_without_scipy():
    program = """
import sys, gpupool.scipy
assert not [name for name in sys.modules if name.startswith("gpupool.scipy.")]
from gpupool.scipy import *
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.filterwarnings("ignore:singular")
@pytest.mark.parametrize(("mu", "bias"), [(0.3, 0), (2, 0.8), (-1.2, -0.5), (-1, 0), (0.5, -1.5), (0.5, 1.5)])
def test_hankel_transforms(mu, bias, rng):
    offset = scipy.fft.fhtoffset(0.2, mu, 0.1, bias)
    assert fft.fhtoffset(0.2, mu, 0.1, bias) == pytest.approx(offset, abs=1e-13)
    for name in ("fht", "ifht"):
        for shape in (9, (2, 16)):
            values = random(rng, shape, "f8")
            want = getattr(scipy.fft, name)(values, 0.2, mu, offset, bias)
            assert_near(getattr(fft, name)(values, 0.2, mu, offset, bias), want, "f8", 1000)


def test_numpys_dtypes_and_default_lengths(rng):
    values = random(rng, (4, 6), "f2")
    assert_near(gp.fft.irfft(gp.asarray(values)), np.fft.irfft(wide(values)), "f2")
    assert_near(fft.irfft(gp.asarray(values)), np.fft.irfft(wide(values)), "f4")
    assert_near(gp.fft.irfftn(values, (3, None)), np.fft.irfftn(wide(values), (3, 10), (0, 1)), "f4")
