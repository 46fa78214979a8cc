"""Passes tensors through `multiprocessing` without leaving the device."""

from __future__ import annotations

import contextlib
import functools
from multiprocessing import reduction, util
from typing import Any

import torch
import torch.multiprocessing.reductions as pytorchs

import gpupool
from gpupool import _core
from gpupool_torch._arrays import as_array, as_tensor
from gpupool_torch._extension import is_on_device

# A token, and for shared memory a second token that keeps the memory until the receiver releases it.
_Tokens = tuple[bytes, bytes | None]


def _bytes_of(storage: torch.UntypedStorage) -> _core.ndarray:
    return as_array(torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage))


def _offer(storage: torch.UntypedStorage) -> _Tokens:
    """The receiver shares the memory, as with CUDA. A loader's worker is done with a batch, so it hands that over."""
    if torch.utils.data.get_worker_info() is not None:
        return _core.send(_bytes_of(storage)), None
    _note_shared_memory()
    return _core.lend(_bytes_of(storage))


def _finish_writes() -> None:
    """The daemon drops the jobs of a client that has gone, and other processes may need their results."""
    with contextlib.suppress(gpupool.Error):  # whoever reads a failed result gets its error
        _core.synchronize()


def _finish_writes_at_exit(_unused: object = None) -> None:
    util.Finalize(None, _finish_writes, exitpriority=0)


@functools.cache
def _note_shared_memory() -> None:
    _finish_writes_at_exit()
    util.register_after_fork(_finish_writes, _finish_writes_at_exit)


def _open_storage(tokens: _Tokens) -> torch.UntypedStorage:
    token, keeper = tokens
    array = _core.open(token)
    if keeper is not None:
        _core.release(keeper)
        _note_shared_memory()
    return as_tensor(array).untyped_storage()


def _rebuild_tensor(
    cls: type[torch.Tensor], storage: torch.UntypedStorage, dtype: torch.dtype, layout: Any, requires_grad: bool
) -> torch.Tensor:
    tensor = torch.empty(0, dtype=dtype, device=storage.device).set_(storage, *layout)
    return cls(tensor, requires_grad) if cls is torch.nn.Parameter else tensor.requires_grad_(requires_grad)


def _reduce_storage(storage: torch.UntypedStorage) -> Any:
    return (_open_storage, (_offer(storage),)) if is_on_device(storage) else pytorchs.reduce_storage(storage)


def _reduce_tensor(tensor: torch.Tensor) -> Any:
    if not is_on_device(tensor) or (tensor.requires_grad and not tensor.is_leaf):  # PyTorch refuses the latter
        return pytorchs.reduce_tensor(tensor)
    torch.utils.hooks.warn_if_has_hooks(tensor)
    plain = tensor.detach().resolve_conj().resolve_neg()
    layout = plain.storage_offset(), plain.shape, plain.stride()
    return _rebuild_tensor, (type(tensor), plain.untyped_storage(), plain.dtype, layout, tensor.requires_grad)


def install() -> None:
    for cls in (torch.Tensor, torch.nn.Parameter):
        reduction.register(cls, _reduce_tensor)
    reduction.register(torch.UntypedStorage, _reduce_storage)
    pytorchs_share, pytorchs_is_shared = torch.UntypedStorage.share_memory_, torch.UntypedStorage.is_shared

    def share_memory_(storage: torch.UntypedStorage, *args: Any, **kwargs: Any) -> torch.UntypedStorage:
        """Let forked children write this memory too. Otherwise each gets the values as of the fork."""
        if not is_on_device(storage):
            return pytorchs_share(storage, *args, **kwargs)
        _core.release(_core.lend(_bytes_of(storage))[1])
        _note_shared_memory()
        return storage

    torch.UntypedStorage.share_memory_ = share_memory_
    torch.UntypedStorage.is_shared = lambda storage: is_on_device(storage) or pytorchs_is_shared(storage)
