"""Layers of neural networks, with the signatures of torch.nn.functional and torch.nn.grad.

An image has the shape ([batch,] channels, lengths...). With `tf32`, a GPU may round a convolution's float32 factors to
10 bits of mantissa, which is several times as fast. On a GPU the first convolution loads cuDNN.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar, cast

import numpy as np

import gpupool
from gpupool import _core
from gpupool._core import asarray, ndarray

if TYPE_CHECKING:
    from gpupool._core import _DType, _Operand

    _PerAxis = int | Sequence[int]
    _OutputSize = int | Sequence[int | None]

__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d",
    "adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d",
    "avg_pool1d", "avg_pool2d", "avg_pool3d",
    "batch_norm",
    "conv1d", "conv1d_input", "conv1d_weight",
    "conv2d", "conv2d_input", "conv2d_weight",
    "conv3d", "conv3d_input", "conv3d_weight",
    "conv_transpose1d", "conv_transpose2d", "conv_transpose3d",
    "group_norm",
    "layer_norm",
    "log_softmax",
    "max_pool1d", "max_pool2d", "max_pool3d",
    "scaled_dot_product_attention", "softmax",
]  # fmt: skip

_layers = _core.nn
_P = ParamSpec("_P")
_R = TypeVar("_R")


def _check_rank(axes: int, what: str, shape: Sequence[int]) -> None:
    if len(shape) != axes + 2:
        raise ValueError(f"conv{axes}d: {what} must have {axes + 2} dimensions, not shape {tuple(shape)}")


def _with_shape(gradient: ndarray, what: str, shape: Sequence[int]) -> ndarray:
    if gradient.shape != tuple(shape):
        raise ValueError(f"the other arguments fit {what} of shape {gradient.shape}, not {tuple(shape)}")
    return gradient


def _conv(
    axes: int,
    input: _Operand,
    weight: _Operand,
    bias: _Operand | None = None,
    stride: _PerAxis = 1,
    padding: _PerAxis | str = 0,
    dilation: _PerAxis = 1,
    groups: int = 1,
    *,
    tf32: bool = False,
) -> ndarray:
    """Correlate images with weights of shape (filters, channels / groups, lengths...).

    `padding` may also be "valid" or "same".
    """
    images, filters = asarray(input), asarray(weight)
    _check_rank(axes, "the weights", filters.shape)
    if isinstance(padding, str):
        if padding == "same" and (np.asarray(stride) == 1).all():
            totals = ((np.array(filters.shape[2:]) - 1) * dilation).tolist()
            if any(total % 2 for total in totals):  # the odd element of padding goes at the end
                images = gpupool.pad(images, [(0, 0)] * (images.ndim - axes) + [(0, total % 2) for total in totals])
            padding = [total // 2 for total in totals]
        elif padding == "valid":
            padding = 0
        else:
            raise ValueError(f"conv{axes}d: padding may be 'valid', or with a stride of 1 'same', not {padding!r}")
    return _layers.conv(images, filters, bias, (stride, padding, dilation, groups, tf32))


def _conv_transpose(
    axes: int,
    input: _Operand,
    weight: _Operand,
    bias: _Operand | None = None,
    stride: _PerAxis = 1,
    padding: _PerAxis = 0,
    output_padding: _PerAxis = 0,
    groups: int = 1,
    dilation: _PerAxis = 1,
    *,
    tf32: bool = False,
) -> ndarray:
    """Apply a transposed convolution, with weights of shape (channels, output channels / groups, lengths...)."""
    filters = asarray(weight)
    _check_rank(axes, "the weights", filters.shape)
    return _layers.conv_transpose(input, filters, bias, output_padding, (stride, padding, dilation, groups, tf32))


def _conv_input(
    axes: int,
    input_size: Sequence[int],
    weight: _Operand,
    grad_output: _Operand,
    stride: _PerAxis = 1,
    padding: _PerAxis = 0,
    dilation: _PerAxis = 1,
    groups: int = 1,
    *,
    tf32: bool = False,
) -> ndarray:
    """Return the gradient of a convolution with respect to its input."""
    filters = asarray(weight)
    _check_rank(axes, "the weights", filters.shape)
    options = stride, padding, dilation, groups, tf32
    gradient = _layers.conv_input_gradient(grad_output, filters, input_size[-axes:], options)
    return _with_shape(gradient, "an input", input_size)


def _conv_weight(
    axes: int,
    input: _Operand,
    weight_size: Sequence[int],
    grad_output: _Operand,
    stride: _PerAxis = 1,
    padding: _PerAxis = 0,
    dilation: _PerAxis = 1,
    groups: int = 1,
    *,
    tf32: bool = False,
) -> ndarray:
    """Return the gradient of a convolution of a batch with respect to its weights."""
    images = asarray(input)
    _check_rank(axes, "a batch of inputs", images.shape)
    options = stride, padding, dilation, groups, tf32
    gradient = _layers.conv_weight_gradient(grad_output, images, weight_size[-axes:], options)
    return _with_shape(gradient, "weights", weight_size)


def _max_pool(
    axes: int,
    input: _Operand,
    kernel_size: _PerAxis,
    stride: _PerAxis | None = None,
    padding: _PerAxis = 0,
    dilation: _PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> ndarray | tuple[ndarray, ndarray]:
    """Return the maximum of each window, and perhaps its position among the elements of its channel."""
    pool = partial(_layers.max_pool, asarray(input), axes, kernel_size, stride, padding, dilation, ceil_mode)
    return (pool(False), pool(True)) if return_indices else pool(False)


def _avg_pool(
    axes: int,
    input: _Operand,
    kernel_size: _PerAxis,
    stride: _PerAxis | None = None,
    padding: _PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> ndarray:
    """Return the average of each window."""
    if divisor_override == 0:
        raise ValueError("avg_pool: divisor_override must not be 0")
    divisor = divisor_override or 0
    return _layers.avg_pool(input, axes, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor)


def _output_lengths(images: ndarray, output_size: _OutputSize) -> _PerAxis:
    """Replace each None by the input's length."""
    if not isinstance(output_size, Sequence) or len(output_size) > images.ndim:
        return output_size  # type: ignore[return-value]
    kept = images.shape[images.ndim - len(output_size) :]
    return [length if wanted is None else wanted for length, wanted in zip(kept, output_size, strict=True)]


def _adaptive_max_pool(
    axes: int, input: _Operand, output_size: _OutputSize, return_indices: bool = False
) -> ndarray | tuple[ndarray, ndarray]:
    """Divide the spatial axes into that many windows, and return the maximum of each."""
    images = asarray(input)
    pool = partial(_layers.adaptive_max_pool, images, axes, _output_lengths(images, output_size))
    return (pool(False), pool(True)) if return_indices else pool(False)


def _adaptive_avg_pool(axes: int, input: _Operand, output_size: _OutputSize) -> ndarray:
    """Divide the spatial axes into that many windows, and return the average of each."""
    images = asarray(input)
    return _layers.adaptive_avg_pool(images, axes, _output_lengths(images, output_size))


def _in_each_dimension(function: Callable[Concatenate[int, _P], _R], name: str) -> list[Callable[_P, _R]]:
    """Return the function for one, two and three spatial axes. `name` has a place for that number."""
    forms = []
    for axes in (1, 2, 3):
        form = partial(function, axes)
        vars(form).update(__name__=name.format(axes), __doc__=function.__doc__)
        forms.append(cast("Callable[_P, _R]", form))
    return forms


conv1d, conv2d, conv3d = _in_each_dimension(_conv, "conv{}d")
conv_transpose1d, conv_transpose2d, conv_transpose3d = _in_each_dimension(_conv_transpose, "conv_transpose{}d")
conv1d_input, conv2d_input, conv3d_input = _in_each_dimension(_conv_input, "conv{}d_input")
conv1d_weight, conv2d_weight, conv3d_weight = _in_each_dimension(_conv_weight, "conv{}d_weight")
max_pool1d, max_pool2d, max_pool3d = _in_each_dimension(_max_pool, "max_pool{}d")
avg_pool1d, avg_pool2d, avg_pool3d = _in_each_dimension(_avg_pool, "avg_pool{}d")
adaptive_max_pool1d, adaptive_max_pool2d, adaptive_max_pool3d = _in_each_dimension(
    _adaptive_max_pool, "adaptive_max_pool{}d"
)
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = _in_each_dimension(
    _adaptive_avg_pool, "adaptive_avg_pool{}d"
)


def layer_norm(
    input: _Operand,
    normalized_shape: Sequence[int],
    weight: _Operand | None = None,
    bias: _Operand | None = None,
    eps: float = 1e-5,
) -> ndarray:
    """Normalise over the last axes, which must have that shape."""
    values, shape = asarray(input), tuple(normalized_shape)
    if values.shape[-len(shape) :] != shape:
        raise ValueError(f"layer_norm: an input of shape {values.shape} does not end in {shape}")
    return _layers.layer_norm(values, len(shape), weight, bias, eps)


def group_norm(
    input: _Operand, num_groups: int, weight: _Operand | None = None, bias: _Operand | None = None, eps: float = 1e-5
) -> ndarray:
    """Normalise each group of channels in each sample of a batch."""
    return _layers.group_norm(input, num_groups, weight, bias, eps)


def batch_norm(
    input: _Operand,
    running_mean: _Operand | None,
    running_var: _Operand | None,
    weight: _Operand | None = None,
    bias: _Operand | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> ndarray:
    """Normalise each channel by the running statistics. In training, use the batch's, and update the running ones."""
    if training and not all(isinstance(each, ndarray | None) for each in (running_mean, running_var)):
        raise TypeError("batch_norm: training updates the running statistics in place, so they must be gpupool arrays")
    return _layers.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


def scaled_dot_product_attention(
    query: _Operand,
    key: _Operand,
    value: _Operand,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    tf32: bool = False,
) -> ndarray:
    """Return softmax(scale * query @ key.mT) @ value, for arrays of (batch, heads, length, features).

    By default `scale` is 1 / sqrt(features). With `is_causal`, a query attends only to the keys up to its own position.
    """
    query = asarray(query)
    if scale is None:
        scale = max(query.shape[-1] if query.ndim else 1, 1) ** -0.5
    return _layers.attention(query, key, value, scale, is_causal, tf32)


def softmax(input: _Operand, dim: int, dtype: _DType = None) -> ndarray:
    """Return exp(x) / sum(exp(x)) along an axis. The input is first cast to `dtype`, if that is given."""
    return _layers.softmax(asarray(input, dtype), dim)


def log_softmax(input: _Operand, dim: int, dtype: _DType = None) -> ndarray:
    """Return the logarithm of `softmax`, without its underflow."""
    return _layers.log_softmax(asarray(input, dtype), dim)
