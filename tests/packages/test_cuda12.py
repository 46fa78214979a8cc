"""The main build with the libraries of CUDA 12.4, the oldest that it supports. `scripts/test cuda12` installs them."""

import os
import re

import pytest

from outside import ROOT, run

BUILD = ROOT / "build/main"
WHEELS = ROOT / "build/cuda12/nvidia"


def names_looked_up(program):
    """The functions of NVIDIA's that it looks up, each of which is a string in it."""
    text = run("strings", BUILD / "libexec/gpupool" / program)
    names = re.findall(r"^(?:cu|cublas|cufft|cusolverDn|cudnn|nvrtc)[A-Z]\w{3,}$", text, re.MULTILINE)
    # The routines that have a form for each dtype are named at run time. Their source has the float32 forms.
    typed = re.findall(r"GP_TYPED\((cu\w+)\)", (ROOT / "daemon/backend/cuda/solver.cpp").read_text())
    return {name for name in names if not re.match(r"cuBLAS|cuSOLVER|(cusolverDn|cublas)S(?!et|gemv)", name)} | set(
        typed
    )


@pytest.mark.parametrize("program", ["gpupool-worker-cuda", "gpupool-compiler-cuda", "gpupool-planner-cuda"])
def test_every_function_that_is_looked_up_exists(program):
    exported = set(
        run("nm", "--dynamic", "--defined-only", "--without-symbol-versions", *WHEELS.glob("*/lib/*.so.*")).split()
    )
    driver = set(re.findall(r"\bcu[A-Z]\w+", (WHEELS / "cuda_runtime/include/cuda.h").read_text()))
    optional = set(re.findall(r"cusolverDnX\w+", (ROOT / "daemon/backend/cuda/cusolver_additions.hpp").read_text()))
    names = names_looked_up(program)
    assert len(names) >= 25
    assert names - exported - driver - optional == set()


def test_kernels_compile_with_its_nvrtc_and_headers():
    """The test that includes CUB is left out, since this version of CUB does not support NVRTC."""
    output = run(
        BUILD / "tests/nvrtc",
        "--gtest_filter=Cards/Families.*/sm_75:Cards.AFloat32Warp*:Nvrtc.AKernelCannot*:Nvrtc.AVariable*:Nvrtc.TheSignature*",
        GPUPOOL_CUDA_MAJOR=12,
        LD_LIBRARY_PATH=WHEELS / "cuda_nvrtc/lib",
        GPUPOOL_CUDA_HEADERS=os.pathsep.join(map(str, WHEELS.glob("*/include"))),
    )
    assert "[       OK ] Cards/Families" in output
