"""Models in the daemon: sharing, memory, fork, and what survives a fault."""

import contextlib
import json
import os
import platform
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import gpupool as gp
import onnx_models as models
from gpupool.onnxruntime import InferenceSession
from gpupool.onnxruntime.capi.onnxruntime_pybind11_state import Fail
from onnx_models import FLOAT, INT64, node, value
from support import BACKEND, BIN, MIB, SANITIZED, count, eventually


def check_dense(session, width=64, seed=0):
    x = models.rows(3, width)
    np.testing.assert_array_equal(session.run(None, {"x": x})[0], models.dense_result(x, seed))


def saved(site, data, name="model.onnx"):
    (site.directory / name).write_bytes(data)
    return str(site.directory / name)


def hold_model(path):
    from gpupool.onnxruntime import InferenceSession  # noqa: PLC0415

    session = InferenceSession(path)
    width = session.get_inputs()[0].shape[1]
    print(session.run(None, {"x": np.ones((1, width), "f4")})[0].sum())
    sys.stdin.readline()


def count_for_ever(path):
    from gpupool.onnxruntime import InferenceSession  # noqa: PLC0415

    session = InferenceSession(path)
    print("loaded")
    session.run(None, {"x": np.array([0]), "steps": np.array(2**62)})


def wait_until_running(site, process):
    assert process.stdout.readline() == "loaded\n", process.stderr.read()
    eventually(lambda: any(c["pid"] == process.pid and c["device_seconds"] > 0.02 for c in site.status()["clients"]))


def test_clients_that_start_together_share_one_copy_which_goes_after_the_last(site):
    site.start_daemon()
    path = saved(site, models.dense(2048))
    clients = [site.spawn(hold_model, path) for _ in range(4)]
    expected = models.dense_result(np.ones((1, 2048), "f4")).sum()
    assert [float(client.stdout.readline()) for client in clients] == [expected] * 4
    status = site.status()
    device = status["devices"][0]
    assert device["models"] == 1
    assert 16 * MIB <= device["model_bytes"] <= device["bytes_in_use"] < 36 * MIB
    assert [16 * MIB <= client["model_bytes"] <= client["bytes_in_use"] for client in status["clients"]] == [True] * 4
    assert "models   1 loaded" in site.tool("status").stdout
    assert "models  1 loaded" in site.tool("top", "-n", "1", "-d", "0.05").stdout

    for client in clients:
        client.communicate("\n")
    eventually(lambda: [site.device()[name] for name in ("models", "model_bytes", "bytes_reserved")] == [0, 0, 0])
    if sys.platform == "linux":
        descriptors = f"/proc/{site.daemon.pid}/fd"
        eventually(lambda: "gpupool-model" not in str([os.path.realpath(each) for each in os.scandir(descriptors)]))


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(("flags", "is_on_disk"), [([], True), (["--spill-limit", "0"], False)])
def test_a_large_model_waits_on_disk_for_the_next_worker(site, flags, is_on_disk):
    def places_of_large_files():
        places = []
        for link in Path(f"/proc/{site.daemon.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):  # closed meanwhile
                places += [os.readlink(link)] * (link.stat().st_blocks * 512 >= 32 * MIB)
        return [place for place in places if "gpupool-slab" not in place]  # the CPU backend's device memory

    cache = site.directory / "cache"
    site.start_daemon(*flags, env={"GPUPOOL_CACHE_DIR": cache})
    session = InferenceSession(models.dense(3072))
    (place,) = eventually(lambda: len(found := places_of_large_files()) == 1 and found)
    assert place.startswith(str(cache) if is_on_disk else "/memfd:")
    site.kill_worker()
    check_dense(session, 3072)
    del session
    eventually(lambda: not places_of_large_files())


def test_models_that_differ_in_one_weight_or_one_option_are_not_confused(site):
    site.start_daemon()
    sessions = [InferenceSession(models.dense(64, seed)) for seed in (0, 1, 0)]
    exact = InferenceSession(models.dense(64), providers=[("CUDAExecutionProvider", {"use_tf32": 0})])
    for session, seed in zip([*sessions, exact], (0, 1, 0, 0), strict=True):
        check_dense(session, seed=seed)
    assert site.device()["models"] == 3


def test_the_timeline_names_a_model_by_its_file(site):
    site.start_daemon()
    session = InferenceSession(saved(site, models.dense(64), "head.onnx"))
    recorder = site.launch([BIN / "gpupool", "trace", "-t", "1", "-o", "t"], cwd=site.directory)
    while recorder.poll() is None:
        check_dense(session)
    events = json.loads((site.directory / "t").read_text())["traceEvents"]
    assert any("head.onnx" in event.get("name", "") for event in events)
    assert any(event.get("args", {}).get("models", 0) > 0 for event in events)


def test_weights_count_in_the_quota_once_however_many_sessions_have_them(site):
    site.start_daemon("--client-memory", "48MiB")
    sessions = [InferenceSession(models.dense(2048)) for _ in range(4)]
    with pytest.raises(gp.OutOfMemoryError):
        gp.empty(40 * MIB, "u1")
    sessions.clear()
    held = gp.ones(40 * MIB, "u1")
    with pytest.raises(gp.OutOfMemoryError, match="the model's weights take"):
        InferenceSession(models.dense(2048))
    assert held[-1].item() == 1


@pytest.mark.parametrize("limit", ["--client-memory", "--device-memory"])
def test_a_run_that_outgrows_a_limit_fails_alone(site, limit):
    site.start_daemon(limit, "64MiB")
    session = InferenceSession(models.spreading())
    x = np.float32([1])
    with pytest.raises(gp.OutOfMemoryError, match="cannot allocate 128 MiB for a model's tensor"):
        session.run(None, {"x": x, "shape": np.array([32 * MIB])})
    assert session.run(None, {"x": x, "shape": np.array([MIB])})[0].tolist() == [MIB]
    assert site.device()["restarts"] == 0


def test_a_model_that_nobody_has_makes_way_for_an_array(site):
    site.start_daemon("--device-memory", "64MiB")
    check_dense(InferenceSession(models.dense(2048)), 2048)
    assert gp.ones(60 * MIB, "u1")[-1].item() == 1


def test_a_forked_child_runs_its_parents_session_though_the_file_has_gone(site):
    def program(path):
        from gpupool.onnxruntime import InferenceSession  # noqa: PLC0415

        session = InferenceSession(path)
        os.remove(path)
        for scale in range(1, 4):
            if (child := os.fork()) == 0:
                print(session.run(None, {"x": np.full((1, 64), scale, "f4")})[0].sum())
                os._exit(0)
            os.waitpid(child, 0)

    site.start_daemon()
    output, _ = site.run(program, saved(site, models.dense(64)))
    once = models.dense_result(np.ones((1, 64), "f4")).sum()
    assert [float(line) for line in output.split()] == [once, 2 * once, 3 * once]


def test_sessions_outlive_the_worker_and_the_daemon_unless_their_file_was_overwritten(site):
    site.start_daemon()
    deleted, overwritten = (saved(site, models.dense(64, seed), f"{seed}.onnx") for seed in (0, 1))
    sessions = [InferenceSession(source) for source in (deleted, overwritten, models.dense(64, 2))]
    os.remove(deleted)
    saved(site, models.dense(64, 3), "1.onnx")
    site.kill_worker()
    for seed, session in enumerate(sessions):
        check_dense(session, seed=seed)

    site.tool("stop")
    site.start_daemon()
    check_dense(sessions[0])
    check_dense(sessions[2], seed=2)
    with pytest.raises(gp.StaleHandle, match=r"1\.onnx has changed"):
        check_dense(sessions[1], seed=1)


def test_runs_whose_shapes_depend_on_data_go_on_through_many_deaths_of_the_worker(site):
    def program(path):
        import select  # noqa: PLC0415

        from gpupool.onnxruntime import InferenceSession  # noqa: PLC0415

        session = InferenceSession(path)
        run = 0
        while not select.select([sys.stdin], [], [], 0)[0]:
            first = (run := run + 1) % 8
            [y] = session.run(None, {"x": np.arange(10, dtype="f4"), "start": np.array([first])})
            assert y.tolist() == [first, first + 1]

    def jobs_run():
        assert client.poll() is None, client.stderr.read()
        return site.device()["jobs_run"]

    site.start_daemon()
    client = site.spawn(program, saved(site, models.sliced()))
    for _ in range(count(40, 8)):
        enough = jobs_run() + 50
        eventually(lambda enough=enough: jobs_run() > enough)
        site.kill_worker()
    assert client.communicate("\n")[1] == ""
    assert client.returncode == 0


def test_an_endless_run_holds_up_nobody_and_stops_with_its_client(site):
    site.start_daemon()
    path = saved(site, models.counting())
    for _ in range(count(200, 3)):
        endless = site.spawn(count_for_ever, path)
        wait_until_running(site, endless)
        check_dense(InferenceSession(models.dense(64)))
        endless.kill()
        endless.communicate()
    eventually(lambda: site.device()["models"] == site.device()["model_bytes"] == 0)
    assert site.device()["restarts"] == 0


def test_a_run_past_the_job_timeout_fails_and_its_session_goes_on(site):
    site.start_daemon("--job-timeout", "3")
    session = InferenceSession(models.counting())
    with pytest.raises(gp.JobTimeout):
        session.run(None, {"x": np.array([0]), "steps": np.array(2**62)})
    assert session.run(None, {"x": np.array([1]), "steps": np.array(5)})[0].tolist() == [6]


def test_a_worker_that_is_killed_during_a_run_blames_no_model(site):
    site.start_daemon()
    endless = site.spawn(count_for_ever, saved(site, models.counting()))
    wait_until_running(site, endless)
    site.kill_worker()
    eventually(lambda: site.device()["models"] == 1)
    assert endless.poll() is None
    assert "faulted" not in site.log()
    endless.kill()


@pytest.mark.skipif(BACKEND != "cpu" or platform.machine() != "x86_64", reason="only x86 traps on a division")
def test_a_run_that_crashes_the_worker_fails_alone(site):
    ports = [value("a", INT64, [1]), value("b", INT64, [1])], [value("y", INT64, [1])]
    site.start_daemon()
    divide = InferenceSession(models.model([node("Div", ["a", "b"], ["y"])], *ports).SerializeToString())
    other, kept = InferenceSession(models.dense(64)), gp.arange(5)
    with contextlib.suppress(gp.KernelFault, Fail):
        divide.run(None, {"a": np.array([-(2**63)]), "b": np.array([-1])})
    if site.device()["restarts"] == 0:
        pytest.skip("this ONNX Runtime guards against the overflow")
    assert "this model faulted" in site.log()
    assert divide.run(None, {"a": np.array([7]), "b": np.array([2])})[0].tolist() == [3]
    check_dense(other)
    assert (kept.tolist(), site.device()["restarts"]) == ([0, 1, 2, 3, 4], 1)


@pytest.mark.skipif(BACKEND != "cpu", reason="the runtime's CUDA provider refuses this mode")
def test_a_batch_norm_in_training_mode_changes_no_input_and_keeps_no_state(site):
    norm = node("BatchNormalization", ["x", "ones", "ones", "mean", "variance"], ["y", "m", "v"], training_mode=1)
    x, statistics = value("x", FLOAT, [4, 2]), [value(name, FLOAT, [2]) for name in ("mean", "variance")]
    outputs, ones = [value("y", FLOAT, [4, 2]), value("m", FLOAT, [2])], np.ones(2, "f4")
    site.start_daemon()
    session = InferenceSession(models.model([norm], [x, *statistics], outputs, ones=ones).SerializeToString())
    inputs = {"x": gp.full((4, 2), 11, "f4"), "mean": gp.ones(2, "f4"), "variance": gp.ones(2, "f4")}
    for _ in range(6):
        np.testing.assert_allclose(session.run(["m"], inputs)[0].get(), [2, 2], rtol=1e-6)
    assert inputs["mean"].tolist() == inputs["variance"].tolist() == [1, 1]
    stateful = models.model([norm], [x], outputs, ones=ones, mean=ones, variance=ones)
    with pytest.raises(gp.UnsupportedError, match="BatchNormalization that is in training mode"):
        InferenceSession(stateful.SerializeToString())


def test_more_inputs_and_outputs_than_one_record_holds(site):
    total = 400
    nodes = [node("Neg", [f"x{i}"], [f"y{i}"]) for i in range(total)]
    ports = ([value(f"{name}{i}", FLOAT, [1, 1, 1, "n"]) for i in range(total)] for name in "xy")
    site.start_daemon()
    session = InferenceSession(models.model(nodes, *ports).SerializeToString())
    for length in (2, 2, 0):
        results = session.run(None, {f"x{i}": np.full((1, 1, 1, length), i, "f4") for i in range(total)})
        assert [y.ravel().tolist() for y in results] == [[-i] * length for i in range(total)]


@pytest.mark.skipif(SANITIZED, reason="a sanitizer holds freed memory back")
def test_memory_is_level_after_many_sessions_and_shapes(site):
    def resident_bytes():
        site.wait_for_general_kernels()
        eventually(lambda: site.device()["models"] == 1)
        return sum(psutil.Process(pid).memory_info().rss for pid in (site.daemon.pid, site.device()["worker_pid"]))

    def churn(seeds, counts):
        for seed in seeds:
            check_dense(InferenceSession(models.dense(256, seed)), 256, seed)
        for rows in counts:
            assert kept.run(None, {"x": np.zeros((rows, 64), "f4")})[0].shape == (rows, 64)

    site.start_daemon()
    kept = InferenceSession(models.dense(64))
    churn(range(20), range(1, 1500, 3))  # a GPU's libraries load their kernels as they need them
    before = resident_bytes()
    sessions = count(1000, 100)
    churn(range(20, 20 + sessions), range(2, 1501, 3))
    # cuDNN keeps memory of each session, until so many have ended that the worker is replaced.
    assert resident_bytes() < before + 16 * MIB + (sessions * 80 * 1024 if BACKEND == "cuda" else 0)
    assert site.device()["model_bytes"] < 4 * MIB
    assert site.status()["clients"][0]["models"] == 1
