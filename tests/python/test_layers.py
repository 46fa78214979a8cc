"""gpupool.nn on random shapes, settings and views, against float64: the definitions, and PyTorch where there is one."""

import itertools

import numpy as np
import pytest

import gpupool as gp
import layers
from arrays import assert_near, assert_same, random, scatter, wide

FLOATS = ["float16", "float32", "float64"]
each_dtype = pytest.mark.parametrize("dtype", FLOATS)
each_dimension = pytest.mark.parametrize("axes", [1, 2, 3])


@pytest.fixture(params=["definitions", "pytorch"])
def reference(request):
    """Give a function that calls a layer by its name in gpupool.nn, on NumPy arrays of float64."""

    def by_definition(name, *arguments):
        for axes in "123":
            name = name.replace(f"{axes}d", "")
        return getattr(layers, name)(*arguments)

    def by_pytorch(name, *arguments):
        function = getattr(torch.nn.grad if name.endswith(("input", "weight")) else torch.nn.functional, name)
        tensors = [torch.from_numpy(each) if isinstance(each, np.ndarray) else each for each in arguments]
        if "max_pool" in name:
            return tuple(each.numpy() for each in function(*tensors, return_indices=True))
        return function(*tensors).numpy()

    if request.param == "definitions":
        return by_definition
    torch = pytest.importorskip("torch", reason="needs PyTorch")
    return by_pytorch


def on_device(rng, value):
    """Give an array as a view with gaps, or as a contiguous view at an odd offset."""
    if not isinstance(value, np.ndarray):
        return value
    if rng.random() < 0.5:
        return scatter(rng, value)
    return gp.asarray(np.append(value.dtype.type(0), value))[1:].reshape(value.shape)


def widened(value):
    return wide(value) if isinstance(value, np.ndarray) else value


@pytest.fixture
def check(rng, reference):
    def compare(name, dtype, *arguments):
        epsilons = {"float16": 4, "float32": 16, "float64": 128}[dtype]  # the reference's own sums are float64 too
        got = getattr(gp.nn, name)(*(on_device(rng, each) for each in arguments))
        assert_near(got, reference(name, *map(widened, arguments)), dtype, epsilons)

    return compare


def integers(rng, least, most, count):
    return rng.integers(least, np.add(most, 1), count).tolist()


@each_dtype
@each_dimension
def test_convolution_and_its_gradients(check, rng, axes, dtype):
    for _ in range(4):
        groups, channels, filters, batch = integers(rng, 1, 3, 4)
        size, stride, dilation = (integers(rng, 1, 3, axes) for _ in range(3))
        settings = stride, integers(rng, 0, 2, axes), dilation, groups
        images = random(rng, (batch, channels * groups, *integers(rng, 7, 12, axes)), dtype)
        weights, bias = random(rng, (filters * groups, channels, *size), dtype), random(rng, filters * groups, dtype)
        gradient = random(rng, layers.conv(images, weights, None, *settings).shape, dtype)
        check(f"conv{axes}d", dtype, images, weights, bias, *settings)
        check(f"conv{axes}d_input", dtype, images.shape, weights, gradient, *settings)
        check(f"conv{axes}d_weight", dtype, images, weights.shape, gradient, *settings)


@each_dtype
@each_dimension
def test_transposed_convolution(check, rng, axes, dtype):
    for _ in range(4):
        groups, channels, filters, batch = integers(rng, 1, 3, 4)
        size, stride, dilation = (integers(rng, 1, 3, axes) for _ in range(3))
        padding, extra = integers(rng, 0, 1, axes), integers(rng, 0, np.maximum(stride, dilation) - 1, axes)
        images = random(rng, (batch, channels * groups, *integers(rng, 3, 7, axes)), dtype)
        weights, bias = random(rng, (channels * groups, filters, *size), dtype), random(rng, filters * groups, dtype)
        check(f"conv_transpose{axes}d", dtype, images, weights, bias, stride, padding, extra, groups, dilation)


def test_float32_keeps_its_precision_unless_tf32_is_allowed(rng):
    images, weights = random(rng, (2, 64, 32, 32), "f4"), random(rng, (64, 64, 3, 3), "f4")
    a, b = random(rng, (256, 512), "f4"), random(rng, (512, 256), "f4")
    for function, arguments, want in [
        (gp.nn.conv2d, (images, weights), layers.conv(wide(images), wide(weights))),
        (gp.matmul, (a, b), wide(a) @ wide(b)),
    ]:
        assert_near(function(*arguments, tf32=True), want, "f4", 2**13)
        assert_near(function(*arguments), want, "f4")


def test_a_nan_reaches_only_the_outputs_that_depend_on_it(rng):
    images, weights = random(rng, (2, 64, 16, 16), "f4"), random(rng, (64, 64, 3, 3), "f4")
    images[1, 5, 8, 8] = np.nan
    want = np.isnan(layers.conv(images, weights, padding=1))
    assert_same(gp.isnan(gp.nn.conv2d(images, weights, padding=1)), want)


@pytest.mark.parametrize("dtypes", list(itertools.permutations(["int8", "uint8", "float16"])))
def test_a_convolutions_three_dtypes_promote_together(dtypes):
    image, weights, bias = (gp.full((1,) * rank, 2, dtype) for rank, dtype in zip((4, 4, 1), dtypes, strict=True))
    got = gp.nn.conv2d(image, weights, bias)
    assert (got.dtype, got.item()) == (np.result_type(*dtypes), 6)


def test_named_padding_and_a_single_image(rng):
    image, weights = random(rng, (2, 6, 7), "u1"), random(rng, (3, 2, 4, 3), "f4")
    for name, padding in [("same", [(1, 2), (1, 1)]), ("valid", [(0, 0)] * 2)]:
        want = layers.conv(np.pad(wide(image), [(0, 0), *padding])[None], wide(weights))[0]
        assert_near(gp.nn.conv2d(image, weights, padding=name), want, "f4")


def test_an_empty_batch():
    none, weights = gp.empty((0, 2, 6, 7)), gp.ones((3, 2, 4, 3))
    assert gp.nn.conv2d(none, weights).shape == (0, 3, 3, 5)
    assert_same(gp.nn.conv2d_weight(none, weights.shape, gp.empty((0, 3, 3, 5))), np.zeros(weights.shape))
    assert gp.nn.max_pool2d(none, 2).shape == (0, 2, 3, 3)
    assert gp.nn.softmax(none, 0).shape == gp.nn.group_norm(none, 2).shape == none.shape
    mean, variance = gp.zeros(2), gp.ones(2)
    assert gp.nn.batch_norm(none, mean, variance, training=True).shape == none.shape
    assert (mean.tolist(), variance.tolist()) == ([0, 0], [1, 1])


def with_ties_and_nans(rng, shape, dtype):
    images = rng.integers(-9, 9, shape).astype(dtype)
    images[rng.random(shape) < 0.1] = -np.inf
    images[0][rng.random(shape[1:]) < 0.03] = np.nan
    return images


# The larger windows are shared between threads on a GPU.
def pooling_cases(rng, axes):
    for longest in (3, 3, [200, 12, 6][axes - 1]):
        size = integers(rng, max(longest - 2, 1), longest, axes)
        shape = *integers(rng, 1, 3, 2), *integers(rng, 2 * longest, 2 * longest + 5, axes)
        padding = integers(rng, 0, np.floor_divide(size, 2), axes)
        yield shape, size, integers(rng, max(longest // 2, 1), longest, axes), padding


@each_dtype
@each_dimension
def test_max_pooling(reference, rng, axes, dtype):
    for shape, *settings in pooling_cases(rng, axes):
        images = with_ties_and_nans(rng, shape, dtype)
        for name, arguments in [
            (f"max_pool{axes}d", (*settings, integers(rng, 1, 2, axes), bool(rng.integers(2)))),
            (f"adaptive_max_pool{axes}d", (integers(rng, 1, 8, axes),)),
        ]:
            values, indices = getattr(gp.nn, name)(on_device(rng, images), *arguments, return_indices=True)
            want_values, want_indices = reference(name, wide(images), *arguments)
            assert_same(values, want_values.astype(dtype))
            assert_same(indices, want_indices)


@each_dtype
@each_dimension
def test_average_pooling(check, rng, axes, dtype):
    for shape, *settings in pooling_cases(rng, axes):
        images = random(rng, shape, dtype) + np.ones(1, dtype)
        divisor = 7 if axes > 1 and rng.random() < 0.3 else None
        flags = rng.integers(2, size=2).astype(bool).tolist()
        if axes > 1:
            flags.append(divisor)
        check(f"avg_pool{axes}d", dtype, images, *settings, *flags)
        check(f"adaptive_avg_pool{axes}d", dtype, images, integers(rng, 1, 8, axes))


def test_poolings_defaults_and_a_single_image():
    image = gp.arange(24.0).reshape(1, 4, 6)
    assert gp.nn.max_pool2d(image, 2).tolist() == [[[7, 9, 11], [19, 21, 23]]]
    assert gp.nn.avg_pool2d(image, (4, 3)).tolist() == [[[10, 13]]]
    assert gp.nn.adaptive_avg_pool2d(image, (None, 1)).tolist() == [[[2.5], [8.5], [14.5], [20.5]]]


# The last two have sets so large that they are cut into parts.
NORM_SHAPES = [(5, 4), (3, 6, 1), (2, 4, 5, 7), (2, 2, 3, 4, 50), (70, 4, 131), (2, 2, 20_011)]


def maybe(rng, shape, dtype):
    return random(rng, shape, dtype) if rng.random() < 0.7 else None


@each_dtype
@pytest.mark.parametrize("shape", NORM_SHAPES, ids=str)
def test_layer_and_group_norm(check, rng, shape, dtype):
    values = random(rng, shape, dtype) + np.ones(1, dtype)
    for last in (shape[1:], shape[-2:]):
        check("layer_norm", dtype, values, last, maybe(rng, last, dtype), maybe(rng, last, dtype), 1e-3)
    check("group_norm", dtype, values, 2, random(rng, shape[1], dtype), maybe(rng, shape[1], dtype), 0.1)


@each_dtype
@pytest.mark.parametrize("shape", NORM_SHAPES, ids=str)
def test_batch_norm(check, reference, rng, shape, dtype):
    values, channels = random(rng, shape, dtype) + np.ones(1, dtype), shape[1]
    wider = np.promote_types(dtype, "f4")
    running = random(rng, channels, wider), rng.uniform(0.5, 2, channels).astype(dtype)
    affine = maybe(rng, channels, wider), maybe(rng, channels, dtype)
    check("batch_norm", dtype, values, *running, *affine)
    check("batch_norm", dtype, values, None, None, *affine, True)

    ours, theirs = [on_device(rng, each) for each in running], [wide(each) for each in running]
    gp.nn.batch_norm(values, *ours, training=True, momentum=0.3)
    reference("batch_norm", wide(values), *theirs, None, None, True, 0.3)
    for got, want in zip(ours, theirs, strict=True):
        assert_near(got, want, got.dtype, 32)


def test_a_large_mean_does_not_swallow_the_variance(rng):
    values = random(rng, (2, 30_000), "f4") + np.float32(3000)
    np.testing.assert_allclose(
        gp.nn.layer_norm(values, [30_000]).get(), layers.layer_norm(wide(values), [1]), atol=2e-3
    )


def test_a_nan_reaches_only_the_elements_that_are_normalised_with_it():
    values = np.arange(24.0).reshape(2, 4, 3)
    values[1, 2, 0] = np.nan
    assert_same(gp.isnan(gp.nn.group_norm(values, 2)), np.isnan(layers.group_norm(values, 2)))
    want = np.isnan(layers.batch_norm(values, None, None, training=True))
    assert_same(gp.isnan(gp.nn.batch_norm(values, None, None, training=True)), want)


@each_dtype
@pytest.mark.parametrize("shape", [(1,), (3, 7), (2, 100, 3), (5, 40, 70), (2, 5003)], ids=str)
def test_softmax(check, rng, shape, dtype):
    for axis in range(-1, len(shape) - 1):
        values = random(rng, shape, dtype) + np.full(1, 1000 * (dtype != "float16"), dtype)
        check("softmax", dtype, values, axis)
        check("log_softmax", dtype, values, axis)


@each_dtype
@pytest.mark.parametrize("is_causal", [False, True])
# On a GPU, the last shape in float16 takes cuDNN's fused kernel.
@pytest.mark.parametrize(("batch", "queries", "keys", "features"), [(1, 1, 1, 1), (2, 5, 9, 3), (4, 600, 600, 16)])
def test_attention(rng, dtype, is_causal, batch, queries, keys, features):
    q, k, v = (rng.standard_normal((batch, 3, length, features)).astype(dtype) for length in (queries, keys, keys))
    scores = wide(q) @ wide(k).swapaxes(2, 3) / features**0.5
    if is_causal:
        scores = np.where(np.tri(queries, keys, dtype=bool), scores, -np.inf)
    got = gp.nn.scaled_dot_product_attention(*(on_device(rng, each) for each in (q, k, v)), is_causal=is_causal)
    assert_near(got, layers.softmax(scores, -1) @ wide(v), dtype, {"float16": 4, "float32": 16, "float64": 128}[dtype])


def test_softmax_of_infinities_and_nans():
    inf, nan = np.inf, np.nan
    values = np.array([[0, -inf, 0], [-inf, -inf, -inf], [1, inf, 2], [1, 2, nan], [nan, 1, 2], [0, -200, -inf]], "f4")
    undefined = [[nan] * 3] * 4
    assert_same(gp.nn.softmax(values, 1), np.array([[0.5, 0, 0.5], *undefined, [1, 0, 0]], "f4"))
    assert gp.nn.log_softmax(values, 1)[-1].tolist() == [0, -200, -inf]
    assert gp.nn.softmax([0, 0], 0, dtype="f4").tolist() == [0.5, 0.5]
    assert gp.nn.softmax(3.0, 0).item() == 1


IMAGES, WEIGHTS, PAIR = np.ones((1, 2, 5, 5)), np.ones((4, 2, 3, 3)), np.ones(2)


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("conv2d", (np.ones((1, 3, 5, 5)), WEIGHTS), ValueError, "need 2 input channels, but there are 3"),
        ("conv2d", (np.ones((5, 5)), WEIGHTS), ValueError, "need an image of 3 or 4 dimensions"),
        ("conv1d", (IMAGES, WEIGHTS), ValueError, "weights must have 3 dimensions"),
        ("conv2d", (np.ones((1, 2, 2, 5)), WEIGHTS), ValueError, "height of 3 is more than the padded input's 2"),
        ("conv2d", (IMAGES.astype("c8"), WEIGHTS), TypeError, "not complex128"),
        ("conv2d", (IMAGES, WEIGHTS, np.ones(3)), ValueError, r"4 filters but the bias has shape \(3,\)"),
        ("conv2d", (IMAGES, WEIGHTS, None, 0), ValueError, "stride is 0"),
        ("conv2d", (IMAGES, WEIGHTS, None, 1.5), TypeError, "float"),
        ("conv2d", (IMAGES, WEIGHTS, None, 1, 2**40), ValueError, "padding is 1099511627776"),
        ("conv2d", (IMAGES, WEIGHTS, None, 2, "same"), ValueError, "with a stride of 1"),
        ("conv2d", (IMAGES, WEIGHTS, None, 1, 0, (1,) * 4), ValueError, "dilation needs one value or 2, not 4"),
        ("conv2d", (IMAGES, WEIGHTS, None, 1, 0, 1, 3), ValueError, "4 filters do not divide into 3 groups"),
        ("conv_transpose2d", (IMAGES, WEIGHTS), ValueError, "need 4 input channels, but there are 2"),
        ("conv_transpose2d", (IMAGES, WEIGHTS[:2], None, 2, 0, 2), ValueError, "output padding of 2 must be below"),
        ("conv_transpose2d", (IMAGES, WEIGHTS[:2], None, 1, 4), ValueError, "length of the result is -1"),
        ("conv2d_input", (IMAGES.shape, WEIGHTS, IMAGES), ValueError, r"output has shape \(1, 4, 3, 3\) but its"),
        ("conv2d_input", ((9, 2, 5, 5), WEIGHTS, np.ones((1, 4, 3, 3))), ValueError, r"not \(9, 2, 5, 5\)"),
        ("conv2d_weight", (IMAGES, WEIGHTS.shape, PAIR), ValueError, "gradients must have three to five"),
        ("max_pool2d", (IMAGES, 6), ValueError, "a window of 6 does not fit an axis of 5"),
        ("max_pool2d", (IMAGES, 3, 1, 2), ValueError, "more than half of the window"),
        ("max_pool1d", (IMAGES, 2), ValueError, "needs 2 or 3 dimensions"),
        ("max_pool2d", (IMAGES, ()), ValueError, "size needs one value or 2, not 0"),
        ("avg_pool2d", (IMAGES.astype("i4"), 2), TypeError, "not int32"),
        ("avg_pool2d", (IMAGES, 2, 2, 0, False, True, 0), ValueError, "must not be 0"),
        ("adaptive_avg_pool2d", (IMAGES, -1), ValueError, "length of the result is -1"),
        ("layer_norm", (IMAGES, [4]), ValueError, r"does not end in \(4,\)"),
        ("layer_norm", (IMAGES, [5], PAIR), ValueError, r"weights must have shape \(5,\), not \(2,\)"),
        ("group_norm", (IMAGES, 3), ValueError, "2 channels do not divide into 3 groups"),
        ("batch_norm", (IMAGES, PAIR, None), ValueError, "both needed"),
        ("batch_norm", (IMAGES, PAIR, PAIR, None, None, True), TypeError, "must be gpupool arrays"),
        ("batch_norm", (PAIR[None], None, None, None, None, True), ValueError, "more than one value per channel"),
        ("softmax", (IMAGES, 4), np.exceptions.AxisError, "axis 4"),
        ("softmax", ([1, 2], 0), TypeError, "not int64"),
    ],
)
def test_mistakes(name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(gp.nn, name)(*arguments)
