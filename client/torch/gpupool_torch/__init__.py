"""PyTorch's device "gpupool". Importing this package registers it. Programs import it as `gpupool.torch`."""

import importlib.util

from gpupool._startup import sitecustomize

if importlib.util.find_spec("torch") is None:
    raise ModuleNotFoundError("gpupool's device for PyTorch needs PyTorch, which is not installed", name="torch")

from gpupool_torch import _arrays, _cuda, _dispatch, _guards, _registration, _sharing
from gpupool_torch._arrays import as_tensor
from gpupool_torch._dispatch import allow_host_fallback, host_fallbacks

__all__ = ["allow_host_fallback", "as_tensor", "host_fallbacks"]

# PyTorch allows the device one name. Under `gpupool run` that is "cuda", and "gpupool" is read as the same.
if sitecustomize.is_installed():
    _cuda.register_as_cuda()
else:
    _registration.register_as_gpupool()
_dispatch.install()
_guards.install()
_arrays.install()
_sharing.install()
