"""Metrics, health, top, the timeline and the doctor."""

import fcntl
import http.client
import itertools
import json
import os
import pty
import resource
import select
import signal
import socket
import struct
import subprocess
import termios
import threading

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import gpupool as gp
from support import BACKEND, BIN, DEADLINE, SLOW_KERNEL, eventually, suspend

AWKWARD = 'a"b\\c\n} 1\n# HELP \x1b[2J é€😀'
AWKWARD_SHOWN = r'a"b\c\x0a} 1\x0a# HELP \x1b[2J é€😀'


def serve(site, *flags):
    site.start_daemon("--metrics=0", *flags)
    host, port = site.status()["metrics"].split(":")
    site.address = (host, int(port))


def fetch(site, path, method="GET"):
    connection = http.client.HTTPConnection(*site.address, timeout=DEADLINE)
    connection.request(method, path)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def scrape(site):
    return {family.name: family for family in text_string_to_metric_families(fetch(site, "/metrics")[1])}


def value_of(site, name):
    (sample,) = scrape(site)[name].samples
    return sample.value


def hold(size, own_name=None):
    if own_name is not None:
        with open("/proc/self/comm", "wb") as comm:
            comm.write(own_name)
    kept = gp.ones(size, "u1").wait()
    print(kept.size)
    input()


def keep_busy(source):
    import contextlib  # noqa: PLC0415

    kernel = gp.RawKernel(source, "slow")
    kernel.compile()
    print("ready")
    while True:
        x = gp.zeros(1, "i4")
        kernel((1,), (1,), (x, 20))
        with contextlib.suppress(gp.DeviceLost):
            gp.fft.fft(gp.ones(8) * x).get()


def start(site, function, *arguments, name=None):
    client = site.spawn(function, *arguments, env={"GPUPOOL_CLIENT_NAME": name})
    assert client.stdout.readline(), client.stderr.read()
    return client


def listening(site):
    return [each.laddr.ip for each in psutil.Process(site.daemon.pid).net_connections("inet") if not each.raddr]


def test_nothing_listens_unless_asked_and_then_on_loopback(site):
    site.start_daemon()
    assert (listening(site), site.status()["metrics"]) == ([], None)
    site.tool("stop")
    serve(site)
    assert listening(site) == ["127.0.0.1"]
    taken = site.tool(f"--metrics={site.address[1]}", f"--socket={site.directory}/other", program="gpupoold")
    assert (taken.returncode, "give a free port" in taken.stderr) == (1, True)


def test_prometheus_parses_the_metrics_whatever_clients_are_called(site):
    serve(site)
    start(site, hold, 1 << 20, name=AWKWARD)
    start(site, hold, 2 << 20, b'\xff"\n\\')
    leaver = start(site, hold, 3 << 20, name="x" * 63 + "é")
    families = scrape(site)
    used = {sample.labels["name"]: sample.value for sample in families["gpupool_client_memory_used_bytes"].samples}
    assert used == {AWKWARD_SHOWN: 1 << 20, '\\xff"\\x0a\\': 2 << 20, "x" * 63 + "\\xc3": 3 << 20}
    assert families["gpupool_client_jobs"].type == "counter"
    assert (value_of(site, "gpupool_worker_memory_used_bytes"), value_of(site, "gpupool_worker_clients")) == (
        6 << 20,
        3,
    )

    jobs = value_of(site, "gpupool_worker_jobs")
    leaver.kill()
    eventually(lambda: value_of(site, "gpupool_worker_memory_used_bytes") == 3 << 20)
    site.kill_worker()
    assert value_of(site, "gpupool_worker_jobs") == jobs >= 3  # a counter never falls
    assert value_of(site, "gpupool_worker_restarts") == 1


def test_health_tells_the_truth_through_a_restart_and_a_stop(site):
    serve(site)
    x = gp.ones(1, "i4").wait()
    assert fetch(site, "/health") == (200, "ok\n")
    # With the standby held, the restart lasts for as long as the test likes.
    standby = eventually(lambda: site.device()["standby_pid"])
    suspend(standby)
    site.kill_worker()
    assert fetch(site, "/health") == (503, "a worker of device 0 is restarting\n")
    assert value_of(site, "gpupool_healthy") == value_of(site, "gpupool_worker_ready") == 0
    assert "is restarting" in site.tool("doctor").stdout
    os.kill(standby, signal.SIGCONT)
    eventually(lambda: fetch(site, "/health")[0] == 200)
    assert x.item() == 1

    suspend(standby)
    eventually(lambda: fetch(site, "/health") == (503, "a worker of device 0 is stalled\n"))
    site.daemon.terminate()
    eventually(lambda: fetch(site, "/health") == (503, "the daemon is stopping\n"))
    os.kill(standby, signal.SIGCONT)
    assert site.daemon.wait(DEADLINE) == 0


def test_bad_requests_and_idle_peers_harm_nobody(site):
    serve(site)
    assert [fetch(site, "/")[0], fetch(site, "/health", "POST")[0], fetch(site, "/health?x=1")[0]] == [404, 405, 200]
    assert fetch(site, "/health", "HEAD") == (200, "")
    idle = [socket.create_connection(site.address, DEADLINE) for _ in range(100)]
    for request in (b"\xff\0\r\n\r\n", b"GET /" + b"x" * 9000):
        with socket.create_connection(site.address, DEADLINE) as peer:
            peer.sendall(request)
            assert select.select([peer], [], [], DEADLINE)[0]
    assert fetch(site, "/health")[0] == 200
    assert idle[0].recv(1) == b""
    for peer in idle:
        peer.close()


def own_figures():
    return next(client for client in gp.status()["clients"] if client["you"])


def test_time_on_the_device_and_in_the_queue(site):
    site.start_daemon()
    x = gp.zeros(1, "i4")
    kernel = gp.RawKernel(SLOW_KERNEL, "slow")
    kernel((1,), (1,), (x, 0))
    x.wait()
    before = own_figures()
    kernel((1,), (1,), (x, 400))
    x.wait()
    after = own_figures()
    assert after["device_seconds"] - before["device_seconds"] > 0.35
    assert site.device()["device_seconds"] >= after["device_seconds"]

    # A slab's descriptor must reach the supervisor before it is used, so this job waits for as long as that is stopped.
    suspend(site.daemon.pid)
    threading.Timer(0.5, site.daemon.send_signal, [signal.SIGCONT]).start()
    gp.ones(64 << 20, "u1").wait()
    assert own_figures()["queue_seconds"] - after["queue_seconds"] > 0.2


def test_top_prints_plain_frames_into_a_pipe(site):
    assert "no daemon answers" in site.tool("top").stderr
    site.start_daemon()
    idle = start(site, hold, 3 << 20, name=AWKWARD)
    busy = start(site, keep_busy, SLOW_KERNEL, name="busy")
    eventually(lambda: site.status()["clients"][1]["jobs_run"] > 8)
    heading, first, second = site.tool("top", "-n", "2", "-d", "0.5").stdout.splitlines()[-3:]
    assert heading.split() == ["PID", "DEV", "PRIORITY", "MEMORY", "PINNED", "JOBS/S", "QUEUE", "GPU", "NAME"]
    pid, *_, jobs, _, share, name = first.split()
    assert (int(pid), int(jobs) > 0, int(share.rstrip("%")) > 0, name) == (busy.pid, True, True, "busy")
    assert second.split()[:5] == [str(idle.pid), "0", "normal", "3", "MiB"]
    assert second.endswith(f" 0    0%    0%  {AWKWARD_SHOWN}")


@pytest.mark.parametrize("ending", [b"q", signal.SIGINT, signal.SIGTERM])
def test_top_in_a_terminal_outlasts_the_daemon_and_restores_the_screen(site, ending):
    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], DEADLINE)[0], seen
            seen += os.read(ours, 65536)

    site.start_daemon()
    start(site, hold, 1, name="first")
    start(site, hold, 1, name="second")
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 8, 80, 0, 0))
    modes = termios.tcgetattr(theirs)
    top = site.launch([BIN / "gpupool", "top", "-d", "0.1"], {"TERM": "xterm"}, stdin=theirs, stdout=theirs)
    read_until(b"1 more. By GPU time")
    os.write(ours, b"m")
    read_until(b"By memory")
    site.tool("stop")
    read_until(b"No daemon answers")
    os.write(ours, ending) if ending == b"q" else top.send_signal(ending)
    read_until(b"\x1b[?1049l")
    assert (top.wait(DEADLINE), termios.tcgetattr(theirs)) == (0, modes)
    os.close(ours)
    os.close(theirs)


def test_a_timeline_has_each_clients_jobs_in_order_across_a_restart(site):
    def come_and_go():
        gp.linalg.inv(gp.eye(70)).get()

    def has_recorded(word):
        return path.exists() and word in path.read_text()

    site.start_daemon()
    busy = start(site, keep_busy, SLOW_KERNEL, name=AWKWARD)
    path = site.directory / "trace.json"
    tracer = site.launch([BIN / "gpupool", "trace", "-o", path, "-t", "1000"], stdout=subprocess.PIPE)
    eventually(lambda: has_recorded("slow"))
    site.run(come_and_go, env={"GPUPOOL_CLIENT_NAME": "brief"})
    eventually(lambda: has_recorded("brief"))
    site.kill_worker()
    eventually(lambda: "slow" in path.read_text().partition("worker replaced")[2])
    tracer.send_signal(signal.SIGINT)
    assert "of 2 clients" in tracer.communicate(timeout=DEADLINE)[0]

    events = json.loads(path.read_text())["traceEvents"]
    tracks = {event["args"]["name"]: event["tid"] for event in events if event["name"] == "thread_name"}
    slices = [e for e in events if e["ph"] == "X" and e["tid"] == tracks[f"{AWKWARD_SHOWN} ({busy.pid})"]]
    assert all(a["ts"] + a["dur"] <= b["ts"] + 0.001 for a, b in itertools.pairwise(slices))
    assert max(each["dur"] for each in slices if "slow" in each["name"]) > 15_000
    assert any("fft" in each["name"] and "download" in each["name"] for each in slices)
    assert any(event["ph"] == "C" for event in events)
    assert "cannot write /nowhere/x" in site.tool("trace", "-o", "/nowhere/x").stderr


def doctor(site, **options):
    env = site.environment(**{"GPUPOOL_AUTOSTART": "1", **options.pop("env", {})})
    output = subprocess.run(
        [BIN / "gpupool", "doctor"], env=env, capture_output=True, text=True, check=False, **options
    ).stdout
    return {line[9:22].strip(): (line[:9].strip(), line[22:]) for line in output.splitlines()[1:]}


def test_the_doctor_names_a_low_limit_on_pinning(site):
    verdict, advice = doctor(site, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536)))[
        "pinning"
    ]
    assert (verdict, "only 64 KiB may be locked" in advice, "ulimit -l" in advice) == ("warning", True, True)


HAS_CUDA_BUILD = (BIN.resolve().parent / "libexec/gpupool/gpupool-worker-cuda").exists()


@pytest.mark.skipif(
    BACKEND == "cuda" or not HAS_CUDA_BUILD, reason="it needs the CUDA backend, and stands in for its driver"
)
@pytest.mark.parametrize(
    ("name", "source", "cause", "cure"),
    [
        ("libcuda.so.1", None, "no NVIDIA driver is installed", "install one"),
        ("libcuda.so.1", "int cuDriverGetVersion(int* v) { *v = 11080; return 0; }", "CUDA 11.8", "newer driver"),
    ],
)
def test_the_doctor_names_what_is_wrong_with_cuda(site, name, source, cause, cure):
    (site.directory / name).write_text("")  # which the loader finds first, and cannot use
    if source:
        subprocess.run(["cc", "-shared", "-xc", "-", "-o", site.directory / name], input=source.encode(), check=True)
    verdict, advice = doctor(site, env={"LD_LIBRARY_PATH": site.directory, "GPUPOOL_BACKEND": "cuda"})["cuda"]
    assert (verdict, cause in advice, cure in advice) == ("FAILED", True, True), advice


def test_the_doctor_names_a_daemon_of_another_version(site):
    status = json.dumps({"protocol": 1, "version": "0.0.1"}).encode()
    with socket.create_server(str(site.socket), family=socket.AF_UNIX) as listener:
        tool = site.launch([BIN / "gpupool", "doctor"], stdout=subprocess.PIPE)
        with listener.accept()[0] as peer:
            peer.sendall(struct.pack("<I4B", len(status) + 4, 0x08, 1, 0x1A, len(status)) + status)
            output = tool.communicate(timeout=DEADLINE)[0]
    assert "is gpupool 0.0.1 and speaks protocol version 1; install that version here" in output
    assert tool.returncode == 1
