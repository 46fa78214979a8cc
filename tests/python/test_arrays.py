import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpupool as gp
from arrays import DTYPES, Scattered, assert_same, random
from support import MIB


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (5, 7)])
def test_round_trip(dtype, shape, rng):
    values = random(rng, shape, dtype)
    a = gp.asarray(values)
    assert (a.shape, a.dtype, a.ndim, a.size, a.nbytes) == (shape, dtype, len(shape), values.size, values.nbytes)
    assert_same(a.get(), values)


@pytest.mark.parametrize("size", [65535, 65536, MIB - 1, MIB, MIB + 1, 40 * MIB + 3])
def test_the_source_may_be_overwritten_at_once(size, rng):
    values = random(rng, size, "u1")
    source = values.copy()
    a = gp.asarray(source)
    source[:] = 0
    result = a.get()
    b = gp.asarray(result)  # a large result lives in the arena, and is not copied on its way back
    assert_same(result, values)
    result[:] = 0
    assert_same(b, values)


def test_any_numpy_layout_is_accepted(rng):
    values = random(rng, (6, 8), "f4")
    frozen = values.copy()
    frozen.flags.writeable = False
    for source in (values[::-1, ::3], np.asfortranarray(values), np.broadcast_to(values[0], (4, 8)), frozen):
        assert_same(gp.asarray(source), source)
    assert_same(gp.asarray(values.astype(">f4")), values)
    assert_same(gp.asarray(np.arange(3, dtype=np.longlong)), np.arange(3))
    assert_same(gp.asarray([[1, 2], [3, 4]], "i2"), np.array([[1, 2], [3, 4]], "i2"))


def test_results_stay_valid_while_later_ones_come_and_go():
    kept = [gp.full(MIB // 4, i, "i4").get()[::1000] for i in range(40)]
    for _ in range(40):
        gp.full(MIB // 4, -1, "i4").get()
    assert [np.unique(values).tolist() for values in kept] == [[i] for i in range(40)]


def test_asarray_shares_and_array_copies():
    a = gp.zeros(3)
    assert gp.asarray(a) is a
    assert a.astype("f8", copy=False) is a
    copies = [gp.array(a), a.copy(), a.astype("f8"), copy.copy(a), copy.deepcopy(a), +a]
    a += 1
    assert [c.tolist() for c in copies] == [[0, 0, 0]] * 6


def random_key(rng, shape):
    def bound(n):
        return None if rng.random() < 0.3 else int(rng.integers(-n - 2, n + 3))

    key = []
    for n in shape[: rng.integers(len(shape) + 1)]:
        key += [None] * (rng.random() < 0.2)
        step = int(rng.choice([1, 2, 3, -1, -2]))
        key.append(int(rng.integers(-n, n)) if rng.random() < 0.3 else slice(bound(n), bound(n), step))
    return (*key, ...)


def test_indexing_matches_numpy(rng):
    want = random(rng, (5, 4, 6), "i4")
    got = gp.asarray(want)
    for _ in range(200):
        key = random_key(rng, want.shape)
        assert_same(got[key], want[key])
        got[key] = want[key] = random(rng, want[key].shape[-1:], "i4")
    assert_same(got, want)
    assert_same(got[..., 1], want[..., 1])


def test_reshape_is_a_view_exactly_when_numpys_is(rng):
    for _ in range(100):
        source = Scattered(rng, random(rng, rng.permutation([2, 6, 1, 4]), "i4"))
        shape = [(48,), (2, -1), (2, 3, 2, 4), (4, 1, 12), (6, 2, 2, 2), (2, 2, 2, 3, 2)][rng.integers(6)]
        got, want = source.view.reshape(shape), source.host.reshape(shape)
        assert_same(got, want)
        got[...] = want[...] = 0
        assert_same(source.base, source.host_base)


def test_real_and_imag_are_views(rng):
    want = random(rng, (3, 4), "c8")
    got = gp.asarray(want)
    for a in (got, want):
        a.T.imag[...] = a.T.real * 2
    assert_same(got, want)
    assert_same(got.real.imag, want.real.imag)


def test_conversions_and_iteration():
    a = gp.asarray([[1.5, 2], [0, 4]])
    assert (float(a[0, 0]), int(a[1, 1]), bool(a[1, 0]), complex(a[0, 1]), len(a)) == (1.5, 4, False, 2, 2)
    assert [row.tolist() for row in a] == [[1.5, 2], [0, 4]]
    assert (repr(a), f"{a[0, 0]:.2f}") == (repr(a.get()), "1.50")
    assert_same(gp.full_like(a, 3, "u1"), np.full((2, 2), 3, "u1"))


def test_threads_share_arrays():
    shared = gp.asarray(np.arange(30_000))

    def work(offset):
        return all(np.array_equal((shared + (offset + i)).get(), np.arange(30_000) + offset + i) for i in range(50))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(0, 8000, 1000)))


MISTAKES = [
    (
        ValueError,
        r"add: operands could not be broadcast together with shapes \(2, 3\) \(4,\)",
        lambda a: a + gp.ones(4),
    ),
    (ValueError, r"could not broadcast an array of shape \(2, 3\) into shape \(3,\)", lambda a: gp.add(a, a, out=a[0])),
    (ValueError, r"cannot reshape array of size 6 into shape \(4, -1\)", lambda a: a.reshape(4, -1)),
    (ValueError, "negative dimensions", lambda a: gp.empty((2, -1))),
    (ValueError, "too big", lambda a: gp.empty((2**40, 2**40))),
    (ValueError, "too big", lambda a: gp.broadcast_to(a, (2**62, 2, 3))),
    (ValueError, "at most 32 dimensions", lambda a: gp.empty((1,) * 33)),
    (ValueError, "read-only", lambda a: gp.broadcast_to(a, (4, 2, 3)).fill(0)),
    (ValueError, "repeated axis", lambda a: a.transpose(0, 0)),
    (ValueError, "ambiguous", bool),
    (np.exceptions.AxisError, "axis 2 is out of bounds for array of dimension 2", lambda a: a.transpose(0, 2)),
    (IndexError, "index 3 is out of bounds for axis 1 with size 3", lambda a: a[0, 3]),
    (IndexError, "too many indices", lambda a: a[0, 0, 0]),
    (IndexError, "only integers", lambda a: a[1.5]),
    (TypeError, "from float64 to int32", lambda a: gp.add(a, a, out=gp.empty((2, 3), "i4"))),
    (TypeError, "complex number", lambda a: a.fill(1j)),
    (TypeError, r"no arrays of dtype\('O'\)", lambda a: gp.asarray([None])),
    (TypeError, r"no arrays of dtype\('<U4'\)", lambda a: gp.asarray(["text"])),
    (TypeError, "unsupported operand", lambda a: a + "text"),
    (TypeError, r"call \.get\(\)", np.asarray),
    (gp.OutOfMemoryError, "cannot allocate 8 TiB for an array: a client may hold", lambda a: gp.empty(2**40)),
]


@pytest.mark.parametrize(("error", "message", "mistake"), MISTAKES, ids=[row[1] for row in MISTAKES])
def test_a_mistake_is_named_and_the_next_call_works(error, message, mistake):
    a = gp.ones((2, 3))
    with pytest.raises(error, match=message):
        mistake(a)
    gp.synchronize()
    assert_same(a + a, np.full((2, 3), 2.0))
