"""The least pause that a kernel's fault can cause, with CUDA's driver alone. It prints one figure per line.

One process faults and exits. A second, which has only loaded the driver and cuBLAS, then makes a context and does a
first matmul. CUDA_DEVICE_MAX_CONNECTIONS sets the contexts' hardware queues.
"""

import ctypes
import importlib.util
import multiprocessing
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

FAULT = b""".version 7.0
.target sm_75
.address_size 64
.visible .entry fault() { .reg .b64 null; mov.u64 null, 0; st.global.u64 [null], null; ret; }
"""
SIDE = 128


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"a call failed with the status {status}")


@contextmanager
def timed(figures: dict[str, float], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    figures[name] = (time.perf_counter() - start) * 1e3


def load_cublas() -> ctypes.CDLL:
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or []
    in_wheels = (str(path) for root in roots for path in Path(root).glob("*/lib/libcublas.so.*"))
    return ctypes.CDLL(next(in_wheels, "libcublas.so"))


def stand_by(pipe: Connection) -> None:
    """Take two orders: to start, and then to fault and exit."""
    driver, cublas, figures = ctypes.CDLL("libcuda.so.1"), load_cublas(), dict[str, float]()
    context, handle, module, kernel, inputs, output = (ctypes.c_void_p() for _ in range(6))
    check(driver.cuInit(0))
    pipe.send(None)

    pipe.recv()
    with timed(figures, "context_ms"):
        check(driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))
    check(driver.cuCtxSetCurrent(context))
    for matrix in (inputs, output):
        check(driver.cuMemAlloc_v2(ctypes.byref(matrix), ctypes.c_size_t(4 * SIDE * SIDE)))
    with timed(figures, "first_matmul_ms"):
        check(cublas.cublasCreate_v2(ctypes.byref(handle)))
        one = ctypes.byref(ctypes.c_float(1))
        check(cublas.cublasSgemm_v2(handle, 0, 0, SIDE, SIDE, SIDE, one, inputs, SIDE, inputs, SIDE, one, output, SIDE))
        check(driver.cuCtxSynchronize())
    check(driver.cuModuleLoadData(ctypes.byref(module), FAULT))
    check(driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"fault"))
    pipe.send(figures)

    pipe.recv()
    with timed(figures, "report_ms"):
        check(driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None))
        if driver.cuCtxSynchronize() == 0:
            raise AssertionError("the kernel did not fault")
    pipe.send(figures["report_ms"])
    os._exit(0)


def main() -> None:
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "16")  # as in the worker
    (to_old, old_end), (to_new, new_end) = multiprocessing.Pipe(), multiprocessing.Pipe()
    old, new = (multiprocessing.Process(target=stand_by, args=(end,), daemon=True) for end in (old_end, new_end))
    for process, pipe in ((old, to_old), (new, to_new)):
        process.start()
        pipe.recv()
    to_old.send("start")
    to_old.recv()
    to_old.send("fault")
    figures = {"report_ms": to_old.recv()}
    with timed(figures, "exit_ms"):
        old.join()
    to_new.send("start")
    figures |= to_new.recv()
    for name, milliseconds in (*figures.items(), ("total_ms", sum(figures.values()))):
        print(f"{name} {milliseconds:.0f}")


if __name__ == "__main__":
    main()
