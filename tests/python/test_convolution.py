import itertools

import numpy as np
import pytest

import gpupool as gp
from arrays import assert_near, random, scatter, wide


def reference(images, weights, stride, padding, dilation, groups):
    padded = np.pad(wide(images), [(0, 0), (0, 0), *padding])
    reach = [(length - 1) * gap + 1 for length, gap in zip(weights.shape[2:], dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, reach, (2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    pairs = zip(np.split(windows, groups, 1), np.split(wide(weights), groups), strict=True)
    return np.concatenate([np.einsum("nchwij,fcij->nfhw", *pair) for pair in pairs], 1)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_agrees_with_the_definition(dtype, rng):
    for _ in range(20):
        groups, channels, filters, batch = rng.integers(1, 4, 4).tolist()
        size, stride, dilation = (rng.integers(1, 4, 2).tolist() for _ in range(3))
        padding = rng.integers(0, 4, 2).tolist()
        images = random(rng, (batch, channels * groups, *rng.integers(7, 20, 2)), dtype)
        weights, bias = random(rng, (filters * groups, channels, *size), dtype), random(rng, filters * groups, dtype)
        got = gp.nn.conv2d(scatter(rng, images), scatter(rng, weights), bias, stride, padding, dilation, groups)
        want = reference(images, weights, stride, [(each, each) for each in padding], dilation, groups)
        assert_near(got, want + wide(bias)[:, None, None], dtype, 4)


@pytest.mark.parametrize("dtypes", list(itertools.permutations(["int8", "uint8", "float16"])))
def test_the_three_dtypes_promote_together(dtypes):
    image, weights, bias = (gp.full((1,) * rank, 2, dtype) for rank, dtype in zip((4, 4, 1), dtypes, strict=True))
    got = gp.nn.conv2d(image, weights, bias)
    assert (got.dtype, got.item()) == (np.result_type(*dtypes), 6)


def test_float32_keeps_its_precision_in_a_large_layer(rng):
    images, weights = random(rng, (2, 64, 32, 32), "f4"), random(rng, (64, 64, 3, 3), "f4")
    assert_near(
        gp.nn.conv2d(images, weights, padding=1), reference(images, weights, (1, 1), [(1, 1)] * 2, (1, 1), 1), "f4"
    )


def test_named_padding_one_image_and_none(rng):
    image, weights = random(rng, (2, 6, 7), "u1"), random(rng, (3, 2, 4, 3), "f4")
    for name, padding in [("same", [(1, 2), (1, 1)]), ("valid", [(0, 0)] * 2)]:
        assert_near(
            gp.nn.conv2d(image, weights, padding=name),
            reference(image[None], weights, (1, 1), padding, (1, 1), 1)[0],
            "f4",
        )
    assert gp.nn.conv2d(gp.empty((0, 2, 6, 7)), weights).shape == (0, 3, 3, 5)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"input": np.ones((1, 3, 5, 5))}, ValueError, "need 2 input channels, but there are 3"),
        ({"input": np.ones((5, 5))}, ValueError, "need four dimensions"),
        ({"input": np.ones((1, 2, 2, 5))}, ValueError, "height of 3 is more than the padded input's 2"),
        ({"input": np.ones((1, 2, 5, 5), "c8")}, TypeError, "not complex128"),
        ({"bias": np.ones(3)}, ValueError, r"4 filters but the bias has shape \(3,\)"),
        ({"stride": 0}, ValueError, "stride is 0"),
        ({"padding": 2**40}, ValueError, "padding is 1099511627776"),
        ({"padding": "same", "stride": 2}, ValueError, "with a stride of 1"),
        ({"dilation": (1, 1, 1)}, ValueError, "dilation is one integer or two"),
        ({"groups": 3}, ValueError, "4 filters do not divide into 3 groups"),
    ],
)
def test_mistakes(changes, error, message):
    with pytest.raises(error, match=message):
        gp.nn.conv2d(**{"input": np.ones((1, 2, 5, 5)), "weight": np.ones((4, 2, 3, 3)), **changes})
