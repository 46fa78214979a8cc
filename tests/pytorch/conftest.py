import pytest
import torch


@pytest.fixture(autouse=True)
def _seeded_and_exact(rng):
    torch.manual_seed(int(rng.integers(2**31)))
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield
