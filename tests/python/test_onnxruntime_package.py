"""The module functions, processes and footprint of gpupool.onnxruntime, against the real package."""

# ruff: noqa: PLC0415  # the programs under test are functions, which do their own imports

import os
import sys
import time

import numpy as np
import onnx
import onnxruntime as real
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.helper import make_node as node

import gpupool as gp
import gpupool.onnxruntime as ort
from gpupool.onnxruntime import backend
from onnxruntime_cases import (
    BIAS,
    CPU,
    CUDA,
    FLOAT,
    MODEL,
    X,
    make_model,
    tensor,
)
from support import BIN, SANITIZED


def test_the_modules_functions():
    assert (ort.get_device(), ort.get_available_providers()) == ("GPU", [CUDA, CPU])
    assert set(ort.get_available_providers()) < set(ort.get_all_providers())
    assert ort.__version__ == ort.get_version_string() == real.__version__
    assert ort.__version__ in ort.get_build_info()
    with pytest.raises(RuntimeError, match="severity"):
        ort.set_default_logger_severity(5)
    with pytest.raises(AttributeError, match="get_ep_devices"):
        ort.get_ep_devices()


@pytest.mark.parametrize("device", [None, "CPU", "CUDA:0"])
def test_the_backend_interface(device):
    assert backend.is_compatible(MODEL, device)
    assert_array_equal(backend.run(onnx.load_from_string(MODEL), X, device), [X + BIAS, -X])
    assert_array_equal(backend.prepare(MODEL, device, intra_op_num_threads=1).run([X])[1], -X)


def test_importing_is_light_and_the_cpu_provider_needs_no_daemon(site):
    def program(model):
        before = set(sys.modules)
        import gpupool.onnxruntime as ort

        ort.preload_dlls()
        ort.disable_telemetry_events()
        ort.set_default_logger_severity(3)
        packages = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(packages - {"__future__", "copy", "dataclasses", "numpy"})
        session = ort.InferenceSession(model, providers=["CPUExecutionProvider"])
        assert "onnxruntime" not in sys.modules
        import onnxruntime

        for each in (session, onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])):
            print(each.run(["sum"], {"x": [[1, 2]]})[0].tolist())
        try:
            ort.InferenceSession(model)
        except gp.DaemonUnavailable:
            print("no daemon")

    assert site.run(program, MODEL)[0] == "{'gpupool'}\n[[11.0, 22.0]]\n[[11.0, 22.0]]\nno daemon\n"


@pytest.mark.skipif(os.name == "nt", reason="needs fork")
def test_a_forked_child_uses_and_drops_a_cpu_session(site):
    def program(model):
        import signal

        options = gp.onnxruntime.SessionOptions()
        options.intra_op_num_threads = 2
        session = gp.onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        time.sleep(0.5)  # until the runtime's idle thread stops spinning, and sleeps
        if os.fork() == 0:
            signal.alarm(20)
            print(session.run(["sum"], {"x": [[1, 2]]})[0].tolist())
            del session
            os._exit(0)  # as multiprocessing does: the real runtime hangs in a forked child that exits in full
        else:
            print(os.wait()[1])

    assert site.run(program, MODEL)[0] == "[[11.0, 22.0]]\n0\n"


def test_without_a_real_package_only_the_cpu_provider_is_missing(site):
    def program(model):
        sys.path[:] = [each for each in sys.path if not os.path.isdir(os.path.join(each, "onnxruntime"))]
        print(gp.onnxruntime.InferenceSession(model).run(["sum"], {"x": [[1, 2]]})[0].tolist())
        try:
            gp.onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        except ImportError as error:
            print(error)

    site.start_daemon()
    result, message = site.run(program, MODEL)[0].splitlines()
    assert result == "[[11.0, 22.0]]"
    assert "-m pip install onnxruntime" in message


@pytest.mark.skipif(SANITIZED, reason="the tool would have a sanitizer's run time preloaded")
def test_quantization_and_both_providers_work_under_gpupool_run(site, tmp_path, rng):
    def program(folder):
        import onnxruntime
        from onnxruntime.capi._pybind_state import quantize_matmul_4bits
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
        from onnxruntime.quantization import QuantType, quantize_dynamic

        assert callable(quantize_matmul_4bits)
        quantize_dynamic(f"{folder}/float.onnx", f"{folder}/small.onnx", weight_type=QuantType.QUInt8)
        for provider in onnxruntime.get_available_providers():
            session = onnxruntime.InferenceSession(f"{folder}/small.onnx", providers=[provider])
            np.save(f"{folder}/{provider}", session.run(None, {"x": np.ones((1, 8), np.float32)})[0])
            try:
                session.run(None, {"x": np.ones(8, np.float32)})
            except InvalidArgument:
                print(onnxruntime.__name__)
        assert sys.modules["onnxruntime.capi.onnxruntime_pybind11_state"].InvalidArgument is InvalidArgument

    weights, row = rng.uniform(-1, 1, (8, 8)).astype(np.float32), tensor(FLOAT, [1, 8])
    model = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": row}, {"y": row}, {"w": weights})
    onnx.save(model, tmp_path / "float.onnx")
    site.start_daemon()
    assert site.run(program, os.fspath(tmp_path), wrapper=[BIN / "gpupool", "run"])[0] == "gpupool.onnxruntime\n" * 2
    assert onnx.load(tmp_path / "small.onnx").graph.node[0].op_type == "DynamicQuantizeLinear"
    for provider in (CUDA, CPU):
        assert_allclose(np.load(tmp_path / f"{provider}.npy")[0], weights.sum(0), atol=0.05)
