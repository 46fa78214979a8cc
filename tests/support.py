"""Real daemons and real client processes for the tests."""

import contextlib
import inspect
import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import psutil

import gpupool

BIN = Path(gpupool.__file__).parent / "bin"
HAS_GPU = Path("/dev/nvidiactl").exists()
# Where there is a GPU the tests use it unless told not to, so a broken one fails them.
BACKEND = os.environ.get("GPUPOOL_BACKEND") or ("cuda" if HAS_GPU else "cpu")
FULL = os.environ.get("GPUPOOL_TEST_FULL") == "1"
# A sanitizer's run time, which Python needs before it can load an instrumented module. Other programs must not get it.
PRELOAD = os.environ.get("LD_PRELOAD", "")
SANITIZED = "san.so" in PRELOAD
TWO_DEVICES = "--devices=0,0" if BACKEND == "cuda" else "--devices=0,1"
# For `Site.spawn`: the program gets a process group of its own, and a parent that is not Python.
UNRELATED = {"wrapper": ["sh", "-c", '"$@"; exit $?', "-"], "start_new_session": True}
MIB = 2**20
DEADLINE = 120


def eventually(condition, deadline=DEADLINE, show=str):
    """Return the first true value of `condition()`. If none comes, the failure includes `show()`."""
    end = time.monotonic() + deadline
    while not (value := condition()):
        assert time.monotonic() < end, f"never came true: {inspect.getsource(condition).strip()}\n{show()}"
        time.sleep(0.02)
    return value


def count(full, quick):
    """How many rounds an endurance test has."""
    return full if FULL else max(quick // 4, 1) if SANITIZED else quick


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def suspend(pid):
    """Send SIGSTOP, and wait until it has reached every thread. Until then the others go on working."""
    process = psutil.Process(pid)
    process.suspend()

    def has_stopped():
        with contextlib.suppress(psutil.NoSuchProcess):  # a thread has just ended
            return all(psutil.Process(thread.id).status() == psutil.STATUS_STOPPED for thread in process.threads())

    eventually(has_stopped)


def with_changes(environment, changes):
    """A change to None removes the variable."""
    return {name: str(value) for name, value in {**environment, **changes}.items() if value is not None}


class Site:
    """A private directory with a socket path in it, and the means to run programs that use that socket."""

    def __init__(self):
        short = None if os.name == "nt" else "/tmp"  # pytest's directories are too long for a socket
        self.directory = Path(tempfile.mkdtemp(prefix="gpupool-", dir=short))
        self.socket = self.directory / "socket"
        self.variables = {"GPUPOOL_SOCKET": str(self.socket), "GPUPOOL_BACKEND": BACKEND, "GPUPOOL_AUTOSTART": "0"}
        self.variables["GPUPOOL_CONFIG"] = os.devnull  # not the user's
        if BACKEND == "cuda":
            self.variables["GPUPOOL_DEVICES"] = "0"
        self.processes = []

    def environment(self, **changes):
        environment = with_changes({**os.environ, **self.variables, "LD_PRELOAD": None}, changes)
        if "ASAN_OPTIONS" in environment:  # the suite turns it off for Python's sake
            environment["ASAN_OPTIONS"] += f":detect_leaks={0 if changes.get('LD_PRELOAD') else 1}"
        return environment

    def launch(self, command, env=None, **options):
        process = subprocess.Popen(command, env=self.environment(**(env or {})), encoding="utf-8", **options)
        self.processes.append(process)
        return process

    def start_daemon(self, *flags, env=None, wrapper=(), program="gpupoold", **options):
        with open(self.directory / "log", "a") as log:
            self.daemon = self.launch([*wrapper, BIN / program, *flags], env, stderr=log, stdout=log, **options)
        eventually(lambda: self.daemon.poll() is not None or self.tool("status", env=env).returncode == 0)
        assert self.daemon.poll() is None, self.log()
        return self.daemon

    def log(self):
        return (self.directory / "log").read_text("utf-8")

    def tool(self, *arguments, program="gpupool", env=None):
        environment = self.environment(**(env or {}))
        command = [BIN / program, *arguments]
        return subprocess.run(
            command, env=environment, capture_output=True, encoding="utf-8", timeout=DEADLINE, check=False
        )

    def status(self, env=None):
        result = self.tool("status", "--json", env=env)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def device(self):
        return self.status()["devices"][0]

    def wait_for_general_kernels(self):
        """A GPU's worker loads them in the background, one module for each dtype."""
        eventually(lambda: BACKEND != "cuda" or self.device()["general_kernels"] == 15, deadline=2 * DEADLINE)

    def kill_worker(self):
        before = self.device()
        assert before["worker_pid"]  # to psutil, None is this process
        psutil.Process(before["worker_pid"]).kill()
        eventually(lambda: self.device()["restarts"] > before["restarts"])

    def spawn(self, function, *arguments, env=None, wrapper=(), **options):
        """Run the function's source in a new Python, in which `gp`, `np`, `os`, `sys` and `time` are imported."""
        source = textwrap.dedent(inspect.getsource(function))
        program = f"import os, sys, time, numpy as np, gpupool as gp\n{source}\n{function.__name__}(*{arguments!r})"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parent)]))
        env = {"LD_PRELOAD": PRELOAD or None, "PYTHONPATH": path, **(env or {})}
        return self.launch([*wrapper, sys.executable, "-Xutf8", "-u", "-c", program], env, **pipes, **options)

    def run(self, function, *arguments, **options):
        """As `spawn`, to a successful end. Returns stdout and stderr."""
        process = self.spawn(function, *arguments, **options)
        output, errors = process.communicate(timeout=DEADLINE)
        assert process.returncode == 0, errors
        return output, errors

    def close(self):
        self.tool("stop")
        for process in self.processes:
            process.kill()
            process.wait()
            for pipe in (process.stdin, process.stdout, process.stderr):
                if pipe:
                    pipe.close()
        shutil.rmtree(self.directory)


# Takes about as long as it is told to, on either backend, and then adds one.
SLOW_KERNEL = """
#ifndef __CUDACC_RTC__
#include <unistd.h>
#endif
extern "C" __global__ void slow(int* x, int milliseconds) {
  for (int i = 0; i < milliseconds; ++i) {
#ifdef __CUDACC_RTC__
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < 1000000);
#else
    usleep(1000);
#endif
  }
  *x += 1;
}
"""
