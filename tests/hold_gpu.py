"""Makes a large GPU look like a small one: holds all of its memory except GIB, for as long as COMMAND runs.

python tests/hold_gpu.py GIB COMMAND...
"""

import ctypes
import subprocess
import sys


def hold_all_except(free_bytes):
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name, *arguments):
        if error := getattr(driver, name)(*arguments):
            sys.exit(f"{name} failed with CUDA error {error}")

    context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    if free.value > free_bytes:
        call("cuMemAlloc_v2", ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(free.value - free_bytes))


if __name__ == "__main__":
    hold_all_except(int(float(sys.argv[1]) * 2**30))
    sys.exit(subprocess.call(sys.argv[2:]))
