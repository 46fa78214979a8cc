"""Each image function of gpupool.cv, beside a copy of its input and output on the device."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import gpupool
from gpupool import cv, ndarray

MOST_COPIES = 3.0  # the target: a function's time over that of copying its input and output
# Calls take turns among this many copies of the input. Otherwise, calls that are fused would share their reads.
INPUT_SETS = 12
WARM_UP_PASSES = 3  # over all the cases, while gpupool compiles their fused kernels in the background
WARM_UP_BURSTS = 3  # in which gpupool fills its memory pool

Case = tuple[str, Callable[..., Any], Sequence[ndarray]]  # a label, and a function of some images


class Images:
    """Random inputs of one size. `colour` has smooth areas as a photograph has, which are harder for a histogram."""

    def __init__(self, width: int, height: int) -> None:
        rng = np.random.default_rng(0)
        self.width, self.height = width, height
        rows, columns = np.indices((height, width), "f4")
        ramps = np.dstack([rows / height, columns / width, (rows + columns) / (height + width)])
        self.colour = gpupool.asarray((ramps * 240 + rng.integers(0, 16, ramps.shape)).astype("u1"))
        self.other = gpupool.asarray(rng.integers(0, 256, ramps.shape, "u1"))
        self.grey = self.colour[..., 1].copy()
        self.floats = self.colour.astype("f4")
        self.mask = cv.threshold(self.grey, 127, 255, cv.THRESH_BINARY)[1]
        self.maps = [gpupool.asarray(axis + 3 * np.sin(rows / 40)) for axis in (columns, rows)]


def bound(function: Callable[..., Any], *settings: Any, **keywords: Any) -> Callable[..., Any]:
    """Return a function of images alone, which passes the settings after them."""
    return lambda *images: function(*images, *settings, **keywords)


def colour_cases(images: Images) -> Iterator[Case]:
    pairs = [(f"BGR2{space}", f"{space}2BGR") for space in ("RGB", "GRAY", "BGRA", "Lab", "HSV", "YCrCb", "YUV")]
    for names in pairs + [(f"BGR2YUV_{name}", f"YUV2BGR_{name}") for name in ("NV12", "I420", "YUYV")]:
        image = images.colour
        for name in names:
            convert = bound(cv.cvtColor, getattr(cv, f"COLOR_{name}"))
            yield f"cvtColor {name}", convert, [image]
            image = convert(image)


def filter_cases(images: Images) -> Iterator[Case]:
    colour, mask = [images.colour], [images.mask]
    square, disc = cv.getStructuringElement(cv.MORPH_RECT, (3, 3)), cv.getStructuringElement(cv.MORPH_ELLIPSE, (5, 5))
    yield "GaussianBlur 5x5", bound(cv.GaussianBlur, (5, 5), 0), colour
    yield "GaussianBlur 31x31, float32 mask", bound(cv.GaussianBlur, (31, 31), 0), [images.mask.astype("f4")]
    yield "blur 5x5", bound(cv.blur, (5, 5)), colour
    for size in (3, 5):
        yield f"medianBlur {size}", bound(cv.medianBlur, size), colour
    yield "bilateralFilter 5", bound(cv.bilateralFilter, 5, 50, 50), colour
    yield "filter2D 3x3", bound(cv.filter2D, -1, np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], "f4")), colour
    yield "Sobel, grey", bound(cv.Sobel, cv.CV_16S, 1, 0), [images.grey]
    yield "Laplacian, grey", bound(cv.Laplacian, cv.CV_16S), [images.grey]
    yield "erode 3x3, mask", bound(cv.erode, square), mask
    yield "dilate 5x5 ellipse, mask", bound(cv.dilate, disc), mask
    yield "morphologyEx open 3x3, mask", bound(cv.morphologyEx, cv.MORPH_OPEN, square), mask


def geometry_cases(images: Images) -> Iterator[Case]:
    colour, size = [images.colour], (images.width, images.height)
    affine = cv.getRotationMatrix2D((images.width / 2, images.height / 2), 20, 1.1)
    for name in ("NEAREST", "LINEAR", "CUBIC", "AREA", "LANCZOS4"):
        for factor in (2 / 3, 1.5):
            resize = bound(cv.resize, None, fx=factor, fy=factor, interpolation=getattr(cv, f"INTER_{name}"))
            yield f"resize INTER_{name} by {factor:.2}", resize, colour
    yield "warpAffine", bound(cv.warpAffine, affine, size), colour
    yield "warpPerspective", bound(cv.warpPerspective, np.vstack([affine, [1e-5, 2e-5, 1]]), size), colour
    yield "remap", bound(cv.remap, cv.INTER_LINEAR), [*colour, *images.maps]
    for name in ("CONSTANT", "REFLECT_101"):
        border = getattr(cv, f"BORDER_{name}")
        yield f"copyMakeBorder BORDER_{name}", bound(cv.copyMakeBorder, 16, 16, 16, 16, border), colour
    yield "flip", bound(cv.flip, 1), colour


def arithmetic_cases(images: Images) -> Iterator[Case]:
    colour, grey, pair = [images.colour], [images.grey], [images.colour, images.other]
    for name in ("add", "subtract", "multiply", "absdiff", "bitwise_and", "bitwise_or", "bitwise_xor"):
        yield name, getattr(cv, name), pair
    yield "bitwise_not", cv.bitwise_not, colour
    yield "bitwise_and with a mask", lambda a, b, mask: cv.bitwise_and(a, b, mask=mask), [*pair, images.mask]
    yield "addWeighted", lambda a, b: cv.addWeighted(a, 0.7, b, 0.3, 0), pair
    yield "threshold, grey", lambda a: cv.threshold(a, 127, 255, cv.THRESH_BINARY)[1], grey
    yield "threshold THRESH_OTSU, grey", lambda a: cv.threshold(a, 0, 255, cv.THRESH_OTSU)[1], grey
    yield "inRange", bound(cv.inRange, (20, 40, 60), (200, 210, 220)), colour
    yield "convertScaleAbs", bound(cv.convertScaleAbs, alpha=1.2, beta=-9), colour
    yield "accumulateWeighted", bound(cv.accumulateWeighted, 0.05), [*colour, images.floats]
    yield "LUT", bound(cv.LUT, np.arange(256, dtype="u1")[::-1].copy()), colour
    yield "split", cv.split, colour
    yield "merge", lambda *planes: cv.merge(planes), cv.split(images.colour)
    yield "calcHist, grey", lambda a: cv.calcHist([a], [0], None, [256], [0, 256]), grey
    yield "calcHist 32x32", lambda a: cv.calcHist([a], [0, 1], None, [32, 32], [0, 256, 0, 256]), colour
    yield "equalizeHist", cv.equalizeHist, grey


def drawing_cases(images: Images) -> Iterator[Case]:
    canvas, green = [images.colour], (0, 255, 0)
    centre, radius = (images.width // 2, images.height // 2), images.height // 3
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    outline = (np.column_stack([np.cos(angles), np.sin(angles)]) * radius + centre).astype("i4")
    yield "fillConvexPoly", bound(cv.fillConvexPoly, outline, green), canvas
    yield "fillPoly", bound(cv.fillPoly, [outline], green), canvas
    yield "rectangle", bound(cv.rectangle, (radius, radius // 2), centre, green, 2), canvas
    yield "circle", bound(cv.circle, centre, radius, green, cv.FILLED), canvas
    yield "line", bound(cv.line, (0, 0), centre, green, 2), canvas


def blob_cases(images: Images) -> Iterator[Case]:
    settings: dict[str, Any] = {"scalefactor": 1 / 255, "mean": (124, 116, 104), "swapRB": True}
    side = images.width // 3
    yield "dnn.blobFromImage", bound(cv.dnn.blobFromImage, **settings), [images.colour]
    resized = bound(cv.dnn.blobFromImages, size=(side, side), **settings)
    yield f"dnn.blobFromImages, two to {side}x{side}", lambda *pair: resized(pair), [images.colour, images.other]


def burst(calls: Sequence[Callable[[], Any]], rounds: int) -> tuple[float, float]:
    """Return the microseconds per call, and how many of those this process took to submit it.

    The results are kept, since gpupool skips jobs that nobody reads.
    """
    gpupool.synchronize()
    start = time.perf_counter()
    results = [call() for _ in range(rounds) for call in calls]
    submitted = time.perf_counter()
    gpupool.synchronize()
    return (time.perf_counter() - start) / len(results) * 1e6, (submitted - start) / len(results) * 1e6


def copies(*arrays: ndarray) -> list[ndarray]:
    return [array.copy() for array in arrays]


def compare(function: Callable[..., Any], inputs: Sequence[ndarray], rounds: int, bursts: int) -> list[float]:
    """Return the microseconds of a call, of submitting it, and of copying its inputs and outputs."""
    calls, baselines = [], []
    for _ in range(INPUT_SETS):
        own = copies(*inputs)
        result = function(*own)
        outputs = copies(*result) if isinstance(result, tuple) else copies(result)
        calls.append(partial(function, *own))
        baselines.append(partial(copies, *own, *outputs))
    turns = [(*burst(calls, rounds), burst(baselines, rounds)[0]) for _ in range(WARM_UP_BURSTS + bursts)]
    return [statistics.median(times) for times in zip(*turns[WARM_UP_BURSTS:], strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench cv", description=__doc__)
    parser.add_argument("--programs", help=argparse.SUPPRESS)  # scripts/bench gives it to every benchmark
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080), metavar=("WIDTH", "HEIGHT"), help="even")
    parser.add_argument("--rounds", type=int, default=8, help=f"of {INPUT_SETS} calls, in each burst")
    parser.add_argument("--bursts", type=int, default=5, help="of which the median is taken")
    parser.add_argument("--only", default="", metavar="TEXT", help="time the cases whose labels contain this")
    options = parser.parse_args()

    images, missed = Images(*options.size), []
    families = colour_cases, filter_cases, geometry_cases, arithmetic_cases, drawing_cases, blob_cases
    cases = [case for family in families for case in family(images) if options.only in case[0]]
    for _ in range(WARM_UP_PASSES):
        for _, function, inputs in cases:
            compare(function, inputs, rounds=1, bursts=1)
        time.sleep(1)
    print(f"{'Microseconds per call':<44}{'Function':>12}{'Submitting':>12}{'Copies':>12}{'Ratio':>8}")
    for label, function, inputs in cases:
        call, submitting, baseline = compare(function, inputs, options.rounds, options.bursts)
        print(f"{label:<44}{call:>12,.1f}{submitting:>12,.1f}{baseline:>12,.1f}{call / baseline:>8.2f}", flush=True)
        missed += [label] * (call > MOST_COPIES * baseline)
    print(f"The target is a ratio of at most {MOST_COPIES}. Over it: {'; '.join(missed) or 'none'}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
