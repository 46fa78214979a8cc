"""Gradient scaling, and the optimisers' steps for `fused=True`. The daemon does the fusing."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import torch

from gpupool_torch.operators._table import implements

if TYPE_CHECKING:
    from collections.abc import Sequence

    _Tensors = Sequence[torch.Tensor]


@implements("_amp_foreach_non_finite_check_and_unscale_")
def unscale_(gradients: _Tensors, found_infinity: torch.Tensor, inverse_scale: torch.Tensor) -> None:
    for gradient in gradients:
        found_infinity.masked_fill_(~(gradient.abs() < torch.inf).all(), 1)
        gradient.mul_(inverse_scale.reshape(()))


@implements("_amp_update_scale_")
def update_scale_(
    scale: torch.Tensor, successes: torch.Tensor, found: torch.Tensor, growth: float, backoff: float, interval: int
) -> torch.Tensor:
    has_failed = found.reshape(()) != 0
    successes.add_(1).masked_fill_(has_failed, 0)
    is_due = successes == interval
    successes.masked_fill_(is_due, 0)
    grown = scale * growth
    return scale.copy_((scale * backoff).where(has_failed, grown.where(is_due & grown.isfinite(), scale)))


def _ready(gradients: _Tensors, scale: torch.Tensor | None, found_infinity: torch.Tensor | None) -> bool:
    """Unscale the gradients, unless the step is to be skipped. With a GradScaler this waits."""
    if found_infinity is not None and found_infinity.item():
        return False
    if scale is not None:
        torch._foreach_div_(gradients, scale.reshape(()))
    return True


def _adam_(
    decouples_decay: bool,
    parameters: _Tensors,
    gradients: _Tensors,
    means: _Tensors,
    squares: _Tensors,
    greatest_squares: _Tensors,
    steps: _Tensors,
    *settings: Any,
) -> None:
    rate, beta1, beta2, decay, epsilon, is_amsgrad, maximises, scale, found_infinity = settings
    if not _ready(gradients, scale, found_infinity):
        return
    counts = torch.stack(list(steps)).double()
    step_sizes = (rate / (1 - beta1**counts)).unbind()
    corrections = (1 - beta2**counts).sqrt().unbind()
    for index, (parameter, mean, square) in enumerate(zip(parameters, means, squares, strict=True)):
        gradient = -gradients[index] if maximises else gradients[index]
        if decay and decouples_decay:
            parameter.mul_(1 - rate * decay)
        elif decay:
            gradient = gradient.add(parameter, alpha=decay)
        mean.lerp_(gradient, 1 - beta1)
        square.lerp_(gradient * gradient, 1 - beta2)
        used = greatest_squares[index].clamp_(min=square) if is_amsgrad else square
        parameter.sub_(mean / (used.sqrt() / corrections[index] + epsilon) * step_sizes[index])


implements("_fused_adam_", "_fused_adam_.tensor_lr")(functools.partial(_adam_, False))
implements("_fused_adamw_", "_fused_adamw_.tensor_lr")(functools.partial(_adam_, True))


@implements("_fused_sgd_", "_fused_sgd_.tensor_lr")
def sgd_(parameters: _Tensors, gradients: _Tensors, velocities: _Tensors, *settings: Any) -> None:
    decay, momentum, rate, dampening, is_nesterov, maximises, is_first_step, scale, found_infinity = settings
    if not _ready(gradients, scale, found_infinity):
        if is_first_step and velocities:  # the optimiser has left them uninitialised
            torch._foreach_zero_(velocities)
        return
    for index, parameter in enumerate(parameters):
        step = -gradients[index] if maximises else gradients[index]
        step = step.add(parameter, alpha=decay) if decay else step
        if velocities:
            velocity = velocities[index]
            velocity.copy_(step if is_first_step else (velocity * momentum).add(step, alpha=1 - dampening))
            step = step.add(velocity, alpha=momentum) if is_nesterov else velocity
        parameter.sub_(step * rate)
