"""Running models with gpupool.onnxruntime, against the real package."""

import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper
from onnx.helper import make_node as node

import gpupool as gp
import gpupool.onnxruntime as ort
from gpupool.onnxruntime.capi import onnxruntime_pybind11_state as errors
from onnxruntime_cases import (
    BIAS,
    FLOAT,
    INT64,
    MODEL,
    STRING,
    X,
    assert_same_error,
    described,
    make_model,
    one_node,
    optional,
    reference,
    sequence,
    tensor,
)
from support import DEADLINE

CALLS = {
    "all outputs": (None, {"x": X}),
    "empty list": ([], {"x": X}),
    "tuple": (("negative",), {"x": X}),
    "repeated": (["negative", "sum", "negative"], {"x": X}),
    "list": (None, {"x": [[1, 2]]}),
    "reversed": (None, {"x": X[::-1, ::-1]}),
    "by columns": (None, {"x": np.asfortranarray(X)}),
    "broadcast": (None, {"x": np.broadcast_to(BIAS, (5, 2))}),
    "no rows": (None, {"x": X[:0]}),
    "initializer": (None, {"bias": X[0], "x": X}),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_runs_give_what_the_runtime_does(session, call):
    for _ in range(3):
        results = session.run(*call)
        assert described(results) == described(reference(MODEL).run(*call))
        assert all(result.flags.writeable for result in results)


BAD_CALLS = {
    "dtype": (None, {"x": X.astype(np.float64)}),
    "strings": (None, {"x": X.astype(object)}),
    "dates": (None, {"x": X.astype("M8[s]")}),
    "rank": (None, {"x": X[0]}),
    "length": (None, {"x": X.T}),
    "missing input": (None, {"bias": BIAS}),
    "unknown input": (None, {"x": X, "z": X}),
    "unknown output": (["z"], {"x": X}),
    "name for a list": ("sum", {"x": X}),
    "tuple": (None, {"x": ((1, 2),)}),
    "float": (None, {"x": 1.0}),
    "ragged": (None, {"x": [[1], [1, 2]]}),
}


@pytest.mark.parametrize("call", BAD_CALLS.values(), ids=BAD_CALLS)
def test_bad_runs_raise_what_the_runtime_does(session, call):
    assert_same_error(lambda: session.run(*call), lambda: reference(MODEL).run(*call))
    assert_array_equal(session.run(["sum"], {"x": X})[0], X + BIAS)


def test_an_operators_failure_has_the_runtimes_class(providers):
    ports = {"x": tensor(FLOAT, None), "shape": tensor(INT64, [1])}, {"y": tensor(FLOAT, None)}
    model = make_model([node("Reshape", ["x", "shape"], ["y"])], *ports).SerializeToString()
    session, feed = ort.InferenceSession(model, providers=providers), {"x": X, "shape": [5]}
    assert_same_error(lambda: session.run(None, feed), lambda: reference(model).run(None, feed))


def test_scalars_and_foreign_byte_order(providers):
    session = ort.InferenceSession(one_node("Neg", tensor(FLOAT, None)), providers=providers)
    assert described(session.run(None, {"x": np.float32(2)})) == [(np.float32, (), -2)]
    assert_array_equal(session.run(None, {"x": X.astype(X.dtype.newbyteorder())})[0], -X)


STRINGS = one_node("Identity", tensor(STRING, None))
SEQUENCE = one_node("Identity", sequence(tensor(FLOAT, None)))
OPTIONAL = one_node("Identity", optional(tensor(FLOAT, [2])))
FROM_MAP = one_node(
    "DictVectorizer",
    helper.make_map_type_proto(STRING, tensor(FLOAT, [])),
    tensor(FLOAT, None),
    domain="ai.onnx.ml",
    string_vocabulary=["a", "b"],
)
TO_MAPS = one_node(
    "ZipMap",
    tensor(FLOAT, [None, 2]),
    sequence(helper.make_map_type_proto(STRING, tensor(FLOAT, []))),
    domain="ai.onnx.ml",
    classlabels_strings=["cat", "dog"],
)
OTHER_VALUES = {
    "list of strings": (STRINGS, {"x": ["a", "", "é字" * 9]}),
    "unicode": (STRINGS, {"x": np.array([["ab", "c"], ["", "defghijk"]]).T}),
    "bytes": (STRINGS, {"x": np.array([b"ab", b"c"], "S3")}),
    "objects": (STRINGS, {"x": np.array(["a\0b", 1, None], object)}),
    "no strings": (STRINGS, {"x": np.empty((0, 3), object)}),
    "sequence": (SEQUENCE, {"x": [X, X[:0], BIAS[::-1]]}),
    "empty sequence": (SEQUENCE, {"x": []}),
    "optional": (OPTIONAL, {"x": BIAS}),
    "optional list": (OPTIONAL, {"x": [1, 2]}),
    "optional None": (OPTIONAL, {"x": None}),
    "optional left out": (OPTIONAL, {}),
    "map": (FROM_MAP, {"x": {"b": 2.5, "a": 1.0}}),
    "maps": (TO_MAPS, {"x": X}),
    "no maps": (TO_MAPS, {"x": X[:0]}),
    "float8": (one_node("Cast", tensor(FLOAT, None), tensor(17, None), to=TensorProto.FLOAT8E4M3FN), {"x": X}),
}


@pytest.mark.parametrize(("model", "feed"), OTHER_VALUES.values(), ids=OTHER_VALUES)
def test_values_that_are_not_arrays_of_numbers(providers, model, feed):
    session, expected = ort.InferenceSession(model, providers=providers), reference(model)
    for _ in range(2):
        assert described(session.run(None, feed)) == described(expected.run(None, feed))


@pytest.mark.parametrize("model", [SEQUENCE, OPTIONAL, FROM_MAP, TO_MAPS], ids=["sequence", "optional", "map", "maps"])
def test_descriptions_of_containers(model):
    session, expected = ort.InferenceSession(model), reference(model)
    assert str(session.get_inputs()[0]) == str(expected.get_inputs()[0])
    assert str(session.get_outputs()[0]) == str(expected.get_outputs()[0])


@pytest.mark.parametrize(
    ("model", "value"), [(SEQUENCE, X), (STRINGS, X), (FROM_MAP, {1: 1.0})], ids=["sequence", "strings", "map"]
)
def test_the_wrong_kind_of_value(providers, model, value):
    session = ort.InferenceSession(model, providers=providers)
    assert_same_error(lambda: session.run(None, {"x": value}), lambda: reference(model).run(None, {"x": value}))


def test_bfloat16_passes_as_ort_values(providers):
    narrow = ort.InferenceSession(one_node("Cast", tensor(FLOAT, None), tensor(16, None), to=16), providers=providers)
    widen = ort.InferenceSession(one_node("Cast", tensor(16, None), tensor(FLOAT, None), to=1), providers=providers)
    (value,) = narrow.run_with_ort_values(None, {"x": ort.OrtValue.ortvalue_from_numpy(X)})
    assert (value.data_type(), value.shape(), value.tensor_size_in_bytes()) == ("tensor(bfloat16)", [3, 2], 12)
    assert_array_equal(widen.run(None, {"x": value})[0], X)
    value.update_inplace(((-X).view(np.uint32) >> 16).astype(np.uint16))
    assert_array_equal(widen.run(None, {"x": value})[0], -X)
    with pytest.raises(RuntimeError, match="NumPy has no dtype for bfloat16"):
        narrow.run(None, {"x": X})


def test_gpupool_arrays_in_give_gpupool_arrays_out(session):
    for feed in ({"x": gp.asarray(X)}, {"x": gp.asarray(X[::-1])[::-1]}, {"x": X, "bias": gp.asarray(BIAS)}):
        results = session.run(None, feed)
        assert [type(result) for result in results] == [gp.ndarray, gp.ndarray]
        assert_array_equal([result.get() for result in results], [X + BIAS, -X])
    with pytest.raises(errors.InvalidArgument, match=r"tensor\(double\)"):
        session.run(None, {"x": gp.asarray(X, float)})


def test_containers_stay_on_the_host_beside_gpupool_arrays(providers):
    maps = ort.InferenceSession(TO_MAPS, providers=providers).run(None, {"x": gp.asarray(X)})
    assert maps == reference(TO_MAPS).run(None, {"x": X})
    arrays = ort.InferenceSession(SEQUENCE, providers=providers).run(None, {"x": [gp.asarray(X)]})
    assert described(arrays) == described([[X]])


def test_threads_share_a_session(session):
    def is_right(number):
        x = np.full((1 + number % 3, 2), number, np.float32)
        return np.array_equal(session.run(["sum"], {"x": x})[0], x + BIAS)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(200)))


def test_run_async_reports_results_and_failures(session):
    reports = queue.Queue()
    session.run_async(["sum"], {"x": X}, lambda *report: reports.put(report), "mine")
    assert described(list(reports.get(timeout=DEADLINE))) == described([[X + BIAS], "mine", ""])
    session.run_async(["sum"], {"x": X[0]}, lambda *report: reports.put(report), None)
    results, _, message = reports.get(timeout=DEADLINE)
    assert results == []
    assert "Invalid rank" in message


def test_terminate_stops_a_run_from_starting(session):
    options = ort.RunOptions()
    options.add_run_config_entry("gpu_graph_id", "1")
    options.terminate = True
    with pytest.raises(errors.Fail, match="terminate flag"):
        session.run(None, {"x": X}, options)
    options.terminate = False
    assert_array_equal(session.run(["sum"], {"x": X}, options)[0], X + BIAS)
