"""Launching ndimage's custom kernels."""

from __future__ import annotations

import functools
import math
import struct
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._core import MAX_RANK
from gpupool._errors import UnsupportedError
from gpupool._kernel import RawKernel, read_template
from gpupool._parameters import C_TYPES

if TYPE_CHECKING:
    from collections.abc import Sequence

THREADS = 256  # in a block, as the kernels' kThreads
_MAX_ELEMENTS = 1 << 30  # the kernels index with int


@functools.cache  # bounded by the numbers of dtypes, ranks and orders
def kernel(source: str, function: str, *parameters: str | int | np.dtype[Any]) -> RawKernel:
    """Return a function of a source file in _templates, with these template parameters."""
    listed = ", ".join(C_TYPES[each] if isinstance(each, np.dtype) else str(each) for each in parameters)
    code = read_template("ndimage_common.cuh") + read_template(source)
    return RawKernel(code, f"{function}<{listed}>" if listed else function)


def launch(function: RawKernel, threads: int, *arguments: object) -> None:
    """Launch at least this many threads."""
    if threads:
        function(-(-threads // THREADS), THREADS, arguments)


def checked_size(shape: Sequence[int]) -> int:
    size = math.prod(shape)
    if size >= _MAX_ELEMENTS:
        raise UnsupportedError(f"an array must have fewer than 2^30 elements here, not the shape {tuple(shape)}")
    return size


def shape_of(shape: Sequence[int]) -> bytes:
    """Return the kernels' `Shape`."""
    return struct.pack(f"{2 + len(shape)}i{4 * (MAX_RANK - len(shape))}x", len(shape), checked_size(shape), *shape)
