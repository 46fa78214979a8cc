import ctypes

import pytest
import torch

from support import HAS_GPU


@pytest.fixture(autouse=True)
def _seeded_and_exact(rng):
    torch.manual_seed(int(rng.integers(2**31)))
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.fixture(autouse=True)
def _opens_no_context():
    yield
    if HAS_GPU:
        flags, is_active = ctypes.c_uint(), ctypes.c_int()
        # If nothing has initialised the driver, this fails and changes neither.
        ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState(0, ctypes.byref(flags), ctypes.byref(is_active))
        assert not is_active.value, "this test, or one before it, has opened a CUDA context"
