"""Limits, and memory that stays level. GPUPOOL_TEST_FULL=1 runs the full counts."""

import itertools
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

import gpupool as gp
from arrays import assert_near, assert_same
from support import BACKEND, FULL, MIB, SANITIZED, count, eventually

ON_GPU = BACKEND == "cuda"


def test_a_freed_array_is_not_reused_under_its_readers(site):
    site.start_daemon("--ring-size", "16KiB")  # so that frees often find the ring full
    rounds = count(100_000, 10_000)
    total = gp.zeros(64, "i8")
    for i in range(rounds):
        total += gp.full(64, i, "i8")
    assert_same(total, np.full(64, rounds * (rounds - 1) // 2))
    many = [gp.empty(1) for _ in range(5000)]
    del many
    gp.synchronize()
    assert gp.status()["clients"][0]["bytes_in_use"] == total.nbytes


def test_memory_is_zeroed_between_clients(site):
    def leave_a_secret():
        secret = gp.full(2**21, 0x5A, "u1")
        print(secret[-1].item())

    site.start_daemon()
    site.run(leave_a_secret)
    eventually(lambda: not site.status()["clients"])
    assert not gp.empty(2**21, "u1").get().any()


def test_idle_memory_goes_back_without_the_clients_help(site):
    site.start_daemon()
    at_start = gp.status()["clients"][0]["pinned_bytes"]
    values = np.arange(4 * MIB, dtype="f8")
    kept = gp.asarray(values[:MIB]).get()
    assert_same(gp.asarray(values), values)
    assert site.status()["clients"][0]["pinned_bytes"] > at_start + values.nbytes
    eventually(lambda: site.status()["clients"][0]["pinned_bytes"] < at_start + values.nbytes)
    assert_same(kept, values[:MIB])
    del kept
    eventually(lambda: site.status()["clients"][0]["pinned_bytes"] == at_start)
    eventually(lambda: site.device()["bytes_reserved"] == 0)
    assert_same(gp.asarray(values), values)


def test_a_client_at_work_keeps_a_little_idle_memory_but_not_much(site):
    """To lose its spare blocks would give its loop other addresses, and cost it its CUDA graphs."""

    def reserved_after_work():
        assert (x + 1).item() == 2
        return site.device()["bytes_reserved"]

    site.start_daemon()
    x = gp.ones(1)
    gp.ones(16 * MIB, "u1").wait()
    end = time.monotonic() + 7  # idle spares go within 4 s, and their slabs within 3 s more
    while time.monotonic() < end:
        assert reserved_after_work() > 16 * MIB
    gp.ones(64 * MIB, "u1").wait()
    eventually(lambda: reserved_after_work() < 16 * MIB)


def test_everything_works_unpinned(site):
    site.start_daemon("--no-pin")
    values = np.arange(MIB, dtype="f4")
    for _ in range(20):
        assert_same(gp.asarray(values) * 2, values * 2)


def test_results_past_the_pinned_quota_are_ordinary_arrays(site):
    site.start_daemon()
    a = gp.full(300 * MIB, 3, "u1")
    results = [a.get() for _ in range(4)]
    assert [result.flags.owndata for result in results] == [False, False, False, True]
    assert all(result[0] == result[-1] == 3 for result in results)


def footprint(site):
    """In MiB and in descriptors, once all that is idle has been given back."""
    site.wait_for_general_kernels()
    eventually(lambda: site.device()["bytes_reserved"] == 0)
    eventually(lambda: all(client["pinned_bytes"] < 2 * MIB for client in site.status()["clients"]))
    status = site.status()
    worker = status["devices"][0]["worker_pid"]
    figures = {}
    for name, pid in (("client", os.getpid()), ("supervisor", status["pid"]), ("worker", worker)):
        process = psutil.Process(pid)
        figures[f"{name} MiB"] = round(process.memory_info().rss / MIB, 1)
        figures[f"{name} descriptors"] = process.num_fds()
    if ON_GPU:
        query = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
        rows = [line.split(", ") for line in subprocess.check_output(query, text=True).splitlines()]
        figures["GPU MiB"] = sum(int(used) for pid, used in rows if int(pid) == worker)
    return figures


def assert_level(site, work, rounds, cache_mib=0):
    """Compare the footprint after a tenth of the rounds with that after all, and bound the peak in between."""
    site.start_daemon()
    work(max(rounds // 10, 1))
    before, peak = footprint(site), 0
    for _ in range(9):
        work(max(rounds // 10, 1))
        peak = max(peak, site.device()["bytes_reserved"])
    after = footprint(site)
    print(f"{rounds} rounds, at most {peak // MIB} MiB reserved:", {k: (before[k], after[k]) for k in before})
    assert peak <= 512 * MIB
    for name, figure in after.items():
        if "descriptors" in name:
            assert figure <= before[name] + 2, name  # the last status query may still hold two
        elif not SANITIZED:  # they hold freed memory back
            once_mib = 10 if name == "GPU MiB" else 0  # for the first capture of a library call, whenever that comes
            assert figure <= before[name] + 8 + once_mib + (cache_mib if name in ("worker MiB", "GPU MiB") else 0), name


def test_level_through_fresh_thread_pools(site):
    def transform(_):
        return gp.fft.fft(gp.ones(2**20))[0].item()

    def work(pools):
        for _ in range(pools):
            with ThreadPoolExecutor(2) as pool:
                assert list(pool.map(transform, range(2))) == [2**20] * 2

    assert_level(site, work, count(1000, 10))


def test_level_with_each_step_on_another_thread(site, rng):
    images = rng.random((5, 256, 256), "f4")
    corner = images[-1].sum(dtype="f8")
    with ThreadPoolExecutor(1) as up, ThreadPoolExecutor(1) as middle, ThreadPoolExecutor(1) as down:

        def work(rounds):
            for first in range(0, rounds, 4):
                uploads = [up.submit(gp.asarray, images) for _ in range(min(4, rounds - first))]
                spectra = [middle.submit(lambda f=f: gp.fft.fft2(f.result())) for f in uploads]
                for result in [down.submit(lambda f=f: f.result().get()[-1, 0, 0]) for f in spectra]:
                    assert abs(result.result() - corner) < 1

        assert_level(site, work, count(100_000, 200))


def test_level_through_ever_new_fft_plans(site):
    numbers = itertools.count(1)

    def work(plans):
        for number in itertools.islice(numbers, plans):
            # A GPU's plan is also per batch size, which is far quicker to vary.
            shape = (number, 8) if ON_GPU else (1, number)
            assert_near(gp.fft.fft(gp.ones(shape, "c8"))[-1, 0], shape[1], "c8")

    plans = count(20_000, 400)
    # Otherwise the cache is still filling after a tenth of them, or its plans get longer.
    assert_level(site, work, plans, cache_mib=0 if FULL and ON_GPU else 512)
    if FULL and not ON_GPU:
        assert 64 < site.device()["fft_plans"] < 256  # such long ones reach the limit in bytes first
    else:
        assert site.device()["fft_plans"] == min(plans, 256)


def test_level_through_clients_that_come_and_go(site):
    def many_clients(clients):
        for index in range(clients):
            if (pid := os.fork()) == 0:
                a = gp.asarray(np.ones((256, 256), "f4"))
                right = (gp.fft.fft2(a) @ a).get()[0, 0] == 65536
                held = a + 1  # noqa: F841 - it leaves with an array and a job
                os.kill(os.getpid(), 9) if index % 2 and right else os._exit(0 if right else 1)
            assert os.waitpid(pid, 0)[1] == (9 if index % 2 else 0)

    assert_level(site, lambda clients: site.run(many_clients, clients), count(1000, 100))
