"""What Numba looks up for `vectorize` and `guvectorize` with `target="cuda"`. Both raise."""

from gpupool import numba_cuda as _cuda

CUDAVectorize, CUDAGUFuncVectorize = _cuda.vectorize, _cuda.guvectorize
