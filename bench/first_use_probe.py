"""One process of first_use.py: `first_use_probe.py daemon`, or `job|result|beside|occupy MODULE [JOB]`.

It prints the milliseconds that something took the first time.
"""

import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import workloads

DTYPES = 15  # each has a module of general kernels
OCCUPIED_SECONDS = 3
WAITING_KERNEL = """
#ifndef __CUDACC_RTC__
#include <unistd.h>
#endif
extern "C" __global__ void wait_for(long long nanoseconds) {
#ifdef __CUDACC_RTC__
  long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < nanoseconds);
#else
  usleep(nanoseconds / 1000);
#endif
}
"""


def timed(call: Callable[[], Any]) -> Any:
    start = time.perf_counter()
    result = call()
    print((time.perf_counter() - start) * 1e3, flush=True)
    return result


def daemon() -> None:
    def wait() -> None:
        xp = import_module("gpupool")
        xp.synchronize()
        while (device := xp.status()["devices"][0])["backend"] == "cuda" and device["general_kernels"] < DTYPES:
            time.sleep(0.05)

    timed(wait)


def job(module: str, name: str) -> None:
    """Making the job uploads its arrays, so the context exists before the clock starts."""
    got = timed(workloads.JOBS[name](*workloads.modules(module)))
    wanted = workloads.JOBS[name](*workloads.modules("numpy"))()
    np.testing.assert_allclose(got.astype(int), wanted, atol=1, rtol=0)


def result(module: str) -> None:
    values = np.arange(1024, dtype="f4")
    np.testing.assert_array_equal(timed(lambda: workloads.host(import_module(module).asarray(values) * 2)), values * 2)


def beside(module: str) -> None:
    """Say when the input is on the device, and use a new function at the next line of stdin."""
    values = np.arange(1024, dtype="f4")
    array = import_module(module).asarray(values)
    print(array.get().size, flush=True)
    sys.stdin.readline()
    np.testing.assert_allclose(timed(lambda: import_module(module).cbrt(array).get()), np.cbrt(values), rtol=1e-6)


def occupy(module: str) -> None:
    """Keep one thread of the device busy, and say when that has begun."""
    xp = import_module(module)
    kernel, wait = xp.RawKernel(WAITING_KERNEL, "wait_for"), xp.cuda.Device().synchronize
    kernel((1,), (1,), (np.int64(0),))
    wait()
    kernel((1,), (1,), (np.int64(OCCUPIED_SECONDS * 10**9),))
    time.sleep(0.1)
    print(OCCUPIED_SECONDS, flush=True)
    wait()


if __name__ == "__main__":
    parts: dict[str, Callable[..., None]] = {part.__name__: part for part in (daemon, job, result, beside, occupy)}
    parts[sys.argv[1]](*sys.argv[2:])
