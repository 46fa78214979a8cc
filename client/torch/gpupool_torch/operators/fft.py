"""The three transforms that all of torch.fft comes down to."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import gpupool
from gpupool_torch._arrays import as_array, as_tensor
from gpupool_torch.operators._table import implements

if TYPE_CHECKING:
    from collections.abc import Sequence

    import torch


def _norm(scaling: int, is_forward: bool) -> Any:
    """NumPy's `norm` for PyTorch's scaling: 0 for none, 1 by the root of the length, and 2 by the length."""
    return ("backward", "ortho", "forward")[scaling if is_forward else 2 - scaling]


@implements("_fft_c2c")
def complex_to_complex(x: torch.Tensor, axes: Sequence[int], scaling: int, is_forward: bool) -> torch.Tensor:
    if not axes:
        return x.clone()
    transform = gpupool.fft.fftn if is_forward else gpupool.fft.ifftn
    return as_tensor(transform(as_array(x), axes=axes, norm=_norm(scaling, is_forward)))


@implements("_fft_r2c")
def real_to_complex(x: torch.Tensor, axes: Sequence[int], scaling: int, is_one_sided: bool) -> torch.Tensor:
    transform = gpupool.fft.rfftn if is_one_sided else gpupool.fft.fftn
    return as_tensor(transform(as_array(x), axes=axes, norm=_norm(scaling, True)))


@implements("_fft_c2r")
def complex_to_real(x: torch.Tensor, axes: Sequence[int], scaling: int, last_length: int) -> torch.Tensor:
    lengths = [*(x.shape[axis] for axis in axes[:-1]), last_length]
    return as_tensor(gpupool.fft.irfftn(as_array(x), lengths, axes, _norm(scaling, False)))
