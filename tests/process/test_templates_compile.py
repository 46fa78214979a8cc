"""The kernels in the package's _templates compile for each generation of GeForce. NVRTC is real, and the GPU a mock."""

from pathlib import Path

import numpy as np
import pytest

import cards
import gpupool as gp
from gpupool import cv, ndimage
from gpupool.scipy import interpolate, linalg, signal, special

pytestmark = cards.needs_mocks


def image(dtype="f4"):
    return gp.asarray(np.ones((16, 16), dtype))


def picture():
    return gp.asarray(np.ones((16, 16, 3), "u1"))


CUDA_12 = Path(__file__).parents[2] / "build/cuda12"
LINE = np.arange(16.0)
# For each file, a call that launches one of its kernels.
CALLS = {
    "cv_arithmetic.cu": lambda: cv.addWeighted(picture(), 0.5, picture(), 0.5, 0),
    "cv_color.cu": lambda: cv.cvtColor(picture(), cv.COLOR_BGR2HSV),
    "cv_denoising.cu": lambda: cv.medianBlur(picture(), 3),
    "cv_histograms.cu": lambda: cv.calcHist([image("u1")], [0], None, [256], [0, 256]),
    "cv_painting.cu": lambda: cv.line(picture(), (0, 0), (9, 5), (1, 2, 3)),
    "cv_sampling.cu": lambda: cv.warpPerspective(picture(), np.eye(3), (8, 8)),
    "cv_windows.cu": lambda: cv.GaussianBlur(picture(), (5, 5), 1),
    "elementwise.cu.in": lambda: gp.ElementwiseKernel("T x", "T y", "y = 2 * x")(image()),
    "interpolate_grid.cu": lambda: interpolate.interpn((LINE, LINE), image(), image()[:, :2], bounds_error=False),
    "linalg.cu": lambda: linalg.solve_triangular(image(), image(), unit_diagonal=True),
    "ndimage_distances.cu": lambda: ndimage.distance_transform_edt(image()),
    "ndimage_generic.cu": lambda: ndimage.generic_filter(image(), summing_kernel(), 3),
    "ndimage_labels.cu": lambda: ndimage.label(image()),
    "ndimage_reduction.cu.in": lambda: ndimage.generic_filter(image(), summing_kernel(), 3),
    "ndimage_regions.cu": lambda: ndimage.sum_labels(image(), image("i4"), gp.asarray([1, 2])),
    "ndimage_sampling.cu": lambda: ndimage.shift(image(), 0.5, order=2, prefilter=False),
    "random_samplers.cu": lambda: gp.random.gamma(2.0, size=4),
    "reduction.cu.in": lambda: summing_kernel()(image()),
    "signal.cu": lambda: signal.convolve(image(), image()[:3, :3], method="direct"),
    "special_map.cu.in": lambda: special.j0(image()),
}


def summing_kernel():
    return gp.ReductionKernel("T x", "T y", "x", "a + b", "y = a", "0")


def compile_each_file(card):
    for call in CALLS.values():
        call()
        gp.synchronize()
    assert card.events().count("load cubin") >= len(CALLS)


def test_every_file_has_a_call():
    templates = Path(gp.__file__).parent / "_templates"
    assert set(CALLS) == {path.name for path in templates.iterdir() if path.suffix != ".cuh"}


@pytest.mark.parametrize("capability", [75, 86, 89, 120])
def test_each_file_compiles(card, site, capability):
    card.start(attributes={cards.MAJOR: capability // 10, cards.MINOR: capability % 10})
    assert site.device()["architecture"] == f"sm_{capability}"
    compile_each_file(card)


@pytest.mark.skipif(not CUDA_12.exists(), reason="needs CUDA 12's wheels: run scripts/test cuda12")
def test_each_file_compiles_with_the_nvrtc_of_cuda_12(card, site):
    card.start(major=12, version=12040, env={"PYTHONPATH": CUDA_12})
    assert site.device()["features"]["nvrtc"] == "12.4"
    compile_each_file(card)
    half, number = (gp.ElementwiseKernel("T x", "T y", "y = x * x")(image(dtype)) for dtype in ("f2", "c8"))
    assert (half.wait().dtype, number.wait().dtype) == (np.float16, np.complex64)
