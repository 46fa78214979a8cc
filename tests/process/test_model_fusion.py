"""Fused layers, beside the same model in ONNX Runtime's CPU provider."""

import itertools

import numpy as np
import pytest
from onnx import helper

import gpupool as gp
import gpupool.onnxruntime as ort
import onnx_models as models
from onnx_models import FLOAT, node, value
from support import BACKEND

CUDA = [("CUDAExecutionProvider", {"use_tf32": "0"})]
WITH_TF32 = ["CUDAExecutionProvider"]
ACTIVATIONS = ("", "Relu", "LeakyRelu", "Clip", "Sigmoid", "HardSigmoid", "HardSwish", "gated Sigmoid", "Erf", "Tanh")


class Network:
    """Builds a model, and the inputs for it. Each method returns the name of a new value."""

    def __init__(self, rng):
        self.rng, self.nodes, self.inputs, self.constants, self.feed = rng, [], [], {}, {}

    def random(self, *shape):
        return self.rng.standard_normal(shape).astype("f4")

    def input(self, *shape, declared=None):
        name = f"x{len(self.inputs)}"
        self.inputs.append(value(name, FLOAT, declared or shape))
        self.feed[name] = self.random(*shape)
        return name

    def constant(self, array):
        self.constants[name := f"c{len(self.constants)}"] = array
        return name

    def add(self, op_type, *inputs, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(node(op_type, names, [name := f"v{len(self.nodes)}"], **attributes))
        return name

    def convolve(self, x, before, after, window=(1, 1), group=1, bias=True, **attributes):
        weights = self.random(after, before // group, *window) / np.float32(before // group * np.prod(window)) ** 0.5
        return self.add("Conv", x, weights, *[self.random(after)][:bias], group=group, **attributes)

    def activate(self, x, name):
        if name == "Clip":
            return self.add(name, x, np.float32(-0.5), np.float32(0.75))
        if name == "Erf":  # GELU, as it is exported
            product = self.add("Add", self.add("Erf", self.add("Div", x, np.float32(2**0.5))), np.float32(1))
            for factor in (x, np.float32(0.5))[:: self.rng.choice([1, -1])]:
                product = self.add("Mul", factor, product)
            return product
        if name.startswith("gated"):
            return self.add("Mul", x, self.add(name.split()[1], x))
        return self.add(name, x, **({"alpha": 0.3} if name in ("LeakyRelu", "HardSigmoid") else {})) if name else x

    def model(self, *outputs):
        return models.model(self.nodes, self.inputs, [value(each, FLOAT, None) for each in outputs], **self.constants)


@pytest.fixture
def check(site, start_capturing):
    """Compares a model's ports and results with the runtime's. Returns the number of its fused layers."""
    start_capturing()
    sessions = []

    def compare(model, *feeds, options=None, providers=CUDA):
        tolerance = 1e-2 if providers == WITH_TF32 and BACKEND == "cuda" else 1e-4
        before, source = site.device()["model_fused_layers"], model.SerializeToString()
        ours, theirs = (ort.InferenceSession(source, options, each) for each in (providers, ["CPUExecutionProvider"]))
        sessions.append(ours)
        for got, want in zip(ours.get_outputs(), theirs.get_outputs(), strict=True):
            assert (got.name, got.type, got.shape) == (want.name, want.type, want.shape)
        for feed in feeds:
            for got, want in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
                np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance, strict=True)
        return site.device()["model_fused_layers"] - before

    return compare


def test_a_separable_block_and_its_head_are_one_layer_each_also_when_replayed(check, rng):
    net = Network(rng)
    x = net.input(2, 3, 37, 45)
    stem = net.add("Relu", net.convolve(x, 3, 6, (3, 3), strides=[2, 2], pads=[1, 1, 1, 1]))
    wide = net.activate(net.convolve(stem, 6, 70), "Clip")
    block = net.add("Relu", net.convolve(wide, 70, 70, (3, 3), 70, pads=[1, 1, 1, 1]))
    joined = net.add("Add", stem, net.convolve(block, 70, 6))
    head = net.convolve(net.convolve(joined, 6, 5), 5, 5, (3, 3), 5, pads=[1, 1, 1, 1])
    rows = net.add("Reshape", net.add("Transpose", head, perm=[0, 2, 3, 1]), [2, -1, 5])
    feeds = [{x: net.random(2, 3, 37, 45)} for _ in range(6)]
    assert check(net.model(net.add("Sigmoid", rows), joined), *feeds) == 4


def test_convolutions_with_enough_blocks_take_larger_ones(check, rng):
    net = Network(rng)
    dense = net.add("Relu", net.convolve(net.input(2, 2, 40, 33), 2, 67, (1, 2)))
    pair = net.convolve(net.convolve(net.input(2, 9, 44, 31), 9, 50), 50, 50, (3, 3), 50)
    assert check(net.model(dense, pair), net.feed) == 2


def test_a_matmul_gives_the_same_bits_alone_and_beside_another_client(site, start_capturing, rng):
    def neighbour():
        a = gp.ones(10)
        print(a.get().size, flush=True)
        while True:
            (a + a).get()

    def results(name):
        model.graph.name = name  # so that the daemon loads and captures it afresh
        session = ort.InferenceSession(model.SerializeToString(), providers=WITH_TF32)
        return {session.run(None, net.feed)[0].tobytes() for _ in range(4)}

    start_capturing()
    net = Network(rng)
    model = net.model(net.add("Add", net.add("MatMul", net.input(40, 208), net.random(208, 72)), net.random(72)))
    alone = results("alone")
    assert site.device()["model_fused_layers"] == 1
    assert site.spawn(neighbour).stdout.readline()
    assert len(alone | results("in company")) == 1


def test_random_convolutions(check, rng):
    def some(low, high, count):
        return rng.integers(low, high + 1, count).tolist()

    net, outputs = Network(rng), []
    for kind, activation in itertools.product(("dense", "depthwise", "pair", "grouped", "dilated"), ACTIVATIONS):
        channels, window = 2 * some(1, 11, 1)[0], [3, 3] if rng.random() < 0.6 else some(1, 6, 2)
        x = net.input(some(1, 2, 1)[0], channels, *some(11, 35, 2))
        if kind == "pair":
            x = net.activate(net.convolve(x, channels, channels, bias=rng.random() < 0.5), str(rng.choice(ACTIVATIONS)))
        groups = {"depthwise": channels, "pair": channels, "grouped": 2}.get(kind, 1)
        geometry = {
            "strides": rng.choice([1, 1, 2, 2, 3], 2).tolist(),
            "pads": some(0, 3, 4),
            "dilations": [2 if kind == "dilated" else 1] * 2,
        }
        result, other = (
            net.convolve(x, channels, channels, window, groups, bias, **geometry) for bias in (True, False)
        )
        if rng.random() < 0.4:
            result = net.add("Add", other, result)
        else:
            outputs.append(other)
        result = net.activate(result, activation)
        outputs.append(net.add("Transpose", result, perm=[0, 2, 3, 1]) if rng.random() < 0.3 else result)
    assert check(net.model(*outputs), net.feed) >= 40


def test_free_dimensions_take_any_size_and_a_wrong_one_is_refused(check, rng):
    net = Network(rng)
    x, addend = (
        net.input(1, 40, 9, 9, declared=["n", "c", "h", "w"]),
        net.input(1, 40, 1, 1, declared=["n", 40, "h", "w"]),
    )
    pair = net.convolve(net.convolve(x, 40, 40), 40, 40, (3, 3), 40)
    model = net.model(net.add("Relu", pair), net.add("Add", net.convolve(x, 40, 40), addend))
    feeds = [net.feed | {x: net.random(*shape)} for shape in ((1, 40, 3, 3), (3, 40, 17, 30), (1, 40, 31, 4))]
    assert check(model, *feeds) == 2
    session = ort.InferenceSession(model.SerializeToString(), providers=CUDA)
    for shape, why in (((1, 40, 2, 9), "smaller than a convolution's window"), ((1, 39, 9, 9), "input's 39 channels")):
        with pytest.raises(Exception, match=why):
            session.run(None, net.feed | {x: net.random(*shape)})
    assert session.run(None, {x: net.random(0, 40, 5, 5), addend: net.random(0, 40, 1, 1)})[0].shape == (0, 40, 3, 3)


def test_shapes_that_a_model_still_declares_after_its_input_was_freed_are_ignored(check, rng):
    net = Network(rng)
    x = net.input(1, 4, 8, 8, declared=[1, 4, "h", "w"])
    convolved = net.convolve(x, 4, 4, (3, 3), 4)
    rows = net.add("Reshape", convolved, [1, 4, -1])
    model = net.model(net.add("Relu", rows))
    model.graph.value_info.append(value(convolved, FLOAT, [1, 4, 6, 6]))
    source = model.SerializeToString()
    feed = {x: net.random(1, 4, 10, 12)}
    [got] = ort.InferenceSession(source, providers=CUDA).run(None, feed)
    [want] = ort.InferenceSession(
        net.model(net.nodes[-1].output[0]).SerializeToString(), providers=["CPUExecutionProvider"]
    ).run(None, feed)
    np.testing.assert_allclose(got, want, atol=1e-5, strict=True)


def test_an_input_that_is_declared_a_scalar_can_still_broadcast_a_layers_input(check, rng):
    net = Network(rng)
    scalar = net.input()
    result = net.add(
        "Add", net.convolve(net.add("Mul", net.input(1, 4, 9, 9), scalar), 4, 4, (3, 3), 4), net.input(1, 4, 7, 7)
    )
    assert check(net.model(result), net.feed | {scalar: net.random(3, 1, 1, 1)}) == 0


def test_a_value_that_is_an_output_or_has_another_reader_is_still_computed(check, rng):
    net = Network(rng)
    first = net.convolve(net.input(1, 4, 9, 9), 4, 4)
    second = net.convolve(first, 4, 4, (3, 3), 4)
    gate = net.add("Sigmoid", second)
    assert check(net.model(first, net.add("Mul", second, gate), net.add("Neg", gate)), net.feed) == 2


def test_a_run_can_still_replace_a_weight_or_a_bound(check, rng):
    net = Network(rng)
    clipped = net.activate(net.convolve(net.input(1, 4, 9, 9), 4, 4, (3, 3), 4), "Clip")
    net.inputs += [value(name, FLOAT, array.shape) for name, array in net.constants.items()]
    replaced = {name: np.asarray(array * 2) for name, array in net.constants.items()}
    assert check(net.model(clipped), net.feed, net.feed | replaced) == 1


def linear(net, x, terms, columns, form):
    weights, bias = net.random(terms, columns) / np.float32(terms**0.5), net.random(columns)
    if form == "MatMul":
        return net.add("Add", bias, net.add("MatMul", x, weights))
    return net.add("Gemm", x, weights.T.copy() if form == "transposed" else weights, bias, transB=form == "transposed")


@pytest.mark.parametrize("form", ["MatMul", "Gemm", "transposed"])
def test_linear_layers_of_many_sizes(check, rng, form):
    net, outputs = Network(rng), []
    sizes = [(16, 16, 4), (300, 48, 20), (33, 64, 36), (70, 112, 8), (17, 400, 12), (40, 784, 4), (130, 16, 2052)]
    for (rows, terms, columns), activation in zip(sizes, rng.permutation(ACTIVATIONS), strict=False):
        leading, width = (2, rows // 2) if form == "MatMul" else (rows,), columns - (form == "transposed")
        result = linear(net, net.input(*leading, terms), terms, width, form)
        if rng.random() < 0.5:
            result = net.add("Add", net.input(*leading, width), result)
        outputs.append(net.activate(result, str(activation)))
    assert check(net.model(*outputs), net.feed, providers=WITH_TF32) == len(sizes)
    assert check(net.model(*outputs), net.feed) == 0


def test_a_linear_layer_rounds_to_tf32_without_a_bias_towards_zero(start_capturing, rng):
    start_capturing()
    net = Network(rng)
    x, weights = net.input(32, 1024), rng.uniform(1, 2, (1024, 16)).astype("f4")
    model = net.model(net.add("Relu", net.add("MatMul", x, weights)))
    values = rng.uniform(1, 2, (32, 1024)).astype("f4")
    [got] = ort.InferenceSession(model.SerializeToString(), providers=WITH_TF32).run(None, {x: values})
    np.testing.assert_allclose(got, values.astype("f8") @ weights, rtol=1e-4)  # truncating would lose 7e-4


def test_matmuls_that_the_kernel_cannot_do_are_left_alone(check, rng):
    net = Network(rng)
    square, weights, bias = net.input(16, 16), net.random(16, 16) / 4, net.random(16)
    outputs = [
        linear(net, net.input(16, 24), 24, 8, "MatMul"),
        linear(net, square, 16, 6, "MatMul"),
        *(net.add("Gemm", square, weights, bias, **each) for each in ({"alpha": 0.5}, {"beta": 2.0}, {"transA": 1})),
        net.add("Gemm", square, weights, bias[:, None]),
        net.add("Add", net.add("MatMul", square, weights), bias[:, None]),
    ]
    assert check(net.model(*outputs), net.feed, providers=WITH_TF32) == 0


def test_with_channels_last_the_pointwise_convolutions_of_a_residual_block_are_linear_layers(check, rng):
    net = Network(rng)
    x = net.add("Relu", net.convolve(net.input(2, 3, 9, 7), 3, 32, (3, 3)))
    for _ in range(2):
        narrow = net.add("Relu", net.convolve(net.add("Relu", net.convolve(x, 32, 16)), 16, 16, (3, 3), pads=[1] * 4))
        x = net.add("Relu", net.add("Add", net.convolve(narrow, 16, 32), x))
    strided = net.add("Relu", net.convolve(x, 32, 8, strides=[2, 2]))
    assert check(net.model(x, strided), *[net.feed] * 6, providers=WITH_TF32) == 4


def attend(net, query, key, values, mask=None, axis=-1):
    scores = net.add("Div", net.add("MatMul", query, key), np.float32(4))
    return net.add("MatMul", net.add("Softmax", net.add("Add", mask, scores) if mask else scores, axis=axis), values)


@pytest.mark.parametrize(("length", "depth"), [(1, 8), (19, 32), (150, 20), (70, 64)])
def test_attention_reads_its_heads_from_one_projection(check, rng, length, depth):
    net = Network(rng)
    packed = net.add("Reshape", net.add("Neg", net.input(2, length, 6 * depth)), [2, length, 3, 2, depth])
    heads = net.add("Transpose", packed, perm=[2, 0, 3, 1, 4])
    query, key, values = (net.add("Gather", heads, np.int64(index)) for index in (0, 1, -1))
    last_length = net.add("Slice", net.add("Shape", query), [-1], [9])
    scale = net.add("Reciprocal", net.add("Sqrt", net.add("Cast", last_length, to=FLOAT)))
    result = attend(net, net.add("Mul", scale, query), net.add("Transpose", key, perm=[0, 1, 3, 2]), values)
    joined = net.add("Reshape", net.add("Transpose", result, perm=[2, 0, 1, 3]), [1, length, -1])
    assert check(net.model(net.add("Transpose", joined, perm=[1, 0, 2])), *[net.feed] * 2) == 1


def test_attention_with_masks_splits_and_broadcasts(check, rng):
    net = Network(rng)
    net.nodes.append(node("Split", [net.input(3, 140, 24), net.constant([8, 16])], ["first", "rest"], axis=-1))
    key, values = net.add("Transpose", "rest", perm=[0, 2, 1]), net.input(140, 16)
    mask = net.input(3, 1, 140)
    net.feed[mask][0, :, :130] = -np.inf  # more than a whole tile of keys
    net.feed[mask][1] = np.finfo("f4").min
    masked = attend(net, net.input(3, 21, 16), key, values, mask)
    plain = attend(net, net.input(5, 8), net.input(8, 7), net.input(7, 8), net.input(7))
    assert check(net.model(masked, plain, "first"), net.feed) == 2


def test_what_only_looks_like_attention_is_left_alone(check, rng):
    net = Network(rng)
    square, deep = net.input(2, 8, 8), net.input(2, 8, 65)
    weights = net.add("Softmax", net.add("MatMul", square, square))
    scaled_rows = net.add("Softmax", net.add("Mul", net.add("MatMul", square, square), net.random(8)))
    outputs = [
        attend(net, square, square, square, axis=1),
        attend(net, square, square, net.input(2, 8, 5)),
        attend(net, deep, net.input(2, 65, 8), deep),
        attend(net, square, square, square, mask=net.input(3, 2, 8, 8)),
        net.add("MatMul", square, net.add("Softmax", net.add("MatMul", square, square))),
        net.add("MatMul", scaled_rows, square),
        net.add("MatMul", weights, square),
        weights,
    ]
    assert check(net.model(*outputs), net.feed) == 0

    older = Network(rng)  # before version 13, a Softmax's default axis is 1
    square = older.input(2, 8, 8)
    model = older.model(older.add("MatMul", older.add("Softmax", older.add("MatMul", square, square)), square))
    model.opset_import[0].version = 11
    assert check(model, older.feed) == 0


def depthwise_network(rng):
    net = Network(rng)
    return net, net.model(net.add("Relu", net.convolve(net.input(1, 4, 9, 9), 4, 4, (3, 3), 4)))


def test_a_session_with_only_basic_optimisations_is_not_fused(check, rng):
    net, model = depthwise_network(rng)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    assert check(model, net.feed, options=options) == 0
    assert check(model, net.feed) == 1


def test_without_fusion_nothing_is_fused(site, start_capturing, rng):
    start_capturing("--without", "fusion")
    net, model = depthwise_network(rng)
    session = ort.InferenceSession(model.SerializeToString(), providers=CUDA)
    assert session.run(None, net.feed)[0].shape == (1, 4, 7, 7)
    assert site.device()["model_fused_layers"] == 0


def test_a_model_cannot_bring_a_fused_layer_of_its_own(start_capturing, rng):
    start_capturing()
    _, model = depthwise_network(rng)
    model.graph.node.append(node("FusedLayer", ["x0"], ["forged"], domain="gpupool", layer=b""))
    model.graph.output.append(value("forged", FLOAT, None))
    model.opset_import.append(helper.make_opsetid("gpupool", 1))
    with pytest.raises(Exception, match="not a registered function"):
        ort.InferenceSession(model.SerializeToString(), providers=CUDA)
