import pickle
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpupool as gp
from arrays import assert_near, assert_same, random, wide
from support import BACKEND

SAXPY = """
extern "C" __global__ void saxpy(float a, const float* __restrict__ x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
"""
saxpy = gp.RawKernel(SAXPY, "saxpy")

STORE_PTX = """
.version 7.0
.target sm_75
.address_size 64
.visible .entry store(.param .u64 out, .param .u32 value) {
  .reg .b32 %r;
  .reg .b64 %p;
  ld.param.u64 %p, [out];
  ld.param.u32 %r, [value];
  st.u32 [%p], %r;
  ret;
}
"""


def test_arrays_and_scalars(rng):
    x, y = random(rng, (2, 1000), "f4")
    out = gp.asarray(y)
    saxpy((4,), (256,), (2.5, gp.asarray(x), out, 1000))
    saxpy(8, 128, [np.float32(-1), gp.asarray(x), out, np.int64(1000)])
    assert_near(out, wide(y) + 1.5 * wide(x), "f4")


def test_a_view_is_passed_where_it_lies():
    walk = gp.RawKernel(
        """extern "C" __global__ void walk(const int* x, long long from, int* y, long long to) {
          *(int*)((char*)y + threadIdx.x * to) = *(const int*)((const char*)x + threadIdx.x * from);
        }""",
        "walk",
    )
    whole = gp.arange(16, dtype="i4").reshape(4, 4)
    for x, column in [(whole[:, :2], [0, 4, 8, 12]), (whole[::-1, 3:], [15, 11, 7, 3]), (whole.T[:, 1:], [4, 5, 6, 7])]:
        out = gp.zeros((4, 3), "i4")
        y = out[::-1, 1:]
        walk((1,), (4,), (x, x.strides[0], y, y.strides[0]))
        assert out.tolist() == [[0, value, 0] for value in reversed(column)]
    spread = gp.broadcast_to(whole[1, 2:3], 4)
    walk((1,), (4,), (spread, 0, whole[:, 0], 16))
    assert whole[:, 0].tolist() == [6] * 4


def test_three_dimensional_indices():
    source = """
    __global__ void where(unsigned* out) {
      unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      unsigned* mine = out + 6 * (block * blockDim.x * blockDim.y * blockDim.z + thread);
      mine[0] = blockIdx.z; mine[1] = blockIdx.y; mine[2] = blockIdx.x;
      __syncthreads();
      mine[3] = threadIdx.z; mine[4] = threadIdx.y; mine[5] = threadIdx.x;
    }"""
    out = gp.empty((2, 3, 4, 3, 2, 5, 6), "u4")
    gp.RawKernel(source, "where")((4, 3, 2), (5, 2, 3), (out,))
    assert_same(out, np.moveaxis(np.indices(out.shape[:-1], "u4"), 0, -1))


@pytest.mark.parametrize("declaration", ["__shared__ T part[128];", "extern __shared__ T part[];"])
def test_shared_memory_barriers_and_atomics_in_a_template(declaration, rng):
    source = """
    namespace sums {
    template <class T> __global__ void total(const T* x, T* sum, unsigned long long* positives) {
      DECLARATION
      T mine = part[threadIdx.x] = x[blockIdx.x * blockDim.x + threadIdx.x];
      int count = __syncthreads_count(mine > 0);
      for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) part[threadIdx.x] += part[threadIdx.x + half];
        __syncthreads();
      }
      if (threadIdx.x == 0) { atomicAdd(sum, part[0]); atomicAdd(positives, (unsigned long long)count); }
    }
    }""".replace("DECLARATION", declaration)
    values = rng.integers(-1000, 1000, 128 * 20, "i4")
    total, positives = gp.zeros((), "i4"), gp.zeros((), "u8")
    gp.RawKernel(source, "sums::total<int>")((20,), (128,), (gp.asarray(values), total, positives), shared_mem=512)
    assert (int(total), int(positives)) == (values.sum(), (values > 0).sum())


def test_more_dynamic_shared_memory_than_cudas_default():
    source = """
    extern __shared__ int cells[];
    __global__ void reverse(int* x, int n) {
      for (int i = threadIdx.x; i < n; i += blockDim.x) cells[i] = x[i];
      __syncthreads();
      for (int i = threadIdx.x; i < n; i += blockDim.x) x[i] = cells[n - 1 - i];
    }"""
    x = gp.asarray(np.arange(15_000, dtype="i4"))
    gp.RawKernel(source, "reverse")((1,), (64,), (x, x.size), shared_mem=x.nbytes)
    assert_same(x, np.arange(15_000, dtype="i4")[::-1])


def test_every_kind_of_parameter():
    source = """
    struct Pair { int a; double b; };
    __global__ void all(bool f, char c, unsigned short s, long long l, double d, float2 z, Pair p, const void* raw,
                        const float* parts, double* out) {
      out[0] = f; out[1] = c; out[2] = s; out[3] = l; out[4] = d; out[5] = z.y; out[6] = p.a + p.b;
      out[7] = *(const short*)raw; out[8] = parts[1]; out[9] = LAST;
    }"""
    pair = np.array((3, 0.5), np.dtype([("a", "i4"), ("b", "f8")], align=True))
    out = gp.zeros(10)
    arrays = gp.asarray([9], "i2"), gp.asarray([1 + 8j], "c8"), out
    kernel = gp.RawKernel(source, "all", options=("-DLAST=11", "--std=c++14"))
    kernel((1,), (1,), (True, -3, 65535, -(2**40), 7, np.complex64(1 + 2j), pair, *arrays))
    assert out.tolist() == [1, -3, 65535, -(2**40), 7, 2, 3.5, 9, 8, 11]


@pytest.mark.parametrize(
    ("error", "message", "change"),
    [
        (TypeError, "saxpy: takes 4 arguments but got 5", {4: 0}),
        (TypeError, "argument 1 is an array of float64, but the parameter is a pointer to float32", {1: "f8"}),
        (TypeError, "argument 0 is an array of float32, but the parameter is float32", {0: "f4"}),
        (TypeError, "argument 2 is a scalar of int64, but the parameter is a pointer to float32", {2: 0}),
        (TypeError, "argument 3 is a scalar of float64, but the parameter is int32", {3: 4.0}),
        (TypeError, "argument 2 is a struct of 8 bytes", {2: bytes(8)}),
        (TypeError, "argument 1 is a numpy.ndarray, but a kernel takes gpupool arrays", {1: np.ones(4, "f4")}),
        (OverflowError, "2147483648 is out of bounds for int32", {3: 2**31}),
    ],
)
def test_arguments_are_checked(error, message, change):
    y = gp.zeros(4, "f4")
    good = {0: 1.0, 1: gp.ones(4, "f4"), 2: y, 3: 4}
    bad = {index: gp.ones(4, value) if isinstance(value, str) else value for index, value in change.items()}
    with pytest.raises(error, match=message):
        saxpy((1,), (4,), {**good, **bad}.values())
    saxpy((1,), (4,), good.values())
    assert y.tolist() == [1] * 4


@pytest.mark.parametrize(
    ("grid", "block", "shared", "message"),
    [
        ((-1,), (1,), 0, "grid cannot be -1"),
        ((1, 65536), (1,), 0, "grid.y is 65536"),
        ((1,), (64, 32), 0, "a block of 2048 threads"),
        ((1,), (-1,), 0, "block cannot be -1"),
        ((1, 1, 1, 1), (1,), 0, "one to three"),
        ((1,), (1,), 2**20, "1048576 bytes of dynamic shared memory"),
    ],
)
def test_launch_shapes_are_checked(grid, block, shared, message):
    x = gp.zeros(1, "f4")
    with pytest.raises(ValueError, match=message):
        saxpy(grid, block, (1, x, x, 1), shared_mem=shared)


def test_a_compile_error_carries_the_log():
    with pytest.raises(gp.CompileError, match=r"(?s)^broken: .*kernel\.cu\W3\b.*no_such_name"):
        gp.RawKernel("\n__global__ void broken(int* x) {\n *x = no_such_name; }", "broken").compile()
    with pytest.raises(gp.CompileError, match="missing"):
        gp.RawKernel(SAXPY, "missing").compile()


@pytest.mark.parametrize("option", ["-o/tmp/x", "--keep", "-include=/etc/passwd", "@file", "", "-fplugin=x"])
def test_options_that_touch_files_are_refused(option):
    with pytest.raises(gp.CompileError, match="is not allowed"):
        gp.RawKernel(SAXPY, "saxpy", options=(option,)).compile()


def test_oversized_source_is_refused():
    with pytest.raises(ValueError, match="16 MiB of code"):
        gp.RawKernel(" " * 2**24 + SAXPY, "saxpy").compile()


def test_threads_compile_at_once():
    def work(number):
        out = gp.zeros((), "i4")
        gp.RawKernel(f"__global__ void set(int* x) {{ *x = {number}; }}", "set")((1,), (1,), (out,))
        return int(out)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == list(range(6))


def test_a_pickled_kernel_works():
    saxpy.compile()
    y = gp.ones(2, "f4")
    pickle.loads(pickle.dumps(saxpy))((1,), (2,), (2, gp.ones(2, "f4"), y, 2))
    assert y.tolist() == [3, 3]


@pytest.mark.skipif(BACKEND != "cpu", reason="is about the CPU backend")
def test_the_cpu_backend_refuses_ptx_by_name():
    with pytest.raises(gp.UnsupportedError, match="CPU backend cannot run PTX"):
        gp.RawKernel.from_ptx(STORE_PTX, "store").compile()


def check_store(kernel):
    out = gp.zeros((), "u4")
    kernel((1,), (1,), (out, np.uint32(42)))
    assert int(out) == 42
    with pytest.raises(TypeError, match="argument 1 is a scalar of int64, but the parameter is a value of 4 bytes"):
        kernel((1,), (1,), (out, 42))


@pytest.mark.gpu
def test_ptx():
    check_store(gp.RawKernel.from_ptx(STORE_PTX, "store"))
    with pytest.raises(gp.CompileError, match="find a kernel named other"):
        gp.RawKernel.from_ptx(STORE_PTX, "other").compile()
    with pytest.raises(gp.CompileError, match="frobnicate"):
        gp.RawKernel.from_ptx(STORE_PTX.replace("ret;", "frobnicate;"), "store").compile()


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs ptxas to make a cubin")
def test_cubin(tmp_path):
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    architecture = "sm_" + subprocess.check_output(query, text=True).split()[0].replace(".", "")
    (tmp_path / "store.ptx").write_text(STORE_PTX)
    subprocess.run(["ptxas", "-arch", architecture, "store.ptx", "-o", "store.cubin"], cwd=tmp_path, check=True)
    cubin = (tmp_path / "store.cubin").read_bytes()
    check_store(gp.RawKernel.from_cubin(cubin, "store"))
    with pytest.raises(gp.CompileError, match="cut short"):
        gp.RawKernel.from_cubin(cubin[: len(cubin) // 2], "store").compile()


@pytest.mark.gpu
def test_toolkit_headers():
    source = "#include <cuda_fp16.h>\n__global__ void twice(__half* x) { x[threadIdx.x] += x[threadIdx.x]; }"
    x = gp.asarray([1.5, 2], "f2")
    gp.RawKernel(source, "twice")((1,), (2,), (x,))
    assert x.tolist() == [3, 4]
