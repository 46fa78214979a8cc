"""Layers of neural networks, with the signatures of torch.nn.functional. On a GPU the first use loads cuDNN."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import gpupool
from gpupool import _core
from gpupool._core import asarray, ndarray

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _Operand

    _Pair = int | Sequence[int]

__all__ = ["conv2d"]


def _pair(name: str, given: Any) -> tuple[int, int]:
    values = tuple(given) if isinstance(given, tuple | list) else (given,)
    if len(values) not in (1, 2):
        raise ValueError(f"conv2d: {name} is one integer or two, not {given!r}")
    return operator.index(values[0]), operator.index(values[-1])


def conv2d(
    input: _Operand,
    weight: _Operand,
    bias: _Operand | None = None,
    stride: _Pair = 1,
    padding: _Pair | str = 0,
    dilation: _Pair = 1,
    groups: int = 1,
) -> ndarray:
    """Correlate images of shape ([batch,] channels, height, width) with some filters.

    The weights have the shape (filters, channels / groups, height, width).
    `padding` may also be "valid" or "same". float32 is computed in full precision, not as TF32.
    """
    images, filters = asarray(input), asarray(weight)
    steps, gaps = _pair("stride", stride), _pair("dilation", dilation)
    if padding == "same" and steps == (1, 1):
        totals = [(length - 1) * gap for length, gap in zip(filters.shape[2:], gaps, strict=False)]
        if any(total % 2 for total in totals):  # the odd one goes at the end
            images = gpupool.pad(images, [(0, 0)] * (images.ndim - 2) + [(0, total % 2) for total in totals])
        padding = [total // 2 for total in totals] or 0
    elif isinstance(padding, str):
        if padding != "valid":
            raise ValueError(f"conv2d: padding may be 'valid', or with a stride of 1 'same', not {padding!r}")
        padding = 0
    offsets = None if bias is None else asarray(bias)
    return _core.conv2d(images, filters, offsets, steps, _pair("padding", padding), gaps, operator.index(groups))
