"""What a CuPy program uses besides the functions: NumPy's dispatch, streams, pools, printing, and data as it comes."""

import ast
import gc
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.fft

import gpupool as gp
from arrays import DTYPES, assert_near, assert_same, random


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_numpy_array_is_accepted_as_it_comes(dtype, rng):
    base = random(rng, (4, 6), dtype)
    frozen = base.copy()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"." + base.tobytes(), dtype, offset=1)
    swapped = base.astype(base.dtype.newbyteorder())
    for host in (
        base[::-1],
        base[:, ::2],
        base.T,
        np.broadcast_to(base[0], (3, 6)),
        frozen,
        swapped,
        swapped.T,
        unaligned,
        base[:0],
        base[0, 0, ...],
    ):
        want = host.astype(dtype)
        assert_same(gp.asarray(host), want)
        assert_same(gp.flip(host), np.asarray(np.flip(want)))
        assert_same(gp.zeros((), dtype) == host, np.asarray(want == 0))


@pytest.mark.parametrize(
    ("values", "name"), [(["a"], "<U1"), ([b"a"], "S1"), ([None], "'O'"), (np.zeros(1, "M8[s]"), "M8")]
)
def test_other_dtypes_are_refused_by_name(values, name):
    for call in (gp.asarray, gp.sum, gp.sqrt, gp.zeros_like):
        with pytest.raises(TypeError, match=f"gpupool has no arrays of .*{name}"):
            call(np.asarray(values))


def test_numpys_functions_run_on_the_device():
    host = np.arange(1.0, 7).reshape(2, 3)
    for call in (
        np.sqrt,
        np.fft.fft,
        np.linalg.norm,
        np.zeros_like,
        np.add.reduce,
        lambda a: host * a,
        lambda a: np.float32(2) < a,
        lambda a: np.sum(a, axis=1),
        lambda a: np.concatenate([a, host]),
        lambda a: host.T @ a,
        lambda a: np.clip(a, 2, 4),
        lambda a: np.multiply(a, 2, out=a),
        lambda a: np.divmod(a, 4)[1],
        lambda a: np.einsum("ij->j", a),
    ):
        got, want = call(gp.asarray(host)), np.asarray(call(host.copy()))
        assert isinstance(got, gp.ndarray)
        assert_near(got, want, want.dtype) if want.dtype.kind in "fc" else assert_same(got, want)


def test_nothing_falls_back_to_the_host():
    a = gp.ones(3)
    for call, message in [
        (lambda: np.polydiv(a, a), "gpupool has no polydiv"),
        (lambda: np.spacing(a), "gpupool has no spacing"),
        (lambda: np.negative.at(a, [0]), "gpupool has no negative.at"),
        (lambda: np.add(a, 1, out=np.ones(3)), "out must be a gpupool array"),
        (lambda: np.asarray(a), r"call \.get\(\)"),
    ]:
        with pytest.raises(TypeError, match=message):
            call()
    with pytest.raises(AttributeError, match="no attribute 'busday_count'"):
        _ = gp.busday_count
    with pytest.raises(gp.UnsupportedError, match="subtract cannot reduce"):
        gp.subtract.reduce(a)


def test_what_needs_a_device_pointer_names_the_alternative():
    a = gp.ones(3)
    with pytest.raises(gp.UnsupportedError, match=r"\.data\.ptr: .*pass the array itself to a RawKernel"):
        _ = a.data.ptr
    with pytest.raises(gp.UnsupportedError, match=r"Stream\.ptr"):
        _ = gp.cuda.get_current_stream().ptr
    assert not hasattr(a.data, "ptr")
    assert not hasattr(a, "__cuda_array_interface__")


def test_scipy_fft_takes_it_as_a_backend(rng):
    host = random(rng, (6, 10), "f8")
    calls = [
        lambda a: scipy.fft.rfft2(a, workers=2),
        lambda a: scipy.fft.ifft(a, 8, 0, "ortho", True),
        lambda a: scipy.fft.fftn(x=a, axes=[1]),
    ]
    for call, want in [(call, call(host)) for call in calls]:
        with scipy.fft.set_backend(gp.scipy.fft, only=True):
            on_device, on_host = call(gp.asarray(host)), call(host)
        assert (type(on_device), type(on_host)) == (gp.ndarray, np.ndarray)
        assert_near(on_device, want, "c16")
        assert_near(on_host, want, "c16")
    assert [gp.scipy.fft.next_fast_len(n) for n in (0, 1, 11, 13, 1021, 4099)] == [0, 1, 12, 14, 1024, 4116]


def test_devices():
    a = gp.ones(2)
    with gp.cuda.Device(0) as device:
        device.synchronize()
    assert a.device == device == gp.Device() == a.to_device(device).device
    free, total = gp.cuda.runtime.memGetInfo()
    assert 0 < free < total == gp.cuda.runtime.getDeviceProperties(0)["totalGlobalMem"]
    assert (gp.get_array_module(np.ones(1), a), gp.get_array_module(np.ones(1), 3)) == (gp, np)
    assert int(device.compute_capability) >= 50
    assert gp.is_available() == (gp.status()["devices"][0]["backend"] == "cuda")
    with pytest.raises(gp.UnsupportedError, match="there is no device 70"):
        gp.Device(70).use()
    with pytest.raises(gp.UnsupportedError, match=r"arrays live on Device\(0\)"):
        gp.zeros(1, device="cpu")


def test_streams_and_events():
    start, end = gp.cuda.Event(), gp.cuda.Event()
    with gp.cuda.Stream(non_blocking=True) as stream:
        assert gp.cuda.get_current_stream() is stream
        start.record()
        a = gp.sort(gp.random.rand(100_000))
        stream.wait_event(stream.record(end))
    assert gp.cuda.get_current_stream() is gp.cuda.Stream.null
    end.synchronize()
    assert start.done
    assert end.done
    assert gp.cuda.get_elapsed_time(start, end) == -gp.cuda.get_elapsed_time(end, start) > 0
    assert a[0] <= a[-1]
    with pytest.raises(ValueError, match="with timing"):
        gp.cuda.get_elapsed_time(start, stream.record())


def test_the_pool_counts_this_processes_arrays():
    pool = gp.get_default_memory_pool()
    gp.cuda.set_allocator(gp.cuda.MemoryPool().malloc)
    gc.collect()
    pool.free_all_blocks()
    before = pool.used_bytes()
    a = gp.ones(2**20, "u1")
    assert pool.used_bytes() == before + a.nbytes <= pool.total_bytes()
    del a
    assert pool.used_bytes() == before


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3), (5000,), (300, 2, 7)])
def test_arrays_print_as_numpys_do(shape, rng):
    host = random(rng, shape, "f4")
    assert str(gp.asarray(host)) == str(host)
    assert repr(gp.asarray(host)).split() == repr(host).split()


def test_attributes_and_transfers(tmp_path):
    a = gp.ndarray((2, 3), "f4")
    a.set(np.arange(6, dtype="f4").reshape(2, 3))
    assert (a.base, a.T[0].base is a, a.T.flags.f_contiguous, a.T.flags["C_CONTIGUOUS"]) == (None, True, True, False)
    assert a.T.get(order="A").flags.f_contiguous
    for out in (np.empty((2, 3), "f4"), np.empty((2, 3), "f4", "F"), np.empty((2, 6), "f4")[:, ::2]):
        assert a.get(out=out) is out
        assert out.tolist() == a.tolist()
    with pytest.raises(TypeError, match="NumPy array of float32 is needed"):
        a.get(out=np.empty((2, 3)))
    a.shape = (3, -1)
    assert a.shape == (3, 2)
    with pytest.raises(AttributeError, match="Incompatible shape"):
        a.T.shape = 6
    assert list(range(gp.asarray(3))) == [0, 1, 2]
    assert_same(gp.asarray([[a.max(), 1], (2, a.min())]), np.array([[5.0, 1], [2, 0]]))
    gp.save(file := io.BytesIO(), a)
    gp.testing.assert_array_equal(gp.load(io.BytesIO(file.getvalue())), a)
    with pytest.raises(AssertionError):
        gp.testing.assert_allclose(a, a + 1)


def test_questions_about_dtypes():
    a = gp.ones(1, "f4")
    assert (gp.result_type(a, 1j, "i1"), gp.can_cast(a, "f2"), gp.iinfo(a.astype("i1")).max) == ("c8", False, 127)
    assert (gp.finfo(a).eps, type(gp.finfo(a).tiny)) == (2**-23, float)
    assert isinstance(gp.add, gp.ufunc)
    assert pickle.loads(pickle.dumps(gp.abs)) is gp.absolute
    assert a.__array_namespace__(api_version="2025.12") is gp
    assert list(gp.__array_namespace_info__().dtypes(kind="real floating")) == ["float32", "float64"]


def test_the_stubs_name_what_the_compiled_module_has():
    stubs = ast.parse(Path(gp.__file__).with_name("_core.pyi").read_text()).body
    methods = next(node.body for node in stubs if getattr(node, "name", "") == "ndarray")
    for nodes, owner, unlisted in [
        (stubs, gp._core, {"LazyMethod", "PinnedMemory"}),
        (methods, gp.ndarray, set()),
    ]:
        declared = {node.name for node in nodes if hasattr(node, "name")} - {"_Layers"}  # the type of nn
        variables = {ast.unparse(node.target) for node in nodes if isinstance(node, ast.AnnAssign)}
        declared |= {name for name in variables if not name.startswith("_")}
        assert declared - set(dir(owner)) == set()
        assert {name for name in dir(owner) if not name.startswith("_")} - declared == unlisted
