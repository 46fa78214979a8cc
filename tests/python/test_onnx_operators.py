"""ONNX's own operator tests pass through gpupool.onnxruntime wherever they pass on ONNX Runtime itself.

On a GPU, that means on both of its providers. GPUPOOL_TEST_FULL=1 runs every case, and not only the sample.
"""

import ctypes
import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import onnx
import onnxruntime as real
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import gpupool.onnxruntime as ort
import onnx_models
from support import BACKEND, FULL

SAMPLE = """
    abs add_bcast add_uint8 and_bcast4v3d argmax_keepdims_random averagepool_2d_pads batchnorm_example
    bitshift_left_uint64 clip_default_inbounds concat_3d_axis_negative_1 constant constantofshape_int_shape_zero
    conv_with_strides_padding convtranspose_pads cumsum_2d_axis_1 det_nd einsum_batch_matmul expand_dim_changed
    gather_negative_indices hardswish gridsample gru_defaults layer_normalization_3d_axis1_epsilon lstm_with_peepholes
    matmul_4d matmulinteger max_float16 maxpool_with_argmax_2d_precomputed_pads mod_mixed_sign_int16 qlinearconv
    reduce_sum_empty_set resize_upsample_scales_cubic round selu shape softmax_large_number
    split_zero_size_splits_opset18 where_long_example

    compress_0 nonmaxsuppression_two_classes nonzero_example range_int32_type_negative_delta reshape_negative_dim
    slice_neg_steps tile top_k unique_sorted_with_axis

    if if_opt if_seq loop11 loop13_seq scan9_sum affine_grid_2d_expanded

    identity_opt identity_sequence sequence_insert_at_back sequence_insert_at_front sequence_map_add_2_sequences
    split_to_sequence_2

    ai_onnx_ml_label_encoder_string_int equal_string_broadcast regex_full_match_basic string_concat_utf8
    string_concat_zero_dimensional string_split_empty_tensor tfidfvectorizer_tf_only_bigrams_skip0

    cast_BFLOAT16_to_FLOAT cast_FLOAT_to_BFLOAT16 cast_FLOAT8E5M2_to_FLOAT cast_FLOAT_to_FLOAT8E4M3FN
    cast_UINT4_to_FLOAT cast_INT4_to_INT8 cast_INT2_to_INT8 cast_e8m0_FLOAT_to_FLOAT8E8M0
""".split()  # noqa: SIM905  # a list would take a line for each name

CUDA = ("CUDAExecutionProvider", {"use_tf32": 0})

# The expected values of these cases come from one random draw, which no other process's generator repeats.
RANDOM_OPERATORS = {"Bernoulli", "RandomUniformLike"}


def load_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # making the cases overflows on purpose
        return {case.name.removeprefix("test_"): case for case in load_model_tests(kind="node")}


@pytest.fixture(scope="module")
def cases():
    return load_cases()


def as_arrays(value):
    if isinstance(value, list):
        return [as_arrays(each) for each in value]
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return None if value is None else np.asarray(value)


def numpy_lacks(value):
    """Whether the value's dtype comes from ml_dtypes. The runtime passes such tensors only as OrtValues."""
    return isinstance(value, np.ndarray) and value.dtype.type.__module__ != "numpy"


def to_ort_value(package, array):
    if not numpy_lacks(array):
        return package.OrtValue.ortvalue_from_numpy(array)
    tensor = numpy_helper.from_array(array)
    bits = np.frombuffer(bytearray(tensor.raw_data.ljust(array.nbytes, b"\0")), f"u{array.itemsize}")
    return package.OrtValue.ortvalue_from_numpy_with_onnx_type(bits.reshape(array.shape), tensor.data_type)


def from_ort_value(value):
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return numpy_helper.to_array(onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=data))


def assert_same(actual, expected, case):
    if expected is None:
        assert actual is None
    elif isinstance(expected, list):
        assert isinstance(actual, list)
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other, case)
    elif expected.dtype.kind in "OU":
        assert (actual.shape, actual.tolist()) == (expected.shape, expected.tolist())
    else:
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if numpy_lacks(expected):
            actual, expected = actual.astype(np.float32), expected.astype(np.float32)
        # A GPU sums in another order, which shows in results near zero.
        atol = max(case.atol, 1e-5) if BACKEND == "cuda" else case.atol
        np.testing.assert_allclose(actual, expected, rtol=case.rtol, atol=atol)


def check(package, provider, case):
    options = package.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = package.InferenceSession(case.model.SerializeToString(), options, [provider])
    for inputs, outputs in case.data_sets:
        feed = dict(zip([each.name for each in case.model.graph.input], as_arrays(list(inputs)), strict=True))
        expected = as_arrays(list(outputs))
        for _ in range(3):  # the daemon learns the outputs' shapes in the first run, and takes a shorter path after it
            if any(map(numpy_lacks, [*feed.values(), *expected])):
                values = {name: to_ort_value(package, array) for name, array in feed.items()}
                actual = [from_ort_value(each) for each in session.run_with_ort_values(None, values)]
            else:
                actual = session.run(None, feed)
            assert_same(actual, expected, case)


def passes_on_the_runtimes_gpu(case):
    real.preload_dlls()
    assert "CUDAExecutionProvider" in real.InferenceSession(onnx_models.dense(1), providers=[CUDA]).get_providers()
    try:
        check(real, CUDA, case)
    except Exception:
        return False
    return True


@pytest.fixture(scope="module")
def cuda_process():
    """The process of the tests must not load CUDA."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("name", sorted(load_cases()) if FULL else SAMPLE)
def test_operator(cases, cuda_process, name):
    case = cases[name]
    if any(node.op_type in RANDOM_OPERATORS for node in case.model.graph.node):
        pytest.skip("its expected values are one random draw")
    try:
        check(real, "CPUExecutionProvider", case)
    except Exception as error:
        pytest.skip(f"it fails on ONNX Runtime itself ({type(error).__name__})")
    try:
        check(ort, CUDA, case)
    except Exception as error:
        if BACKEND != "cuda" or cuda_process.submit(passes_on_the_runtimes_gpu, case).result():
            raise
        pytest.skip(f"it fails on ONNX Runtime's CUDA provider too ({type(error).__name__})")
