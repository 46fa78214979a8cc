"""OrtValue and I/O binding in gpupool.onnxruntime, against the real package."""

import copy

import numpy as np
import onnxruntime as real
import pytest
from numpy.testing import assert_array_equal

import gpupool as gp
import gpupool.onnxruntime as ort
from onnxruntime_cases import (
    BIAS,
    FLOAT,
    MODEL,
    X,
    assert_same_error,
    described,
    reference,
)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("array", [X.T, X > 0, np.array(3), X[:0].astype(np.float16)], ids=lambda each: each.dtype.name)
def test_ort_values_describe_themselves_as_the_runtimes_do(device, array):
    expected = real.OrtValue.ortvalue_from_numpy(array)
    value = ort.OrtValue.ortvalue_from_numpy(array, device, 0)
    blank = ort.OrtValue.ortvalue_from_shape_and_type(array.shape, array.dtype.type, device, 0)
    blank.update_inplace(array)
    for each in (value, blank, copy.deepcopy(value)):
        for method in ("shape", "data_type", "element_type", "tensor_size_in_bytes", "is_tensor", "has_value"):
            assert getattr(each, method)() == getattr(expected, method)()
        assert (each.device_name(), described(each.numpy())) == (device, described(array))


def test_ort_values_share_memory():
    host, device = X.copy(), gp.asarray(X)
    for value in (ort.OrtValue.ortvalue_from_numpy(host), ort.OrtValue.from_dlpack(device)):
        value.update_inplace(-X)
        for wrong in (X[:1], X.astype(np.int32)):
            with pytest.raises(RuntimeError, match="cannot be written"):
                value.update_inplace(wrong)
    assert_array_equal([host, device.get()], [-X, -X])
    assert np.shares_memory(np.from_dlpack(ort.OrtValue.from_dlpack(host)), host)


def test_runs_with_ort_values_give_results_on_the_host(session):
    feed = {"x": ort.OrtValue.ortvalue_from_numpy(X, "cuda", 0)}
    assert described(session.run(["sum"], feed)) == described([X + BIAS])
    (value,) = session.run_with_ort_values(["sum"], feed)
    assert (value.device_name(), described(value.numpy())) == ("cpu", described(X + BIAS))


def test_bound_outputs_are_made_on_their_devices(session):
    binding = session.io_binding()
    binding.bind_output("negative", "cuda")
    binding.bind_output("sum")
    for x in (X, X[:1]):
        binding.bind_cpu_input("x", x)
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        assert [value.device_name() for value in binding.get_outputs()] == ["cuda", "cpu"]
        assert described(binding.copy_outputs_to_cpu()) == described([-x, x + BIAS])


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("by_pointer", [False, True])
def test_bound_values_are_read_and_written_in_place(session, device, by_pointer):
    x = ort.OrtValue.ortvalue_from_numpy(X.copy(), device, 0)
    y = ort.OrtValue.ortvalue_from_shape_and_type([3, 2], np.float32, device, 0)
    binding = session.io_binding()
    if by_pointer:
        binding.bind_input("x", x.device_name(), 0, np.float32, x.shape(), x.data_ptr())
        binding.bind_output("sum", y.device_name(), 0, FLOAT, y.shape(), y.data_ptr())
    else:
        binding.bind_ortvalue_input("x", x)
        binding.bind_ortvalue_output("sum", y)
    for step in (1, 2, 3):
        session.run_with_iobinding(binding)
        assert_array_equal(y.numpy(), X + step * BIAS)
        x.update_inplace(y)


def test_only_whole_live_device_values_can_be_bound_by_pointer(session):
    binding, value = session.io_binding(), ort.OrtValue.ortvalue_from_numpy(X, "cuda", 0)
    dropped = ort.OrtValue.ortvalue_from_numpy(X, "cuda", 0).data_ptr()
    for device, pointer in (("cuda", 0x7F0000000000), ("cuda", value.data_ptr() + 8), ("cpu", dropped)):
        with pytest.raises(gp.UnsupportedError, match="buffer_ptr"):
            binding.bind_input("x", device, 0, np.float32, [1, 2], pointer)
    with pytest.raises(RuntimeError, match="needs 32 bytes, but has 24"):
        binding.bind_input("x", "cuda", 0, np.float32, [4, 2], value.data_ptr())


BAD_BINDINGS = {
    "no outputs": lambda binding, _: binding.clear_binding_outputs(),
    "no inputs": lambda binding, _: binding.clear_binding_inputs(),
    "unknown input": lambda binding, _: binding.bind_cpu_input("z", X),
    "unknown output": lambda binding, _: binding.bind_output("z"),
    "input's rank": lambda binding, _: binding.bind_cpu_input("x", X[0]),
    "output's shape": lambda binding, value: binding.bind_ortvalue_output("negative", value(X[:1].copy())),
    "output's dtype": lambda binding, value: binding.bind_ortvalue_output("negative", value(X.astype(np.int32))),
    "pointer alone": lambda binding, _: binding.bind_output("negative", buffer_ptr=4096),
}


@pytest.mark.parametrize("spoil", BAD_BINDINGS.values(), ids=BAD_BINDINGS)
def test_bad_bindings_raise_what_the_runtime_does(session, spoil):
    def run(package, each):
        binding = each.io_binding()
        binding.bind_cpu_input("x", X)
        binding.bind_output("sum")
        spoil(binding, package.OrtValue.ortvalue_from_numpy)
        each.run_with_iobinding(binding)

    assert_same_error(lambda: run(ort, session), lambda: run(real, reference(MODEL)))
