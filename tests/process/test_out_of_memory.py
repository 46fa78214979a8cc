"""Running out of memory raises at the line that asked for it, and harms nothing that exists."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpupool as gp
from arrays import assert_near
from support import BACKEND, FULL, MIB, SLOW_KERNEL, eventually


def fill_the_device(step_bytes):
    """Take all the memory that there is, until the next line of input."""
    held = []
    while step_bytes >= 2**20:
        try:
            held.append(gp.empty(step_bytes, "u1"))
        except gp.OutOfMemoryError:
            step_bytes //= 2
    print("full")
    sys.stdin.readline()


@pytest.mark.parametrize("flag", ["--device-memory", "--client-memory"])
def test_only_that_call_fails(site, flag):
    site.start_daemon(flag, "64MiB")
    held = gp.ones(40 * MIB, "u1")
    with pytest.raises(gp.OutOfMemoryError, match=r"^add: cannot allocate 40 MiB .* 40 MiB .* 64 MiB") as caught:
        held + 1
    assert isinstance(caught.value, MemoryError)
    gp.synchronize()
    assert (held[-3:] + 1).tolist() == [2, 2, 2]
    del held, caught
    assert gp.ones(60 * MIB, "u1")[-1].item() == 1


def test_a_neighbour_that_fills_the_device_for_a_moment_costs_no_array(site, rng):
    def step():
        w.__isub__(0.1 * gp.fft.fft(w).real)

    def note():
        log[999] = gp.sort(w)[0]

    site.start_daemon("--device-memory", "256MiB")
    values = rng.random(MIB)
    w, log = gp.asarray(values), gp.arange(1000.0)
    step()
    note()
    before = w.get(), log.get()
    neighbour = site.spawn(fill_the_device, 64 * MIB)
    neighbour.stdout.readline()
    for line in (step, note):
        with pytest.raises(gp.OutOfMemoryError, match="cannot allocate"):
            line()
    gp.synchronize()
    assert (w.get() == before[0]).all()
    assert (log.get() == before[1]).all()
    neighbour.communicate("\n")
    step()
    note()
    assert_near(w, before[0] - 0.1 * np.fft.fft(before[0]).real, "f8")
    assert log[999].item() == w.min().item()


def test_what_has_been_submitted_has_its_memory_whatever_happens_next(site):
    site.start_daemon("--device-memory", "128MiB")
    slow, a = gp.RawKernel(SLOW_KERNEL, "slow"), gp.ones(2 * MIB, "i4")
    gp.sort(a + 1).wait()  # on a GPU, loading their kernels later would wait for the slow one
    for _ in range(3):
        slow((1,), (1,), (gp.empty(1, "i4"), 1500))
    for _ in range(5):
        a = gp.sort(a + 1)
    neighbour = site.spawn(fill_the_device, 32 * MIB)
    neighbour.stdout.readline()
    site.kill_worker()
    assert a[-1].item() == 6


def test_a_workspace_that_does_not_fit_fails_its_call(site):
    site.start_daemon("--client-memory", "40MiB")
    signal = gp.ones(2_000_003, "c8")  # a prime length needs a large workspace
    with pytest.raises(gp.OutOfMemoryError, match=r"^fft: cannot allocate .* for a workspace"):
        gp.fft.fft(signal)
    assert gp.fft.fft(signal[:8])[0].item() == 8


def test_workspaces_and_spare_memory_count_against_the_quota(site):
    site.start_daemon("--client-memory", "256MiB")
    a = gp.ones(10 * MIB, "f4")
    assert gp.sort(a)[-1].item() == 1
    more = gp.ones(200 * MIB, "u1").wait()
    assert site.device()["bytes_reserved"] <= 256 * MIB
    assert more[-1].item() == 1


def test_a_write_to_a_sent_array_raises_if_there_is_no_room_for_its_copy(site):
    def receiver(handle):
        arrived = gp._core.open(handle).wait()
        print("opened")
        sys.stdin.readline()
        print(arrived[0].item())

    site.start_daemon("--device-memory", "64MiB")
    a = gp.ones(40 * MIB, "u1")
    other = site.spawn(receiver, gp._core.send(a))
    other.stdout.readline()
    with pytest.raises(gp.OutOfMemoryError, match="for a copy of a shared array"):
        a += 1
    assert (a[0].item(), other.communicate("\n")[0]) == (1, "1\n")
    eventually(lambda: len(site.status()["clients"]) == 1)
    a += 1
    assert a[0].item() == 2


@pytest.mark.parametrize("state", ["idle", "stopped"])
def test_another_clients_spare_memory_is_given_up_first(site, state):
    def neighbour(state):
        import signal  # noqa: PLC0415

        gp.fft.fft(gp.ones(1_000_003, "c8")).wait()
        print("done")
        os.kill(os.getpid(), signal.SIGSTOP) if state == "stopped" else sys.stdin.read()

    site.start_daemon("--device-memory", "160MiB")
    site.spawn(neighbour, state).stdout.readline()
    assert gp.ones(156 * MIB, "u1")[-1].item() == 1


def test_an_array_that_a_busy_neighbour_has_sent_and_freed_makes_way(site):
    def neighbour(source):
        slow, x = gp.RawKernel(source, "slow"), gp.zeros(1, "i4")
        slow((1,), (1,), (x, 0))
        frame = gp.ones(40 * 2**20, "u1")
        gp.synchronize()
        slow((1,), (1,), (x, 200))
        gp._core.send(frame)
        del frame
        print("sent")
        sys.stdin.read()

    site.start_daemon("--device-memory", "64MiB")
    gp.synchronize()
    assert site.spawn(neighbour, SLOW_KERNEL).stdout.readline() == "sent\n"
    assert gp.ones(40 * MIB, "u1")[-1].item() == 1


def test_own_spare_memory_makes_way_for_an_array(site):
    site.start_daemon("--device-memory", "160MiB")
    assert gp.fft.fft(gp.ones(1_000_003, "c8"))[0].item() == pytest.approx(1_000_003, rel=1e-5)
    assert gp.ones(156 * MIB, "u1")[-1].item() == 1


def test_freed_memory_is_awaited_rather_than_refused(site):
    site.start_daemon("--device-memory", "32MiB")
    a = gp.zeros(10 * MIB, "u1")
    for size in range(30):
        a = a[: a.size - 256 * (size % 2)] + 1
    assert a[-1].item() == 30


def test_threads_share_what_memory_there_is(site):
    def work(seed):
        refusals = 0
        for size in np.random.default_rng(seed).integers(1, 24 * MIB, 40).tolist():
            try:
                assert (gp.full(size, seed, "u1") + 1)[-1].item() == seed + 1
            except gp.OutOfMemoryError:
                refusals += 1
        return refusals

    site.start_daemon("--device-memory", "64MiB")
    with ThreadPoolExecutor(4) as pool:
        assert 0 < sum(pool.map(work, range(4))) < 160
    gp.synchronize()
    eventually(lambda: site.device()["bytes_reserved"] == 0)


# On a GPU it is the device itself that is filled, since a library's own memory is outside any limit.
@pytest.mark.skipif(BACKEND == "cuda" and not FULL, reason="takes all of the GPU from any other user of it")
def test_a_first_factorisation_works_after_a_client_has_filled_the_device_and_left(site):
    site.start_daemon(*[] if BACKEND == "cuda" else ["--device-memory", "256MiB"])
    m = gp.asarray(2 * np.eye(200))
    neighbour = site.spawn(fill_the_device, site.device()["bytes_total"] // 4)
    assert neighbour.communicate("\n")[0] == "full\n"
    assert gp.linalg.inv(m).trace().item() == 100


@pytest.mark.gpu
@pytest.mark.skipif(not FULL, reason="takes all of the GPU from any other user of it")
def test_a_really_exhausted_gpu(site):
    site.start_daemon("--device-memory=100%")
    size = site.device()["bytes_total"] // 3 + MIB
    held = [gp.zeros(size, "u1") for _ in range(2)]
    with pytest.raises(gp.OutOfMemoryError, match="cannot allocate"):
        gp.zeros(size, "u1")
    with pytest.raises(gp.OutOfMemoryError, match=r"the GPU has .* free of"):
        gp.empty(site.device()["bytes_total"] - 2 * size - 64 * MIB, "u1")  # only the driver can refuse this
    assert (held[0][-2:] + 1).tolist() == [1, 1]
