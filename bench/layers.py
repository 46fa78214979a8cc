"""Convolution beside PyTorch, in turns, with TF32 off and on; and the other layers of gpupool.nn."""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from bursts import burst, in_turns

import gpupool

LEAST_AT_BATCH_1 = 1.0  # of PyTorch's speed, at each shape
LEAST_FOR_RESNET = 0.9  # of PyTorch's speed, for the time of all the layers
RESNET_BATCH = 32
BURST_SECONDS = 0.01
WARM_UP_BURSTS = 3  # in which gpupool compiles its kernels and captures its graphs


class Layer(NamedTuple):
    channels: int
    filters: int
    side: int  # of the input
    size: int
    stride: int = 1

    def __str__(self) -> str:
        return f"{self.channels} of {self.side}x{self.side} to {self.filters}, {self.size}x{self.size}/{self.stride}"


AT_BATCH_1 = [Layer(64, 64, 56, 3), Layer(256, 256, 14, 3), Layer(32, 32, 112, 1)]


def resnet50_layers() -> Iterator[Layer]:
    """Yield every convolution of torchvision's ResNet-50."""
    yield Layer(3, 64, 224, 7, 2)
    channels, side = 64, 56
    for width, blocks, first_stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        yield Layer(channels, 4 * width, side, 1, first_stride)
        for stride in [first_stride] + [1] * (blocks - 1):
            yield Layer(channels, width, side, 1)
            yield Layer(width, width, side, 3, stride)
            channels, side = 4 * width, side // stride
            yield Layer(width, channels, side, 1)


def compare(name: str, arrays: list[np.ndarray], *settings: Any, tf32: bool | None = None) -> tuple[float, float]:
    """Return gpupool's microseconds and PyTorch's, having checked that they agree."""
    options = {} if tf32 is None else {"tf32": tf32}
    torch.backends.cudnn.allow_tf32 = bool(tf32)
    ours = partial(getattr(gpupool.nn, name), *map(gpupool.asarray, arrays), *settings, **options)
    theirs = partial(getattr(torch.nn.functional, name), *(torch.from_numpy(each).cuda() for each in arrays), *settings)
    want = theirs().cpu().numpy()
    np.testing.assert_allclose(ours().get(), want, atol=(1e-2 if tf32 else 1e-4) * np.abs(want).max())
    our_burst = partial(burst, ours, gpupool.synchronize)
    their_burst = partial(burst, theirs, torch.cuda.synchronize)
    count = int(np.clip(BURST_SECONDS * 1e6 / their_burst(5), 5, 200))
    first, second = in_turns([partial(our_burst, count), partial(their_burst, count)], WARM_UP_BURSTS, 5)
    return first, second


def show(label: str, ours: float, theirs: float) -> float:
    print(f"{label:<52}{ours:>12,.1f}{theirs:>12,.1f}{theirs / ours:>8.2f}", flush=True)
    return theirs / ours


def normal(*shapes: tuple[int, ...]) -> list[np.ndarray]:
    return [np.random.default_rng(seed).standard_normal(shape, "f4") for seed, shape in enumerate(shapes)]


def convolve(layer: Layer, batch: int, has_bias: bool, tf32: bool) -> tuple[float, float]:
    channels, filters, side, size, stride = layer
    arrays = normal((batch, channels, side, side), (filters, channels, size, size), *[(filters,)] * has_bias)
    return compare("conv2d", arrays, *[None] * (not has_bias), stride, size // 2, tf32=tf32)


def compare_convolutions(tf32: bool) -> bool:
    print(f"TF32 {'on' if tf32 else 'off'}")
    worst = min(show(f"  {layer}, batch 1, bias", *convolve(layer, 1, True, tf32)) for layer in AT_BATCH_1)
    layers = list(resnet50_layers())
    times = {layer: convolve(layer, RESNET_BATCH, False, tf32) for layer in dict.fromkeys(layers)}
    for layer, pair in times.items():
        show(f"  {layer}, batch {RESNET_BATCH}", *pair)
    whole = show(f"  All {len(layers)} of ResNet-50's", *np.sum([times[layer] for layer in layers], 0))
    return worst >= LEAST_AT_BATCH_1 and whole >= LEAST_FOR_RESNET


def compare_other_layers() -> None:
    images, tokens = (RESNET_BATCH, 64, 112, 112), (RESNET_BATCH, 197, 768)
    statistics_of_channels = [np.abs(each) for each in normal((64,), (64,))]
    show("max_pool2d 3x3/2", *compare("max_pool2d", normal(images), 3, 2, 1))
    show("adaptive_avg_pool2d", *compare("adaptive_avg_pool2d", normal((RESNET_BATCH, 2048, 7, 7)), 1))
    show("batch_norm", *compare("batch_norm", normal(images) + statistics_of_channels))
    show("batch_norm in training", *compare("batch_norm", normal(images), None, None, None, None, True))
    show("group_norm", *compare("group_norm", normal(images), 32))
    show("layer_norm", *compare("layer_norm", normal(tokens), [768]))
    show("softmax", *compare("softmax", normal((RESNET_BATCH, 12, 197, 197)), -1))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench layers", description=__doc__)
    parser.add_argument("--programs", help=argparse.SUPPRESS)  # scripts/bench gives it to every benchmark
    parser.parse_args()
    print(f"{'Microseconds per call':<52}{'gpupool':>12}{'PyTorch':>12}{'Speed':>8}")
    met = [compare_convolutions(tf32) for tf32 in (False, True)]
    compare_other_layers()
    print(f"The targets are {LEAST_AT_BATCH_1} at batch 1, and {LEAST_FOR_RESNET} for all of ResNet-50's layers")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
