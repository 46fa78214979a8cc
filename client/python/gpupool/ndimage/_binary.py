"""Binary erosion and dilation, and what is made of them."""

from __future__ import annotations

import itertools
import math
import operator
from typing import TYPE_CHECKING, cast

import numpy as np

import gpupool
from gpupool._common import all_axes, on_host
from gpupool._core import MAXIMUM, MINIMUM, apply, asarray, ndarray
from gpupool.ndimage._labels import connected_to
from gpupool.ndimage._settings import delivered, neighbours, per_axis, real_input
from gpupool.ndimage._windows import check_rank, filtered, mirrored, window_axes

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from gpupool._core import _Axes, _Operand
    from gpupool.ndimage._settings import Ints, Output

    _Optional = _Operand | None

__all__ = [
    "binary_closing", "binary_dilation", "binary_erosion", "binary_fill_holes", "binary_hit_or_miss", "binary_opening",
    "binary_propagation", "generate_binary_structure", "iterate_structure",
]  # fmt: skip

# When repeating until nothing changes, each check waits for the device, so several steps run between two checks.
_STEPS_PER_CHECK = 4


def generate_binary_structure(rank: int, connectivity: int) -> ndarray:
    """Return the footprint of the neighbours that differ along at most `connectivity` axes."""
    return asarray(neighbours(rank, connectivity))


def iterate_structure(
    structure: _Operand, iterations: int, origin: Ints | None = None
) -> ndarray | tuple[ndarray, list[int]]:
    """Return the structure that does in one step what this one does in `iterations`, and its origin if one is given."""
    small = asarray(structure)
    if iterations < 2:
        return small.copy()
    steps = iterations - 1
    widths = [(steps * (length // 2), steps * ((length - 1) // 2)) for length in small.shape]
    large = binary_dilation(gpupool.pad(small.astype(bool), widths), np.asarray(on_host(structure)), steps)
    return large if origin is None else (large, [iterations * each for each in per_axis(origin, small.ndim)])


def _structure_of(structure: _Optional, ndim: int) -> NDArray[np.bool_]:
    """Return a structure on the host. As in CuPy, an int or a tuple of ints is the shape of a box."""
    if structure is None:
        return neighbours(ndim, 1)
    if isinstance(structure, int):
        return np.ones([structure] * ndim, bool)
    if isinstance(structure, tuple) and len(structure) == ndim and all(type(each) is int for each in structure):
        return np.ones(cast("tuple[int, ...]", structure), bool)
    chosen = np.asarray(on_host(structure), bool)
    if chosen.size == 0:
        raise RuntimeError("structure must not be empty")
    return chosen


def _is_connectivity(structure: NDArray[np.bool_], origins: list[int]) -> bool:
    """Return whether repeated dilation by a structure fills just the components that `label` would find with it."""
    return (
        structure.ndim > 0
        and all(length == 3 for length in structure.shape)
        and not any(origins)
        and bool(structure.flat[structure.size // 2])
        and np.array_equal(structure, np.flip(structure))
    )


def _binary(
    kind: int,
    input: _Operand,
    structure: _Optional,
    iterations: int,
    mask: _Optional,
    output: Output,
    border_value: int,
    origin: Ints,
    axes: _Axes,
) -> ndarray:
    a = asarray(real_input(input), bool)
    iterations = operator.index(iterations)
    if isinstance(output, ndarray) and output.dtype.kind == "c":
        raise TypeError("the output of binary morphology cannot be complex")
    which = all_axes(axes, a.ndim)
    chosen = _structure_of(structure, len(which))
    check_rank(chosen, which)
    allowed = None if mask is None else asarray(mask, bool)
    if allowed is not None and allowed.shape != a.shape:
        raise RuntimeError("mask and input must have equal sizes")
    if kind == MAXIMUM:
        chosen, origin = mirrored(chosen, origin)
    ordered, origins = window_axes(axes, origin, a.ndim)
    weights = np.where(chosen, np.float32(0), math.nan)

    def step(before: ndarray) -> ndarray:
        after = filtered(before, weights, kind, "constant", bool(border_value), ordered, origins, before.dtype)
        if kind == MINIMUM and not chosen.any():
            after.fill(1)
        return after if allowed is None else apply("where", (allowed, after, before))

    if iterations < 1 and kind == MAXIMUM and allowed is not None and _is_connectivity(chosen, origins):
        whole = np.zeros([3] * a.ndim, bool)
        whole[tuple(slice(None) if axis in which else 1 for axis in range(a.ndim))] = chosen
        return delivered(output, a | connected_to(step(a) & allowed, allowed, whole))
    result = a.astype(np.float32)  # the filter works in float32
    for count in range(iterations) if iterations >= 1 else itertools.count():
        before, result = result, step(result)
        if iterations < 1 and count % _STEPS_PER_CHECK == 0 and (before == result).all():
            break
    return delivered(output, result.astype(bool))


def binary_erosion(
    input: _Operand,
    structure: _Optional = None,
    iterations: int = 1,
    mask: _Optional = None,
    output: Output = None,
    border_value: int = 0,
    origin: Ints = 0,
    brute_force: bool = False,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Keep the elements whose whole neighbourhood is true. With no iterations it repeats until nothing changes."""
    return _binary(MINIMUM, input, structure, iterations, mask, output, border_value, origin, axes)


def binary_dilation(
    input: _Operand,
    structure: _Optional = None,
    iterations: int = 1,
    mask: _Optional = None,
    output: Output = None,
    border_value: int = 0,
    origin: Ints = 0,
    brute_force: bool = False,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Spread each true element over the structure."""
    return _binary(MAXIMUM, input, structure, iterations, mask, output, border_value, origin, axes)


def binary_opening(
    input: _Operand,
    structure: _Optional = None,
    iterations: int = 1,
    output: Output = None,
    origin: Ints = 0,
    mask: _Optional = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Erode, then dilate."""
    eroded = _binary(MINIMUM, input, structure, iterations, mask, None, border_value, origin, axes)
    return _binary(MAXIMUM, eroded, structure, iterations, mask, output, border_value, origin, axes)


def binary_closing(
    input: _Operand,
    structure: _Optional = None,
    iterations: int = 1,
    output: Output = None,
    origin: Ints = 0,
    mask: _Optional = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Dilate, then erode."""
    dilated = _binary(MAXIMUM, input, structure, iterations, mask, None, border_value, origin, axes)
    return _binary(MINIMUM, dilated, structure, iterations, mask, output, border_value, origin, axes)


def binary_hit_or_miss(
    input: _Operand,
    structure1: _Optional = None,
    structure2: _Optional = None,
    output: Output = None,
    origin1: Ints = 0,
    origin2: Ints | None = None,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Find the places where all of `structure1` lies on true elements, and none of `structure2` does."""
    a = asarray(real_input(input), bool)
    hit = _structure_of(structure1, len(all_axes(axes, a.ndim)))
    miss = ~hit if structure2 is None else structure2
    hits = _binary(MINIMUM, a, hit, 1, None, None, 0, origin1, axes)
    misses = _binary(MINIMUM, ~a, miss, 1, None, None, 1, origin1 if origin2 is None else origin2, axes)
    return delivered(output, hits & misses)


def binary_propagation(
    input: _Operand,
    structure: _Optional = None,
    mask: _Optional = None,
    output: Output = None,
    border_value: int = 0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Dilate within the mask until nothing changes."""
    return _binary(MAXIMUM, input, structure, 0, mask, output, border_value, origin, axes)


def binary_fill_holes(
    input: _Operand, structure: _Optional = None, output: Output = None, origin: Ints = 0, *, axes: _Axes = None
) -> ndarray:
    """Make true each false region that is not connected to the border."""
    background = ~asarray(input, bool)
    nothing = gpupool.zeros(background.shape, bool)
    return delivered(output, ~_binary(MAXIMUM, nothing, structure, 0, background, None, 1, origin, axes))
