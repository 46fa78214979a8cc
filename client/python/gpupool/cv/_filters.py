"""Linear filters: blurs, derivatives and correlations. The other filters are exported through this module too."""

from __future__ import annotations

import functools
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool.cv._arguments import anchor_of, border_of, check_window, kernel_of, size_of
from gpupool.cv._common import as_image, check_dtype, dtype_of_depth, into, saturate_cast, unsupported, working_dtype
from gpupool.cv._constants import (
    ALGO_HINT_DEFAULT,
    BORDER_CONSTANT,
    BORDER_DEFAULT,
    BORDER_REFLECT,
    BORDER_REFLECT_101,
    BORDER_REPLICATE,
    BORDER_WRAP,
    CV_8S,
    CV_8U,
    CV_16S,
    CV_16U,
    CV_32F,
    CV_32S,
    CV_64F,
    FILTER_SCHARR,
)
from gpupool.cv._denoising import bilateralFilter, medianBlur
from gpupool.cv._launch import PIXEL_DTYPES, upload
from gpupool.cv._morphology import dilate, erode, getStructuringElement, morphologyEx
from gpupool.cv._windows import MAX_SEPARABLE_TAPS, separable, stencil

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from gpupool._core import _Operand, ndarray

    _Weights = NDArray[np.float64]

__all__ = [
    "GaussianBlur", "Laplacian", "Sobel", "bilateralFilter", "blur", "boxFilter", "dilate", "erode", "filter2D",
    "getGaussianKernel", "getStructuringElement", "medianBlur", "morphologyEx", "sepFilter2D",
]  # fmt: skip

_DAEMON_BORDERS = {
    BORDER_CONSTANT: _core.BORDER_CONSTANT,
    BORDER_REPLICATE: _core.BORDER_NEAREST,
    BORDER_REFLECT: _core.BORDER_REFLECT,
    BORDER_WRAP: _core.BORDER_WRAP,
    BORDER_REFLECT_101: _core.BORDER_MIRROR,
}

# The kernels that OpenCV uses when it is given no sigma, in 256ths.
_SMALL_GAUSSIANS = {
    1: (256,),
    3: (64, 128, 64),
    5: (16, 64, 96, 64, 16),
    7: (8, 28, 56, 72, 56, 28, 8),
    9: (4, 13, 30, 51, 60, 51, 30, 13, 4),
}

_MAX_APERTURE = 31
# Working out a kernel takes longer than a GPU takes to apply it. The cached arrays must not be changed.
_MOST_KEPT_KERNELS = 32


def _image_and_dtype(function: str, src: _Operand, depth: int) -> tuple[ndarray, np.dtype[Any]]:
    """Return the image, and the dtype of the result."""
    image = as_image(src)
    check_dtype(function, image, *PIXEL_DTYPES)
    dtype = dtype_of_depth(depth, image.dtype)
    if dtype not in PIXEL_DTYPES:
        raise unsupported("depth", "CV_", depth, (CV_8U, CV_8S, CV_16U, CV_16S, CV_32S, CV_32F, CV_64F))
    return image, dtype


def _correlate_in_two_passes(
    image: ndarray, work: np.dtype[Any], along_x: _Weights, along_y: _Weights, anchor: tuple[int, int], border: int
) -> ndarray:
    """Correlate with the daemon's own filter, which takes kernels of any length. The result has the dtype `work`."""
    for axis, weights, centre in ((1, along_x, anchor[0]), (0, along_y, anchor[1])):
        table, origin = upload(weights.astype(work), image), centre - len(weights) // 2
        image = _core.filter(image, table, _core.CORRELATE, _DAEMON_BORDERS[border], 0, 0, [axis], [origin], work)
    return image


def _correlate_separably(
    image: ndarray,
    dst: ndarray | None,
    dtype: np.dtype[Any],
    along_x: _Weights,
    along_y: _Weights,
    border: int,
    anchor: Sequence[int] | None = None,
    delta: float = 0,
) -> ndarray:
    centre, border = anchor_of(anchor, len(along_x), len(along_y)), border_of(border)
    if max(len(along_x), len(along_y)) <= MAX_SEPARABLE_TAPS:
        return separable("Sum", image, dst, dtype, along_x, along_y, centre, border, float(delta))
    sums = _correlate_in_two_passes(image, working_dtype(image.dtype, dtype), along_x, along_y, centre, border)
    return into(dst, saturate_cast(sums + float(delta) if delta else sums, dtype))


def _correlate(
    image: ndarray,
    dst: ndarray | None,
    dtype: np.dtype[Any],
    weights: _Weights,
    border: int,
    anchor: Sequence[int] | None,
    delta: float,
) -> ndarray:
    x, y = anchor_of(anchor, weights.shape[1], weights.shape[0])
    rows, columns = np.nonzero(weights)
    offsets = columns - x, rows - y
    return stencil(
        "Sum", image, dst, dtype, offsets, border_of(border), weights=weights[rows, columns], delta=float(delta)
    )


def filter2D(
    src: _Operand,
    ddepth: int,
    kernel: _Operand,
    dst: ndarray | None = None,
    anchor: Sequence[int] | None = (-1, -1),
    delta: float = 0,
    borderType: int = BORDER_DEFAULT,
) -> ndarray:
    """Return the correlation with a kernel, plus `delta`. A weight of 0 leaves its pixel out, even a NaN."""
    image, dtype = _image_and_dtype("filter2D", src, ddepth)
    return _correlate(image, dst, dtype, kernel_of(kernel), borderType, anchor, delta)


def sepFilter2D(
    src: _Operand,
    ddepth: int,
    kernelX: _Operand,
    kernelY: _Operand,
    dst: ndarray | None = None,
    anchor: Sequence[int] | None = (-1, -1),
    delta: float = 0,
    borderType: int = BORDER_DEFAULT,
) -> ndarray:
    """Return the correlation with `kernelX` along rows and `kernelY` along columns, plus `delta`."""
    image, dtype = _image_and_dtype("sepFilter2D", src, ddepth)
    along_x, along_y = kernel_of(kernelX), kernel_of(kernelY)
    if 1 not in along_x.shape or 1 not in along_y.shape:
        raise ValueError(f"kernelX and kernelY must be vectors, not of shapes {along_x.shape} and {along_y.shape}")
    return _correlate_separably(image, dst, dtype, along_x.ravel(), along_y.ravel(), borderType, anchor, delta)


def boxFilter(
    src: _Operand,
    ddepth: int,
    ksize: Sequence[int],
    dst: ndarray | None = None,
    anchor: Sequence[int] | None = (-1, -1),
    normalize: bool = True,
    borderType: int = BORDER_DEFAULT,
) -> ndarray:
    """Return the mean of a rectangle around each pixel or, without `normalize`, its sum."""
    image, dtype = _image_and_dtype("boxFilter", src, ddepth)
    width, height = size_of(ksize)
    check_window(width, height)
    along_y = np.full(height, 1 / (width * height) if normalize else 1.0)
    return _correlate_separably(image, dst, dtype, np.ones(width), along_y, borderType, anchor)


def blur(
    src: _Operand,
    ksize: Sequence[int],
    dst: ndarray | None = None,
    anchor: Sequence[int] | None = (-1, -1),
    borderType: int = BORDER_DEFAULT,
) -> ndarray:
    """Return the mean of a rectangle around each pixel."""
    return boxFilter(src, -1, ksize, dst, anchor, True, borderType)


@functools.lru_cache(_MOST_KEPT_KERNELS)
def _gaussian(size: int, sigma: float) -> _Weights:
    if not math.isfinite(sigma):
        raise ValueError(f"sigma must be finite, not {sigma}")
    if sigma <= 0:
        if size in _SMALL_GAUSSIANS:
            return np.array([weight / 256 for weight in _SMALL_GAUSSIANS[size]])
        sigma = 0.15 * size + 0.35
    distances = abs(np.arange(size) - (size - 1) / 2)
    distances[distances < 1] = 0  # as in OpenCV, both middle taps of an even size have the peak's weight
    weights = np.exp(-(distances**2) / max(2 * sigma * sigma, 1e-100))
    return np.asarray(weights / weights.sum(), np.float64)


@functools.lru_cache(_MOST_KEPT_KERNELS)
def _gaussian_in_256ths(size: int, sigma: float) -> _Weights:
    """Round the weights as OpenCV does for uint8: each error is carried inwards, and the sum is 256."""
    side = np.diff(np.rint(np.cumsum(_gaussian(size, sigma)[: size // 2]) * 256), prepend=0)
    return np.array([*side, 256 - 2 * side.sum(), *side[::-1]])


def getGaussianKernel(ksize: int, sigma: float, ktype: int = CV_64F) -> NDArray[Any]:
    """Return a NumPy column of weights that add up to 1. A sigma of 0 or less is derived from the size."""
    if ktype not in (CV_32F, CV_64F):
        raise unsupported("depth", "CV_", ktype, (CV_32F, CV_64F))
    check_window(1, operator.index(ksize))
    return _gaussian(operator.index(ksize), float(sigma))[:, None].astype(np.float32 if ktype == CV_32F else np.float64)


def GaussianBlur(
    src: _Operand,
    ksize: Sequence[int] | None,
    sigmaX: float,
    dst: ndarray | None = None,
    sigmaY: float = 0,
    borderType: int = BORDER_DEFAULT,
    hint: int = ALGO_HINT_DEFAULT,
) -> ndarray:
    """Return the image, blurred. A size of 0 is derived from its sigma, and a sigma of 0 from its size."""
    image, dtype = _image_and_dtype("GaussianBlur", src, -1)
    sigmas = float(sigmaX), float(sigmaX if sigmaY <= 0 else sigmaY)
    sigmas_across = 6 if dtype == np.uint8 else 8
    width, height = (
        round(sigma * sigmas_across + 1) | 1 if size <= 0 and 0 < sigma < math.inf else size
        for size, sigma in zip(size_of(ksize), sigmas, strict=True)
    )
    if width % 2 == 0 or height % 2 == 0:
        raise ValueError(f"ksize must be odd, or 0 with a positive, finite sigma, not {ksize} with sigmas {sigmas}")
    centre = anchor_of(None, width, height)
    if dtype != np.uint8:
        along_x, along_y = _gaussian(width, sigmas[0]), _gaussian(height, sigmas[1])
        return _correlate_separably(image, dst, dtype, along_x, along_y, borderType)

    along_x, along_y = _gaussian_in_256ths(width, sigmas[0]), _gaussian_in_256ths(height, sigmas[1])
    border = border_of(borderType)
    if max(width, height) <= MAX_SEPARABLE_TAPS:
        return separable("FixedPointSum", image, dst, dtype, along_x, along_y, centre, border)
    # These sums have 24 bits, so float32 holds them exactly.
    sums = _correlate_in_two_passes(image, np.dtype(np.float32), along_x / 256, along_y / 256, centre, border)
    return into(dst, (sums + 0.5).astype(dtype))


@functools.lru_cache(_MOST_KEPT_KERNELS)
def _derivative(order: int, size: int) -> _Weights:
    """Return Sobel's weights along one axis: `order` differences, smoothed by binomial weights to `size` taps."""
    if size == FILTER_SCHARR:
        return np.array([-1.0, 0, 1] if order else [3.0, 10, 3])
    if size % 2 == 0 or not 0 < size <= _MAX_APERTURE:
        raise ValueError(f"ksize must be odd and from 1 to {_MAX_APERTURE}, not {size}")
    if size == 1 and order > 0:
        size = 3
    if order >= size:
        raise ValueError(f"a derivative of order {order} needs a ksize above {order}")
    weights = np.ones(1)
    for step in range(size - 1):
        weights = np.convolve(weights, [-1.0 if step < order else 1.0, 1.0])
    return weights


def Sobel(
    src: _Operand,
    ddepth: int,
    dx: int,
    dy: int,
    dst: ndarray | None = None,
    ksize: int = 3,
    scale: float = 1,
    delta: float = 0,
    borderType: int = BORDER_DEFAULT,
) -> ndarray:
    """Return a smoothed derivative of orders `dx` and `dy`, times `scale`, plus `delta`."""
    image, dtype = _image_and_dtype("Sobel", src, ddepth)
    dx, dy, ksize = operator.index(dx), operator.index(dy), operator.index(ksize)
    if dx < 0 or dy < 0 or dx + dy == 0:
        raise ValueError(f"dx and dy must be 0 or more, and not both 0, but they are {dx} and {dy}")
    if ksize == FILTER_SCHARR and dx + dy != 1:
        raise ValueError(f"FILTER_SCHARR gives one first derivative, but dx and dy are {dx} and {dy}")
    along_x, along_y = _derivative(dx, ksize), _derivative(dy, ksize) * float(scale)
    return _correlate_separably(image, dst, dtype, along_x, along_y, borderType, None, delta)


def Laplacian(
    src: _Operand,
    ddepth: int,
    dst: ndarray | None = None,
    ksize: int = 1,
    scale: float = 1,
    delta: float = 0,
    borderType: int = BORDER_DEFAULT,
) -> ndarray:
    """Return the sum of the second derivatives along both axes, times `scale`, plus `delta`."""
    image, dtype = _image_and_dtype("Laplacian", src, ddepth)
    if operator.index(ksize) < 0:
        raise ValueError(f"ksize must be odd and from 1 to {_MAX_APERTURE}, not {ksize}")
    smoothing = np.array([0.0, 1, 0]) if ksize == 1 else _derivative(0, ksize)
    along_x = np.outer(smoothing, _derivative(2, ksize))
    return _correlate(image, dst, dtype, (along_x + along_x.T) * float(scale), borderType, None, delta)
