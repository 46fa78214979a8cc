"""Slices whose bounds are floating-point numbers, which CuPy accepts and NumPy does not."""

from typing import Any

import numpy as np

from gpupool._core import ndarray


def _integer_if_whole(bound: Any) -> Any:
    if isinstance(bound, ndarray) and bound.ndim == 0:
        bound = bound.item()
    return int(bound) if isinstance(bound, float | np.floating) and bound.is_integer() else bound


def with_integers(key: slice) -> slice:
    """Return the slice with each whole number as an integer. Any other bound is left, to be refused."""
    return slice(*map(_integer_if_whole, (key.start, key.stop, key.step)))
