"""The first use of a function on a machine: with every cache empty, beside CuPy."""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from inference_crews import fresh_daemon
from run import Row, report

PROBE = [sys.executable, str(Path(__file__).with_name("first_use_probe.py"))]
CACHES = ("GPUPOOL_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH")
MOST_OF_A_FIRST_JOB = 5  # gpupool may take one part in this many of the peer's time
MOST_MILLISECONDS_BESIDE = 50


@contextlib.contextmanager
def new_machine(backend: str) -> Iterator[None]:
    """Give the processes that start in this block empty caches, and no daemon."""
    with tempfile.TemporaryDirectory() as directory, fresh_daemon(backend):
        os.environ.update({name: f"{directory}/{name}" for name in CACHES})
        yield


def start_daemon() -> None:
    """Leave a daemon running that has had no job, but has had the time to make its general kernels."""
    print(f"(a new daemon was ready after {float(subprocess.check_output([*PROBE, 'daemon'])):.0f} ms)", flush=True)


def milliseconds_alone(backend: str, part: str, module: str, *more: str) -> float:
    with new_machine(backend):
        if (part, module) == ("job", "gpupool"):
            start_daemon()
        return float(subprocess.check_output([*PROBE, part, module, *more]))


def milliseconds_beside_a_long_kernel(backend: str) -> float:
    def start(stack: contextlib.ExitStack, part: str) -> subprocess.Popen[str]:
        process = subprocess.Popen([*PROBE, part, "gpupool"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        stack.enter_context(process)
        if not (process.stdout and process.stdout.readline()):
            raise RuntimeError(f"the process '{part}' has failed")
        return process

    with new_machine(backend), contextlib.ExitStack() as stack:
        start_daemon()
        user = start(stack, "beside")
        start(stack, "occupy")
        output = user.communicate("\n")[0]
        if user.returncode != 0:
            raise RuntimeError("the process 'beside' has failed")
        return float(output)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench first-use", description=__doc__)
    parser.add_argument("--programs", help=argparse.SUPPRESS)  # scripts/bench gives it to every benchmark
    parser.add_argument("--runs", type=int, choices=range(1, 100), metavar="N", default=3, help="default: 3")
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda", help="cpu is a rehearsal, beside NumPy")
    options = parser.parse_args()
    peer = "cupy" if options.backend == "cuda" else "numpy"

    def beside_peer(label: str, divisor: int, part: str, *more: str) -> Row:
        runs = [
            [milliseconds_alone(options.backend, part, module, *more) for module in ("gpupool", peer)]
            for _ in range(options.runs)
        ]
        ours, theirs = map(statistics.median, zip(*runs, strict=True))
        return Row(label, ours, theirs, peer, theirs / divisor, f"peer / {divisor}")

    rows = [beside_peer(f"First {name}, ms", MOST_OF_A_FIRST_JOB, "job", name) for name in ("blend", "merge")]
    rows.append(beside_peer("First result with no daemon, ms", 1, "result"))
    beside = statistics.median(milliseconds_beside_a_long_kernel(options.backend) for _ in range(options.runs))
    limit = MOST_MILLISECONDS_BESIDE
    rows.append(Row("First call beside a long kernel, ms", beside, at_most=limit, target=str(limit)))
    return report(f"The {options.backend} backend", options.runs, rows, None)


if __name__ == "__main__":
    sys.exit(main())
