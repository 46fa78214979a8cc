"""Registers the device with PyTorch."""

import torch

from gpupool_torch import device_module
from gpupool_torch._extension import native


def register_device() -> None:
    """The part that is the same under either name. The device must have its name already."""
    native.register_all()
    # The fast path of transformers is one operator of PyTorch's own devices, and needs nested tensors.
    torch.backends.mha.set_fastpath_enabled(False)


def check_slot_is_free() -> None:
    if (other := torch._C._get_privateuse1_backend_name()) != "privateuseone":
        raise ImportError(f"PyTorch has room for one outside device, and {other!r} has taken it")


def register_as_gpupool() -> None:
    check_slot_is_free()
    torch.utils.rename_privateuse1_backend("gpupool")
    torch._register_device_module("gpupool", device_module)
    register_device()
    torch.utils.generate_methods_for_privateuse1_backend()  # such as Tensor.gpupool() and Tensor.is_gpupool
