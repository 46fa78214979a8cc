"""The providers and options of gpupool.onnxruntime, against the real package."""

import json

import numpy as np
import onnx
import onnxruntime as real
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto
from onnx.helper import make_node as node

import gpupool as gp
import gpupool.onnxruntime as ort
from gpupool.onnxruntime.capi import onnxruntime_pybind11_state as errors
from onnxruntime_cases import BIAS, CPU, CUDA, FLOAT, MODEL, X, make_model, tensor
from support import TWO_DEVICES


@pytest.mark.parametrize("asked", [None, [], [CUDA], (CPU, CUDA), [(CUDA, {"device_id": 0}), CPU]])
def test_providers_that_mean_the_daemon(asked):
    session = ort.InferenceSession(MODEL, providers=asked)
    assert session.get_providers() == session._providers == [CUDA, CPU]
    assert session.get_provider_options() == {CUDA: {"device_id": "0", "use_tf32": "1"}, CPU: {}}


@pytest.mark.parametrize(
    ("asked", "first"),
    [
        (["TensorrtExecutionProvider"], CUDA),
        (["TensorrtExecutionProvider", CPU], CUDA),
        (["CoreMLExecutionProvider", CUDA], CUDA),
        (["CoreMLExecutionProvider", CPU], CPU),
        ([CPU, CPU], CPU),
    ],
)
def test_skipped_providers_warn(asked, first):
    with pytest.warns(UserWarning, match=f"provider '{asked[0]}' is skipped"):
        assert ort.InferenceSession(MODEL, providers=asked).get_providers()[0] == first


@pytest.mark.parametrize("arguments", [[CUDA], [{CUDA}], [[3]], [[CUDA], []], [[(CUDA, {})], [{}]], [[CUDA], ["a"]]])
def test_malformed_providers(arguments):
    with pytest.raises(ValueError, match="provider"):
        ort.InferenceSession(MODEL, None, *arguments)


def test_set_providers_moves_a_session(session):
    for asked, expected in (([CPU], [CPU]), ([CUDA], [CUDA, CPU])):
        session.set_providers(asked)
        assert session.get_providers() == expected
        assert_array_equal(session.run(["sum"], {"x": X})[0], X + BIAS)
    with pytest.raises(gp.UnsupportedError, match="99"):
        session.set_providers([CUDA], [{"device_id": 99}])
    assert_array_equal(session.run(["sum"], {"x": X})[0], X + BIAS)


def test_device_id_picks_the_device(site):
    def program(model):
        session = gp.onnxruntime.InferenceSession(model, providers=[("CUDAExecutionProvider", {"device_id": 1})])
        gp.Device(0).use()
        binding = session.io_binding()
        binding.bind_cpu_input("x", np.ones((1, 2), np.float32))
        binding.bind_output("sum", "cuda", 0)
        session.run_with_iobinding(binding)
        print(session.get_provider_options()["CUDAExecutionProvider"]["device_id"], gp.Device().id)
        print(binding.get_outputs()[0]._content.device.id, binding.copy_outputs_to_cpu()[0].tolist())

    site.start_daemon(TWO_DEVICES)
    assert site.run(program, MODEL)[0] == "1 0\n0 [[11.0, 21.0]]\n"


def test_defaults_and_enumerations_are_the_runtimes():
    for name in ("SessionOptions", "RunOptions"):
        ours, theirs = getattr(ort, name)(), getattr(real, name)()
        for option in (
            each for each in dir(theirs) if not each.startswith("_") and not callable(getattr(theirs, each))
        ):
            assert str(getattr(ours, option)) == str(getattr(theirs, option))
        with pytest.raises(AttributeError):
            ours.misspelt = 1
    for name in ("GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder", "OrtAllocatorType", "OrtMemType"):
        assert getattr(ort, name).__members__ == {
            key: int(each) for key, each in getattr(real, name).__members__.items()
        }


def test_options_that_only_tune_are_accepted(providers):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level, options.log_verbosity_level = 1, 4, -1
    options.enable_cpu_mem_arena, options.execution_mode = False, ort.ExecutionMode.ORT_PARALLEL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    tuning = {"arena_extend_strategy": "kSameAsRequested", "cudnn_conv_algo_search": "DEFAULT", "use_tf32": False}
    session = ort.InferenceSession(MODEL, options, providers, [tuning])
    options.intra_op_num_threads = 2
    assert session.get_session_options().intra_op_num_threads == 1
    assert session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning") == "0"
    assert_array_equal(session.run(["sum"], {"x": X})[0], X + BIAS)


@pytest.mark.parametrize(("method", "key"), [("name", "batch"), ("denotation", "DATA_BATCH")])
def test_free_dimension_overrides(providers, method, key):
    options = ort.SessionOptions()
    getattr(options, f"add_free_dimension_override_by_{method}")(key, 3)
    session = ort.InferenceSession(MODEL, options, providers)
    assert session.get_inputs()[0].shape == [3, 2]
    with pytest.raises(errors.InvalidArgument, match="invalid dimensions"):
        session.run(None, {"x": X[:1]})


def test_options_that_change_results_are_passed_on(providers):
    """With its entry set, one optimizer drops the casts to float16 and back, and with them the rounding."""
    nodes = [node("Cast", ["x"], ["half"], to=TensorProto.FLOAT16), node("Cast", ["half"], ["wide"], to=FLOAT)]
    nodes.append(node("Neg", ["wide"], ["y"]))
    model = make_model(nodes, {"x": tensor(FLOAT, [1])}, {"y": tensor(FLOAT, [1])}).SerializeToString()

    def result(package, chosen, entry, level, **keywords):
        options = package.SessionOptions()
        options.add_session_config_entry("optimization.enable_cast_chain_elimination", entry)
        options.graph_optimization_level = package.GraphOptimizationLevel(level)
        return package.InferenceSession(model, options, chosen, **keywords).run(None, {"x": [1.0001]})[0].item()

    disabled = {"disabled_optimizers": ["Absent", "CastChainElimination"]}
    variants = [(("1", 99), {}), (("0", 99), {}), (("1", 0), {}), (("1", 99), disabled)]
    expected = [result(real, [CPU], *arguments, **keywords) for arguments, keywords in variants]
    assert expected[0] not in expected[1:]
    assert [result(ort, providers, *arguments, **keywords) for arguments, keywords in variants] == expected


@pytest.mark.gpu
def test_tf32_is_on_unless_turned_off(rng):
    a, b = rng.standard_normal((2, 512, 512), np.float32)
    square = tensor(FLOAT, [512, 512])
    model = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": square}, {"y": square}, {"w": b}).SerializeToString()
    (exact,) = ort.InferenceSession(model, providers=[(CUDA, {"use_tf32": False})]).run(None, {"x": a})
    assert_allclose(exact, a.astype(float) @ b, atol=5e-4)
    if int(gp.Device().compute_capability) >= 80:
        assert np.abs(ort.InferenceSession(model).run(None, {"x": a})[0] - exact).max() > 2e-3


ONES = ort.OrtValue.ortvalue_from_numpy(np.ones(2, np.float32))
ONLY_LOCAL = {
    "register_custom_ops_library": lambda options: options.register_custom_ops_library("libops.so"),
    "add_initializer": lambda options: options.add_initializer("bias", ONES),
    "add_external_initializers": lambda options: options.add_external_initializers(["bias"], [ONES]),
    "optimized_model_filepath": lambda options: setattr(options, "optimized_model_filepath", "out.onnx"),
    "enable_profiling": lambda options: setattr(options, "enable_profiling", True),
}


@pytest.mark.parametrize("name", ONLY_LOCAL)
def test_the_daemon_refuses_by_name(name):
    options = ort.SessionOptions()
    ONLY_LOCAL[name](options)
    with pytest.raises(gp.UnsupportedError, match=name):
        ort.InferenceSession(MODEL, options)


def test_the_cpu_provider_serves_what_the_daemon_refuses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    for name in ("add_initializer", "optimized_model_filepath", "enable_profiling"):
        ONLY_LOCAL[name](options)
    session = ort.InferenceSession(MODEL, options, [CPU])
    assert_array_equal(session.run(["sum"], {"x": X})[0], X + 1)
    assert onnx.load("out.onnx").producer_name == "tests"
    assert json.loads((tmp_path / session.end_profiling()).read_text())


REFUSED = {
    "user_compute_stream": lambda: ort.InferenceSession(MODEL, providers=[(CUDA, {"user_compute_stream": 4096})]),
    "read_config_from_model": lambda: ort.InferenceSession(MODEL, read_config_from_model=1),
    "LoraAdapter": ort.LoraAdapter,
    "add_active_adapter": lambda: ort.RunOptions().add_active_adapter(None),
    "sparse_coo_from_numpy": lambda: ort.SparseTensor.sparse_coo_from_numpy(X),
    "set_seed": lambda: ort.set_seed(1),
    "dml": lambda: ort.OrtValue.ortvalue_from_numpy(X, "dml"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_missing_features_are_named(name):
    with pytest.raises(gp.UnsupportedError, match=name):
        REFUSED[name]()
