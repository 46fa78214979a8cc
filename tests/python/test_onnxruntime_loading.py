"""Loading models with gpupool.onnxruntime, against the real package."""

import copy
import pickle

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto
from onnx.helper import make_node as node

import gpupool.onnxruntime as ort
from gpupool.onnxruntime.capi import onnxruntime_pybind11_state as errors
from onnxruntime_cases import (
    FLOAT,
    INT64,
    MODEL,
    assert_same_error,
    make_model,
    one_node,
    reference,
    tensor,
)


def test_descriptions_are_the_runtimes(session):
    expected = reference(MODEL)
    for getter in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        assert list(map(str, getattr(session, getter)())) == list(map(str, getattr(expected, getter)()))
    for name in (name for name in dir(expected.get_modelmeta()) if not name.startswith("_")):
        assert getattr(session.get_modelmeta(), name) == getattr(expected.get_modelmeta(), name)
    session.get_inputs()[0].shape[0] = 1
    assert session._inputs_meta[0].shape == ["batch", 2]
    assert (session._model_path, session._model_bytes) == (None, MODEL)


@pytest.fixture
def with_external_data(tmp_path, rng):
    """The path of a model whose weights are in another file, and its output for an input of 1."""
    weights = rng.standard_normal(4096, np.float32)
    ports = {"x": tensor(FLOAT, [1])}, {"y": tensor(FLOAT, [4096])}
    model = make_model([node("Mul", ["x", "w"], ["y"])], *ports, {"w": weights})
    onnx.save(model, tmp_path / "modèle.onnx", save_as_external_data=True, location="weights")
    return tmp_path / "modèle.onnx", weights


def test_paths_and_bytes_with_external_data(providers, with_external_data):
    path, weights = with_external_data
    options = ort.SessionOptions()
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.parent))
    for arguments in ([path], [str(path)], [path.read_bytes(), options]):
        assert_array_equal(ort.InferenceSession(*arguments, providers=providers).run(None, {"x": [1]})[0], weights)


def test_missing_external_data_is_named(with_external_data):
    path, _ = with_external_data
    (path.parent / "weights").unlink()
    with pytest.raises(errors.Fail, match="weights"):
        ort.InferenceSession(path)


BAD_MODELS = {
    "absent": "absent.onnx",
    "directory": ".",
    "empty": b"",
    "garbage": b"abc",
    "number": 3,
    "wrong type for the operator": one_node("Sqrt", tensor(INT64, [1])),
    "no kernel": one_node("Erf", tensor(TensorProto.UINT16, [1])),
    "unknown operator": one_node("Absent", tensor(FLOAT, [1])),
}


@pytest.mark.parametrize("model", BAD_MODELS.values(), ids=BAD_MODELS)
def test_bad_models_raise_what_the_runtime_does(providers, model):
    assert_same_error(lambda: ort.InferenceSession(model, providers=providers), lambda: reference(model))


class Named(ort.InferenceSession):
    def __init__(self, path, name, **keywords):
        super().__init__(path, **keywords)
        self.name = name


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_copies_of_a_subclass_survive_a_change_of_directory(providers, duplicate, with_external_data, monkeypatch):
    path, weights = with_external_data
    monkeypatch.chdir(path.parent)
    original = Named(path.name, "mine", providers=providers)
    monkeypatch.chdir(path.parent.parent)
    second = duplicate(original)
    assert (type(second), second.name, second._model_path) == (Named, "mine", path.name)
    assert second.get_providers() == original.get_providers()
    assert_array_equal(second.run(None, {"x": [1]})[0], weights)
