import numpy as np
import pytest
from twins import check, mutated

import gpupool as gp
from arrays import assert_same


def key_for(d, shape, distinct=False):
    """Return a key of every kind of item. With `distinct`, it names no element twice."""
    picked, items, axis = d.pick((), (1,), (2,), (2, 1)), [], 0
    while axis < len(shape):
        length, kind = (
            shape[axis],
            d.pick("slice", "slice", "integer", "array", "array", "list", "mask", "new", "dots", "flag"),
        )
        used = 1
        if kind == "slice":
            items.append(slice(d.pick(None, 1, -2, 9), d.pick(None, -1, 3), d.pick(None, 2, -1)))
        elif kind == "integer":
            items.append(d.int(-length, length))
        elif kind in ("array", "list") and length > 1:
            values = (
                d.rng.permutation(length)[: int(np.prod(picked))].reshape(picked)
                if distinct
                else d.rng.integers(-length, length, picked)
            )
            items.append(d.of(values.astype(d.pick("i2", "i8"))) if kind == "array" else values.tolist())
        elif kind == "mask":
            used = d.int(1, min(2, len(shape) - axis))
            items.append(d.mask(shape[axis : axis + used]))
        elif kind == "dots" and not any(item is ... for item in items):
            used = d.int(0, len(shape) - axis)
            items.append(...)
        else:
            used = 0
            items.append(d.pick(True, np.True_) if kind == "flag" and d.flag() else None)
        axis += used
    return tuple(items)


@pytest.mark.parametrize("turn", range(8))
def test_reading_agrees_with_numpy(turn, rng):
    check(lambda xp, d: (a := d.array())[key_for(d, a.shape)], rng, 60)


@pytest.mark.parametrize("turn", range(8))
def test_writing_agrees_with_numpy(turn, rng):
    def case(xp, d):
        a = d.array()
        key = key_for(d, a.shape, distinct=True)
        return mutated(a, a.__setitem__(key, d.pick(1, d.beside(a[key]))))

    check(case, rng, 60)


@pytest.mark.parametrize("wrap", [list, np.array, gp.asarray])
@pytest.mark.parametrize("index", [3, -4])
def test_an_index_out_of_bounds_raises_and_nothing_is_written(wrap, index):
    a = gp.arange(6).reshape(2, 3)
    with pytest.raises(IndexError, match=f"index {index} is out of bounds for axis 1 with size 3"):
        a[:, wrap([0, index])]
    with pytest.raises(IndexError, match=f"index {index} is out of bounds"):
        a[:, wrap([0, index])] = 9
    assert a.tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (lambda: gp.ones(2), "must be integers, not float64"),
        (lambda: [0.5], "valid indices"),
        (lambda: "a", "valid indices"),
        (lambda: gp.ones(3, bool), "size of axis is 2 but size of corresponding boolean axis is 3"),
        (lambda: ([0, 1], [0, 1, 2]), r"could not be broadcast together with shapes \(2,\) \(3,\)"),
        (lambda: (None,) * 200, "too many indices"),
    ],
)
def test_a_bad_key_is_named(key, message):
    with pytest.raises(IndexError, match=message):
        gp.zeros((2, 3))[key()]


def test_the_values_and_the_indices_may_be_the_array_itself():
    for xp in (np, gp):
        a = xp.asarray(np.random.default_rng(0).permutation(5000))
        a[a] = a[::-1]
        a[a > 2500] += 1
        if xp is np:
            want = a
    assert_same(a, want)


def test_a_table_is_looked_up_by_bytes():
    image = np.arange(256, dtype="u1").reshape(16, 16)
    assert_same(gp.arange(256)[::-1][gp.asarray(image)], 255 - image.astype("i8"))
    with pytest.raises(IndexError, match="index 255"):
        gp.arange(255)[gp.asarray(image)]


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "i4", "f4", "u8", "f8", "c8"])
def test_add_at_loses_nothing_when_many_threads_meet(dtype):
    totals = gp.zeros(7, dtype)
    gp.add.at(totals[1:-1], gp.arange(5000) % 5, 1)
    assert_same(totals, np.array([0, *[1000] * 5, 0]).astype(dtype))
