"""Loads the compiled module, which works only with the version of PyTorch that it was built against."""

import importlib
import re
from typing import Any

import torch

import gpupool._core  # noqa: F401 - the compiled module links to it

_version = re.sub(r"\+.*", "", torch.__version__)
_name = "gpupool_torch._native_" + re.sub(r"\W", "_", _version)
try:
    native: Any = importlib.import_module(_name)
except ModuleNotFoundError as error:
    if error.name != _name:
        raise
    raise ImportError(
        f"gpupool-torch was built for another version of PyTorch than {_version}. Build it again from gpupool's "
        "source: pip install --no-build-isolation --force-reinstall --no-deps ./client/torch"
    ) from None


def is_on_device(value: Any) -> bool:
    """Whether `value` is a tensor or a storage on one of gpupool's devices."""
    return isinstance(value, (torch.Tensor, torch.UntypedStorage)) and value.device.type == device_type()


def device_type() -> str:
    """The device's name in this process: "gpupool", or under `gpupool run`, "cuda"."""
    return str(torch._C._get_privateuse1_backend_name())
