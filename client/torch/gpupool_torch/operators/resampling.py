"""Operators that are a linear map along each spatial axis in turn: interpolation, padding and average pooling.

Along one axis, each output element is a weighted sum of a few input elements, its taps. The taps depend only on sizes.
The gradient adds each output's gradient back to its taps.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch

from gpupool_torch.operators._table import implements, widened

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from numpy.typing import NDArray

aten = torch.ops.aten


class Taps(NamedTuple):
    """Both arrays are (taps, outputs). With no weights there is one tap, which is copied."""

    indices: NDArray[Any]
    weights: NDArray[Any] | None = None


def _on_device(taps: Taps, like: torch.Tensor, axis: int) -> tuple[list[Any], torch.Tensor | None]:
    """The taps as a key for `like`, and their weights in a shape that broadcasts with what that key selects."""
    key = [None] * axis + [torch.from_numpy(taps.indices.astype(np.int64)).to(like.device)]
    if taps.weights is None:
        return key, None
    weights = torch.from_numpy(taps.weights).to(like.device, like.dtype)
    return key, weights.view(*weights.shape, *[1] * (like.ndim - axis - 1))


def resample(x: torch.Tensor, taps_of_last_axes: Sequence[Taps]) -> torch.Tensor:
    result = x if all(taps.weights is None for taps in taps_of_last_axes) else widened(x)
    for axis, taps in enumerate(taps_of_last_axes, x.ndim - len(taps_of_last_axes)):
        key, weights = _on_device(taps, result, axis)
        tapped = aten._unsafe_index(result, key)
        result = tapped.squeeze(axis) if weights is None else (tapped * weights).sum(axis)
    if result.is_floating_point() and not x.is_floating_point():
        result = result.round().clamp(torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max)
    return result.to(x.dtype)


def resample_gradient(gradient: torch.Tensor, taps_of_last_axes: Sequence[Taps], shape: Sequence[int]) -> torch.Tensor:
    result = widened(gradient)
    for axis, taps in enumerate(taps_of_last_axes, gradient.ndim - len(taps_of_last_axes)):
        key, weights = _on_device(taps, result, axis)
        terms = result.unsqueeze(axis) if weights is None else result.unsqueeze(axis) * weights
        sums = result.new_zeros(*result.shape[:axis], shape[axis], *result.shape[axis + 1 :])
        result = aten._index_put_impl_(sums, key, terms, accumulate=True, unsafe=True)
    return result.to(gradient.dtype)


# ---- Interpolation.


class Axis(NamedTuple):
    inputs: int
    outputs: int
    factor: float | None
    aligns_corners: bool
    real: Any  # NumPy's type in which PyTorch computes positions, and whose rounding decides the nearest element

    @property
    def step(self) -> Any:
        """The distance between outputs, in inputs."""
        if self.aligns_corners:
            return self.real(self.inputs - 1) / self.real(max(self.outputs - 1, 1)) * (self.outputs > 1)
        return self.real(1 / self.factor) if self.factor else self.real(self.inputs) / self.real(self.outputs)

    def centres(self) -> Any:
        return self.step * (np.arange(self.outputs, dtype=self.real) + self.real(0.5))

    def positions(self) -> Any:
        if self.aligns_corners:
            return self.step * np.arange(self.outputs, dtype=self.real)
        return self.centres() - self.real(0.5)

    def within(self, indices: NDArray[Any]) -> Any:
        return np.clip(indices, 0, self.inputs - 1)


def _nearest(axis: Axis) -> Taps:
    return Taps(axis.within(np.floor(axis.step * np.arange(axis.outputs, dtype=axis.real)))[None])


def _nearest_exact(axis: Axis) -> Taps:
    return Taps(axis.within(np.floor(axis.centres()))[None])


def _triangle(distance: NDArray[Any]) -> Any:
    return np.maximum(1 - abs(distance), 0)


def _cubic_kernel(distance: NDArray[Any], a: float) -> NDArray[Any]:
    """Keys' cubic convolution."""
    d = abs(distance)
    return np.where(d < 1, ((a + 2) * d - (a + 3)) * d * d + 1, np.where(d < 2, (((d - 5) * d + 8) * d - 4) * a, 0))


def _linear(axis: Axis) -> Taps:
    if axis.inputs == axis.outputs:
        return Taps(np.arange(axis.inputs)[None])
    positions = axis.within(axis.positions())
    indices = np.floor(positions) + np.arange(2)[:, None]
    return Taps(axis.within(indices), _triangle(indices - positions))


def _cubic(axis: Axis) -> Taps:
    indices = np.floor(axis.positions()) + np.arange(-1, 3)[:, None]
    return Taps(axis.within(indices), _cubic_kernel(indices - axis.positions(), -0.75))


def _antialiased(kernel: Callable[[NDArray[Any]], NDArray[Any]], radius: int, axis: Axis) -> Taps:
    """The kernel is stretched by as much as the axis shrinks."""
    stretch = max(axis.step, 1)
    first = np.maximum(np.floor(axis.centres() - radius * stretch + 0.5), 0)
    indices = first + np.arange(2 * math.ceil(radius * stretch) + 1)[:, None]
    weights = kernel((indices + 0.5 - axis.centres()) / stretch) * (indices < axis.inputs)
    totals = weights.sum(0)
    return Taps(axis.within(indices), weights / np.where(totals == 0, 1, totals))


def _register_interpolation(name: str, taps_along: Callable[[Axis], Taps], has_corners: bool) -> None:
    def all_taps(like: torch.Tensor, shape: Sequence[int], lengths: Sequence[int], *options: Any) -> list[Taps]:
        aligns_corners, *factors = options if has_corners else (False, *options)
        real = np.float64 if like.dtype == torch.float64 else np.float32
        return [taps_along(Axis(*each, aligns_corners, real)) for each in zip(shape[2:], lengths, factors, strict=True)]

    @implements(name)
    def forward(x: torch.Tensor, lengths: Sequence[int], *options: Any) -> torch.Tensor:
        return resample(x, all_taps(x, x.shape, lengths, *options))

    @implements(f"{name}_backward")
    def backward(gradient: torch.Tensor, lengths: Sequence[int], shape: Sequence[int], *options: Any) -> torch.Tensor:
        return resample_gradient(gradient, all_taps(gradient, shape, lengths, *options), shape)


for _count, _name in enumerate(("linear", "bilinear", "trilinear"), 1):
    _register_interpolation(f"upsample_nearest{_count}d", _nearest, False)
    _register_interpolation(f"_upsample_nearest_exact{_count}d", _nearest_exact, False)
    _register_interpolation(f"upsample_{_name}{_count}d", _linear, True)
_register_interpolation("upsample_bicubic2d", _cubic, True)
_register_interpolation("_upsample_bilinear2d_aa", functools.partial(_antialiased, _triangle, 1), True)
_register_interpolation(
    "_upsample_bicubic2d_aa", functools.partial(_antialiased, functools.partial(_cubic_kernel, a=-0.5), 2), True
)


# ---- Padding. Only the gradients are here, since PyTorch decomposes the padding itself.


def _padding_gradient(reflects: bool, gradient: torch.Tensor, x: torch.Tensor, widths: Sequence[int]) -> torch.Tensor:
    all_taps: list[Taps] = []
    for length, before, after in zip(reversed(x.shape), widths[::2], widths[1::2], strict=False):
        indices = np.arange(-before, length + after)
        inside = length - 1 - abs(length - 1 - abs(indices)) if reflects else np.clip(indices, 0, length - 1)
        all_taps.insert(0, Taps(inside[None]))
    return resample_gradient(gradient, all_taps, x.shape)


for _count in (1, 2, 3):
    implements(f"reflection_pad{_count}d_backward")(functools.partial(_padding_gradient, True))
    implements(f"replication_pad{_count}d_backward")(functools.partial(_padding_gradient, False))


# ---- The gradients of average pooling.


def _windows(starts: NDArray[Any], ends: NDArray[Any], divisors: NDArray[Any]) -> Taps:
    indices = starts + np.arange(max((ends - starts).max(initial=0), 1))[:, None]
    return Taps(np.maximum(np.minimum(indices, ends - 1), 0), (indices < ends) / divisors)


def _avg_pool_gradient(
    count: int,
    gradient: torch.Tensor,
    x: torch.Tensor,
    sizes: Sequence[int],
    strides: Sequence[int],
    paddings: Sequence[int],
    ceil_mode: bool,
    counts_padding: bool,
    divisor: int | None,
) -> torch.Tensor:
    settings = (np.broadcast_to(each, count) for each in (sizes, strides or sizes, paddings))
    all_taps = []
    for length, outputs, size, stride, padding in zip(
        x.shape[-count:], gradient.shape[-count:], *settings, strict=True
    ):
        padded_starts = np.arange(outputs) * stride - padding
        padded_ends = np.minimum(padded_starts + size, length + padding)
        starts, ends = np.maximum(padded_starts, 0), np.minimum(padded_ends, length)
        counted = padded_ends - padded_starts if counts_padding else ends - starts
        all_taps.append(_windows(starts, ends, np.ones(outputs) if divisor else counted))
    return resample_gradient(gradient / divisor if divisor else gradient, all_taps, x.shape)


def _adaptive_avg_pool_gradient(count: int, gradient: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    all_taps = []
    for length, outputs in zip(x.shape[-count:], gradient.shape[-count:], strict=True):
        starts, ends = np.arange(outputs) * length // outputs, -(-np.arange(1, outputs + 1) * length // outputs)
        all_taps.append(_windows(starts, ends, ends - starts))
    return resample_gradient(gradient, all_taps, x.shape)


for _count in (2, 3):
    implements(f"avg_pool{_count}d_backward")(functools.partial(_avg_pool_gradient, _count))
    implements(f"_adaptive_avg_pool{_count}d_backward")(functools.partial(_adaptive_avg_pool_gradient, _count))
