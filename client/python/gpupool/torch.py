"""Importing this module gives PyTorch the device "gpupool". The distribution gpupool-torch provides it."""

try:
    from gpupool_torch import allow_host_fallback, as_tensor, host_fallbacks
except ModuleNotFoundError as error:
    if error.name != "gpupool_torch":
        raise
    raise ModuleNotFoundError(
        "gpupool's device for PyTorch is built against your PyTorch. With that installed, run this in gpupool's "
        "source: pip install --no-build-isolation ./client/torch",
        name=error.name,
    ) from None

__all__ = ["allow_host_fallback", "as_tensor", "host_fallbacks"]
