"""Makes PyTorch's "cuda" mean gpupool's device, for `gpupool run`.

The device is registered under the name "cuda", so device strings, `map_location` and `torch.autocast` need nothing
more. This file replaces what PyTorch ties to its own CUDA device without going by that name.
"""

from __future__ import annotations

import functools
import os
import sys
import types
from typing import TYPE_CHECKING, Any, NoReturn

import torch

import gpupool
from gpupool_torch import _data_parallel, _registration, device_module
from gpupool_torch._arrays import as_tensor
from gpupool_torch._extension import is_on_device, native

if TYPE_CHECKING:
    from collections.abc import Callable

# Of torch.cuda's other functions and classes, these need no device.
_HARMLESS = {"CudaError", "DeferredCudaCallError", "check_error", "cudaStatus", "get_arch_list", "get_gencode_flags"}

_LEGACY_TYPES = {
    "BFloat16Tensor": torch.bfloat16, "BoolTensor": torch.bool, "ByteTensor": torch.uint8, "CharTensor": torch.int8,
    "DoubleTensor": torch.float64, "FloatTensor": torch.float32, "HalfTensor": torch.float16, "IntTensor": torch.int32,
    "LongTensor": torch.int64, "ShortTensor": torch.int16,
}  # fmt: skip


def register_as_cuda() -> None:
    _registration.check_slot_is_free()
    # PyTorch refuses the name "cuda" itself, but reads and prints any name in lower case.
    torch._C._rename_privateuse1_backend("CUDA")
    _registration.register_device()
    native.forget_cuda()
    _replace_device_module()
    _replace_tensor_methods()
    _replace_legacy_types()
    _replace_autocast_defaults()
    _replace_from_dlpack()
    _keep_profiler_on_host()
    _data_parallel.install()
    torch.serialization.register_package(19, lambda storage: None, _restore_from_gpupool)
    torch.backends.cudnn.is_acceptable = lambda tensor: False  # or recurrent layers would call cuDNN themselves
    os.environ.setdefault("TORCH_COMPILE_DISABLE", "1")  # compiled code would launch its own kernels


def _refusal(name: str, original: Any) -> Any:
    def refuse(*_args: object, **_kwargs: object) -> NoReturn:
        raise NotImplementedError(f"gpupool's device has no torch.cuda.{name}")

    # A class stays a class, for the sake of annotations, subclasses and isinstance().
    return type(name, (), {"__init__": refuse}) if isinstance(original, type) else functools.wraps(original)(refuse)


def _replace_device_module() -> None:
    """Replace the names of torch.cuda, also in the submodules that they come from."""
    names = [*device_module.__all__, "_initialized", "_is_in_bad_fork", "_lazy_init"]
    replacements = {name: getattr(device_module, name) for name in names}
    replacements["StreamContext"] = device_module.stream
    for name in set(torch.cuda.__all__) - replacements.keys() - _HARMLESS:
        original = getattr(torch.cuda, name)
        if isinstance(original, (types.FunctionType, type)) and not name.endswith(("Tensor", "Storage")):
            replacements[name] = _refusal(name, original)
    for module in (torch.cuda.graphs, torch.cuda.memory, torch.cuda.random, torch.cuda.streams):
        vars(module).update({name: replacements[name] for name in replacements.keys() & vars(module).keys()})
    vars(torch.cuda).update(replacements)
    # Marks for a profiler that cannot see the daemon's work.
    for name in ("mark", "range_end", "range_pop", "range_push", "range_start"):
        setattr(torch.cuda.nvtx, name, lambda *_args, **_kwargs: 0)
    torch.gpupool = sys.modules["torch.gpupool"] = device_module


def _replace_tensor_methods() -> None:
    def cuda(
        self: torch.Tensor,
        device: Any = None,
        non_blocking: bool = False,
        memory_format: torch.memory_format = torch.preserve_format,
    ) -> torch.Tensor:
        target = "cuda" if device is None else torch.device(device)
        if torch.device(target).type != "cuda":
            raise RuntimeError(f"Invalid device, must be cuda device, not {device}")
        return self.to(target, non_blocking=non_blocking, memory_format=memory_format)

    def no_interface(self: torch.Tensor) -> NoReturn:
        raise AttributeError("__cuda_array_interface__: this process has no address for memory on gpupool's device")

    torch.Tensor.cuda = torch.Tensor.gpupool = cuda
    torch.Tensor.is_cuda = torch.Tensor.is_gpupool = property(is_on_device)
    torch.Tensor.__cuda_array_interface__ = property(no_interface)
    torch.nn.Module.gpupool = torch.nn.Module.cuda


class _LegacyType(type):
    """The class of classes such as torch.cuda.FloatTensor."""

    dtype: torch.dtype
    is_cuda = True

    def __call__(cls, *args: Any) -> Any:
        return torch.empty(0, dtype=cls.dtype, device="cuda").new(*args)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, torch.Tensor) and is_on_device(instance) and instance.dtype == cls.dtype


def _replace_legacy_types() -> None:
    by_name = {}
    for name, dtype in _LEGACY_TYPES.items():
        by_name[f"torch.cuda.{name}"] = _LegacyType(name, (), {"dtype": dtype, "__module__": "torch.cuda"})
        setattr(torch.cuda, name, by_name[f"torch.cuda.{name}"])
    pytorchs_type, pytorchs_set_default = torch.Tensor.type, torch.set_default_tensor_type

    def type_(self: torch.Tensor, dtype: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
        if isinstance(legacy := by_name.get(dtype, dtype), _LegacyType):
            return self.to(self.device if is_on_device(self) else "cuda", legacy.dtype, non_blocking, **kwargs)
        return pytorchs_type(self) if dtype is None else pytorchs_type(self, dtype, non_blocking, **kwargs)

    def set_default_tensor_type(t: Any, /) -> None:
        if isinstance(legacy := by_name.get(t, t), _LegacyType):
            torch.set_default_dtype(legacy.dtype)
            torch.set_default_device("cuda")
        else:
            torch.set_default_device(None)
            pytorchs_set_default(t)

    torch.Tensor.type, torch.set_default_tensor_type = type_, set_default_tensor_type


def _replace_autocast_defaults() -> None:
    """These functions mean CUDA where they are given no device type."""
    is_enabled, set_enabled = torch.is_autocast_enabled, torch.set_autocast_enabled
    torch.is_autocast_enabled = lambda device_type="cuda": is_enabled(device_type)
    torch.set_autocast_enabled = lambda *args: set_enabled(*("cuda", *args)[-2:])
    torch.get_autocast_gpu_dtype = functools.partial(torch.get_autocast_dtype, "cuda")
    torch.set_autocast_gpu_dtype = functools.partial(torch.set_autocast_dtype, "cuda")


def _replace_from_dlpack() -> None:
    """Let an array of `cupy`, which is gpupool's here, become a tensor with no copy and no CUDA context."""
    pytorchs: Callable[..., torch.Tensor] = torch.utils.dlpack.from_dlpack

    @functools.wraps(pytorchs)
    def from_dlpack(ext_tensor: Any, *, device: Any = None, copy: bool | None = None) -> torch.Tensor:
        if isinstance(ext_tensor, gpupool.ndarray):
            return as_tensor(ext_tensor).to(device, copy=bool(copy))
        if is_on_device(ext_tensor):
            return ext_tensor.detach().to(device, copy=bool(copy))
        return pytorchs(ext_tensor, device=device, copy=copy)

    torch.from_dlpack = torch.utils.dlpack.from_dlpack = from_dlpack


def _keep_profiler_on_host() -> None:
    """Profiling CUDA would open a context, and see none of the daemon's work."""
    pytorchs = torch.autograd.profiler.profile.__init__

    @functools.wraps(pytorchs)
    def init(*args: Any, **kwargs: Any) -> None:
        kwargs.pop("use_cuda", None)
        pytorchs(*args, **kwargs | {"use_cpu": True, "use_device": None})

    torch.autograd.profiler.profile.__init__ = init


def _restore_from_gpupool(storage: torch.UntypedStorage, location: str) -> torch.UntypedStorage | None:
    """Load a storage that was saved where the device was called "gpupool"."""
    if location.partition(":")[0] != "gpupool":
        return None
    return torch.serialization.default_restore_location(storage, location.replace("gpupool", "cuda"))
