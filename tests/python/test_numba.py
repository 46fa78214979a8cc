"""Kernels under the stand-in for `numba.cuda`. On the CPU backend they run in Numba's simulator."""

import asyncio
import collections
import enum
import math
import pickle
import types

import numpy as np
import pytest
from needs import numba_for_kernels

import gpupool as gp
from arrays import assert_same
from gpupool import numba_cuda as cuda
from gpupool.numba_cuda import grid
from gpupool.numba_cuda.random import create_xoroshiro128p_states, xoroshiro128p_next
from support import BACKEND

numba = numba_for_kernels()
on_cpu = pytest.mark.skipif(BACKEND != "cpu", reason="about the simulator")

Point = collections.namedtuple("Point", "x y")
PARTICLE = np.dtype([("mass", "f4"), ("charge", "i8")], align=True)


class Mode(enum.Enum):
    ADD = 1
    SUBTRACT = 2


@cuda.jit
def scale(source, result, factor=2):
    row, column = cuda.grid(2)
    if row < source.shape[0] and column < source.shape[1]:
        result[row, column] = source[row, column] * factor


@pytest.mark.parametrize("place", [np.array, gp.asarray, cuda.to_device])
def test_a_kernel_takes_views_of_every_kind_of_array(place, rng):
    values = rng.integers(0, 99, (4, 6))
    for view in (lambda a: a, lambda a: a.T, lambda a: a[::-1, 1::2]):
        result, expected = place(np.zeros_like(values)), np.zeros_like(values)
        scale[(2, 2), (3, 3)](view(place(values)), view(result))
        view(expected)[...] = 2 * view(values)
        assert_same(gp.asarray(result), expected)
    scale[1, (2, 2)](place(values[:0]), result, 5)
    assert_same(gp.asarray(result), expected)


def test_arguments_that_overlap_stay_one_memory():
    @cuda.jit
    def chain(first, second):
        first[1] = 5
        second[2] = second[0] + second[1]

    a = gp.zeros(4, "i8")
    chain[1, 1](a, a[1:])
    assert a.tolist() == [0, 5, 0, 5]
    host = np.zeros(3, "i8")
    chain[1, 1](host, host)
    assert host.tolist() == [0, 5, 5]


def test_numpy_arguments_are_copied_back_as_their_hints_say():
    source, result = np.ones((1, 1), "i8"), np.zeros((1, 1), "i8")
    scale[1, 1](source, cuda.In(result))
    assert result == 0
    source.flags.writeable = False
    scale[1, 1](source, cuda.Out(result))
    assert result == 2
    with pytest.raises(ValueError, match="wrote to a read-only"):
        scale[1, 1](result, source)


def test_numbers_tuples_records_and_enums_arrive_as_they_are():
    @cuda.jit
    def collect(out, flag, small, large, single, wave, point, pair, mode, particles, particle, *rest):
        out[0], out[1], out[2], out[3], out[4] = flag, small, large >> np.uint64(60), single, wave.imag
        out[5], out[6], out[7] = point.y, pair[0][pair[1]], 1 if mode == Mode.SUBTRACT else 0
        out[8] = rest[1]
        particles[1].mass = particle.mass
        particle.charge = 7

    out, particles, host = gp.zeros(9), cuda.to_device(np.zeros(2, PARTICLE)), np.array([(1.5, 0)], PARTICLE)
    numbers = True, np.int8(-3), 2**63, np.float32(0.5), np.complex64(2j)
    collect[1, 1](out, *numbers, Point(1, 2.5), (gp.arange(9), 4), Mode.SUBTRACT, particles, host[0], 8, 9)
    assert out.tolist() == [1, -3, 8, 0.5, 2, 2.5, 4, 1, 9]
    assert (particles[1]["mass"], host["charge"][0]) == (1.5, 7)


def test_signatures_convert_numbers_and_refuse_other_arrays():
    @cuda.jit(["void(float64[:], float32)", (numba.int64[::1], numba.uint8)])
    def store(out, value):
        out[0] = value

    real, whole = gp.zeros(2), gp.zeros(2, "i8")
    store[1, 1](real, 0.1)
    store[1, 1](whole, 257)
    assert (real[0].item(), whole[0].item()) == (float(np.float32(0.1)), 1)
    for arguments in [(gp.zeros(1, "f4"), 1.0), (whole, 1.5), (gp.zeros(4, "i8")[::2], 1), (real, 1j)]:
        with pytest.raises(TypeError, match=r"store: no signature matches .* takes \(array\(float64, 1d, A\), float32"):
            store[1, 1](*arguments)
    with pytest.raises(TypeError, match="returns nothing"):
        cuda.jit("int32(int32)")(lambda x: x)


def test_a_kernel_reaches_functions_and_constants_wherever_they_are():
    @cuda.jit("int64(int64)", device=True)
    def factorial(n):
        total = 1
        for factor in range(2, n + 1):
            total *= factor
        return total

    @numba.extending.register_jitable
    def negative(x):
        return -x

    package = types.ModuleType("package")
    package.inner = types.ModuleType("package.inner")
    package.inner.TABLE, package.DTYPE = np.array([4.0, 9.0]), np.float64
    package.inner.root = numba.njit(lambda x: math.sqrt(abs(x)))
    origin, size = Point(10, 20), 2

    @cuda.jit
    def mix(out):
        i = grid(1)
        scratch = cuda.local.array(size, package.DTYPE)
        scratch[i] = package.inner.root(cuda.const.array_like(package.inner.TABLE)[i])
        out[i] = scratch[i] + factorial(i + 3) + negative(origin.y)

    out = np.zeros(2)
    pickle.loads(pickle.dumps(mix))[1, 2](out)
    assert out.tolist() == [2 + 6 - 20, 3 + 24 - 20]


def test_constants_count_as_they_were_when_numba_would_have_compiled():
    def store(out):
        out[0] = value

    value = 1
    eager, lazy, out = cuda.jit("void(int64[::1])")(store), cuda.jit(store), gp.zeros(1, "i8")
    seen = []
    for value in (2, 3):  # noqa: B007
        for kernel in (eager, lazy):
            kernel[1, 1](out)
            seen.append(out.item())
    assert seen == [1, 2, 1, 2]


def test_forall_shared_memory_and_atomics(rng):
    @cuda.jit
    def total(values, result):
        part = cuda.shared.array(0, numba.int64)
        i = cuda.grid(1)
        part[cuda.threadIdx.x] = values[i] if i < values.size else 0
        cuda.syncthreads()
        if cuda.threadIdx.x == 0:
            for each in range(cuda.blockDim.x):
                cuda.atomic.add(result, 0, part[each])

    values = rng.integers(-99, 99, 21)
    for threads in (0, 8):
        result = gp.zeros(1, "i8")
        total.forall(values.size, threads, sharedmem=2048)(values, result)
        total.forall(0)(values, result)
        assert result.item() == values.sum()


def test_reduce(rng):
    add = cuda.reduce(lambda a, b: a + b)
    values, result = rng.integers(-99, 99, 300), cuda.device_array(1, "i8")
    for size in (0, 1, 17, 300):
        assert add(values, size, init=5) == values[:size].sum() + 5
    add(gp.asarray(values), res=result)
    assert result[0] == values.sum()


@pytest.mark.filterwarnings("ignore:overflow")
def test_random_states_are_numbas():
    @cuda.jit
    def draw(states, out):
        out[cuda.grid(1)] = xoroshiro128p_next(states, cuda.grid(1))

    states, out = create_xoroshiro128p_states(2, seed=0), np.zeros(2, "u8")
    before = states.copy_to_host()
    assert before[0]["s0"] == 0xE220A8397B1DCDAF  # SplitMix64's first number for the seed 0
    draw[1, 2](states, out)
    assert out.tolist() == (before["s0"] + before["s1"]).tolist()
    assert len({*before.tolist(), *states.copy_to_host().tolist()}) == 4


def test_an_exception_in_a_debug_kernel_is_raised_once():
    @cuda.jit(debug=True, opt=False)
    def check(x):
        if x[0] < 0:
            raise ValueError("below zero")
        x[0] += 1

    with pytest.raises(ValueError, match="below zero"):
        check[1, 1](gp.asarray([-1]))
    x = gp.asarray([1])
    check[1, 1](x)
    assert x.item() == 2


def test_a_compiled_kernel_gives_its_figures():
    kernel = scale.specialize(gp.zeros((1, 1)), gp.zeros((1, 1)))
    if BACKEND != "cuda":
        with pytest.raises(gp.UnsupportedError, match="no compiled code"):
            kernel.get_regs_per_thread()
        return
    assert 0 < kernel.get_regs_per_thread() <= 255
    assert kernel.get_local_mem_per_thread() == 0
    assert all(".entry numba_scale(" in text for text in scale.inspect_asm().values())


def test_a_captured_device_array_is_refused():
    table = gp.ones(1)

    @cuda.jit
    def read(out):
        out[0] = table[0]

    with pytest.raises(gp.CompileError, match="a device array, which a kernel can take only as an argument"):
        read[1, 1](gp.zeros(1))


@on_cpu
def test_the_simulator_prints_and_names_what_it_lacks(capsys):
    cuda.jit(lambda x: print("value", x))[1, 1](3)
    assert capsys.readouterr().out == "value 3\n"
    for name, body in {
        "shfl_sync": lambda: cuda.shfl_sync(1, 1, 1),
        "libdevice": lambda: cuda.libdevice.sin(1),
    }.items():
        with pytest.raises(gp.UnsupportedError, match=f"cuda.{name} needs a GPU"):
            cuda.jit(body)[1, 1]()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: scale(a, a), ValueError, r"write scale\[blocks, threads\]"),
        (lambda a: scale[1](a, a), ValueError, r"scale\[grid, block\]"),
        (lambda a: scale[1.0, 1], TypeError, "grid must be an integer"),
        (lambda a: scale[0, 1], ValueError, "the grid is 0"),
        (lambda a: scale[1, (64, 64)], ValueError, "more than 1024 threads"),
        (lambda a: scale[1, 1](), TypeError, "takes 3 arguments but got 0"),
        (lambda a: scale[1, 1](a, [1]), TypeError, "but not builtins.list"),
        (lambda a: scale[1, 1](a, a, 2**64), OverflowError, "64 bits"),
        (lambda a: scale.forall(-1), ValueError, "-1 tasks"),
        (lambda a: cuda.jit(lambda: 0, device=True)[1, 1](), TypeError, "is a device function"),
        (lambda a: cuda.jit(link=["a.cu"]), gp.UnsupportedError, "link="),
        (lambda a: cuda.jit(fast_math=True), TypeError, "no option 'fast_math'"),
        (lambda a: cuda.grid(1), gp.UnsupportedError, "only a kernel can call numba.cuda.grid"),
        (lambda a: cuda.managed_array(1), gp.UnsupportedError, "cuda.managed_array"),
        (lambda a: cuda.to_device(a).gpu_data, AttributeError, "no device pointers"),
        (lambda a: cuda.to_device(np.array([None])), TypeError, "dtype object"),
        (lambda a: cuda.to_device(a).copy_to_device(np.ones(3)), ValueError, "incompatible shape"),
        (lambda a: cuda.to_device(a).copy_to_host(np.ones((2, 2), "f4")), TypeError, "incompatible dtype"),
        (lambda a: cuda.to_device(a).T.ravel(), NotImplementedError, "would need a copy"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call(gp.ones((2, 2)))


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "c16", "M8[s]", [("a", "i2"), ("b", "u1")]], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_device_arrays_behave_as_numpys(dtype, order, rng):
    host = rng.integers(0, 2, (4, 1, 6)).astype(dtype, order=order)
    device = cuda.to_device(host)
    assert (device.shape, device.dtype, device.nbytes, len(device)) == (host.shape, host.dtype, host.nbytes, 4)
    assert device.flags[f"{order}_CONTIGUOUS"]
    assert cuda.device_array_like(host).copy_to_host().flags[f"{order}_CONTIGUOUS"]
    views = [lambda a: a[1:, 0, ::-2], lambda a: a[..., 2], lambda a: a[:0], lambda a: a.transpose((1, 2, 0))]
    views += [lambda a: a.squeeze(), lambda a: a.reshape(3, -1, order=order), lambda a: a.ravel(order)]
    for view in views:
        np.testing.assert_array_equal(np.asarray(view(device)), view(host), strict=True)
        np.testing.assert_array_equal(view(device).copy_to_host(np.empty_like(view(host))), view(host), strict=True)
    assert device[3, 0, -1] == host[3, 0, -1]
    assert isinstance(device[3, 0, -1], np.generic)
    flat = device.ravel(order)
    assert flat.view("u1").copy_to_host().tobytes() == host.tobytes(order)
    assert [len(part) for part in flat.split(10)] == [10, 10, 4]

    device[0], device[1, 0, ::2] = device[3], host[2, 0, 0]
    host[0], host[1, 0, ::2] = host[3], host[2, 0, 0]
    other = cuda.device_array(host.shape, dtype)
    cuda.to_device(device, to=other)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(other)).copy_to_host(), host, strict=True)


def test_device_arrays_and_gpupools_share_memory():
    a = gp.zeros(3)
    device = cuda.as_cuda_array(a)
    device[0] = 1
    gp.asarray(device)[1] = 2
    assert a.tolist() == [1, 2, 0]
    assert gp.sum(device).item() == 3


def test_streams_events_and_the_context():
    stream, start, end, calls = cuda.stream(), cuda.event(), cuda.event(), []
    host = cuda.pinned_array((2, 2), "i8")
    host[...] = 3
    with stream.auto_synchronize():
        start.record(stream)
        device = cuda.to_device(host, stream)
        scale[1, (2, 2), stream](device, device)
        device.copy_to_host(host, stream)
        end.record(stream)
        stream.add_callback(lambda *arguments: calls.append(arguments), "done")
    assert (host.tolist(), calls) == ([[6, 6], [6, 6]], [(stream, 0, "done")])
    end.synchronize()
    assert end.query()
    assert cuda.event_elapsed_time(start, end) >= 0

    async def wait():
        return await stream.async_done()

    assert asyncio.run(wait()) is stream
    with cuda.gpus[0] as current:
        assert cuda.current_context().device == cuda.get_current_device() == current
    assert (current.WARP_SIZE, current.MAX_THREADS_PER_BLOCK) == (32, 1024)
    assert current.compute_capability >= (7, 5)
    assert cuda.is_available() == (BACKEND == "cuda")


def test_the_contexts_memory_figures_follow_the_arrays(site):
    site.start_daemon()
    context = cuda.current_context()
    before = context.get_memory_info()
    array = cuda.to_device(np.zeros(2**26, "u1"))
    cuda.synchronize()
    assert context.get_memory_info().free <= before.free - array.nbytes < before.total
    del array
    context.deallocations.clear()
    assert context.get_memory_info().free > before.free - 2**26


def test_two_shared_arrays_on_one_line_are_apart():
    @cuda.jit
    def kernel(out):
        first, second = cuda.shared.array(4, np.int32), cuda.shared.array(4, np.int32)
        thread = cuda.threadIdx.x
        first[thread], second[thread] = thread, 10 * thread
        cuda.syncthreads()
        out[thread] = first[3 - thread] + second[3 - thread]

    out = np.zeros(4, np.int32)
    kernel[1, 4](out)
    assert out.tolist() == [33, 22, 11, 0]
