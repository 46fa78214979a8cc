"""Fusion, direct transfers, batching, replay and the general kernels change no result."""

import os
import pickle
import sys
import time
from subprocess import TimeoutExpired

import numpy as np
import peers
import pytest
from programs import QUOTA_MIB

import gpupool as gp
from arrays import bits_of
from support import BACKEND, DEADLINE, MIB, SLOW_KERNEL, count, eventually

OPTIMISATIONS = ["fusion", "direct", "batching", "replay", "general"]
CLIENTS = 6
# On a GPU, nearly every few steps need a kernel compiled.
PROGRAMS = count(60, 12) if BACKEND == "cuda" else count(1200, 120)
BUMP = 'extern "C" __global__ void bump(int* x, int by) { *x = *x * 3 + by; }'


def run_programs(site, *flags):
    def client(seeds, path):
        import programs  # noqa: PLC0415

        programs.run(seeds, 30, path)

    site.start_daemon("--client-memory", f"{QUOTA_MIB}MiB", *flags)
    first = int(os.environ.get("GPUPOOL_TEST_SEED", "0")) * PROGRAMS
    paths = [site.directory / f"results {number}" for number in range(CLIENTS)]
    clients = [
        site.spawn(client, range(first + number, first + PROGRAMS, CLIENTS), str(path))
        for number, path in enumerate(paths)
    ]
    results, fused = {}, 0
    for process, path in zip(clients, paths, strict=True):
        errors = process.communicate(timeout=2 * DEADLINE)[1]
        assert process.returncode == 0, errors
        some, status = pickle.loads(path.read_bytes())
        results |= some
        fused += status["jobs_fused"] / status["jobs_run"] / CLIENTS
    assert site.device()["restarts"] == 0
    site.tool("stop")
    return results, fused


@pytest.mark.timeout(900)
def test_random_programs_give_the_same_results_with_each_optimisation_on_and_off(site):
    wanted, fused = run_programs(site, "--without", ",".join(OPTIMISATIONS))
    assert fused == 0
    assert {kind for results in wanted.values() for kind, _ in results} == {"exact", "close", "error"}
    assert {want for results in wanted.values() for kind, want in results if kind == "error"} == {
        "StaleHandle",
        "OutOfMemoryError",
    }
    settings = [("--eager",), (), ("--eager", "--deterministic")]
    for flags in settings + [("--eager", "--without", name) for name in OPTIMISATIONS if name != "general"]:
        found, fused = run_programs(site, *flags)
        assert fused > 0.4 or "fusion" in flags or not flags
        for seed, results in wanted.items():
            for index, ((kind, want), (got_kind, got)) in enumerate(zip(results, found[seed], strict=True)):
                where = f"result {index} of program {seed} with {flags}"
                assert got_kind == kind, where
                if kind == "error":
                    assert got == want, where
                elif kind == "close" and "--deterministic" not in flags:
                    np.testing.assert_allclose(got, want, rtol=1e-5, err_msg=where)
                else:
                    assert bits_of(got) == bits_of(want), where


def test_a_chain_of_steps_stores_no_temporary(site):
    site.start_daemon("--eager")
    a = gp.ones(4 * MIB, "f4").wait()
    before = peers.own_status()["jobs_fused"]

    def runs_fused():
        result = gp.sqrt((a * 2 + 7) / a) - 1
        assert result[-1] == 2
        return peers.own_status()["jobs_fused"] - before >= 5

    eventually(runs_fused)


def test_unfused_temporaries_take_turns_in_one_block(site):
    site.start_daemon("--without", "fusion")
    a = gp.ones(MIB, "f4")
    (a + 1).wait()

    def is_frugal():
        gp.get_default_memory_pool().free_all_blocks()
        b = a
        for _ in range(24):
            b = b + 1
        assert b[-1] == 25
        return site.device()["bytes_reserved"] < 32 * MIB

    eventually(is_frugal)


def test_jobs_run_one_by_one_where_that_alone_fits_the_quota(site):
    site.start_daemon("--eager", "--client-memory", "5MiB")
    arrays = [gp.full(MIB, number, "u1") for number in range(4)]
    for _ in range(3):
        gp.synchronize()
        for index in range(4):
            arrays[index] = arrays[index] + 1  # fused, all eight would exist at once
    assert [a.get().tolist()[-1] for a in arrays] == [3, 4, 5, 6]


def test_what_recurs_is_fused_without_being_asked_and_scalars_make_no_new_kernel(site):
    site.start_daemon()
    a = gp.arange(1000, dtype="f4")

    def fused_share(rounds):
        before = peers.own_status()
        for scale in range(rounds):
            np.testing.assert_array_equal((a * scale + 1).get(), np.arange(1000, dtype="f4") * scale + 1)
        after = peers.own_status()
        return (after["jobs_fused"] - before["jobs_fused"]) / (after["jobs_run"] - before["jobs_run"])

    eventually(lambda: fused_share(300) > 0.5)
    assert site.device()["kernels"] < 12


def test_transfers_of_any_size_and_alignment_move_their_own_bytes_and_no_others(site, rng):
    site.start_daemon("--eager")
    wanted = rng.integers(0, 256, MIB, "u1")
    array, pinned = gp.asarray(wanted), gp.empty_host(MIB, "u1")
    for size in (2**16 + 1, 100_015, 2**17, 3 * 2**16 - 1, 3 * 2**16, 3 * 2**16 + 1):
        for on_device, on_host in ((0, 0), (16, 48), (1, 0), (0, 8)):
            there, here = slice(on_device, on_device + size), slice(on_host, on_host + size)
            pinned[:] = rng.integers(0, 256, MIB, "u1")
            array[there].set(pinned[here])
            wanted[there] = pinned[here]
            np.testing.assert_array_equal(array.get(), wanted)
            pinned[:] = after = rng.integers(0, 256, MIB, "u1")
            after[here] = wanted[there]
            array[there].get(out=pinned[here])
            np.testing.assert_array_equal(pinned, after)


def run_together(site, client):
    """Twelve of them, of which one is killed. Return how many of the others' jobs shared a launch."""
    clients = [site.spawn(client, number, 2) for number in range(12)]
    for process in clients:
        assert process.stdout.readline(), process.stderr.read()
    for process in clients:
        print(file=process.stdin, flush=True)
    eventually(lambda: all(each["jobs_run"] > 100 for each in site.status()["clients"]))
    clients.pop().kill()
    outputs = [process.communicate(timeout=DEADLINE) for process in clients]
    assert [process.returncode for process in clients] == [0] * len(clients), outputs
    assert site.device()["restarts"] == 0
    return sum(int(output) for output, _ in outputs)


def test_one_clients_failure_does_not_touch_those_in_its_batch(site):
    def client(number, seconds):
        import peers  # noqa: PLC0415

        values = np.arange(100 * (1 + number * 3), dtype="f4") + number
        a = gp.asarray(values)
        handle = peers.send(a)
        _, failed = peers.receive(handle), peers.receive(handle)
        print((a + a).get().size, flush=True)
        sys.stdin.readline()
        end, turn = time.monotonic() + seconds, 0
        while time.monotonic() < end:
            turn += 1
            if number % 4 == 1 and turn % 2:
                try:
                    (failed * turn).get()
                    raise AssertionError("a failed array gave values")
                except gp.StaleHandle:
                    continue
            assert np.array_equal((a * turn).get(), values * turn)
        print(peers.own_status()["jobs_batched"])

    site.start_daemon("--eager")
    assert (run_together(site, client) > 0) == (BACKEND == "cuda")


@pytest.mark.parametrize("flags", [(), ("--no-pin",)])
def test_clients_products_stay_their_own_when_they_share_launches(site, flags):
    def client(number, seconds):
        import peers  # noqa: PLC0415

        rng = np.random.default_rng(number)
        dtype, rows = [("f4", 33), ("f4", 33), ("f4", 200), ("f2", 16)][number % 4]
        a, b = rng.integers(-4, 5, (8, rows, 41)).astype(dtype), rng.integers(-4, 5, (41, 35)).astype(dtype)
        wanted, resident = a @ b, gp.asarray(b)
        handle = peers.send(resident)
        _, failed = peers.receive(handle), peers.receive(handle)
        forms = [
            lambda a: (gp.asarray(a) @ resident).get(),
            lambda a: (gp.asarray(a) @ gp.asarray(b)).get(),
            lambda a: (gp.asarray(a) @ resident).wait().get(),
            lambda a: (resident.T @ gp.asarray(a).T).get().T,
        ]
        print(forms[0](a[0]).size, flush=True)
        sys.stdin.readline()
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            form, which = rng.integers(0, [5, 8])
            try:
                got = forms[form](a[which]) if form < 4 else (gp.asarray(a[which]) @ failed).get()
                assert form < 4
                assert np.array_equal(got, wanted[which])
            except gp.StaleHandle:
                assert form == 4
        print(peers.own_status()["jobs_batched"])

    site.start_daemon("--eager", *flags)
    batched = run_together(site, client)
    assert (batched > 0) == (BACKEND == "cuda")


@pytest.mark.parametrize("flags", [(), ("--without", "replay")])
def test_a_recurring_sequence_takes_new_arguments_each_time(site, rng, flags):
    site.start_daemon(*flags)
    bump = gp.RawKernel(BUMP, "bump")
    arrays, wanted = gp.zeros(3, "i4"), np.zeros(3, "i4")
    replays = BACKEND == "cuda" and not flags

    def repeat():
        for turn in range(100):
            for place, by in zip(rng.integers(0, 3, 7), rng.integers(0, 2, 7, "i4"), strict=True):
                bump((1,), (1,), (arrays[place:], by))
                wanted[place : place + 1] = wanted[place : place + 1] * 3 + by
            if turn % 8 < 4:  # the others are replayed while they still run
                assert arrays.get().tolist() == wanted.tolist()
            gp.asnumpy(arrays, blocking=False)
        return (site.device()["graphs"] > 0) == replays

    eventually(repeat)
    assert repeat()


@pytest.mark.parametrize("flags", [(), ("--eager",), ("--without", "replay")])
def test_a_recurring_sequence_of_library_calls_takes_new_arrays_each_time(site, rng, flags):
    site.start_daemon(*flags)
    hosts = rng.standard_normal((3, 16, 16))
    matrices = [gp.asarray(each) for each in hosts]
    replays = BACKEND == "cuda" and "replay" not in flags

    def repeat():
        for _ in range(50):
            first, second, third = rng.integers(0, 3, 3)
            spectrum = gp.fft.fft(matrices[first] @ matrices[second])
            got = gp.nn.conv1d(spectrum.real.copy(), matrices[third][..., None])
            want = hosts[third] @ np.fft.fft(hosts[first] @ hosts[second]).real
            np.testing.assert_allclose(got.get(), want, atol=1e-9)
            hosts[first] = rng.standard_normal((16, 16))
            matrices[first][...] = hosts[first]
        return (site.device()["graphs"] > 0) == replays

    eventually(repeat)
    assert repeat()


def test_an_optional_kernel_is_not_loaded_while_that_would_hold_everyone_up(site):
    def hog(source):
        gp.RawKernel(source, "slow")((1,), (1,), (gp.zeros(1, "i4"), 60_000))
        print(flush=True)
        gp.synchronize()

    site.start_daemon("--drain-timeout", "0")
    a = gp.ones(100, "f4")
    (a * 2).wait(), (a + 1).wait()
    process = site.spawn(hog, SLOW_KERNEL)
    process.stdout.readline()
    for _ in range(100):
        for _ in range(20):
            assert (a * 2 + 1).get()[0] == 3
        with pytest.raises(TimeoutExpired):
            process.wait(0.03)


def test_deterministic_scatters_take_their_values_in_order(site, rng):
    site.start_daemon("--deterministic")
    places, values = rng.integers(0, 50, 20_000), rng.normal(0, 1e4, 20_000).astype("f4")
    sums, lasts = np.zeros(50, "f4"), np.zeros(50, "f4")
    ours = gp.asarray(sums), gp.asarray(lasts)
    np.add.at(sums, places, values)
    lasts[places] = values
    gp.add.at(ours[0], gp.asarray(places), gp.asarray(values))
    ours[1][gp.asarray(places)] = gp.asarray(values)
    np.testing.assert_array_equal(ours[0].get(), sums)
    np.testing.assert_array_equal(ours[1].get(), lasts)


def test_the_settings_come_from_the_environment_too_and_a_wrong_name_is_refused(site):
    result = site.tool("--without", "fusion,fuson", program="gpupoold")
    assert result.returncode == 1
    assert "'fuson' is not one of fusion, direct, batching, replay, general" in result.stderr
    site.start_daemon(
        env={"GPUPOOL_WITHOUT": ",".join(OPTIMISATIONS), "GPUPOOL_EAGER": "1", "GPUPOOL_DETERMINISTIC": "0"}
    )
    assert (gp.ones(5) * 2 + 1).tolist() == [3] * 5
    assert peers.own_status()["jobs_fused"] == 0
