"""Times three Numba kernels through gpupool, and on Numba's own CUDA target: `numba_kernels.py [--size N]`.

Each side is a process of its own, and they take turns. It needs a GPU, numba and numba-cuda. The exit code is 1 if a
result is wrong or gpupool misses the target.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

if not hasattr(np, "row_stack"):  # the real numba-cuda 0.30 refers to it, but NumPy 2.5 has dropped it
    vars(np)["row_stack"] = lambda tup: np.vstack(tup)  # noqa: PLW0108 - Numba needs a distinct function

from numba import cuda, float32, int32

TARGET = 0.9
TILE = 16
BINS = 256
ROUNDS = 5
SECONDS_PER_ROUND = 0.05


def stencil(source: Any, result: Any) -> None:
    x, y = cuda.grid(2)
    if 0 < y < source.shape[0] - 1 and 0 < x < source.shape[1] - 1:
        result[y, x] = float32(0.25) * (source[y - 1, x] + source[y + 1, x] + source[y, x - 1] + source[y, x + 1])


def matmul(a: Any, b: Any, result: Any) -> None:
    a_tile = cuda.shared.array((TILE, TILE), float32)
    b_tile = cuda.shared.array((TILE, TILE), float32)
    x, y = cuda.grid(2)
    column, row = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        a_tile[row, column] = a[y, start + column] if y < a.shape[0] and start + column < a.shape[1] else float32(0)
        b_tile[row, column] = b[start + row, x] if start + row < b.shape[0] and x < b.shape[1] else float32(0)
        cuda.syncthreads()
        for step in range(TILE):
            total += a_tile[row, step] * b_tile[step, column]
        cuda.syncthreads()
    if y < result.shape[0] and x < result.shape[1]:
        result[y, x] = total


def histogram(values: Any, counts: Any) -> None:
    own = cuda.shared.array(BINS, int32)
    own[cuda.threadIdx.x] = 0
    cuda.syncthreads()
    for index in range(cuda.grid(1), values.size, cuda.gridsize(1)):
        cuda.atomic.add(own, values[index], 1)
    cuda.syncthreads()
    cuda.atomic.add(counts, cuda.threadIdx.x, own[cuda.threadIdx.x])


class Case(NamedTuple):
    """A launch whose last argument is its result, and what NumPy gives for that result."""

    kernel: Callable[..., None]
    arguments: list[Any]
    expected: np.ndarray

    def is_right(self) -> bool:
        """Launch the kernel once, and check its result."""
        self.kernel(*self.arguments)
        return np.allclose(self.arguments[-1].copy_to_host(), self.expected, rtol=1e-5, atol=0)

    def microseconds(self) -> float:
        """Return the time per launch, over a round of launches with one wait at the end."""

        def seconds_for(count: int) -> float:
            start = time.perf_counter()
            for _ in range(count):
                self.kernel(*self.arguments)
            cuda.synchronize()
            return time.perf_counter() - start

        count = max(int(SECONDS_PER_ROUND / seconds_for(4) * 4), 4)
        return seconds_for(count) / count * 1e6


def make_cases(size: int, seed: int = 0) -> dict[str, Case]:
    """Return a stencil of `size` squared, a matmul of half that side, and a histogram of `4 * size**2` bytes."""
    rng = np.random.default_rng(seed)

    def case(function: Any, shape: tuple[Any, Any], inputs: list[np.ndarray], expected: np.ndarray) -> Case:
        arguments = [cuda.to_device(each) for each in (*inputs, np.zeros_like(expected))]
        return Case(cuda.jit(function)[shape], arguments, expected)

    def tiles(side: int) -> tuple[Any, Any]:
        return (-(-side // TILE),) * 2, (TILE, TILE)

    image = rng.random((size, size), "f4")
    smooth = np.pad(0.25 * (image[:-2, 1:-1] + image[2:, 1:-1] + image[1:-1, :-2] + image[1:-1, 2:]), 1)
    a, b = rng.integers(0, 8, (2, size // 2, size // 2)).astype("f4")  # whole numbers, so that any order of sums agrees
    values = rng.integers(0, BINS, 4 * size**2, "u1")
    counts = np.bincount(values, minlength=BINS).astype("i4")
    return {
        "stencil": case(stencil, tiles(size), [image], smooth),
        "matmul": case(matmul, tiles(size // 2), [a, b], a @ b),
        "histogram": case(histogram, (max(size // 4, 1), BINS), [values], counts),
    }


def serve(size: int) -> None:
    """Print whether all results are right. Then, for each line of stdin, time the case that it names."""
    if not cuda.is_available():
        sys.exit(f"{cuda.__name__} finds no GPU")
    cases = make_cases(size)
    with ThreadPoolExecutor(len(cases)) as threads:
        each = threads.map if "gpupool" in sys.modules else map  # gpupool can compile the three side by side
        print(all(each(Case.is_right, cases.values())), flush=True)
    for line in sys.stdin:
        print(cases[line.strip()].microseconds(), flush=True)


def compare(size: int) -> bool:
    command = [sys.executable, __file__, "--size", str(size), "--serve"]
    with_aliases = (
        "import gpupool, runpy, sys; gpupool.install_aliases(); runpy.run_path(sys.argv.pop(1), None, '__main__')"
    )
    commands = {"gpupool": [sys.executable, "-c", with_aliases, *command[1:]], "Numba": command}
    environment = {**os.environ, "NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS": "0"}
    sides: dict[str, Any] = {
        name: subprocess.Popen(each, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        for name, each in commands.items()
    }

    def ask(side: Any, kernel: str) -> float:
        print(kernel, file=side.stdin, flush=True)
        return float(side.stdout.readline())

    try:
        if wrong := [name for name, side in sides.items() if side.stdout.readline() != "True\n"]:
            print(f"wrong results, or none, from: {', '.join(wrong)}")
            return False
        print(f"{'kernel':10} {'gpupool, us':>12} {'Numba, us':>12} {'speed':>6}  target {TARGET}")
        speeds = []
        for kernel in ("stencil", "matmul", "histogram"):
            ours, theirs = np.median([[ask(side, kernel) for side in sides.values()] for _ in range(ROUNDS)], axis=0)
            speeds.append(speed := theirs / ours)
            print(f"{kernel:10} {ours:12.1f} {theirs:12.1f} {speed:6.2f}  {'met' if speed >= TARGET else 'MISSED'}")
        return bool(min(speeds) >= TARGET)
    finally:
        for side in sides.values():
            side.communicate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4096, help="the stencil's side; a small one times the launches")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options.size)
    else:
        sys.exit(not compare(options.size))
