"""Processes that stay alive between measurements, and run a job of workloads.py together when told to."""

import contextlib
import importlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import traceback
from array import array
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

import in_place
import numpy as np
import workloads
from numpy.typing import NDArray

DEADLINE_SECONDS = 300
TUNED_BLEND = "blend, tuned"

_Crew = TypeVar("_Crew", bound="Crew")


@dataclass
class Sample:
    rate: float  # jobs per second, of all together
    p99_us: float


def tuned_blend(cupy: Any, _: Any) -> workloads.Job:
    """workloads.blend as an expert would write it: the frame and the result stay pinned, and there is one kernel."""
    pinned = importlib.import_module("cupyx").empty_pinned
    rng = np.random.default_rng(3)
    shape = (*workloads.FRAME, 3)
    frame, result, on_device = pinned(shape, "u1"), pinned(shape, "u1"), cupy.empty(shape, "u1")
    frame[...] = rng.integers(0, 256, shape, "u1")
    mask, layer = cupy.asarray(rng.random((*workloads.FRAME, 1), "f4")), cupy.asarray(rng.random(shape, "f4"))
    kernel = cupy.ElementwiseKernel(
        "uint8 frame, float32 mask, float32 layer",
        "uint8 out",
        "out = fminf(fmaxf((frame / 255.f * (1 - mask) + layer * mask) * 255, 0), 255)",
    )

    def job() -> NDArray[Any]:
        on_device.set(frame)
        blended: NDArray[Any] = kernel(on_device, mask, layer).get(out=result)
        return blended

    return job


MAKERS: dict[str, Callable[[Any, Any], workloads.Job]] = {**workloads.JOBS, **in_place.JOBS, TUNED_BLEND: tuned_blend}


def check(name: str, got: NDArray[Any], want: NDArray[Any]) -> None:
    """The tolerances are those of workloads.check."""
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        raise AssertionError(f"{name} gave {got.shape} of {got.dtype}")
    if want.dtype == np.uint8:
        error, limit = float((np.maximum(got, want) - np.minimum(got, want)).max()), 1.0
    else:
        error, limit = float(np.linalg.norm(got - want) / np.linalg.norm(want)), 1e-5
    if not error <= limit:
        raise AssertionError(f"{name} is wrong by {error:.2g}, and the limit is {limit:g}")


def repeat(job: Callable[[], Any], start: float, seconds: float) -> tuple[float, "array[float]", Any]:
    """Run a job at least once, from `start`. Return the jobs per second, each one's seconds, and the last result."""
    clock, times = time.perf_counter, array("d")
    time.sleep(max(start - time.monotonic(), 0))
    first = last = clock()
    while last - first <= seconds:
        result = job()
        now = clock()
        times.append(now - last)
        last = now
    return len(times) / (last - first), times, result


def inherited_pipe(descriptor: int) -> Connection:
    """Open the pipe of orders that this process was started with."""
    os.set_inheritable(descriptor, False)  # a daemon that this process starts must not keep the pipe open
    return Connection(descriptor)


class Hand:
    """One thread's jobs. Among several threads, each has a CuPy stream of its own."""

    def __init__(self, module: str, own_stream: bool) -> None:
        self.modules = workloads.modules(module)
        self.stream = self.modules[0].cuda.Stream(non_blocking=True) if own_stream else contextlib.nullcontext()
        self.jobs: dict[str, workloads.Job] = {}
        self.result: NDArray[Any] | None = None

    def run(self, name: str, start: float, seconds: float) -> tuple[float, "array[float]"]:
        """Run it at least once. Return the jobs per second, and each one's seconds."""
        with self.stream:
            if name not in self.jobs:
                self.jobs[name] = MAKERS[name](*self.modules)
            self.result = None
            rate, times, self.result = repeat(self.jobs[name], start, seconds)
        return rate, times


def serve(pipe: Any, module: str, threads: int, environment: dict[str, str], package: Path | None) -> None:
    try:
        if package:
            sys.path.insert(0, str(package))
        os.environ.update(environment)
        hands = [Hand(module, threads > 1) for _ in range(threads)]
        pool = ThreadPoolExecutor(threads)
        for order in iter(pipe.recv, None):
            if order == "results":
                pipe.send([hand.result for hand in hands])
            elif threads == 1:
                pipe.send([hands[0].run(*order)])
            else:
                pipe.send([run.result() for run in [pool.submit(hand.run, *order) for hand in hands]])
    except Exception:
        pipe.send(RuntimeError(f"a {module} process failed:\n{traceback.format_exc()}"))


class Crew:
    def __init__(
        self,
        module: str,
        threads: int = 1,
        environment: dict[str, str] | None = None,
        start_method: str = "spawn",
        package: Path | None = None,
    ) -> None:
        """The module is imported from the directory `package`, if that is given."""
        self.arguments = module, threads, environment or {}, package
        self.context: Any = multiprocessing.get_context(start_method)
        self.processes: list[Any] = []
        self.pipes: list[Any] = []

    def __enter__(self: _Crew) -> _Crew:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()
        for process, pipe in zip(self.processes, self.pipes, strict=True):
            process.join()
            pipe.close()

    def grow(self, size: int) -> None:
        while len(self.processes) < size:
            ours, theirs = self.context.Pipe()
            self.processes.append(self.context.Process(target=serve, args=(theirs, *self.arguments), daemon=True))
            self.pipes.append(ours)
            self.processes[-1].start()
            theirs.close()

    def ask(self, order: Any, size: int | None) -> Iterator[Any]:
        for pipe in self.pipes[:size]:
            pipe.send(order)
        for pipe in self.pipes[:size]:
            if not pipe.poll(DEADLINE_SECONDS):
                raise TimeoutError(f"a {self.arguments[0]} process gave no answer in {DEADLINE_SECONDS} seconds")
            if isinstance(answer := pipe.recv(), Exception):
                raise answer
            yield from answer

    def run(self, name: str, seconds: float, size: int | None = None) -> Sample:
        """Have the first `size` processes, or all, repeat a job."""
        start = time.monotonic() + 0.002 + 1e-4 * len(self.pipes[:size])
        rates, times = zip(*self.ask((name, start, seconds), size), strict=True)
        return Sample(sum(rates), float(np.percentile(np.concatenate(times), 99)) * 1e6)

    def check(self, name: str, want: NDArray[Any], size: int | None = None) -> None:
        """Check their last results."""
        for got in self.ask("results", size):
            check(name, got, want)


@contextlib.contextmanager
def mps() -> Iterator[dict[str, str]]:
    """Run a private MPS. Only processes with the environment that it gives use it."""
    with tempfile.TemporaryDirectory(prefix="mps-", dir="/tmp") as directory:
        environment = {"CUDA_MPS_PIPE_DIRECTORY": directory, "CUDA_MPS_LOG_DIRECTORY": directory}
        subprocess.run(["nvidia-cuda-mps-control", "-d"], env=os.environ | environment, check=True)
        try:
            yield environment
        finally:
            ask_mps(environment, "quit")


def ask_mps(environment: dict[str, str], command: str) -> str:
    return subprocess.check_output(
        ["nvidia-cuda-mps-control"], input=f"{command}\n", env=os.environ | environment, text=True, timeout=60
    )
