"""Time operations on 256 MB arrays in a fresh process: `throughput.py MODULE`. Prints "name microseconds"."""

import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

SIDE = 8192  # of a square float32 array
BURST_SECONDS = 0.02
KEPT_BYTES = 10 * 2**30
BURSTS = 5


def operations(xp: Any) -> Iterator[tuple[str, Callable[[], Any]]]:
    xp.random.seed(0)
    a, b = (xp.random.rand(SIDE, SIDE, dtype="f4") for _ in range(2))
    flat, row, cube = a.ravel(), b[0], a.reshape(256, 512, 512)
    double, octets = a[: SIDE // 2].astype("f8"), xp.random.randint(0, 256, (2 * SIDE, 2 * SIDE), "i4").astype("u1")
    integers = xp.random.randint(-(2**31), 2**31 - 1, SIDE * SIDE, "i4")
    z = (a[: SIDE // 2] + 1j * b[: SIDE // 2]).astype("c8")
    half_spectrum = xp.fft.rfft2(a)
    yield from {
        "elementwise:add": lambda: a + b,
        "elementwise:add_a_row": lambda: a + row,
        "elementwise:scale_float64": lambda: double * 3,
        "elementwise:add_uint8": lambda: octets + octets,
        "elementwise:exp": lambda: xp.exp(a),
        "elementwise:cast_to_float16": lambda: a.astype("f2"),
        "reduction:sum": a.sum,
        "reduction:sum_axis_0": lambda: a.sum(0),
        "reduction:sum_axis_1": lambda: a.sum(1),
        **{f"reduction:sum_3d_axis_{axis}": partial(cube.sum, axis) for axis in range(3)},
        "reduction:max": a.max,
        "reduction:max_uint8": octets.max,
        "reduction:argmax": a.argmax,
        "reduction:mean_float64": double.mean,
        "transpose:2d": a.T.copy,
        "transpose:3d": lambda: cube.transpose(2, 0, 1).copy(),
        "fft:rows": lambda: xp.fft.fft(z),
        "fft:columns": lambda: xp.fft.fft(z, axis=0),
        "fft:fft2": lambda: xp.fft.fft2(z),
        "fft:ifft2": lambda: xp.fft.ifft2(z),
        "fft:rfft2": lambda: xp.fft.rfft2(a),
        "fft:irfft2": lambda: xp.fft.irfft2(half_spectrum),
        "matmul:float32": lambda: a @ b,
        "matmul:float64": lambda: double @ double.T,
        "sort:float32": lambda: xp.sort(flat),
        "sort:int32": lambda: xp.sort(integers),
        "sort:argsort": lambda: xp.argsort(flat),
        "sort:rows": lambda: xp.sort(a),
        "scan:cumsum": flat.cumsum,
        "scan:cumsum_axis_0": lambda: a.cumsum(0),
        "scan:cumsum_axis_1": lambda: a.cumsum(1),
    }.items()


def report(xp: Any, cases: Iterable[tuple[str, Callable[[], Any]]]) -> None:
    wait = xp.cuda.Device().synchronize

    def burst(operation: Callable[[], Any], calls: int) -> float:
        wait()
        start = time.perf_counter()
        results = [operation() for _ in range(calls)]  # kept, so that every job really runs
        wait()
        seconds = time.perf_counter() - start
        del results
        return seconds / calls

    for label, operation in cases:
        most = KEPT_BYTES // (first := operation()).nbytes
        wait()  # for it to be compiled and planned
        del first
        calls = int(np.clip(BURST_SECONDS / burst(operation, 2), 1, most))
        burst(operation, calls)  # fills the memory pool
        print(label, statistics.median(burst(operation, calls) for _ in range(BURSTS)) * 1e6, flush=True)


if __name__ == "__main__":
    module = __import__(sys.argv[1])
    report(module, operations(module))
