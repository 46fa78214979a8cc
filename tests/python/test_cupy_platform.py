"""What libraries written for CuPy use besides its array functions: memory, devices, kernels' attributes, subclasses."""

import copy
import gc
import pickle

import numpy as np
import pytest

import gpupool as gp
from arrays import assert_near, assert_same, random
from gpupool import cupyx
from support import BACKEND

SCALE = gp.RawKernel(
    """__global__ void scale(double* x, int by) {
      __shared__ double kept[64];
      kept[threadIdx.x] = x[blockIdx.x * blockDim.x + threadIdx.x];
      __syncthreads();
      x[blockIdx.x * blockDim.x + threadIdx.x] = by * kept[blockDim.x - 1 - threadIdx.x];
    }""",
    "scale",
)


# ---- Memory


@pytest.fixture
def pool():
    pool = gp.get_default_memory_pool()
    gc.collect()
    yield pool
    pool.set_limit(0)


def test_a_limit_holds_until_it_is_lifted(pool):
    limit = pool.used_bytes() + 3 * 2**20
    pool.set_limit(size=limit)
    assert pool.get_limit() == limit
    a, b = gp.ones(2**20, "u1"), gp.ones(2**20, "u1")
    for _ in range(5):
        assert int((a + b)[-1]) == 2  # what is freed counts no more
    c = a + b
    for make in (lambda: a + b, lambda: gp.empty(1), lambda: gp.asarray([1, 2])):
        with pytest.raises(gp.cuda.memory.OutOfMemoryError, match="the program has set a limit"):
            make()
    assert pool.total_bytes() == pool.used_bytes() == limit
    pool.set_limit(0)
    assert int((a + c)[0]) == 3


def test_a_limit_as_a_fraction(pool):
    pool.set_limit(fraction=0.5)
    assert pool.get_limit() == pytest.approx(gp.Device().mem_info[1] / 2)
    for bad in ({"fraction": 1.5}, {"size": -1}, {"size": 1, "fraction": 0.1}):
        with pytest.raises(ValueError, match=r"fraction|cannot be -1"):
            pool.set_limit(**bad)


def test_arrays_over_a_pointer(pool):
    a = gp.arange(12, dtype="i4")
    assert gp.ndarray((2, 2), "i4", a[1:].data + 4, strides=(16, 4)).tolist() == [[2, 3], [6, 7]]
    assert gp.ndarray((2, 2), "i4", a[5:].data - 20, order="F").tolist() == [[0, 2], [1, 3]]
    assert a[3:].data.mem.size == 48
    pointer = pool.malloc(16)
    pointer.memset(0, 16)
    (pointer + 4).copy_from_device(a[7:].data, 8)
    assert gp.ndarray(4, "i4", pointer).tolist() == [0, 7, 8, 0]
    with pytest.raises(ValueError, match="bytes"):
        gp.ndarray(5, "i4", pointer)


@pytest.mark.parametrize("order", "CFAK")
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_pinned_arrays_are_laid_out_as_numpys(order, axes):
    host = np.ones((2, 3, 4), "f4").transpose(axes)
    for model in (host, gp.ones((2, 3, 4), "f4").transpose(axes)):
        pinned = cupyx.zeros_like_pinned(model, order=order)
        assert (pinned.strides, pinned.dtype) == (np.zeros_like(host, order=order).strides, host.dtype)
        assert not pinned.any()


def test_pinned_memory_serves_as_a_buffer():
    gp.cuda.set_pinned_memory_allocator(gp.cuda.PinnedMemoryPool().malloc)
    host = np.frombuffer(gp.cuda.alloc_pinned_memory(24), "f8", 3)
    gp.arange(3.0).get(out=host)
    assert host.tolist() == [0, 1, 2]


# ---- Devices and kernels


def test_a_devices_attributes_agree_with_its_properties():
    device = gp.Device()
    properties = gp.cuda.runtime.getDeviceProperties(device.id)
    assert device.compute_capability == f"{properties['major']}{properties['minor']}"
    assert device.attributes["MultiProcessorCount"] == properties["multiProcessorCount"] > 0
    assert (properties["warpSize"], properties["maxThreadsDim"]) == (32, (1024, 1024, 64))
    assert gp.cuda.runtime.runtimeGetVersion() >= 12040


def test_a_kernels_attributes_are_its_limits():
    assert SCALE.attributes["max_threads_per_block"] == SCALE.max_threads_per_block == 1024
    assert (SCALE.shared_size_bytes, SCALE.num_regs > 0) == ((512, True) if BACKEND == "cuda" else (0, False))
    SCALE.max_dynamic_shared_size_bytes = 50_000
    most = SCALE.max_dynamic_shared_size_bytes
    with pytest.raises(ValueError, match=f"up to {most} bytes"):
        SCALE.max_dynamic_shared_size_bytes = most + 1
    with pytest.raises(ValueError, match="dynamic shared memory"):
        SCALE((1,), (1,), (gp.ones(1), 1), shared_mem=most + 1)


def test_zero_stands_for_an_unused_axis_of_a_launch():
    x = gp.arange(4.0)
    SCALE((2, 0, 0), (2, 0, 0), (x, 2))
    assert x.tolist() == [2, 0, 6, 4]


def test_bytes_and_pointers_serve_for_any_pointer_parameter():
    x = gp.arange(4.0)
    SCALE((1,), (2,), (x.view("u1"), 2))
    SCALE((1,), (2,), (x.data + 16, np.array([3], "i4")))
    assert x.tolist() == [2, 0, 9, 6]
    with pytest.raises(TypeError, match="uint8, but the parameter is a pointer to float64"):
        SCALE((1,), (1,), (x.view("u1")[1:], 2))  # misaligned


def test_cupys_complex_compiles_where_cpp11_is_asked_for():
    source = "#include <cupy/complex.cuh>\n__global__ void square(complex<float>* z) { *z = *z * *z; }"
    z = gp.asarray([1 + 2j], "c8")
    gp.RawKernel(source, "square", ("-std=c++11",))((1,), (1,), (z,))
    assert z.tolist() == [-3 + 4j]


def test_intrinsics_that_name_their_rounding():
    operation = "y = __float2int_ru(x) + __float2int_rz(x) * __fmaf_rn(__fsqrt_rn(x * x), __frcp_rn(x), 10)"
    assert gp.ElementwiseKernel("float32 x", "float32 y", operation)(gp.asarray([0.5, -2], "f4")).tolist() == [1, -20]


def test_textures_raise_by_name():
    with pytest.raises(gp.UnsupportedError, match="TextureObject"):
        gp.cuda.texture.TextureObject(None, None)


def test_benchmark_times_each_call():
    calls = []
    timings = cupyx.profiler.benchmark(lambda n: calls.append(gp.ones(n)), (9,), n_repeat=3, n_warmup=2, name="ones")
    assert (len(calls), timings.cpu_times.shape, timings.gpu_times.shape) == (5, (3,), (1, 3))
    assert str(timings).startswith("ones: CPU")


# ---- Subclasses


class Labelled(gp.ndarray):
    def __new__(cls, values, label):
        made = gp.asarray(values).view(cls)
        made.label = label
        return made

    def __array_finalize__(self, source):
        self.label = getattr(source, "label", None)


@pytest.mark.parametrize(
    "function",
    [lambda a: a[1:], lambda a: a.T, lambda a: a.reshape(-1), lambda a: 1 + a, np.sqrt, copy.copy, lambda a: a.real],
)
def test_a_subclass_passes_to_results(function):
    host = np.arange(6.0).reshape(2, 3)
    result = function(Labelled(host, "metres"))
    assert (type(result), result.label) == (Labelled, "metres")
    assert_near(result, function(host), "f8")


def test_a_subclass_is_an_array_like_any_other():
    class Plain(gp.ndarray):
        pass

    a = Plain((2, 2), "f4")
    a[...] = 2
    assert (a @ gp.ones(2, "f4")).tolist() == [4, 4]
    assert type(a.view(gp.ndarray)) is gp.ndarray
    assert pickle.loads(pickle.dumps(a)).tolist() == a.tolist()
    with pytest.raises(ValueError, match="subclass of gpupool"):
        a.view(np.ndarray)


# ---- Functions


@pytest.mark.parametrize(("name", "ufunc"), [("add", np.add), ("max", np.maximum), ("min", np.minimum)])
def test_scatters(name, ufunc, rng):
    host, indices, values = random(rng, (9, 2), "f4"), rng.integers(-9, 9, 40), random(rng, (40, 2), "f4")
    a = gp.asarray(host)
    getattr(cupyx, f"scatter_{name}")(a, gp.asarray(indices), gp.asarray(values))
    ufunc.at(host, indices, values)
    assert_near(a, host, "f4")


@pytest.mark.parametrize("dtype", ["i4", "f4", "f8", "c8"])
def test_rsqrt(dtype):
    host = np.arange(1, 9).astype(dtype)
    assert_near(cupyx.rsqrt(gp.asarray(host)), 1 / np.sqrt(host), np.sqrt(host).dtype)


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "c16"])
@pytest.mark.parametrize("key", [..., np.s_[::-1, 1::2], np.s_[:0], np.s_[1, 2, ...]])
@pytest.mark.parametrize("version", [None, (1, 0)])
def test_arrays_from_capsules(dtype, key, version, rng):
    host = random(rng, (3, 4), dtype)[key]
    assert_same(gp.fromDlpack(host.__dlpack__(**({"max_version": version} if version else {}))), host)


def test_a_slice_may_have_whole_numbers_of_any_type():
    a = gp.arange(6)
    assert a[1.0 : gp.asarray(-1, "f4") : np.float32(2)].tolist() == [1, 3]
    with pytest.raises(TypeError, match="slice indices must be integers"):
        _ = a[1.5:]


def test_errstate_refuses_what_it_cannot_do():
    with cupyx.errstate(linalg="raise"), pytest.raises(np.linalg.LinAlgError):
        gp.linalg.inv(gp.zeros((2, 2)))
    with pytest.raises(gp.UnsupportedError, match="linalg='ignore'"):
        cupyx.seterr(linalg="ignore")


def test_clear_memo_forgets_what_memoize_remembered():
    made = gp.memoize()(lambda _: object())
    first = made(1)
    assert made(1) is first is not made(2)
    gp.clear_memo()
    assert made(1) is not first


def test_show_config_names_the_device(capsys):
    gp.show_config()
    assert f"Device 0: {gp.status()['devices'][0]['name']}" in capsys.readouterr().out
