"""Run the five jobs of workloads.py with gpupool and its peers, check their results, and compare with the targets."""

import argparse
import json
import os
import resource
import signal
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import jobs_report
import psutil
import workloads
from crews import TUNED_BLEND, Crew, ask_mps, mps
from jobs_report import CUPY, FLOOR, LINK, MANY, MPS, OURS, THREADS, TUNED

FRAME_BYTES = workloads.FRAME[0] * workloads.FRAME[1] * 3
TRAFFIC = {  # bytes up and down
    "add": (0, 4096),
    "fft2": (5 * 256 * 256 * 4, 5 * 256 * 256 * 8),
    "gemm": (256 * 256 * 4, 256 * 256 * 4),
    "blend": (FRAME_BYTES, FRAME_BYTES),
    "merge": (FRAME_BYTES + 8 * workloads.FACE**2, FRAME_BYTES),
}
CROWDS = (MANY, 24, 64, 256)
IDLE_CLIENTS = 1000
MIB = 2**20


def device_status() -> dict[str, Any]:
    status = json.loads(subprocess.check_output(["gpupool", "status", "--json"]))
    device = status["devices"][0]
    return {"pids": [pid for pid in (status["pid"], device["worker_pid"], device["standby_pid"]) if pid], **device}


def gpu_mib(pids: Iterable[int]) -> float:
    query = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
    rows = (line.split(",") for line in subprocess.check_output(query, text=True).splitlines())
    used = {int(pid): int(mib) for pid, mib in rows}
    if total := sum(used.get(pid, 0) for pid in pids):
        return total
    raise RuntimeError("nvidia-smi does not list the processes, which may be in another PID namespace")


def memory(crew: Crew, helpers: list[int]) -> dict[str, float]:
    pids = [process.pid for process in crew.processes] + helpers
    return {"gpu_mib": gpu_mib(pids), "host_mib": sum(psutil.Process(pid).memory_full_info().pss for pid in pids) / MIB}


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.runs, self.seconds, self.programs = arguments.runs, arguments.seconds, arguments.programs
        self.wanted = {name: make(*workloads.modules("numpy"))() for name, make in workloads.JOBS.items()}
        self.wanted[TUNED_BLEND] = self.wanted["blend"]

    def warm(self, crew: Crew) -> None:
        for name in workloads.JOBS:
            crew.run(name, 0.01)
            crew.check(name, self.wanted[name])

    def let_kernels_compile(self, crew: Crew) -> None:
        """gpupool fuses what recurs, in the background. Repeat the jobs until that has ended."""
        kernels, deadline = -1, time.monotonic() + 60
        while kernels != (kernels := device_status()["kernels"]) and time.monotonic() < deadline:
            for name in workloads.JOBS:
                crew.run(name, 0.3)

    def peak_memory(self, crew: Crew, helpers: list[int]) -> dict[str, float]:
        """The most that they hold just after any of the jobs."""
        samples = []
        for name in workloads.JOBS:
            crew.run(name, 0.05)
            samples.append(memory(crew, helpers))
        return {key: max(sample[key] for sample in samples) for key in samples[0]}

    def growth(self, ours: Crew, cupy: Crew) -> dict[int, Any]:
        """Add processes one at a time until gpupool takes less of both kinds of memory, and then all the others."""
        found: dict[int, Any] = {}
        for size in range(1, MANY + 1):
            if size < MANY and jobs_report.saves_from(found):
                continue
            for crew in (ours, cupy):
                crew.grow(size)
            for crew in (ours, cupy):
                self.warm(crew)
            if size in (1, MANY):
                self.let_kernels_compile(ours)
            found[size] = {OURS: self.peak_memory(ours, device_status()["pids"]), CUPY: self.peak_memory(cupy, [])}
        return found

    def speeds(self, forms: dict[str, Crew], floor: "subprocess.Popen[str]") -> list[dict[str, Any]]:
        def copies(name: str, size: int, staging: str) -> float:
            assert floor.stdin
            assert floor.stdout
            print(size, *TRAFFIC[name], staging, file=floor.stdin, flush=True)
            return float(floor.stdout.readline())

        samples: dict[tuple[str, int, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for run in range(self.runs):
            print(f"run {run + 1} of {self.runs}", file=sys.stderr)
            for name in workloads.JOBS:
                for size, peers in ((1, [CUPY]), (MANY, [MPS, CUPY, THREADS])):
                    turns = [(form, forms[form], name) for form in (OURS, *peers)]
                    turns += [(TUNED, forms[peers[0]], TUNED_BLEND)] if name == "blend" else []
                    for form, crew, job in turns:
                        crew.run(job, self.seconds / 10, size)
                        sample = crew.run(job, self.seconds, size)
                        crew.check(job, self.wanted[job], size if run + 1 == self.runs else 1)
                        samples[name, size, form]["rate"].append(sample.rate)
                        samples[name, size, form]["p99_us"].append(sample.p99_us)
                    samples[name, size, FLOOR]["rate"].append(
                        max(copies(name, size, way) for way in ("memcpy", "streaming"))
                    )
                    samples[name, size, LINK]["rate"].append(copies(name, size, "none"))
        return [
            {"job": name, "processes": size, "form": form, "rates": figures["rate"]}
            | {key: statistics.median(values) for key, values in figures.items()}
            for (name, size, form), figures in samples.items()
        ]

    def beside_peers(self) -> dict[str, Any]:
        with ExitStack() as stack:
            under_mps = stack.enter_context(mps())
            crews = Crew("gpupool"), Crew("cupy"), Crew("cupy", environment=under_mps), Crew("cupy", threads=MANY)
            forms = dict(zip((OURS, CUPY, MPS, THREADS), map(stack.enter_context, crews), strict=True))
            # Before the others start, since libraries' pages count for less the more processes share them.
            sizes = self.growth(forms[OURS], forms[CUPY])
            forms[MPS].grow(MANY)
            forms[THREADS].grow(1)
            self.warm(forms[MPS])
            self.warm(forms[THREADS])
            if not ask_mps(under_mps, "get_server_list").strip():
                raise RuntimeError("MPS has started no server, so CuPy is not running under it")
            command = [self.programs / "bench_floor", str(self.seconds / 4)]
            floor = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            cells = self.speeds(forms, stack.enter_context(floor))
            return {"device": device_status()["name"], "memory": sizes, "cells": cells}

    def crowds(self) -> dict[str, dict[int, float]]:
        rates: dict[str, dict[int, list[float]]] = {name: defaultdict(list) for name in ("gemm", "add")}
        with Crew("gpupool", start_method="fork") as crew:
            crew.grow(max(CROWDS))
            for name, by_size in rates.items():
                crew.run(name, 0.5)
                for _ in range(self.runs):
                    for size in CROWDS:
                        by_size[size].append(crew.run(name, self.seconds, size).rate)
                crew.check(name, self.wanted[name])
        return {name: {size: statistics.median(v) for size, v in by_size.items()} for name, by_size in rates.items()}

    def idle(self) -> dict[str, float]:
        """What each client that has run `add`, and keeps its array, adds to a fresh daemon."""
        subprocess.run(["gpupool", "stop"], check=True, capture_output=True)
        totals = []
        with Crew("gpupool", start_method="fork") as crew:
            for size in (1, IDLE_CLIENTS):
                crew.grow(size)
                crew.run("add", 0)
                crew.check("add", self.wanted["add"])
                pids = device_status()["pids"]
                totals.append((sum(psutil.Process(pid).memory_info().rss for pid in pids) / MIB, gpu_mib(pids)))
        host, gpu = ((after - before) / (IDLE_CLIENTS - 1) for before, after in zip(*totals, strict=True))
        return {"clients": IDLE_CLIENTS, "host_mib": host, "gpu_mib": gpu}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench jobs", description=__doc__)
    add = parser.add_argument
    add("--programs", type=Path, required=True, help="where bench_floor is")
    add("--runs", type=int, choices=range(1, 100), metavar="N", default=5, help="default: 5")
    add("--seconds", type=float, default=0.4, help="of each measurement; default: 0.4")
    add("--json", type=Path, default=Path("build/jobs.json"), help="default: build/jobs.json")
    add("--plot", type=Path, default=Path("build/jobs.svg"), help="default: build/jobs.svg")
    arguments = parser.parse_args()
    if not 0 < arguments.seconds <= 60:
        parser.error("--seconds must be above 0, and at most 60")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that MPS is stopped
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    bench = Bench(arguments)
    workloads.modules("gpupool")  # so that forked processes need not import it
    figures = {"runs": arguments.runs, "seconds": arguments.seconds, "cores": len(os.sched_getaffinity(0))}
    for part in (bench.beside_peers, lambda: {"crowds": bench.crowds()}, lambda: {"idle": bench.idle()}):
        figures |= part()
        arguments.json.write_text(json.dumps(figures, indent=1))
    jobs_report.plot(figures, arguments.plot)
    return 0 if jobs_report.show(figures) else 1


if __name__ == "__main__":
    sys.exit(main())
