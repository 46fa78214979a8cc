"""1x1 convolutions of growing images in a fresh process: `convolution.py numpy|torch|gpupool|compare`.

Prints lines of "name value". With numpy, the baseline, it only holds the inputs and outputs.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

SIDES = range(100, 3001, 100)
WEIGHTS = np.random.default_rng(0).standard_normal((3, 3, 1, 1), "f4")


def convolver(name: str) -> Callable[[np.ndarray], np.ndarray]:
    if name == "numpy":
        return np.ones_like
    module: Any = __import__(name)
    if name == "gpupool":
        return lambda image: np.asarray(module.nn.conv2d(image, WEIGHTS).get())
    module.backends.cudnn.allow_tf32 = False
    weights = module.from_numpy(WEIGHTS).cuda()
    return lambda image: np.asarray(module.nn.functional.conv2d(module.from_numpy(image).cuda(), weights).cpu())


def image_of(side: int) -> np.ndarray:
    return np.random.default_rng(side).random((1, 3, side, side), "f4")


def main(name: str) -> None:
    if name == "compare":
        ours, theirs = convolver("gpupool"), convolver("torch")
        print("difference", max(np.abs(ours(image) - theirs(image)).max() for image in map(image_of, SIDES)))
        return
    convolve = convolver(name)
    for side in SIDES:
        image = image_of(side)
        convolve(image).max()  # pages count as resident once they are touched
        del image
    with open("/proc/self/status") as status:
        print("peak_mib", int(dict(line.split(":", 1) for line in status)["VmHWM"].split()[0]) / 1024)


if __name__ == "__main__":
    main(sys.argv[1])
