import pytest


@pytest.fixture(params=["CUDAExecutionProvider", "CPUExecutionProvider"], ids=["daemon", "local"])
def providers(request):
    """A test of gpupool.onnxruntime runs on a session in the daemon, and on one in the process."""
    return [request.param]


@pytest.fixture
def session(providers):
    # The tests for Windows have no ONNX, so these are imported only when a test needs them.
    from gpupool.onnxruntime import InferenceSession  # noqa: PLC0415
    from onnxruntime_cases import MODEL  # noqa: PLC0415

    return InferenceSession(MODEL, providers=providers)
