"""Several devices: two of the CPU backend, or two workers on one GPU."""

import json
import multiprocessing
import os
import pickle
import shutil
import signal
import threading

import numpy as np
import pytest

import gpupool as gp
from arrays import assert_same
from support import BACKEND, BIN, SLOW_KERNEL, TWO_DEVICES, eventually, suspend

on_the_cpu = pytest.mark.skipif(BACKEND != "cpu", reason="it needs devices that stand for different GPUs")


def stay():
    """Says where it is, and stays connected."""
    import json  # noqa: PLC0415

    try:
        x = gp.ones(3)
        daemons = next(client["device"] for client in gp.status()["clients"] if client["you"])
        seen = {"own": x.device.id, "daemons": daemons, "count": gp.cuda.runtime.getDeviceCount()}
        assert gp.Device() == x.device
    except gp.Error as error:
        seen = {"error": str(error)}
    print(json.dumps(seen))
    input()


def arrive(site, visible=None):
    client = site.spawn(stay, env={"CUDA_VISIBLE_DEVICES": visible})
    return client, json.loads(client.stdout.readline())


def states(site):
    return [device["state"] for device in site.status()["devices"]]


def test_a_worker_starts_at_first_use_and_ends_when_unused(site):
    site.start_daemon(TWO_DEVICES, "--idle-worker=0.3")
    arrive(site)
    assert states(site) == ["ready", "idle"]
    assert "device 1: idle" in site.tool("status").stdout
    second, seen = arrive(site)
    assert seen == {"own": 1, "daemons": 1, "count": 2}
    assert len({device["worker_pid"] for device in site.status()["devices"]} - {None}) == 2
    second.kill()
    eventually(lambda: states(site) == ["ready", "idle"])
    assert arrive(site)[1]["daemons"] == 1


def test_clients_that_come_together_are_spread_evenly(site):
    site.start_daemon(TWO_DEVICES)
    clients = [site.spawn(stay) for _ in range(6)]
    places = [json.loads(client.stdout.readline())["daemons"] for client in clients]
    assert sorted(places) == [0, 0, 0, 1, 1, 1]
    clients[places.index(1)].kill()
    eventually(lambda: len(site.status()["clients"]) == 5)
    assert arrive(site)[1]["daemons"] == 1


@on_the_cpu
def test_a_clients_visible_devices_are_the_machines_numbers(site):
    site.start_daemon("--devices=0,1,2", env={"CUDA_VISIBLE_DEVICES": "5,3,4"})
    assert arrive(site, "4")[1] == {"own": 0, "daemons": 2, "count": 1}
    assert arrive(site, "4,0,3")[1] == {"own": 1, "daemons": 1, "count": 2}
    assert arrive(site, "5,-1,3")[1] == {"own": 0, "daemons": 0, "count": 1}
    for hidden in ("0", ""):
        assert "names none of the daemon's devices: 5, 3, 4" in arrive(site, hidden)[1]["error"]


@on_the_cpu
def test_the_daemon_refuses_a_device_that_it_may_not_see(site):
    result = site.tool("--devices=0,1", program="gpupoold", env={"CUDA_VISIBLE_DEVICES": "7"})
    assert result.returncode == 1
    assert "--devices has GPU 1, but the daemon sees 1" in result.stderr


@on_the_cpu
def test_the_cpu_backends_one_device_is_always_visible(site):
    site.start_daemon(env={"CUDA_VISIBLE_DEVICES": ""})
    assert arrive(site, "")[1] == arrive(site, "3")[1] == {"own": 0, "daemons": 0, "count": 1}


def choose_devices():
    import threading  # noqa: PLC0415

    with gp.Device(1):
        b = gp.ones(2)
        assert gp.Device().id == gp.cuda.get_device_id() == 1
        with gp.Device(0):
            assert gp.ones(1).device.id == 0
        seen = []
        other = threading.Thread(target=lambda: seen.append(gp.ones(1).device.id))
        other.start()
        other.join()
        assert (seen, gp.random.rand(1).device.id) == ([0], 1)
    assert (b.device.id, gp.ones(1).device.id) == (1, 0)
    gp.cuda.runtime.setDevice(1)
    assert gp.ones(1).device.id == 1
    assert gp.__array_namespace_info__().devices() == (gp.Device(0), gp.Device(1))


def test_a_process_that_names_a_device_first_has_device_0_otherwise(site):
    site.start_daemon(TWO_DEVICES)
    arrive(site)  # so that device 1 is the least loaded
    site.run(choose_devices)


@pytest.fixture
def two(site):
    site.start_daemon(TWO_DEVICES)
    before = gp._core.use_device(0)
    yield site
    gp._core.use_device(before)


@pytest.mark.parametrize("shape", [(), (0, 3), (7, 5), (1100, 1300)])
def test_copies_between_devices(two, rng, shape):
    values = rng.standard_normal(shape).astype("f4")
    a = gp.asarray(values)
    b = a.T.to_device(gp.Device(1))
    with gp.Device(1):
        c = gp.asarray(a, "f8")
        with pytest.raises(ValueError, match="on another device"):
            gp.asarray(a, copy=False)
    a += 1
    assert (a.device.id, b.device.id, c.device.id) == (0, 1, 1)
    assert_same(b, values.T)
    assert_same(gp.asarray(c, device=0), values.astype("f8"))
    assert b.to_device(1) is b


def test_jobs_run_where_their_arrays_are(two):
    one = gp.Device(1)
    b = gp.arange(6.0, device=one).reshape(2, 3)
    host = np.arange(6.0).reshape(2, 3)
    for result, expected in [
        (b @ b.T + np.ones(2), host @ host.T + 1),
        (b[[1, 0], 1].astype("i4"), host[[1, 0], 1].astype("i4")),
        (b.T.astype("f4"), host.T.astype("f4")),
        (gp.fft.ifft(gp.fft.fft(b)).real.sum(0), host.sum(0)),
        (gp.linspace(0, 1, 3, device=one), np.linspace(0, 1, 3)),
        (gp.eye(2, device=one) + gp.zeros_like(b, shape=2, device=1), np.eye(2)),
        (gp.fft.fftfreq(4, device=one), np.fft.fftfreq(4)),
    ]:
        assert result.device == one
        np.testing.assert_allclose(result.get(), expected, atol=1e-12)
    assert pickle.loads(pickle.dumps(b)).device.id == 0
    with pytest.raises(ValueError, match="the arrays are on devices"):
        b + gp.ones(3)

    kernel = gp.RawKernel(SLOW_KERNEL, "slow")
    counts = [gp.zeros(1, "i4", device=device) for device in (1, 0, 1)]
    for count in counts:
        kernel((1,), (1,), (count, 0))
    assert [count.item() for count in counts] == [1, 1, 1]
    used = gp.get_default_memory_pool().used_bytes()
    with one:
        big = gp.ones(1 << 20)
        assert gp.get_default_memory_pool().used_bytes() >= big.nbytes > used


def test_one_devices_fault_leaves_the_other_alone(two):
    a, b = gp.ones(2).wait(), gp.ones(2, device=1).wait()
    with gp.priority("batch"):
        eventually(lambda: [client["priority"] for client in two.status()["clients"]] == ["batch"] * 2)
    stopped = two.status()["devices"][1]["worker_pid"]
    suspend(stopped)
    assert (a + 1).tolist() == [2, 2]
    os.kill(stopped, signal.SIGKILL)
    assert (b + 1).tolist() == [2, 2]
    assert [device["restarts"] for device in two.status()["devices"]] == [0, 1]


def test_handles_come_to_the_current_device_and_tokens_stay(two):
    b = gp.arange(4, device=1)
    reader, writer = multiprocessing.Pipe()
    writer.send(b)
    received = reader.recv()
    assert (received.device.id, received.tolist()) == (0, [0, 1, 2, 3])

    token = b.share()
    opened = token.open()
    opened += 1
    opened.wait()
    assert (opened.device.id, b.tolist()) == (1, [1, 2, 3, 4])

    handle = bytes(multiprocessing.reduction.ForkingPickler.dumps(b))
    pickle.loads(handle)
    again = pickle.loads(handle)  # which must not raise, or a pool's own thread would die
    with pytest.raises(gp.StaleHandle):
        again.get()

    if (child := os.fork()) == 0:
        os._exit(0 if (b * 2).tolist() == [2, 4, 6, 8] and (b.device.id, received.device.id) == (1, 0) else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_a_process_whose_first_array_is_sent_to_it_joins_the_sender(two):
    def receive(handle):
        import pickle  # noqa: PLC0415

        try:
            a = pickle.loads(handle)
            print(a.device.id, (a + gp.ones(2)).tolist(), gp.status()["clients"][-1]["bytes_downloaded"])
        except gp.StaleHandle as error:
            print(error)

    def send():
        return bytes(multiprocessing.reduction.ForkingPickler.dumps(gp.ones(2)))

    assert two.run(receive, send())[0] == "0 [2.0, 2.0] 16\n"
    assert states(two) == ["ready", "idle"]
    if BACKEND == "cpu":
        assert "its device is hidden here" in two.run(receive, send(), env={"CUDA_VISIBLE_DEVICES": "1"})[0]


def test_threads_each_with_a_device(two):
    def work(number):
        with gp.Device(number % 2):
            totals[number] = sum((gp.full(100, number) + 1).to_device(1 - number % 2).sum().item() for _ in range(30))

    totals = {}
    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == {number: 3000 * (number + 1) for number in range(4)}
    assert len(two.status()["clients"]) == 2


def test_a_device_that_cannot_start_is_reported_and_avoided(site):
    # A copy of the daemon, so that its worker can be taken away.
    worker = site.directory / "libexec" / "gpupool" / f"gpupool-worker-{BACKEND}"
    shutil.copytree(BIN.resolve().parent / "libexec", site.directory / "libexec", copy_function=os.symlink)
    shutil.copytree(BIN, site.directory / "bin", ignore=shutil.ignore_patterns("gpupool", "fuzz-*"))
    site.launch([site.directory / "bin" / "gpupoold", TWO_DEVICES, "--no-standby"])
    eventually(lambda: site.tool("status").returncode == 0)
    arrive(site)
    worker.rename(site.directory / "aside")

    assert arrive(site)[1]["daemons"] == 0
    assert states(site) == ["ready", "unavailable"]
    assert site.status()["troubles"][0].startswith("device 1 is unavailable: ")
    with pytest.raises(gp.DaemonUnavailable, match="device 1 is unavailable"):
        gp.ones(1, device=1)

    (site.directory / "aside").rename(worker)
    assert gp.ones(1, device=1).item() == 1
    assert site.status()["troubles"] == []
