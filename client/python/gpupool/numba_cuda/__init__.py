"""A stand-in for `numba.cuda`, whose kernels run in the daemon. `gpupool run` gives it under that name.

Its own name must not contain "numba.cuda", since numba-cuda's import hook takes over every module whose name does.
"""

import re as _re
from typing import Any as _Any

from gpupool._core import synchronize as synchronize
from gpupool._errors import DaemonUnavailable as _DaemonUnavailable
from gpupool._lazy import load as _load
from gpupool.numba_cuda._arguments import In as In
from gpupool.numba_cuda._arguments import InOut as InOut
from gpupool.numba_cuda._arguments import Out as Out
from gpupool.numba_cuda._arrays import as_cuda_array as as_cuda_array
from gpupool.numba_cuda._arrays import device_array as device_array
from gpupool.numba_cuda._arrays import device_array_like as device_array_like
from gpupool.numba_cuda._arrays import is_cuda_array as is_cuda_array
from gpupool.numba_cuda._arrays import pinned_array as pinned_array
from gpupool.numba_cuda._arrays import pinned_array_like as pinned_array_like
from gpupool.numba_cuda._arrays import to_device as to_device
from gpupool.numba_cuda._context import MemoryInfo as MemoryInfo
from gpupool.numba_cuda._context import close as close
from gpupool.numba_cuda._context import current_context as current_context
from gpupool.numba_cuda._context import defer_cleanup as defer_cleanup
from gpupool.numba_cuda._context import detect as detect
from gpupool.numba_cuda._context import get_current_device as get_current_device
from gpupool.numba_cuda._context import gpus as gpus
from gpupool.numba_cuda._context import is_available as is_available
from gpupool.numba_cuda._context import list_devices as list_devices
from gpupool.numba_cuda._context import pinned as pinned
from gpupool.numba_cuda._context import require_context as require_context
from gpupool.numba_cuda._context import select_device as select_device
from gpupool.numba_cuda._reduction import Reduce as Reduce
from gpupool.numba_cuda._streams import Event as _Event
from gpupool.numba_cuda._streams import Stream as _Stream
from gpupool.numba_cuda._streams import default_stream as default_stream
from gpupool.numba_cuda._symbols import DeviceName as _DeviceName
from gpupool.numba_cuda._symbols import refused as _refused
from gpupool.numba_cuda.dispatcher import jit as jit

reduce = Reduce
stream = _Stream
legacy_default_stream = per_thread_default_stream = default_stream
event = _Event
event_elapsed_time = _Event.elapsed_time
CudaSupportError = _DaemonUnavailable

_SUBMODULES = ("cudadrv", "extending", "libdevice", "random", "vectorizers")
_DEVICE_NAMES = (
    "activemask", "all_sync", "any_sync", "atomic", "ballot_sync", "blockDim", "blockIdx", "brev", "cbrt", "cg", "clz",
    "const", "eq_sync", "ffs", "fma", "fp16", "grid", "gridDim", "gridsize", "laneid", "lanemask_lt", "ldca", "ldcg",
    "ldcs", "ldcv", "ldlu", "literal_unroll", "local", "match_all_sync", "match_any_sync", "nanosleep", "popc", "selp",
    "shared", "shfl_down_sync", "shfl_sync", "shfl_up_sync", "shfl_xor_sync", "stcg", "stcs", "stwb", "stwt",
    "syncthreads", "syncthreads_and", "syncthreads_count", "syncthreads_or", "syncwarp", "threadIdx", "threadfence",
    "threadfence_block", "threadfence_system", "warpsize",
)  # fmt: skip
_VECTOR_TYPE = r"((u?int|float)\d+x|u?(char|short|int|long|longlong)|float|double)[1-4]"
_SCALAR_TYPE = r"(u?int|float|complex)(8|16|32|64|128|p|c)|boolean|void"
_REFUSALS = {
    "there are no device pointers or CUDA streams in this process": (
        "external_stream", "from_cuda_array_interface", "open_ipc_array", "set_memory_manager",
    ),
    "the device cannot reach this process's memory; use cuda.to_device or cuda.pinned_array": (
        "managed_array", "mapped", "mapped_array", "mapped_array_like",
    ),
    "gpupool compiles only whole kernels that are written in Python": (
        "compile", "compile_all", "compile_for_current_device", "compile_ptx", "compile_ptx_for_current_device",
        "declare_device",
    ),
    "gpupool has no ufuncs for the CUDA target; write a kernel with cuda.jit": ("guvectorize", "vectorize"),
    "a profiler must be attached to the daemon's worker": ("profile_start", "profile_stop", "profiling"),
}  # fmt: skip


def __getattr__(name: str) -> _Any:
    if name in _SUBMODULES:
        return _load(f"{__name__}.{name}")
    if name == "devicearray":
        return _load(f"{__name__}.cudadrv.devicearray")
    if name in _DEVICE_NAMES or _re.fullmatch(_VECTOR_TYPE, name):
        return _DeviceName("numba.cuda", name)
    if name == "types":
        return _load("numba.core.types")
    if _re.fullmatch(_SCALAR_TYPE, name):
        return getattr(_load("numba.core.types"), name)
    for reason, names in _REFUSALS.items():
        if name in names:
            return _refused(f"cuda.{name}", reason)
    raise AttributeError(f"gpupool's numba.cuda has no attribute {name!r}; docs/numba.md lists what it has")
