"""Parts of layers and losses that PyTorch does not decompose."""

from __future__ import annotations

from typing import Any

import torch

from gpupool_torch.operators._table import gradients_of, implements, widened

aten = torch.ops.aten
_NEVER = -1e30  # the logarithm of a probability of 0; an infinity would make gradients NaN


@implements("_weight_norm_interface_backward")
def weight_norm_gradients(
    gradient: torch.Tensor, direction: torch.Tensor, length: torch.Tensor, norms: torch.Tensor, dim: int
) -> tuple[torch.Tensor, torch.Tensor]:
    others = [axis for axis in range(direction.ndim) if axis != dim]
    products = widened(gradient) * direction
    of_length = (products.sum(others, keepdim=True) if others else products) / norms
    of_direction = length / norms * (gradient - direction * of_length / norms)
    return of_direction.to(direction.dtype), of_length.to(length.dtype)


@implements("multi_margin_loss")
def multi_margin_loss(x: torch.Tensor, target: torch.Tensor, *options: Any) -> torch.Tensor:
    """PyTorch's decomposition gives a single sample's loss one dimension too many."""
    loss = torch._decomp.decomposition_table[aten.multi_margin_loss.default](x, target, *options)
    return loss if target.ndim else loss.reshape(())


@implements("multilabel_margin_loss_forward")
def multilabel_margin_loss(x: torch.Tensor, target: torch.Tensor, reduction: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the loss, and which classes are labels. PyTorch's decomposition is wrong for some targets."""
    scores, labels = torch.atleast_2d(x, target)
    if x.ndim > 2 or scores.shape != labels.shape or not scores.shape[1]:
        raise RuntimeError(f"multilabel_margin_loss cannot take an input of {x.shape} and a target of {target.shape}")
    is_listed = (labels == -1).cumsum(1) == 0
    labels = labels * is_listed
    is_label = torch.zeros_like(labels).scatter_add_(1, labels, is_listed.long()) > 0
    margins = (1 - scores.gather(1, labels)[:, :, None] + scores[:, None]).relu()
    losses = margins.where(is_listed[:, :, None] & ~is_label[:, None], 0).sum((1, 2)) / scores.shape[1]
    reduced = (losses.view(x.shape[:-1]), losses.mean(), losses.sum())[reduction]
    return reduced, is_label.view(target.shape).to(x.dtype)


@implements("multi_margin_loss_backward")
def multi_margin_loss_gradient(gradient: torch.Tensor, x: torch.Tensor, *rest: Any) -> torch.Tensor:
    return gradients_of(lambda x: multi_margin_loss(x, *rest), (x,), gradient)[0]


@implements("multilabel_margin_loss_backward")
def multilabel_margin_loss_gradient(gradient: torch.Tensor, x: torch.Tensor, *rest: Any) -> torch.Tensor:
    return gradients_of(lambda x: multilabel_margin_loss(x, *rest[:2])[0], (x,), gradient)[0]


def _ctc_losses(log_probs: torch.Tensor, targets: torch.Tensor, steps: Any, lengths: Any, blank: int) -> torch.Tensor:
    """The forward algorithm, over each target with a blank before, between and after its labels."""
    steps, lengths = (torch.as_tensor(each, device=log_probs.device).reshape(-1, 1) for each in (steps, lengths))
    positions = torch.arange(int(lengths.max()), device=log_probs.device)
    is_label = positions < lengths
    labels = torch.full(is_label.shape, blank, device=log_probs.device)
    labels.masked_scatter_(is_label, (targets if targets.ndim == 1 else targets[:, : len(positions)][is_label]).long())
    states = labels.new_full((len(labels), 2 * len(positions) + 1), blank)
    states[:, 1::2] = labels
    can_skip = states != torch.nn.functional.pad(states, (2, 0), value=blank)[:, :-2]
    emitted = log_probs.double().gather(2, states.expand(len(log_probs), -1, -1)).clamp(min=_NEVER)
    paths = torch.full(states.shape, _NEVER, dtype=torch.float64, device=states.device)
    paths[:, 0] = 0
    for step, emission in enumerate(emitted):
        shifted = torch.nn.functional.pad(paths, (2, 0), value=_NEVER)
        reached = paths.logaddexp(shifted[:, 1:-1]).logaddexp(shifted[:, :-2].where(can_skip, _NEVER))
        paths = (reached + emission).where(step < steps, paths)
    shifted = torch.nn.functional.pad(paths, (1, 0), value=_NEVER)
    return -paths.gather(1, 2 * lengths).logaddexp(shifted.gather(1, 2 * lengths)).view(-1)


@implements("_ctc_loss", "_ctc_loss.Tensor")
def ctc_loss(log_probs: torch.Tensor, *rest: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """The second result is for the gradient, which here computes all again."""
    losses = _ctc_losses(log_probs, *rest[:4])
    return losses.where(losses < -_NEVER / 2, torch.inf).to(log_probs.dtype), log_probs.new_empty(0)


@implements("_ctc_loss_backward", "_ctc_loss_backward.Tensor")
def ctc_loss_gradient(gradient: torch.Tensor, log_probs: torch.Tensor, *rest: Any) -> torch.Tensor:
    """Like PyTorch's, this is the gradient at the input of the log_softmax that gave `log_probs`."""
    targets, steps, lengths, losses, _, blank, zeroes_infinity = rest
    (direct,) = gradients_of(lambda x: _ctc_losses(x, targets, steps, lengths, blank), (log_probs,), gradient.double())
    result = direct + log_probs.exp() * gradient[:, None]
    result = result.where(losses.isfinite()[:, None], 0 if zeroes_infinity else torch.nan)
    is_used = torch.arange(len(log_probs), device=losses.device)[:, None] < torch.as_tensor(steps, device=losses.device)
    return result.where(is_used[..., None], 0)
