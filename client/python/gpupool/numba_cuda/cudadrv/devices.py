"""The list of devices, and the current context."""

from gpupool.numba_cuda._context import close as reset
from gpupool.numba_cuda._context import current_context as get_context
from gpupool.numba_cuda._context import gpus, require_context

__all__ = ["get_context", "gpus", "require_context", "reset"]
