"""Pinned memory, and transfers that do not wait."""

import numpy as np
import pytest
from peers import receive, send

import gpupool as gp
from arrays import assert_same
from support import MIB, SLOW_KERNEL

FRAME = (1080, 1920, 3)


def keep_busy(milliseconds):
    gp.RawKernel(SLOW_KERNEL, "slow")((1,), (1,), (gp.zeros((), "i4"), milliseconds))


def test_empty_host_is_an_ordinary_numpy_array():
    a = gp.empty_host((2, 3), "f4", order="F")
    assert (type(a), a.shape, a.dtype, a.flags.f_contiguous, a.flags.writeable) == (
        np.ndarray,
        (2, 3),
        "f4",
        True,
        True,
    )
    assert [gp.empty_host(shape).shape for shape in (0, 4, (), np.int8(2))] == [(0,), (4,), (), (2,)]


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, "negative", [(-1, -1)]),
        (ValueError, "too big", [(2**40, 2**40)]),
        (TypeError, "integer", [1.5]),
        (TypeError, "cannot hold", [3, object]),
        (gp.OutOfMemoryError, "cannot pin 8 GiB", [2**30]),
    ],
)
def test_empty_host_names_a_mistake(error, message, arguments):
    with pytest.raises(error, match=message):
        gp.empty_host(*arguments)


def test_pinned_memory_goes_in_one_piece_with_no_staging(site):
    def traffic():
        client = gp.status()["clients"][0]
        return [client[key] for key in ("uploads", "bytes_uploaded", "downloads", "bytes_downloaded")]

    site.start_daemon()
    frames = gp.empty_host((2, *FRAME), "u1")
    frames[1] = 3
    size = frames[1].nbytes
    result = gp.asarray(frames[1]).get()
    assert gp.asarray(result).get(out=frames[0]).base is frames
    assert traffic() == [2, 2 * size, 2, 2 * size]
    assert (frames == 3).all()
    gp.asarray(np.ones(FRAME, "u1"))
    assert traffic()[:2] == [2 + size // MIB + 1, 3 * size]


def test_a_pinned_source_may_be_overwritten_when_asarray_returns():
    source = gp.empty_host(MIB, "u1")
    source[:] = 1
    keep_busy(200)
    a = gp.asarray(source)
    source[:] = 2
    assert a.max().item() == 1


def test_transfers_that_do_not_block_return_before_they_have_run(site):
    site.start_daemon("--drain-timeout", "0")
    source, out = gp.empty_host((2, MIB), "u1")
    gp.empty_host(1)
    keep_busy(60_000)
    a = gp.asarray(source, blocking=False)
    pending = [a.get(blocking=False), gp.asnumpy(a[:3], blocking=False), a.get(out=out, blocking=False)]
    assert [each.done for each in pending] == [False] * 3
    for each in (a, *pending):
        with pytest.raises(TimeoutError):
            each.wait(0.01)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("out", [None, gp.empty_host, np.empty, lambda shape, order: np.empty((400, 300))[::2]])
def test_a_pending_download_gives_its_values(rng, order, out):
    values = rng.random((200, 300))
    place = out and out(values.shape, order=order)
    keep_busy(20)
    pending = gp.asarray(values).get(order=order, out=place, blocking=False)
    assert np.array_equal(pending[5:].wait(), values[5:])
    result = pending.wait()
    assert (type(result), type(pending + 1), pending.done) == (np.ndarray, np.ndarray, True)
    assert np.array_equal(result, values)
    assert np.shares_memory(result, place) if out else result.flags[order]


def test_a_source_that_is_dropped_is_not_reused_under_its_upload():
    keep_busy(100)
    arrays = []
    for value in range(4):
        source = gp.empty_host(MIB // 4, "u1")
        source[:] = value
        arrays.append(gp.asarray(source, blocking=False))
        del source
    for value, a in enumerate(arrays):
        assert_same(a.wait(), np.full(MIB // 4, value, "u1"))


@pytest.mark.parametrize("raised_before", [False, True])
def test_synchronize_raises_the_failure_of_a_download_that_nobody_waited_for(raised_before):
    handle = send(gp.ones(3))
    receive(handle)
    failed = receive(handle)
    if raised_before:
        with pytest.raises(gp.StaleHandle):
            failed.wait()
    pending = failed.get(blocking=False)
    with pytest.raises(gp.StaleHandle):
        gp.synchronize()
    with pytest.raises(gp.StaleHandle):
        pending.wait()
