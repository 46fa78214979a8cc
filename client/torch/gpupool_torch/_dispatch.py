"""Runs the operators that have no kernel in C++.

In order of preference, an operator is computed by an implementation in `operators`, by PyTorch's decomposition into
other operators, or by its plain variant followed by a copy. Failing those it raises, unless the host may compute it.
"""

from __future__ import annotations

import collections
import functools
import os
import threading
import warnings
from typing import TYPE_CHECKING, Any, TypeAlias

import torch
import torch._decomp
from torch.utils._pytree import tree_leaves, tree_map

import gpupool
from gpupool._common import OnDevice
from gpupool._lazy import load
from gpupool_torch._extension import is_on_device

if TYPE_CHECKING:
    from collections.abc import Callable

    _Operator: TypeAlias = torch._ops.OpOverload
    _Kernel = Callable[..., Any]

# Some decompositions recur once for each dimension. One that goes deeper leads only back to its own operator.
_MOST_RECURSIONS = 12

_fallback_library = torch.library.Library("_", "IMPL")
_host_is_allowed = os.environ.get("GPUPOOL_TORCH_HOST_FALLBACK") == "1"
_host_calls: collections.Counter[str] = collections.Counter()


def allow_host_fallback(allowed: bool = True) -> None:
    """Let an operator that the device lacks run on copies of its tensors on the host, instead of raising."""
    global _host_is_allowed  # noqa: PLW0603
    _host_is_allowed = allowed


def host_fallbacks() -> dict[str, int]:
    """Return how often each operator has run on the host in this process."""
    return dict(_host_calls)


class _Running(threading.local):
    def __init__(self) -> None:
        self.operators: list[_Operator] = []


_running = _Running()


class _Circular(Exception):
    """A decomposition has led back to its own operator, which is the argument."""


def _inputs_of(op: _Operator) -> list[Any]:
    return [argument for argument in op._schema.arguments if not argument.is_out]


def _by_name(op: _Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """All the operator's arguments, in order. The dispatcher leaves out those that have their default."""
    given = {argument.name: value for argument, value in zip(op._schema.arguments, args, strict=False)} | kwargs
    return {argument.name: given.get(argument.name, argument.default_value) for argument in op._schema.arguments}


def _plain_variant(op: _Operator) -> _Operator | None:
    """For an in-place or `out=` variant: the operator that takes the same inputs and returns new tensors."""
    if not op._schema.is_mutable:
        return None
    packet = getattr(getattr(torch.ops, op.namespace), op.overloadpacket.__name__.removesuffix("_"), None)
    wanted = [str(argument.type) for argument in _inputs_of(op)]
    for variant in (getattr(packet, name) for name in (packet.overloads() if packet else ())):
        if not variant._schema.is_mutable and [str(each.type) for each in variant._schema.arguments] == wanted:
            return variant
    return None


def _kernel_in_python(op: _Operator) -> _Kernel | None:
    table = load("gpupool_torch.operators").IMPLEMENTATIONS
    if own := table.get(op.name()):
        return lambda *args, **kwargs: own(*_by_name(op, args, kwargs).values())
    # In PyTorch's decompositions of these operators, only the first result is right.
    if op.overloadpacket.__name__.endswith("_for_cpu"):
        return None
    decomposition: _Kernel | None = torch._decomp.decomposition_table.get(op)
    return decomposition


def _store(result: torch.Tensor, out: torch.Tensor, may_resize: bool) -> torch.Tensor:
    if result.device != out.device:
        raise RuntimeError(f"Expected out tensor to have device {result.device}, but got {out.device} instead")
    if not torch.can_cast(result.dtype, out.dtype):
        raise RuntimeError(f"result type {result.dtype} can't be cast to the desired output type {out.dtype}")
    if result.shape != out.shape:
        if not may_resize:
            raise RuntimeError(f"output with shape {out.shape} doesn't match the broadcast shape {result.shape}")
        out.resize_(result.shape)
    return out.copy_(result)


def _followed_by_copy(op: _Operator, kernel: _Kernel) -> _Kernel:
    """An in-place or `out=` variant, made of a kernel for the plain one."""
    out_names = [argument.name for argument in op._schema.arguments if argument.is_out]

    def run(*args: Any, **kwargs: Any) -> Any:
        outs = [kwargs.pop(name) for name in out_names] or args[:1]
        results = tree_leaves(kernel(*args, **kwargs))
        stored = [_store(result, out, bool(out_names)) for result, out in zip(results, outs, strict=True)]
        return stored[0] if len(stored) == 1 else tuple(stored)

    return run


@functools.cache
def _kernel_for(op: _Operator) -> _Kernel | None:
    plain = _plain_variant(op)
    if plain is None or op.name() in load("gpupool_torch.operators").IMPLEMENTATIONS:
        return _kernel_in_python(op)
    is_native = torch._C._dispatch_has_kernel_for_dispatch_key(plain.name(), "PrivateUse1")
    kernel = plain if is_native else _kernel_in_python(plain)
    return _followed_by_copy(op, kernel) if kernel else _kernel_in_python(op)


def _run_on_host(op: _Operator, arguments: dict[str, Any], device: torch.device) -> Any:
    if not _host_is_allowed or any(each.alias_info and not each.alias_info.is_write for each in op._schema.arguments):
        raise NotImplementedError(
            f"gpupool's device has no operator {op.name()}. To run such operators on the host, call "
            "gpupool.torch.allow_host_fallback() or set GPUPOOL_TORCH_HOST_FALLBACK=1."
        )
    if not _host_calls[op.name()]:
        warnings.warn(f"{op.name()} runs on the host, since gpupool's device lacks it", RuntimeWarning, stacklevel=2)
    _host_calls[op.name()] += 1

    def to_host(value: Any) -> Any:
        if isinstance(value, torch.Generator):  # the host's draws follow from the device's generator
            return torch.Generator().manual_seed(torch.randint(2**62, (), generator=value, device=value.device).item())
        return value.cpu() if is_on_device(value) else torch.device("cpu") if isinstance(value, torch.device) else value

    copies = tree_map(to_host, arguments)
    results = op(**copies)
    originals = {}  # of the tensors that the operator has written, by their copies' identity
    for name in (each.name for each in op._schema.arguments if each.alias_info):
        for original, copy in zip(tree_leaves(arguments[name]), tree_leaves(copies[name]), strict=True):
            if is_on_device(original):
                originals[id(copy)] = original.resize_(copy.shape).copy_(copy)

    def to_device(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return originals[id(value)] if id(value) in originals else value.to(device)

    return tree_map(to_device, results)


def _device_of(args: tuple[Any, ...], kwargs: dict[str, Any]) -> torch.device:
    """The device of the first tensor that is on one of gpupool's, or else the one that a factory is asked for."""
    leaves = args[:1] if args and is_on_device(args[0]) else tree_leaves((args, kwargs))
    return next((each.device for each in leaves if is_on_device(each)), None) or kwargs["device"]


def _run(op: _Operator, *args: Any, **kwargs: Any) -> Any:
    if _running.operators.count(op) == _MOST_RECURSIONS:
        raise _Circular(op)
    device = _device_of(args, kwargs)
    _running.operators.append(op)
    try:
        with OnDevice(device.index):
            kernel = _kernel_for(op)
            try:
                if kernel is not None:
                    return kernel(*args, **kwargs)
            except _Circular as circular:
                if circular.args[0] is not op or _running.operators.count(op) > 1:
                    raise
            return _run_on_host(op, _by_name(op, args, kwargs), device)
    except gpupool.OutOfMemoryError as error:
        raise torch.OutOfMemoryError(f"CUDA out of memory. {op.name()} on gpupool: {error}") from None
    finally:
        _running.operators.pop()


def install() -> None:
    _fallback_library.fallback(_run, "PrivateUse1")
