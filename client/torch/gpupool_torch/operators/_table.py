"""The table of implementations, and what several of them share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

import torch

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

_Function = TypeVar("_Function", bound="Callable[..., Any]")

IMPLEMENTATIONS: dict[str, Callable[..., Any]] = {}


def implements(*names: str) -> Callable[[_Function], _Function]:
    """Register a function for operators, which are ATen's unless a name says otherwise.

    The function gets all of an operator's arguments by position. It also serves the in-place and `out=` variants.
    """

    def register(function: _Function) -> _Function:
        IMPLEMENTATIONS.update({name if "::" in name else f"aten::{name}": function for name in names})
        return function

    return register


def widened(tensor: torch.Tensor) -> torch.Tensor:
    """The tensor in at least float32."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def gradients_of(
    function: Callable[..., torch.Tensor], inputs: Sequence[torch.Tensor], output_gradient: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    """Compute a function again, and differentiate it. A kernel otherwise runs with autograd shut off."""
    with (
        torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.AutogradFunctionality, False),
        torch._C._SetExcludeDispatchKeyGuard(torch._C.DispatchKey.ADInplaceOrView, False),
        torch.enable_grad(),
    ):
        leaves = [each.detach().requires_grad_() for each in inputs]
        return tuple(torch.autograd.grad(function(*leaves), leaves, output_gradient, materialize_grads=True))
