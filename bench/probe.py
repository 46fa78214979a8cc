"""One measurement in a fresh process: `probe.py first|submit|hold MODULE`. Prints lines of "name value".

It imports nothing but NumPy beforehand, so that MODULE pays for everything else that it needs.
"""

import sys
import time
from typing import Any

import numpy as np

BURST = 500  # calls; the largest record here is an add's, and 256 KiB of ring holds over a thousand of those


def first(name: str) -> None:
    """Import, connect, and get a 256x256 FFT and matrix product back."""
    values = np.random.default_rng(0).random((256, 256), "f4")
    start = time.perf_counter()
    if name == "numpy":  # the baseline: the same arrays, without the buffers that computing them would cost NumPy
        spectrum, product = np.ones(values.shape, "c8"), np.ones_like(values)
    else:
        xp = __import__(name)
        a = xp.asarray(values)
        spectrum, product = (result.get() for result in [xp.fft.fft2(a), a @ a])
    spectrum.max(), product.max()  # pages count as resident once they are touched
    print("first_result_ms", (time.perf_counter() - start) * 1e3)
    with open("/proc/self/status") as status:
        figures = dict(line.split(":", 1) for line in status)
    print("resident_mib", int(figures["VmRSS"].split()[0]) / 1024)
    print("virtual_mib", int(figures["VmSize"].split()[0]) / 1024)
    if name != "numpy":
        assert np.allclose(spectrum, np.fft.fft2(values.astype("f8")), atol=0.05)
        assert np.allclose(product, values.astype("f8") @ values, rtol=1e-5)


def submit(name: str) -> None:
    """Time the calls alone. Their results are kept, so that every job really runs; freeing them is timed too."""
    xp = __import__(name)
    wait = xp.synchronize if name == "gpupool" else xp.cuda.Device().synchronize
    a, z = xp.ones((32, 32), "f4"), xp.ones(1024, "c8")
    kernel = xp.RawKernel('extern "C" __global__ void bump(float* x, float by) { *x += by; }', "bump")
    elementwise = xp.ElementwiseKernel("T x, T y", "T z", "z = x - y", "difference")
    reduction = xp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = a", "0", "sum_of_squares")
    arguments, fft = (a, np.float32(0)), xp.fft.fft
    calls: dict[str, Any] = {
        "add": lambda: [a + a for _ in range(BURST)],
        "matmul": lambda: [a @ a for _ in range(BURST)],
        "fft": lambda: [fft(z) for _ in range(BURST)],
        "kernel": lambda: [kernel((1,), (1,), arguments) for _ in range(BURST)],
        "elementwise_kernel": lambda: [elementwise(a, a) for _ in range(BURST)],
        "reduction_kernel": lambda: [reduction(a) for _ in range(BURST)],
    }
    for label, burst in calls.items():
        times = []
        for _ in range(21):
            start = time.perf_counter()
            results = burst()
            submitted = time.perf_counter()
            wait()
            finished = time.perf_counter()
            del results
            times.append(submitted - start + time.perf_counter() - finished)
            wait()
        print(f"submit_{label}_us", np.median(times) / BURST * 1e6)


def hold(name: str) -> None:
    """Stay connected, with an array, until stdin closes."""
    a = __import__(name).ones(1024) + 1
    print("sum", a.get().sum(), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    {"first": first, "submit": submit, "hold": hold}[sys.argv[1]](sys.argv[2])
