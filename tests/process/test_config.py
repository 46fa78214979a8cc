"""The file of settings, what overrides it, and reloading."""

import os
import signal

import numpy as np
import psutil
import pytest

import gpupool as gp
from support import BACKEND, MIB, SLOW_KERNEL, eventually, suspend


def write(site, text):
    path = site.directory / "gpupool.toml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def check(site, text, *flags, env=None):
    return site.tool("--config", write(site, text), "--check", *flags, program="gpupoold", env=env)


def reload(site, text):
    """Returns the line that the daemon logs."""
    before = site.log().count("reloaded")
    write(site, text)
    site.daemon.send_signal(signal.SIGHUP)
    eventually(lambda: site.log().count("reloaded") > before)
    return [line for line in site.log().splitlines() if "reloaded" in line][-1]


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ('device-memory = "2GiB"', 2**31),
        ('device-memory = "2 GB"\n', 2 * 10**9),
        ("device_memory = 268_435_456", 2**28),
        ("\ufeff# Café\r\n\r\nDevice-Memory='1.5 gib' # for now\r\n", 3 * 2**29),
    ],
)
def test_sizes_and_files_as_people_write_them(site, text, total):
    site.start_daemon("--config", write(site, text))
    assert site.device()["bytes_total"] == total


def test_a_share_is_of_the_device_and_then_of_what_the_daemon_may_take(site):
    site.start_daemon("--config", write(site, 'device-memory = "100%"'))
    whole = site.device()["bytes_total"]
    reload(site, 'device-memory = "50%"\nclient-memory = "1 %"')
    assert site.device()["bytes_total"] == whole // 2
    assert gp.empty(whole // 201, "u1").wait().size == whole // 201
    with pytest.raises(gp.OutOfMemoryError, match="a client may hold"):
        gp.empty(whole // 199, "u1")


def test_flags_win_over_variables_and_those_over_the_file(site):
    text = "job-timeout = 1\nidle-exit = '2min'\ndrain-timeout = 0.5\nwarm = true\neager = true\nwithout = ['replay']"
    env = {"GPUPOOL_JOB_TIMEOUT": "2", "GPUPOOL_IDLE_EXIT": "3", "GPUPOOL_NO_WARM": "1", "GPUPOOL_EAGER": ""}
    path = site.directory / "gpupool.toml"
    assert {
        "job-timeout = 4  (--job-timeout)",
        "idle-exit = 3  (GPUPOOL_IDLE_EXIT)",
        f"drain-timeout = 0.5  ({path}:3)",
        "warm = false  (GPUPOOL_NO_WARM)",
        "eager = false  (--eager)",
        f"without = replay  ({path}:6)",
    } <= set(check(site, text, "--job-timeout=4", "--no-eager", env=env).stdout.splitlines())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("client-memroy = 1", "'client-memroy' is no setting; did you mean client-memory?"),
        ("memory = 1", "device-memory or client-memory or"),
        ("no-warm = true", "write warm = false"),
        ("colour = 1", "`gpupoold --help` lists them"),
        ("[limits]\njob-timeout = 1", "the file has no tables"),
        ("client-memory = 2GiB", 'write client-memory = "2GiB"'),
        ("client-memory = 50% # half\r", 'write client-memory = "50%"'),
        ("backend: cpu", 'write backend = "cpu"'),
        ("client-memory = 'lots'", "client-memory: 'lots' is not a size; write one like"),
        ("client-memory = 0.5", "'0.5' is not a size"),
        ("client-memory = '1,5 GB'", "is not a size"),
        ("client-memory = '0%'", "must be above 0% and at most 100%"),
        ("client-memory = [1, 2]", "this takes a number"),
        ("backend = 'tpu'", "must be auto, cuda or cpu"),
        ("job-timeout = 'soon'", "write one like 30, 500ms or 5min"),
        ("job-timeout = nan", "is not a time"),
        ("fault-limit = -1", "a whole number from 0"),
        ("standby = 'maybe'", "must be true or false"),
        ("without = ['fission']", "is not one of fusion, direct"),
        ("allow-user = ['no\\\\such']", "there is no user"),
        ("share-worker = [61001, 61002]\nallow-user = [61001]", "shares with nobody"),
        ("metrics = 'localhost'", "has no port"),
        ("pin = true", "redefine"),
        ("PIN = true", "keep one"),
        ('"\\u001b[2J" = 1', r"'\x1b[2J' is no setting"),
    ],
)
def test_a_mistake_gets_its_line_and_a_suggestion(site, line, message):
    result = check(site, f"# Mine\npin = false\n{line}\n")
    assert result.returncode == 1
    assert "gpupool.toml:3: " in result.stderr
    assert message in result.stderr


def test_files_that_cannot_be_used(site):
    assert "must be saved as UTF-8" in check(site, "pin = false".encode("utf-16")).stderr
    assert "is over 64 KiB" in check(site, "#" * 70_000).stderr
    assert "is no setting" in check(site, "a." * 2000 + "a = 1").stderr
    assert "has over 2000 dots" in check(site, "a." * 30_000 + "a = 1").stderr
    assert "is not TOML" in check(site, "devices = " + "[" * 30_000).stderr
    assert "No such file" in site.tool("--config=/nowhere", program="gpupoold").stderr
    assert "Is a directory" in site.tool("--config=/", program="gpupoold").stderr
    assert "GPUPOOL_NO_PIN: 'x' must be true" in check(site, "", env={"GPUPOOL_NO_PIN": "x"}).stderr


def test_a_daemon_that_a_client_starts_reads_the_users_file(site):
    def report():
        try:
            print(gp.status()["devices"][0]["bytes_total"])
        except gp.DaemonUnavailable as error:
            print(error)

    path = site.directory / "gpupool" / "gpupool.toml"
    path.parent.mkdir()
    env = {"GPUPOOL_AUTOSTART": "1", "GPUPOOL_CONFIG": None, "XDG_CONFIG_HOME": site.directory}
    path.write_text("idle-exti = 1")
    assert "gpupool.toml:1: 'idle-exti' is no setting" in site.run(report, env=env)[0]
    assert "did you mean idle-exit?" in site.tool("doctor", env=env).stdout
    path.write_text('device-memory = "1GiB"\nidle-exit = 1')
    assert site.run(report, env=env)[0] == f"{2**30}\n"
    eventually(lambda: not site.socket.exists())


def test_a_reload_is_reported_only_once_the_workers_have_it(site):
    site.start_daemon("--config", write(site, 'client-memory = "8MiB"'))
    worker = site.device()["worker_pid"]
    suspend(worker)
    try:
        line = reload(site, 'client-memory = "40MiB"')
    finally:
        os.kill(worker, signal.SIGCONT)
    assert line.endswith("warning: the limits were reloaded; a worker that does not answer has yet to apply them")
    assert reload(site, 'client-memory = "40MiB"').endswith("info: the limits were reloaded")
    assert gp.ones(20 * MIB, "u1").min() == 1


def test_reloaded_limits_hold_for_connected_clients_and_later_workers(site):
    site.start_daemon("--config", write(site, 'client-memory = "8MiB"\nclient-pinned = "64MiB"'))
    kept = gp.ones(6 * MIB, "u1").wait()
    with pytest.raises(gp.OutOfMemoryError):
        gp.ones(20 * MIB, "u1")
    with pytest.raises(gp.OutOfMemoryError):
        gp.empty_host(40 * MIB, "u1")

    assert reload(site, 'client-memory = "40MiB"').endswith("info: the limits were reloaded")
    more = gp.ones(20 * MIB, "u1").wait()
    assert gp.empty_host(40 * MIB, "u1").size == 40 * MIB

    reload(site, 'client-memory = "27MiB"\nclient-handles = 1')
    for _ in range(2):
        with pytest.raises(gp.OutOfMemoryError, match="a client may hold 27 MiB"):
            gp.ones(4 * MIB, "u1").wait()
        site.kill_worker()
    assert np.all(kept.get() == 1)
    assert np.all(more.get() == 1)
    tokens = [gp.ones(1).share() for _ in range(2)]
    assert tokens[1].open().get() == 1
    with pytest.raises(gp.Error):
        tokens[0].open()


def test_a_reloaded_deadline_ends_a_job_that_is_running(site):
    site.start_daemon("--config", write(site, "job-timeout = 0"))
    x = gp.zeros(1, "i4")
    gp.RawKernel(SLOW_KERNEL, "slow")((1,), (1,), (x, 30_000))
    reload(site, "job-timeout = '200ms'")
    with pytest.raises(gp.JobTimeout, match="200 ms"):
        x.get()


def test_a_reload_takes_all_or_nothing_and_names_what_needs_a_restart(site):
    site.start_daemon("--config", write(site, 'device-memory = "1GiB"'), "--client-memory=1MiB")
    line = reload(site, 'device-memory = "2GiB"\njob-timout = 1')
    assert "nothing was reloaded" in line
    assert "gpupool.toml:2" in line
    assert site.device()["bytes_total"] == 2**30

    assert "only a restart changes standby" in reload(site, "client-memory = 0\nstandby = false")
    assert (site.device()["backend"], site.device()["bytes_total"] > 2**30) == (BACKEND, True)
    with pytest.raises(gp.OutOfMemoryError):  # the flag still wins
        gp.ones(2 * MIB, "u1")


def test_a_hangup_for_every_process_harms_none_and_idleness_can_be_reloaded(site):
    daemon = site.start_daemon("--config", write(site, ""))
    for child in psutil.Process(daemon.pid).children():
        if child.pid == site.device()["worker_pid"]:
            child.send_signal(signal.SIGHUP)
    reload(site, "idle-exit = 0.2")
    assert daemon.wait(60) == 0
    assert "replacing" not in site.log()
