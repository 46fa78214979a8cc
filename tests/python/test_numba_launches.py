"""The parts of a Numba kernel's way to a GPU that need no Numba: the cache, the reading of PTX, and the launch."""

import os
import subprocess
import sys

import numpy as np
import pytest

import gpupool as gp
from gpupool import _core
from gpupool.numba_cuda import _cache, to_device
from gpupool.numba_cuda._arguments import Arguments
from gpupool.numba_cuda._child.ptx import read_only_parameters
from gpupool.numba_cuda._compiled import CompiledKernel
from gpupool.numba_cuda._recipes import Binary
from gpupool.numba_cuda.dispatcher import LaunchShape

ONE_THREAD = LaunchShape((1,), (1,), 0)

# What Numba makes of `out[1] = a[1, 2] * factor + flag`, with `debug=True`.
LIKE_NUMBAS = """
#define ARRAY(a) long long a##_count, long long a##_object, long long a##_size, long long a##_item, char* a
__device__ int k__errcode__, k__tidx__, k__tidy__, k__tidz__, k__ctaidx__, k__ctaidy__, k__ctaidz__;
extern "C" __global__ void k(ARRAY(a), long long rows, long long columns, long long row_step, long long column_step,
                             float factor, bool flag, ARRAY(out), long long length, long long step) {
  if (a_size == 0) k__errcode__ = 1, k__tidy__ = 7;
  else *(double*)(out + step) = *(int*)(a + row_step + 2 * column_step) * factor + flag;
}"""


def test_a_launch_passes_numbas_parameters_and_raises_its_exceptions():
    values, out = np.arange(24, dtype="i4").reshape(4, 6), np.zeros(2)

    def launch(a):
        arguments = Arguments((a, (np.float32(0.5), True), out))
        binary = Binary(LIKE_NUMBAS.encode(), "k", (4,), {1: ("IndexError", "empty")}, "")
        written = CompiledKernel(binary, arguments.types, _core.CUDA_SOURCE).launch(ONE_THREAD, arguments.values)
        arguments.copy_back(written)
        return [each.dtype for each in written]

    with pytest.raises(IndexError, match=r"thread \[0, 7, 0\] of block \[0, 0, 0\]: empty"):
        launch(values[:0])
    assert launch(to_device(values)[::-1, ::2]) == [out.dtype]
    assert out.tolist() == [0, values[::-1, ::2][1, 2] * 0.5 + 1]


def test_a_fault_spares_the_arrays_that_are_marked_read_only(site):
    site.start_daemon()
    source = 'extern "C" __global__ void k(int* read, int* out) { *(volatile int*)(long long)*read = *out; }'
    kernel = _core.Kernel(_core.CUDA_SOURCE, source.encode(), "k", ())
    kernel.mark_read_only(0)
    with pytest.raises(ValueError, match="no parameter 2: the kernel has 2"):
        kernel.mark_read_only(2)
    read, out = gp.asarray([8], "i4").wait(), gp.zeros(1, "i4").wait()
    kernel.launch(1, 1, (read, out), 0)
    with pytest.raises(gp.KernelFault):
        out.get()
    assert read.item() == 8


def test_a_launch_takes_hundreds_of_parameters_of_which_128_may_be_arrays():
    numbers = ", ".join(f"long long n{index}" for index in range(371))
    arrays = ", ".join(f"char* a{index}" for index in range(128))
    kernel = gp.RawKernel(f"__global__ void k({numbers}, {arrays}, void* x) {{}}", "k")
    with pytest.raises(ValueError, match="may take 128 arrays, but this one has 129"):
        kernel(1, 1, (*range(371), *[gp.zeros(1)] * 129))
    kernel = gp.RawKernel(f"__global__ void k({numbers}, {arrays}, long long x) {{ *a127 = x - n370; }}", "k")
    out = gp.zeros(1, "i1")
    kernel(1, 1, (*range(371), *[gp.zeros(1)] * 127, out, 388))
    assert out.item() == 18


@pytest.mark.parametrize(
    ("body", "is_read_only"),
    [
        ("add.s64 %b, %a, 8; ld.global.f32 %f, [%b+4]; st.global.f32 [%c], %f;", True),
        ("setp.eq.s64 %p, %a, 0; // st.f32 [%a], %f;\n", True),
        ("$L1: @!%p st.global.f32 [%b+4], %f; add.s64 %b, %a, 8; bra $L1;", False),
        ("selp.b64 %b, %c, %a, %p;\n.loc 1 2 3\n atom.global.add.f32 %f, [%b], %f;", False),
        ("{ .param .b64 param0; st.param.b64 [param0+0], %a; call.uni f, (param0); }", False),
        ("mov.b64 {%low, %high}, %a; mov.b64 %b, {%low, %high}; st.u8 [%b], 0;", False),
        ("mov.b64 %b, k_param_0; ld.param.u64 %c, [%b]; red.add.u32 [%c], 1;", False),
        ("unheard.of %b, %a;", False),
    ],
)
def test_a_parameter_is_read_only_if_it_reaches_only_loads(body, is_read_only):
    text = (
        f".visible .entry k(.param .u64 k_param_0)\n.maxntid 1, 1, 1\n{{ ld.param.u64 %a, [k_param_0]; {body} ret; }}"
    )
    assert read_only_parameters(text, "k") == ((0,) if is_read_only else ())


PROGRAM = {
    "main.py": """
import numpy as np, library
from gpupool import numba_cuda as cuda
from gpupool.numba_cuda import _cache, _snapshot
def make(captured):
    @cuda.jit(fastmath=False)
    def kernel(a):
        alias = library
        a[0] = library.twice(OWN) + captured + alias.ALIASED + [library.TABLE[i] for i in range(1)][0] + 100
    return kernel
OWN, UNUSED = 101, 0
_cache._ask_child = lambda request: (print("compiled"), True)
_cache.find_or_make("compile", make(102)._recipe_in(_snapshot.Snapshot()), (np.dtype("f4"),), "sm_90")
""",
    "library.py": """
import enum, numpy as np, colorsys
from gpupool.numba_cuda import jit
ALIASED, DEEP, TABLE, UNUSED = 103, (1, 104), np.full(5000, 105), 0
class Mode(enum.Enum):
    ON = 106
@jit(device=True)
def inner(x, default=107):
    return x + DEEP[1] + Mode.ON.value + colorsys.SHADOWED + 108
@jit(device=True)
def twice(x):
    return 2 * inner(x)
""",
    "colorsys.py": "SHADOWED = 109",
}


def test_an_edit_to_anything_that_a_kernel_reaches_is_never_served_from_the_cache(tmp_path):
    def compiles(old="", new=""):
        for name, text in PROGRAM.items():
            (tmp_path / name).write_text(text.replace(old, new))
        environment = {**os.environ, "GPUPOOL_CACHE_DIR": str(tmp_path / "cache")}
        return b"compiled" in subprocess.check_output([sys.executable, "-B", tmp_path / "main.py"], env=environment)

    assert [compiles(), compiles(), compiles(", 0\n", ", 1\n")] == [True, False, False]
    edits = [(str(number), "999") for number in range(100, 110)]
    edits += [("fastmath=False", "fastmath=True"), ("2 * inner", "2 + inner"), ("f4", "f8"), ("sm_90", "sm_80")]
    assert [edit for edit in edits if not compiles(*edit)] == []
    assert not compiles()


def test_the_cache_is_bounded_and_survives_damage(tmp_path, monkeypatch):
    made = []
    monkeypatch.setenv("GPUPOOL_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(_cache, "LIMIT_BYTES", 3500)
    monkeypatch.setattr(_cache, "_ask_child", lambda request: (made.append(request) or bytes(1000), True))
    _cache.find_or_make(0)
    (entry,) = tmp_path.glob("numba/*.bin")
    entry.write_bytes(entry.read_bytes()[:-9] + b"damaged!.")
    assert [_cache.find_or_make(0), _cache.find_or_make(0), len(made)] == [bytes(1000), bytes(1000), 2]
    for number in range(1, 6):
        _cache.find_or_make(number)
    assert len(list(tmp_path.glob("numba/*.bin"))) == 3
