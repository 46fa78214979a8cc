"""GPUs and drivers that the project does not have, each played by tests/mock_cuda for the real CUDA worker.

The mock runs no kernel, so only what is uploaded, copied, filled and downloaded has its right value.
"""

import os

import pytest

from support import BIN, HAS_GPU, eventually

MOCKS = BIN.resolve().parent / "tests/mock_cuda"
NVRTC = MOCKS / "libnvrtc.so.13"
needs_mocks = pytest.mark.skipif(HAS_GPU or not NVRTC.exists(), reason="needs a build with CUDA 13, and no real GPU")

# From cuda.h.
KERNEL_EXEC_TIMEOUT, MAJOR, MINOR, CAN_USE_64_BIT_STREAM_MEM_OPS = 17, 75, 76, 122
INVALID_VALUE, OUT_OF_MEMORY, DEVICE_UNAVAILABLE, INVALID_DEVICE = 1, 2, 46, 101
LAUNCH_TIMEOUT, LAUNCH_FAILED, NOT_SUPPORTED, UNKNOWN = 702, 719, 801, 999


def libraries_of(major, cusolver="cusolver"):
    """Return each library's wheel, its file name in that version of CUDA, and the file that plays it."""
    return [
        ("cublas", f"libcublas.so.{major}", MOCKS / "libmock-libraries.so"),
        ("cufft", f"libcufft.so.{major - 1}", MOCKS / "libmock-libraries.so"),
        ("cusolver", f"libcusolver.so.{major - 1}", MOCKS / f"libmock-{cusolver}.so"),
        ("cuda_nvrtc", f"libnvrtc.so.{major}", NVRTC),
    ]


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


class Card:
    """Starts a daemon on a mock. The other keywords are the variables that tests/mock_cuda/driver.cpp lists."""

    def __init__(self, site):
        self.site = site

    def variables(self, major=13, cusolver="cusolver", env=None, **settings):
        def text(value):
            return ",".join(f"{key}={each}" for key, each in value.items()) if isinstance(value, dict) else value

        libraries = self.site.directory / "libraries"
        for _, name, mock in libraries_of(major, cusolver):
            if mock != NVRTC:  # it must be loaded from beside its own libraries
                link(libraries / name, mock)
        settings["events"] = self.site.directory / "events"
        return {
            **{f"MOCK_CUDA_{name.upper()}": text(value) for name, value in settings.items()},
            "LD_PRELOAD": MOCKS / "libmock-driver.so",
            "LD_LIBRARY_PATH": libraries,
            "GPUPOOL_BACKEND": None,
            **(env or {}),
        }

    def start(self, *flags, backend="cuda", **settings):
        self.site.variables["GPUPOOL_BACKEND"] = os.environ["GPUPOOL_BACKEND"] = backend
        without_kernels = ["--without=fusion,direct,batching,replay,general", "--no-warm", "--no-standby"]
        self.site.start_daemon(*without_kernels, *flags, env=self.variables(**settings))
        eventually(lambda: self.site.device()["state"] == "ready")
        assert self.site.device()["backend"] == backend, self.site.log()

    def events(self):
        return (self.site.directory / "events").read_text().splitlines()
