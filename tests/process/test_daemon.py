"""Starting, inspecting and stopping the daemon."""

import os
import shutil
import signal
import socket
import stat
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import gpupool as gp
from support import BACKEND, BIN, DEADLINE, SANITIZED, SLOW_KERNEL, eventually, is_gone

NO_GPU = {"CUDA_VISIBLE_DEVICES": "", "GPUPOOL_BACKEND": None, "GPUPOOL_DEVICES": None}


def add_and_hold():
    print((gp.ones(4) + 1).get().sum())
    sys.stdin.read()


def test_status_has_its_documented_fields(site):
    daemon = site.start_daemon()
    held = gp.fft.fft(gp.ones(1024, "c8"))
    gp.synchronize()
    status = gp.status()
    (device,), (client,) = status["devices"], status["clients"]
    assert (status["pid"], device["backend"], device["restarts"], device["fft_plans"]) == (daemon.pid, BACKEND, 0, 1)
    assert psutil.Process(device["worker_pid"]).ppid() == daemon.pid
    assert (client["pid"], client["bytes_in_use"]) == (os.getpid(), held.nbytes)
    assert device["bytes_reserved"] >= device["bytes_in_use"] == held.nbytes
    assert status["workers"] == status["devices"] == [{**site.device(), "handles": 0}]  # running the tool may fork
    assert device["name"] in site.tool("status").stdout


def test_a_clients_name_stays_text(site):
    def client():
        with open("/proc/self/comm", "wb") as name:
            name.write(b'\x1b[31m\xff"\n%s')
        print(gp.ones(1).item())
        sys.stdin.read()

    site.start_daemon()
    site.spawn(client).stdout.readline()
    assert site.status()["clients"][0]["name"] == r'\x1b[31m\xff"\x0a%s'
    assert "\x1b" not in site.tool("status").stdout


def test_the_socket_is_private(site):
    site.start_daemon()
    assert stat.S_IMODE(site.socket.stat().st_mode) == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to become another user")
def test_another_user_is_refused_even_if_the_socket_is_opened_up(site):
    def stranger():
        ones, refusal = gp.ones, gp.DaemonUnavailable  # loaded while their files can still be read
        os.setuid(65534)
        try:
            ones(1)
        except refusal as error:
            print(error)

    site.start_daemon()
    site.directory.chmod(0o755)
    assert "Permission denied" in site.run(stranger)[0]
    site.socket.chmod(0o666)
    assert "serves only the user who started it" in site.run(stranger)[0]


@pytest.mark.parametrize("how", ["SIGTERM", "SIGINT", "stop"])
def test_stopping_drains_and_leaves_nothing(site, how):
    def client(source):
        x = gp.zeros((), "i4")
        gp.RawKernel(source, "slow")((1,), (1,), (x, 1500))
        print("launched")
        print(x.get())

    daemon = site.start_daemon()
    waiter = site.spawn(client, SLOW_KERNEL)
    waiter.stdout.readline()
    eventually(lambda: site.device()["jobs_run"] == 3)  # fill, launch, download
    children = psutil.Process(daemon.pid).children()
    if how == "stop":
        assert site.tool("stop").returncode == 0
    else:
        daemon.send_signal(getattr(signal, how))
    assert daemon.wait(DEADLINE) == 0
    assert waiter.communicate() == ("1\n", "")
    assert all(is_gone(child.pid) for child in children)
    assert [path.name for path in site.directory.iterdir()] == ["log"]


def test_draining_has_a_limit(site):
    daemon = site.start_daemon("--drain-timeout", "0.2")
    x = gp.zeros((), "i4")
    gp.RawKernel(SLOW_KERNEL, "slow")((1,), (1,), (x, 20_000))
    daemon.terminate()
    with pytest.raises(gp.DaemonUnavailable):
        x.get()
    assert daemon.wait(DEADLINE) == 0


def test_one_of_two_daemons_wins_after_a_crash(site):
    first = site.start_daemon()
    worker = site.device()["worker_pid"]
    first.kill()
    first.wait()
    eventually(lambda: is_gone(worker))
    rivals = [site.launch([BIN / "gpupoold"], stderr=subprocess.PIPE) for _ in range(2)]
    (loser,) = eventually(lambda: [rival for rival in rivals if rival.poll() is not None])
    assert loser.returncode == 3
    assert "already serves" in loser.stderr.read()
    eventually(lambda: site.tool("status").returncode == 0)
    assert gp.ones(2).tolist() == [1, 1]


def test_a_file_in_the_sockets_place_is_left_alone(site):
    site.socket.write_text("precious")
    result = site.tool(program="gpupoold")
    assert result.returncode == 1
    assert "exists and is not a socket" in result.stderr
    assert site.socket.read_text() == "precious"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--backend", "tpu"], "must be auto, cuda or cpu"),
        (["--client-memory", "lots"], "'lots' is not a size"),
        (["--ring-size", "20000"], "power of two"),
        (["--idle-exit", "-1"], "must be from 0"),
        (["--compile-timeout", "0"], "at least 0.001"),
        (["--compile-memory", "1MiB"], "at least 256 MiB"),
        (["--socket", "/tmp/" + "x" * 200], "may have at most 107"),
    ],
)
def test_bad_flags(site, flags, message):
    result = site.tool(*flags, program="gpupoold")
    assert result.returncode != 0
    assert message in result.stderr


def test_falling_back_to_the_cpu_is_never_silent(site):
    def client():
        import warnings  # noqa: PLC0415

        warnings.simplefilter("always")
        print(gp.ones(1).item(), gp.ones(1).item())

    site.start_daemon(env=NO_GPU)
    status = site.status()
    assert status["devices"][0]["backend"] == "cpu"
    for text in (site.log(), site.tool("status").stdout, site.tool("doctor", env=NO_GPU).stdout):
        assert status["why_not_cuda"] in text
    assert site.run(client, env=NO_GPU)[1].count("RuntimeWarning: gpupool is running on the CPU backend") == 1
    assert site.run(client, env={"GPUPOOL_BACKEND": "cpu"}) == ("1.0 1.0\n", "")
    refused = site.spawn(client, env={"GPUPOOL_BACKEND": "cuda"})
    assert "DaemonUnavailable: the cuda backend was asked for" in refused.communicate()[1]


def test_asking_for_cuda_without_it_is_refused(site):
    result = site.tool("--backend", "cuda", program="gpupoold", env=NO_GPU)
    assert result.returncode == 1
    assert "the cuda backend is unavailable: " in result.stderr
    assert list(site.directory.iterdir()) == []


def test_the_tool_without_a_daemon(site):
    status = site.tool("status")
    assert (status.returncode, status.stderr) == (1, f"gpupool: no daemon answers at {site.socket}\n")
    assert site.tool("stop").returncode == 0
    assert site.tool("doctor").returncode == 1  # autostart is off
    doctor = site.tool("doctor", env={"GPUPOOL_AUTOSTART": None})
    assert doctor.returncode == 0, doctor.stdout
    assert f"custom kernels compile for the {BACKEND} backend" in doctor.stdout
    assert not site.socket.exists()


def test_without_a_cpp_compiler_only_custom_kernels_are_refused(site):
    def client():
        try:
            gp.RawKernel("__global__ void k() {}", "k").compile()
        except gp.UnsupportedError as error:
            print(error, (gp.ones(1) + 1).item())

    cpu = {"GPUPOOL_BACKEND": "cpu"}
    site.start_daemon(env={**cpu, "PATH": site.directory})
    output, _ = site.run(client, env=cpu)
    assert "needs a C++ compiler" in output
    assert output.endswith(" 2.0\n")


def test_compiled_kernels_are_cached_on_disk_by_content(site, tmp_path):
    def run(value):
        site.start_daemon(env={"GPUPOOL_CACHE_DIR": tmp_path})
        out = gp.asarray(0, "i4")
        gp.RawKernel(f"__global__ void set(int* x) {{ *x = {value}; }}", "set")((1,), (1,), (out,))
        assert int(out) == value
        site.tool("stop")
        return {path: path.stat().st_ino for path in (tmp_path / "kernels").iterdir()}

    first = run(1)
    assert len(first) == 1
    assert run(1) == first  # a compile would have replaced the file
    (path,) = first
    path.write_bytes(path.read_bytes()[:-100])
    run(1)
    assert len(run(2)) == 2


@pytest.mark.parametrize("garbage", [struct.pack("I", 2**31), struct.pack("I", 3) + b"\xff\xff\xff"])
def test_garbage_on_the_socket_harms_only_its_sender(site, garbage):
    site.start_daemon()
    a = gp.ones(2)
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect(str(site.socket))
        peer.sendall(garbage)
        answer = peer.makefile("rb").read()
    assert b"past the limit" in answer or b"malformed" in answer
    assert (a + a).tolist() == [2, 2]


@pytest.mark.skipif(SANITIZED, reason="the sanitizers need descriptors of their own")
def test_at_the_descriptor_limit_clients_are_refused_by_name(site):
    site.start_daemon(env={"GPUPOOL_BACKEND": "cpu"}, wrapper=[shutil.which("prlimit"), "--nofile=36"])
    for _ in range(12):
        client = site.spawn(add_and_hold, env={"GPUPOOL_BACKEND": "cpu"})
        if not client.stdout.readline():
            break
    assert "limit on open descriptors" in client.communicate()[1]
    for holder in site.processes[1:-1]:
        holder.communicate()
    eventually(lambda: site.tool("status").returncode == 0 and not site.status()["clients"])
    assert site.run(add_and_hold, env={"GPUPOOL_BACKEND": "cpu"})[0] == "8.0\n"


def cuda_libraries(pid):
    names = {Path(line.split()[-1]).name for line in Path(f"/proc/{pid}/maps").read_text().splitlines()}
    return {name for name in names if name.startswith(("libcuda", "libcublas", "libcufft", "libnv", "nvidia"))}


def test_only_the_worker_maps_cuda(site):
    daemon = site.start_daemon()
    a = gp.fft.fft2(gp.ones((256, 256), "f4"))
    counter = gp.zeros((), "i4")
    gp.RawKernel(SLOW_KERNEL, "slow")((1,), (1,), (counter, 0))
    assert np.isfinite((a @ a).get()).all()
    assert cuda_libraries(os.getpid()) == cuda_libraries(daemon.pid) == set()
    assert bool(cuda_libraries(site.device()["worker_pid"])) == (BACKEND == "cuda")


@pytest.mark.gpu
def test_32_clients_are_one_process_to_the_gpu(site):
    def holds_gpu(pid):
        return any(os.path.realpath(link).startswith("/dev/nvidia-uvm") for link in Path(f"/proc/{pid}/fd").iterdir())

    daemon = site.start_daemon()
    clients = [site.spawn(add_and_hold) for _ in range(32)]
    assert [client.stdout.readline() for client in clients] == ["8.0\n"] * 32
    status = site.status()
    assert len(status["clients"]) == 32
    ours = {daemon.pid, *(p.pid for p in clients), *(p.pid for p in psutil.Process(daemon.pid).children())}
    worker = status["devices"][0]["worker_pid"]
    assert {pid for pid in ours if holds_gpu(pid)} - {site.device()["standby_pid"]} == {worker}
    listed = subprocess.check_output(["nvidia-smi", "--query-compute-apps=pid", "--format=csv,noheader"], text=True)
    assert ours & set(map(int, listed.split())) <= {worker}  # in a container it lists other numbers, or none


def test_a_missing_daemon_is_named_and_the_next_call_works(site):
    with pytest.raises(gp.DaemonUnavailable, match=f"no daemon answers at {site.socket}.*GPUPOOL_AUTOSTART"):
        gp.ones(1)
    site.start_daemon()
    assert gp.ones(1).item() == 1


def test_the_daemons_death_reaches_waiters_and_new_work_reconnects(site):
    daemon = site.start_daemon()
    kernel = gp.RawKernel(SLOW_KERNEL, "slow")
    x, result = gp.zeros((), "i4"), gp.full(2**18, 7).get()
    kernel((1,), (1,), (x, 20_000))
    time.sleep(0.05)
    daemon.kill()
    with pytest.raises(gp.DaemonUnavailable, match="the daemon has stopped"):
        x.get()
    daemon.wait()
    site.start_daemon()
    with pytest.raises(gp.StaleHandle, match="lost with the connection"):
        x + 1
    fresh = gp.zeros((), "i4")
    kernel((1,), (1,), (fresh, 0))
    assert int(fresh) == 1
    assert (result == 7).all()


def test_a_new_daemon_builds_the_plans_that_the_last_one_used(site, tmp_path):
    def restart(*flags):
        site.tool("stop")
        site.start_daemon(*flags, env={"GPUPOOL_CACHE_DIR": tmp_path})

    def transform():
        for length in (30, 31):
            assert gp.fft.fft(gp.ones(length, "c8"))[0].item() == length

    restart()
    site.run(transform)
    time.sleep(1)  # it saves a moment later
    (saved,) = eventually(lambda: list((tmp_path / "warm").glob("*.bin")))
    restart()
    eventually(lambda: site.device()["fft_plans"] == 2)
    for flags, damage in ((["--no-warm"], b""), ([], b"x")):
        saved.write_bytes(saved.read_bytes() + damage)
        restart(*flags)
        time.sleep(0.2)
        assert site.device()["fft_plans"] == 0
        site.run(transform)
