"""Models and comparisons for the tests of gpupool.onnxruntime against the real package."""

import numpy as np
import onnxruntime as real
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node

from gpupool.onnxruntime.capi import onnxruntime_pybind11_state as errors

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
FLOAT, INT64, STRING = TensorProto.FLOAT, TensorProto.INT64, TensorProto.STRING
tensor, sequence, optional = (
    helper.make_tensor_type_proto, helper.make_sequence_type_proto, helper.make_optional_type_proto
)  # fmt: skip
X = np.array([[1, -2], [-3, 4], [5, 6]], np.float32)
BIAS = np.array([10, 20], np.float32)


def make_model(nodes, inputs, outputs, initializers=None):
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_value_info(*each) for each in inputs.items()],
        [helper.make_value_info(*each) for each in outputs.items()],
        [numpy_helper.from_array(value, name) for name, value in (initializers or {}).items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def one_node(operator, given, made=None, **attributes):
    model = make_model([node(operator, ["x"], ["y"], **attributes)], {"x": given}, {"y": made or given})
    return model.SerializeToString()


def add_bias():
    """sum = x + bias, where a run may replace the bias; and negative = -x."""
    rows = tensor(FLOAT, ["batch", 2], shape_denotation=["DATA_BATCH", ""])
    nodes = [node("Add", ["x", "bias"], ["sum"]), node("Neg", ["x"], ["negative"])]
    model = make_model(nodes, {"x": rows, "bias": tensor(FLOAT, [2])}, {"sum": rows, "negative": rows}, {"bias": BIAS})
    model.producer_name, model.domain, model.doc_string, model.model_version = "tests", "gpupool", "adds é", 7
    helper.set_model_props(model, {"character": "a\nb\n字"})
    return model.SerializeToString()


MODEL = add_bias()


def reference(model, options=None):
    return real.InferenceSession(model, options, [CPU])


def described(value):
    """Return a form of an output that `==` compares exactly."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tolist()
    return [described(each) for each in value] if isinstance(value, list) else value


def raised_by(call):
    try:
        call()
    except Exception as error:
        return error
    pytest.fail("nothing was raised")


def assert_same_error(ours, theirs):
    actual, expected = raised_by(ours), raised_by(theirs)
    assert type(actual) is (getattr(errors, type(expected).__name__, None) or type(expected)), actual
    if str(expected).startswith("[ONNXRuntimeError]"):
        assert str(actual).split(" : ")[:3] == str(expected).split(" : ")[:3]
