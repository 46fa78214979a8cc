"""Handles and tokens, with one process at both ends."""

import pickle

import numpy as np
import pytest
from peers import receive, send

import gpupool as gp
from arrays import DTYPES, assert_same, random

VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.T,
    "permuted": lambda a: a.transpose(1, 0, 2),
    "stepped": lambda a: a[::-1, 1::2],
    "element": lambda a: a[1, 2, 3, ...],
    "empty": lambda a: a[:0],
    "broadcast": lambda a: gp.get_array_module(a).broadcast_to(a[0, 0], (6, 4, 5)),
}


def copies():
    return gp.status()["devices"][0]["copies_on_write"]


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("way", [lambda a: receive(send(a)), lambda a: a.share().open()], ids=["handle", "token"])
def test_any_array_arrives_as_it_was(rng, view, way):
    for dtype in DTYPES:
        values = random(rng, (3, 4, 5), dtype)
        assert_same(way(view(gp.asarray(values))), view(values))


def test_a_handle_is_small_and_moves_no_bytes(site):
    site.start_daemon()
    frame = gp.ones((1080, 1920, 3), "u1")
    handle = send(frame)
    arrived = receive(handle).wait()
    assert len(handle) < 200
    device = gp.status()["devices"][0]
    assert (device["bytes_in_use"], device["copies_on_write"], device["bytes_downloaded"]) == (frame.nbytes, 0, 0)
    assert int(arrived.sum()) == frame.size


def test_a_view_travels_without_the_rest_of_its_buffer(site):
    site.start_daemon()
    arrived = receive(send(gp.arange(2**20)[5:8]))
    assert arrived.tolist() == [5, 6, 7]
    assert gp.status()["devices"][0]["bytes_in_use"] < 1000


WRITES = {
    "in place": lambda a: a.__iadd__(1),
    "part": lambda a: a.__setitem__(0, 9),
    "whole": lambda a: a.fill(9),
    "from itself": lambda a: a.__setitem__(..., a[::-1]),
    "upload": lambda a: a.__setitem__(..., np.ones(a.shape)),
    "scatter": lambda a: a.__setitem__([0, 2], -1),
    "product": lambda a: gp.get_array_module(a).matmul(a, a, out=a),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize("when", ["sender, before the opening", "sender", "receiver"])
def test_neither_side_sees_the_others_writes(write, when):
    values = np.arange(16.0).reshape(4, 4)
    changed = values.copy()
    write(changed)
    sent = gp.asarray(values)
    handle = send(sent)
    if when == "sender, before the opening":
        write(sent)
    arrived = receive(handle)
    if when != "sender, before the opening":
        write(sent if when == "sender" else arrived)
    assert_same(sent, values if when == "receiver" else changed)
    assert_same(arrived, changed if when == "receiver" else values)


def test_a_kernel_copies_only_what_it_may_write(site):
    site.start_daemon()
    kernel = gp.RawKernel('extern "C" __global__ void add(const int* x, int* y) { *y += *x; }', "add")
    x, y = gp.full(2, 5, "i4"), gp.ones(2, "i4")
    handles = send((x, y))
    for _ in range(3):
        kernel((1,), (1,), (x, y))
    assert [y.tolist(), *(a.tolist() for a in receive(handles))] == [[16, 1], [5, 5], [1, 1]]
    assert copies() == 1


def test_nothing_is_copied_for_a_sender_that_is_alone_again_or_overwrites_all(site):
    site.start_daemon()
    a = gp.zeros(1000)
    receive(send(a)).wait()
    a += 1
    kept = receive(send(a))
    a.fill(7)
    assert (a[0].item(), kept[0].item(), copies()) == (7, 1, 0)


def test_a_handle_opens_once():
    handle = send(gp.ones(3))
    first, second = receive(handle), receive(handle)
    with pytest.raises(gp.StaleHandle, match="opened already"):
        (second + 1).get()
    assert first.tolist() == [1, 1, 1]


def test_a_token_gives_the_same_memory_any_number_of_times():
    a = gp.zeros((2, 3))
    token = a[1].share()
    rows = [token.open(), pickle.loads(pickle.dumps(token)).open(), gp.Token(bytes(token)).open()]
    for row in rows:
        row[...] += 1
    rows[0].share().open()[0] = 9  # freed at once, and yet not skipped
    assert a.tolist() == [[0, 0, 0], [9, 3, 3]]


def test_arrays_from_one_token_are_views_of_each_other():
    x = gp.arange(100_000)
    token = x.share()
    a, b = token.open(), token.open()
    assert gp.may_share_memory(a, b)
    assert gp.may_share_memory(a, x)
    b[1:] = a[:-1]
    a[1:] = x[:-1]
    assert x.tolist() == [0, 0, *range(99_998)]


def test_handles_and_tokens_of_one_array_keep_their_own_meanings():
    a = gp.zeros(2)
    before = send(a)
    same = a.share().open()
    same += 1
    after = send(a)
    same += 1
    assert [receive(before).tolist(), receive(after).tolist(), a.tolist()] == [[0, 0], [1, 1], [2, 2]]


def test_a_released_token_lasts_only_while_its_array_is_held(site):
    site.start_daemon()
    a = gp.ones(1000)
    tokens = [a.share() for _ in range(50)]
    gp.synchronize()
    assert gp.status()["devices"][0]["handles"] == 1
    tokens[0].release()
    assert tokens[1].open()[0].item() == 1
    del a
    with pytest.raises(gp.StaleHandle, match="the token has been released"):
        tokens[1].open()
    assert gp.status()["devices"][0]["bytes_in_use"] == 0


def test_lent_memory_lasts_until_each_reader_has_released_its_keeper(site):
    site.start_daemon()
    a = gp.ones(1000)
    (token, first), (_, second) = gp._core.lend(a), gp._core.lend(a)
    del a
    gp._core.release(first)
    gp._core.open(token).fill(2)
    assert gp._core.open(token)[0].item() == 2
    with pytest.raises(gp.StaleHandle):
        gp._core.open(second).wait()
    gp._core.release(second)
    with pytest.raises(gp.StaleHandle):
        gp._core.open(token)
    assert gp.status()["devices"][0]["bytes_in_use"] == 0


def test_a_token_cannot_be_guessed_and_no_damage_to_it_does_harm():
    a, other = gp.full(4, 1), gp.full(4, 2)
    good, neighbour = bytes(a.share()), bytes(other.share())
    secret = slice(8, 24)
    assert (int.from_bytes(good[secret], "big") ^ int.from_bytes(neighbour[secret], "big")).bit_count() > 25
    assert good.hex() not in repr(a.share())
    for bit in range(8 * len(good)):
        damaged = bytearray(good)
        damaged[bit // 8] ^= 1 << bit % 8
        try:
            opened = gp.Token(damaged).open().wait()
        except (gp.StaleHandle, gp.OutOfMemoryError, ValueError, TypeError):
            continue
        assert not secret.start <= bit // 8 < secret.stop
        assert set(opened.tobytes()) <= {0, 1}
    for size in range(len(good)):
        with pytest.raises(ValueError, match=r"not a token|not the whole"):
            gp.Token(good[:size]).open()
    gp.synchronize()


def test_a_failure_travels_with_the_array():
    used = send(gp.ones(3))
    receive(used)
    failed = receive(used) + 1
    with pytest.raises(gp.StaleHandle):
        failed.wait()
    handle, token = send(failed), failed.share()
    for arrive in (lambda: receive(handle).get(), token.open):
        with pytest.raises(gp.StaleHandle, match="handle has been opened already"):
            arrive()


def test_holders_of_one_memory_share_its_failure_and_its_repair():
    a = gp.zeros(3)
    same = a.share().open()
    gone = send(gp.ones(3))
    receive(gone)
    a += receive(gone)
    with pytest.raises(gp.StaleHandle):
        same.get()
    same.fill(4)
    assert a.tolist() == [4, 4, 4]


def test_unopened_handles_count_against_their_senders_quota(site):
    site.start_daemon("--client-memory", "10MiB", "--spill-limit", "0")
    handles = [send(gp.ones(4 * 2**20, "u1").wait()) for _ in range(2)]
    with pytest.raises(gp.OutOfMemoryError, match="8 MiB in its handles and tokens"):
        gp.ones(4 * 2**20, "u1")
    receive(handles[0]).wait()
    assert gp.ones(4 * 2**20, "u1")[0].item() == 1


def test_random_programs_agree_with_a_model(site, rng):
    """NumPy is the model: a handle is a copy, and a token is an alias. The worker is killed now and then."""
    site.start_daemon()
    pairs, offers = [], []
    for step in range(1500):
        action = rng.choice(["new", "send", "share", "open", "add", "fill", "free", "check"]) if pairs else "new"
        index = rng.integers(len(pairs) or 1)
        if action == "new":
            values = rng.integers(100, size=rng.choice([1, 100, 100_000]))
            pairs.append((gp.asarray(values), values))
        elif action == "send":
            offers.append((send(pairs[index][0]), pairs[index][1].copy()))
        elif action == "share":
            offers.append((pairs[index][0].share(), pairs[index][1]))
        elif action == "open" and offers:
            offer, values = offers.pop(rng.integers(len(offers)))
            pairs.append((receive(offer) if isinstance(offer, bytes) else offer.open(), values))
        elif action in ("add", "fill"):
            [a[::2].__iadd__(step) if action == "add" else a.fill(step) for a in pairs[index]]
        elif action == "free":
            del pairs[index]
        else:
            assert_same(*pairs[index])
        if step % 500 == 400:
            gp.synchronize()
            site.kill_worker()
    for a, values in pairs:
        assert_same(a, values)
