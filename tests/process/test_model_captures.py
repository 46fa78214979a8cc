"""Models after many runs, when a GPU replays them. The CPU backend gets a worker that only imitates capturing."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import numpy_helper

import gpupool as gp
import onnx_models as models
from bystanders import FAULT
from gpupool.onnxruntime import InferenceSession
from onnx_models import FLOAT, INT64, node, value
from support import BACKEND, FULL, MIB, eventually

WARM_RUNS = 100


def replays():
    return next(client["model_replays"] for client in gp.status()["clients"] if client["you"])


def check_dense(session, count, width=64, seed=0, run=0):
    x = models.rows(count, width, run)
    np.testing.assert_array_equal(session.run(None, {"x": x})[0], models.dense_result(x, seed))


def until_replayed(check):
    before = replays()
    eventually(lambda: check() or replays() > before)


def test_shape_a_then_b_then_a_again_are_all_replayed_with_one_copy_of_the_weights(site, start_capturing):
    start_capturing()
    session = InferenceSession(models.dense(2048))
    assert [port.name for port in session.get_inputs()] == ["x"]
    assert session.get_overridable_initializers() == []
    for count in (1, 3, 1):
        until_replayed(lambda count=count: check_dense(session, count, 2048))
        before = replays()
        for run in range(5):
            check_dense(session, count, 2048, run=run)
        assert replays() == before + 5
    device = site.device()
    assert device["model_instances"] == 2
    assert device["model_sessions"] >= 3
    assert 16 * MIB <= device["model_bytes"] < 32 * MIB


def test_other_shapes_between_replays_change_nothing_and_the_caches_stay_bounded(site, start_capturing):
    start_capturing()
    session = InferenceSession(models.dense(64))
    until_replayed(lambda: check_dense(session, 1))
    for count in range(2, 120):
        for run in range(4):
            check_dense(session, count, run=run)
        check_dense(session, 1, run=count)
    assert site.device()["model_sessions"] <= 8
    assert 2 <= site.device()["model_instances"] <= 8


def test_queued_runs_of_one_instance_each_get_their_own_outputs(start_capturing):
    start_capturing()
    session = InferenceSession(models.dense(64, count=2))
    until_replayed(lambda: check_dense(session, 2))
    inputs = [models.rows(2, 64, run) for run in range(WARM_RUNS)]
    results = [session.run(None, {"x": gp.asarray(x)})[0] for x in inputs]
    for x, y in zip(inputs, results, strict=True):
        np.testing.assert_array_equal(y.get(), models.dense_result(x))


def test_two_models_run_at_once_from_several_threads(start_capturing):
    def work(thread):
        for run in range(WARM_RUNS):
            check_dense(sessions[thread % 2], 1 + thread // 2, seed=thread % 2, run=run)

    start_capturing()
    sessions = [InferenceSession(models.dense(64, seed)) for seed in range(2)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    until_replayed(lambda: check_dense(sessions[1], 1, seed=1))


def test_what_depends_on_values_is_never_replayed(start_capturing):
    start_capturing()
    sliced, noisy, branching = (InferenceSession(make()) for make in (models.sliced, models.noisy, models.branching))
    x = np.arange(10, dtype="f4")
    noises = set()
    for run in range(WARM_RUNS + 10):
        first, negate = (3, True) if run < WARM_RUNS else (run % 8, run % 2 == 0)
        assert sliced.run(None, {"x": x, "start": np.array([first])})[0].tolist() == [first, first + 1]
        [y] = branching.run(None, {"x": x[:4], "negate": np.array(negate)})
        assert y.tolist() == ([0, -1, -2, -3] if negate else [0, 1, 4, 9])
        noises.add(noisy.run(None, {"x": np.zeros(16, "f4")})[0].tobytes())
    assert len(noises) == WARM_RUNS + 10
    assert replays() == 0


def test_a_shape_that_comes_from_another_shape_needs_no_wait(start_capturing):
    nodes = [node("Shape", ["x"], ["shape"]), node("Expand", ["seven", "shape"], ["y"])]
    whole = models.model(nodes, [value("x", FLOAT, ["n"])], [value("y", FLOAT, ["n"])], seven=np.float32([7]))
    start_capturing()
    session = InferenceSession(whole.SerializeToString())
    for length in (2, 5):
        for _ in range(10):
            assert session.run(None, {"x": np.zeros(length, "f4")})[0].tolist() == [7] * length
    before = gp.status()["clients"][0]["downloads"]
    session.run(None, {"x": gp.zeros(5, "f4")})
    assert gp.status()["clients"][0]["downloads"] == before


def test_an_input_or_a_weight_that_is_also_an_output_is_copied(start_capturing):
    ports = [value("x", FLOAT, ["n"])], [value("x", FLOAT, ["n"]), value("w", FLOAT, [64, 64])]
    start_capturing()
    session = InferenceSession(models.model([], *ports, w=models.weights(64)).SerializeToString())
    for run in range(WARM_RUNS):
        x, w = session.run(None, {"x": np.full(3, run, "f4")})
        assert x.tolist() == [run] * 3
        np.testing.assert_array_equal(w, models.weights(64))


def test_a_shared_weight_that_the_model_lets_a_run_replace_still_can_be(start_capturing):
    inputs = [value("x", FLOAT, ["n", 64]), value("w", FLOAT, [64, 64])]
    nodes = [node("MatMul", ["x", "w"], ["y"])]
    start_capturing()
    session = InferenceSession(
        models.model(nodes, inputs, [value("y", FLOAT, ["n", 64])], w=models.weights(64)).SerializeToString()
    )
    assert [port.name for port in session.get_overridable_initializers()] == ["w"]
    x, other = models.rows(2, 64), models.weights(64, 1)
    for _ in range(20):
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], x @ models.weights(64))
        np.testing.assert_array_equal(session.run(None, {"x": x, "w": other})[0], x @ other)


def test_weights_in_constant_nodes_are_shared_too(site, start_capturing):
    nodes = [node("Constant", [], ["table"], value=numpy_helper.from_array(models.weights(2048)))]
    nodes.append(node("Gather", ["table", "i"], ["y"]))
    start_capturing()
    session = InferenceSession(
        models.model(nodes, [value("i", INT64, ["n"])], [value("y", FLOAT, ["n", 2048])]).SerializeToString()
    )
    expected = models.weights(2048)
    for count in range(1, 6):
        np.testing.assert_array_equal(session.run(None, {"i": np.arange(count)})[0], expected[:count])
    eventually(lambda: site.device()["model_sessions"] >= 2)
    assert 16 * MIB <= site.device()["model_bytes"] < 20 * MIB


def test_an_input_that_is_declared_a_scalar_may_have_other_shapes(site, start_capturing):
    ports = [value("x", FLOAT, [2]), value("scale", FLOAT, []), value("unread", FLOAT, [1])], [value("y", FLOAT, None)]
    start_capturing()
    session = InferenceSession(models.model([node("Mul", ["x", "scale"], ["y"])], *ports).SerializeToString())

    def check(scale):
        x = np.float32([1, 2])
        np.testing.assert_array_equal(session.run(None, {"x": x, "scale": scale, "unread": x[:1]})[0], x * scale)

    for scale in (np.array(3, "f4"), np.float32([[1], [2], [3]]), np.array(4, "f4")):
        until_replayed(lambda scale=scale: check(scale))
    assert site.device()["model_sessions"] >= 3


def test_an_output_whose_declared_shape_is_wrong_is_still_given(start_capturing):
    ports = [value("x", FLOAT, ["n", 2])], [value("y", FLOAT, [1, 2])]
    start_capturing()
    session = InferenceSession(models.model([node("Neg", ["x"], ["y"])], *ports).SerializeToString())
    x = models.rows(3, 2)
    until_replayed(lambda: np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x))


def test_a_concat_of_unequal_parts_is_replayed(start_capturing):
    """ONNX Runtime passes the parts' addresses through pinned memory, which it frees after the run."""
    nodes = [node("Neg", ["b"], ["minus_b"]), node("Concat", ["a", "minus_b", "a"], ["y"], axis=1)]
    ports = [value("a", FLOAT, ["n", 3]), value("b", FLOAT, ["n", 5])], [value("y", FLOAT, ["n", 11])]
    start_capturing()
    session = InferenceSession(models.model(nodes, *ports).SerializeToString())

    def check(count, run=0):
        a, b = models.rows(count, 3, run), models.rows(count, 5, run)
        np.testing.assert_array_equal(session.run(None, {"a": a, "b": b})[0], np.hstack([a, -b, a]))

    until_replayed(lambda: check(2))
    for run in range(WARM_RUNS):
        check(3 + run % 20, run)
        check(2, run)


def test_a_capture_that_fails_harms_no_later_run(start_capturing):
    """The runtime has this ArgMax only on the CPU, so its capture fails on a GPU."""
    nodes = [node("ArgMax", ["x"], ["y"], axis=1, select_last_index=1)]
    ports = [value("x", INT64, [2, 64])], [value("y", INT64, [2, 1])]
    start_capturing()
    on_host, other = InferenceSession(models.model(nodes, *ports).SerializeToString()), InferenceSession(models.noisy())
    for _ in range(30):
        assert on_host.run(None, {"x": np.zeros((2, 64), "i8")})[0].tolist() == [[63], [63]]
        assert other.run(None, {"x": np.zeros(16, "f4")})[0].any()


@pytest.mark.parametrize("on_device", [False, True])
def test_small_large_and_empty_outputs_each_get_their_own_values(start_capturing, on_device):
    lengths = [1, 17, 20_000, 0, 16, 16_383, 3]
    nodes = [node("Slice", ["x", f"start{i}", f"end{i}"], [f"y{i}"]) for i in range(len(lengths))]
    bounds = {f"start{i}": [i] for i in range(len(lengths))} | {f"end{i}": [i + n] for i, n in enumerate(lengths)}
    ports = [value("x", FLOAT, [30_000])], [value(f"y{i}", FLOAT, [n]) for i, n in enumerate(lengths)]
    start_capturing()
    session = InferenceSession(models.model(nodes, *ports, **bounds).SerializeToString())

    def check(wanted, run=0):
        x = np.arange(30_000, dtype="f4") + run
        results = session.run([f"y{i}" for i in wanted], {"x": gp.asarray(x) if on_device else x})
        for i, y in zip(wanted, results, strict=True):
            np.testing.assert_array_equal(gp.asnumpy(y), x[i : i + lengths[i]])

    for wanted in (range(len(lengths)), (6, 2, 0)):
        until_replayed(lambda wanted=wanted: check(wanted))
        check(wanted, run=1)


@pytest.mark.parametrize("use_tf32", [0, 1])
@pytest.mark.parametrize("channels", [3, 32])
def test_a_network_of_dense_convolutions_is_right_in_either_layout(start_capturing, rng, channels, use_tf32):
    """With TF32, a GPU runs such a network with its channels last."""
    nodes = [
        node("Conv", ["x", "w0", "b0"], ["c0"], pads=[1, 0, 2, 1], strides=[2, 1]),
        node("Relu", ["c0"], ["r0"]),
        node("MaxPool", ["r0"], ["p0"], kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
        node("Conv", ["p0", "w1"], ["c1"], pads=[2, 2, 2, 2], dilations=[2, 2]),
        node("Add", ["c1", "r0"], ["sum"]),
        node("BatchNormalization", ["sum", "b0", "b0", "b0", "variance"], ["norm"]),
        node("Concat", ["norm", "p0"], ["joined"], axis=1),
        node("DepthToSpace", ["joined"], ["spread"], blocksize=2, mode="CRD"),
        node("Resize", ["spread", "", "scales"], ["larger"], mode="linear"),
        node("AveragePool", ["larger"], ["y"], kernel_shape=[2, 3], ceil_mode=1, strides=[2, 2]),
        node("GlobalAveragePool", ["c1"], ["means"]),
    ]
    shapes = {"w0": (16, channels, 3, 3), "w1": (16, 16, 3, 3), "b0": (16,)}
    constants = {name: rng.standard_normal(shape, "f4") for name, shape in shapes.items()}
    constants |= {"variance": rng.random(16, "f4") + 1, "scales": np.float32([1, 1, 2, 2])}
    ports = [value("x", FLOAT, [2, channels, 21, 18])], [value(name, FLOAT, None) for name in ("y", "means")]
    whole = models.model(nodes, *ports, **constants).SerializeToString()
    start_capturing()
    session = InferenceSession(whole, providers=[("CUDAExecutionProvider", {"use_tf32": use_tf32})])
    reference = InferenceSession(whole, providers=["CPUExecutionProvider"])

    def check():
        feed = {"x": rng.standard_normal((2, channels, 21, 18), "f4")}
        for got, want in zip(session.run(None, feed), reference.run(None, feed), strict=True):
            np.testing.assert_allclose(got, want, atol=(3e-3 if use_tf32 else 2e-5) * abs(want).max())

    until_replayed(check)


def test_a_neighbours_fault_amid_replays_costs_only_a_pause(site, start_capturing):
    def neighbour(source):
        x = gp.zeros(1, "i4")
        gp.RawKernel(source, "stray")((1,), (1,), (x, np.int64(8)))
        try:
            x.get()
        except gp.KernelFault:
            print("faulted")

    start_capturing()
    session = InferenceSession(models.dense(64))
    until_replayed(lambda: check_dense(session, 2))
    other = site.spawn(neighbour, FAULT)
    run = 0
    while other.poll() is None:
        check_dense(session, 2, run=(run := run + 1))
    assert other.stdout.read() == "faulted\n"
    until_replayed(lambda: check_dense(session, 2))


def test_an_instance_counts_in_the_quota_and_is_given_up_for_an_array(site, start_capturing):
    start_capturing("--client-memory", "64MiB")
    session = InferenceSession(models.dense(64))
    x = gp.zeros((4 * MIB // 256, 64), "f4")
    until_replayed(lambda: session.run(None, {"x": x})[0].wait() is None)
    assert gp.status()["clients"][0]["model_bytes"] >= 8 * MIB
    assert gp.ones(56 * MIB, "u1")[-1].item() == 1
    eventually(lambda: site.device()["model_instances"] == 0)
    check_dense(session, 2)


def test_without_replay_nothing_is_captured(site, start_capturing):
    start_capturing("--without", "replay")
    session = InferenceSession(models.dense(64))
    for run in range(WARM_RUNS):
        check_dense(session, 2, run=run)
    assert (replays(), site.device()["model_instances"]) == (0, 0)


@pytest.mark.skipif(BACKEND == "cuda" and not FULL, reason="it takes 2,000 sessions")
@pytest.mark.timeout(900)
def test_a_new_worker_takes_over_once_many_sessions_have_ended_and_nothing_is_lost(site, start_capturing):
    start_capturing(env={"MOST_ENDED_SESSIONS": 20})
    kept, total = InferenceSession(models.dense(64)), gp.zeros(MIB, "i4")
    rounds = 2030 if BACKEND == "cuda" else 35
    for seed in range(1, rounds + 1):
        check_dense(InferenceSession(models.dense(16, seed)), 3, 16, seed)
        total += 1
    eventually(lambda: site.device()["restarts"] == 1)
    check_dense(kept, 3)
    assert (total.min().item(), total.max().item(), site.device()["restarts"]) == (rounds, rounds, 1)
