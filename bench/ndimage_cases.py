"""Calls of ndimage and interpolate on large inputs, for timing gpupool beside CuPy."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

SIDE = 4096
VOLUME = (256, 256, 256)


def cases(xp: Any, scipy: Any) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Yield each case's label and call. `xp` is gpupool or cupy, and `scipy` is gpupool.scipy or cupyx.scipy."""
    ndi, interpolate = (import_module(f"{scipy.__name__}.{name}") for name in ("ndimage", "interpolate"))
    rng = np.random.default_rng(0)
    plane, volume = xp.asarray(rng.random((SIDE, SIDE), "f4")), xp.asarray(rng.random(VOLUME, "f4"))
    blobs = ndi.gaussian_filter(plane, 6) > 0.51
    labels, count = ndi.label(blobs)
    index = xp.arange(1, count + 1)

    yield "label_blobs", partial(ndi.label, blobs)
    yield "label_noise_3d", partial(ndi.label, volume > 0.7)
    yield "find_objects", partial(ndi.find_objects, labels)
    yield "mean_100_labels", partial(ndi.mean, plane, labels, index[:100])
    yield "sum_labels_4_labels", partial(ndi.sum_labels, plane, (plane * 4).astype("i4"), xp.arange(4))
    yield "maximum_all_labels", partial(ndi.maximum, plane, labels, index)
    yield "median_all_labels", partial(ndi.median, plane, labels, index)
    yield "distance_transform_blobs", partial(ndi.distance_transform_edt, ~blobs)
    yield "distance_transform_sparse", partial(ndi.distance_transform_edt, plane > 1e-6)
    yield "distance_transform_3d", partial(ndi.distance_transform_edt, volume > 1e-3)
    yield "binary_fill_holes", partial(ndi.binary_fill_holes, blobs[:1024, :1024].copy())
    yield "white_tophat", partial(ndi.white_tophat, plane, 9)
    yield "gaussian_gradient_magnitude", partial(ndi.gaussian_gradient_magnitude, plane, 2)

    spectrum = plane.astype("c8")
    yield "gaussian_filter_complex", partial(ndi.gaussian_filter, spectrum, 2)
    yield "fourier_gaussian", partial(ndi.fourier_gaussian, spectrum, 3)
    yield "rotate_order_5", partial(ndi.rotate, plane, 20, reshape=False, order=5)
    mean_square = xp.ReductionKernel("X x", "Y y", "x * x", "a + b", "y = a / _in_ind.size()", "0", "mean_square")
    yield "generic_filter", partial(ndi.generic_filter, plane, mean_square, 5)

    grid = [xp.linspace(0, 1, length) for length in VOLUME]
    yield "interpn_linear", partial(interpolate.interpn, grid, volume, xp.asarray(rng.random((1 << 22, 3))))
