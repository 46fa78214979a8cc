"""Runs recursive filters in parallel.

A long line is cut into chunks. Each chunk is filtered once from rest, which tells what it adds to the filter's state.
The states are then carried from chunk to chunk, and each chunk is filtered again from its true state.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._common import along
from gpupool._core import asarray, empty, ndarray
from gpupool.scipy._arrays import upload_beside, zeros_beside
from gpupool.scipy._kernels import kernel, launch, packed

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ENOUGH_LINES = 1 << 14  # this many fill a GPU without being cut
_LEAST_CHUNK = 512
_MAX_CARRIED_STATES = 32
_MAX_GROWTH = 4  # of a state over one chunk; more would amplify the rounding errors in carrying it


def _filter_chunks(x: ndarray, y: ndarray | None, coefficients: ndarray, states: ndarray, chunk_length: int) -> None:
    """`x` and `y` have the shape (outer, length, inner), and `states` has (outer, chunks, inner, states)."""
    sections, _, terms = coefficients.shape
    function = kernel("signal.cu", "filter_chunks", x.dtype, states.dtype, sections, terms - 1)
    target = empty(1, x.dtype, x) if y is None else y
    sizes = *x.shape[1:], chunk_length, states.shape[1]
    launch(function, math.prod(states.shape[:3]), x, target, coefficients, states, *sizes, y is not None)


@functools.lru_cache(64)
def _transition(coefficients: bytes, sections: int, dtype: np.dtype[Any], steps: int) -> NDArray[Any]:
    """Return the states that the unit states reach after some steps without input, as rows."""
    table = asarray(np.frombuffer(coefficients, np.promote_types(dtype, np.float64)).reshape(sections, 2, -1))
    size = sections * (table.shape[2] - 1)
    states = asarray(np.eye(size, dtype=table.dtype))
    _filter_chunks(zeros_beside(table, (size, steps, 1), dtype), None, table, states[:, None, None], steps)
    return states.get()


def _chunking(coefficients: NDArray[Any], x: ndarray, size: int) -> tuple[int, NDArray[Any]] | None:
    """Return the length of the chunks and their transition matrix, or None if the lines should stay whole."""
    outer, length, inner = x.shape
    if outer * inner >= _ENOUGH_LINES or size > _MAX_CARRIED_STATES:
        return None
    steps = max(1 << length.bit_length() // 2, _LEAST_CHUNK)
    while 4 * steps <= length:
        transition = _transition(coefficients.tobytes(), len(coefficients), x.dtype, steps)
        if abs(transition).sum(0).max() <= _MAX_GROWTH:
            return steps, transition
        steps *= 4
    return None


def run_cascade(coefficients: NDArray[Any], x: ndarray, axis: int, initial: ndarray | None) -> tuple[ndarray, ndarray]:
    """Return the filtered signal in its own dtype, and the final states.

    `coefficients` has the shape (sections, 2, order + 1), with each section's numerator and normalised denominator. The
    states have the signal's other axes and then (sections, order), to which `initial` broadcasts.
    """
    wide = np.promote_types(x.dtype, np.float64)
    coefficients = coefficients.astype(wide)
    sections, order = len(coefficients), coefficients.shape[2] - 1
    outer, inner = math.prod(x.shape[:axis]), math.prod(x.shape[axis + 1 :])
    final = empty((*x.shape[:axis], *x.shape[axis + 1 :], sections, order), wide, x)
    final[...] = 0 if initial is None else initial
    y = empty(x.shape, x.dtype, x)
    if x.size == 0:
        return y, asarray(final, x.dtype)
    lines = packed(x, x.dtype).reshape(outer, -1, inner)
    table = upload_beside(x, coefficients)
    states, steps = final.reshape(outer, 1, inner, -1), x.shape[axis]
    if chunking := _chunking(coefficients, lines, sections * order):
        steps, transition = chunking
        chunks = -(-x.shape[axis] // steps)
        from_rest = zeros_beside(final, (outer, chunks, inner, sections * order))
        _filter_chunks(lines, None, table, from_rest, steps)
        states = empty(from_rest.shape, wide, x)
        carry = kernel("signal.cu", "carry_states", wide, sections * order)
        launch(carry, outer * inner, final, from_rest, upload_beside(x, transition), states, inner, chunks)
    _filter_chunks(lines, y, table, states, steps)
    return y, states[along(1, -1)].astype(x.dtype, order="C").reshape(final.shape)
