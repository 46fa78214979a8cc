"""examples/video, as a user runs it. The models are tiny ones that are made here, so nothing is downloaded."""

import hashlib
import importlib
import json
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import onnx
import psutil
import pytest
import scipy.ndimage
from onnx import helper, numpy_helper

from support import DEADLINE, MIB, PRELOAD, SANITIZED, count, eventually, is_gone

EXAMPLE = Path(__file__).parents[2] / "examples" / "video"
GREY = 70
# As x + iy, in the sides of a face's square.
LANDMARKS = np.array([-0.16 - 0.12j, 0.16 - 0.12j, 0.06j, -0.14 + 0.19j, 0.14 + 0.19j])
FACE_SIDE, FACE_ANGLE = 80, 0.3  # what the tiny detector reports, in its own pixels
whole_videos = pytest.mark.skipif(SANITIZED, reason="too slow under a sanitizer")


@pytest.fixture
def example(monkeypatch):
    """The example's modules, in this process."""
    monkeypatch.syspath_prepend(EXAMPLE)
    names = ("cupy_cv", "detector", "faces", "hub", "library", "links", "painters", "squares", "stages")
    return SimpleNamespace(**{name: importlib.import_module(name) for name in names})


def save_model(path, nodes, source, outputs, constants):
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "test", [source], outputs, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def port(name, shape, dtype="f4"):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def save_detector(path, size=(320, 320)):
    """A model with YuNet's interface. A face is a blue cell at stride 8, a green one at 16, or a red one at 32."""
    nodes, outputs, constants = [], [], {"rows": [1, -1, 3]}
    for channel, stride in enumerate((8, 16, 32)):
        window = [stride, stride]
        nodes += [
            helper.make_node("AveragePool", ["input"], [f"means_{stride}"], kernel_shape=window, strides=window),
            helper.make_node("Transpose", [f"means_{stride}"], [f"grid_{stride}"], perm=[0, 2, 3, 1]),
            helper.make_node("Reshape", [f"grid_{stride}", "rows"], [f"cells_{stride}"]),
        ]
        points = LANDMARKS * FACE_SIDE / stride * np.exp(1j * FACE_ANGLE) + (0.5 + 0.5j)
        biases = {
            "cls": [0],
            "obj": [1],
            "bbox": [0.5, 0.5, *np.log([FACE_SIDE / stride] * 2)],
            "kps": points.view("f8"),
        }
        for kind, bias in biases.items():
            name, weights = f"{kind}_{stride}", np.zeros((3, len(bias)), "f4")
            if kind == "cls":
                weights[:, 0] = np.where(np.arange(3) == channel, 1 / 255, -1 / 255)
            constants |= {f"weights_{name}": weights, f"bias_{name}": np.array(bias, "f4")}
            nodes += [
                helper.make_node("MatMul", [f"cells_{stride}", f"weights_{name}"], [f"product_{name}"]),
                helper.make_node("Add", [f"product_{name}", f"bias_{name}"], [name]),
            ]
            outputs.append(port(name, [1, None, len(bias)]))
    return save_model(path, nodes, port("input", [1, 3, *size]), outputs, constants)


def save_painter(path, shape=(1, 3, 48, 48), dtype="f4", gains=(1, 0.5, 2)):
    """An image-to-image model that multiplies each channel by its gain."""
    gains = np.reshape(gains, (3, 1, 1) if shape[1] == 3 else 3).astype(dtype)
    nodes = [helper.make_node("Mul", ["face", "gains"], ["new"])]
    return save_model(path, nodes, port("face", shape, dtype), [port("new", shape, dtype)], {"gains": gains})


def picture(size, *spots):
    """A grey frame with squares of pure colour, each given as (x, y, side, channel)."""
    frame = np.full((*size[::-1], 3), GREY, "u1")
    for x, y, side, channel in spots:
        frame[y : y + side, x : x + side] = np.eye(3)[channel] * 255
    return frame


def write_video(path, frames, rate=30):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), rate, frames[0].shape[1::-1])
    for frame in frames:
        video.write(frame)
    video.release()


def frames_of(path):
    video = cv2.VideoCapture(str(path))
    return np.array([video.retrieve()[1] for _ in iter(video.grab, False)], int)


def start(site, *arguments, **variables):
    command = [sys.executable, EXAMPLE / "pipeline.py", "--size", "320", "180", "--json", "figures", *arguments]
    variables |= {"LD_PRELOAD": PRELOAD or None, "XDG_CACHE_HOME": site.directory}  # where there is no detector
    return site.launch(command, variables, cwd=site.directory, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def finish(site, process):
    errors = process.communicate(timeout=DEADLINE)[1]
    assert process.returncode == 0, errors
    return json.loads((site.directory / "figures").read_text()) | {"errors": errors}


def run(site, *arguments, **options):
    return finish(site, start(site, *arguments, **options))


def stage_pids(site, process):
    """Return the stages' ids in order, once all have connected."""
    eventually(lambda: len(site.status()["clients"]) == 7)
    clients = {client["pid"] for client in site.status()["clients"]}
    children = [child for child in psutil.Process(process.pid).children() if child.pid in clients]
    return [child.pid for child in sorted(children, key=lambda child: (child.create_time(), child.pid))]


@whole_videos
def test_without_a_detector_the_made_video_is_redrawn_as_with_numpy(site):
    site.start_daemon()
    figures = run(site, "--frames", "12", "--output", "ours.mp4")
    assert "No face detector, so following the video's known matrices" in figures["errors"]
    run(site, "--frames", "12", "--output", "theirs.mp4", "--module", "numpy")
    ours, theirs, original = (frames_of(site.directory / f"{name}.mp4") for name in ("ours", "theirs", "ours-source"))
    face = np.s_[:, 55:100, 140:200]
    assert ours.shape == (12, 180, 320, 3)
    assert np.abs(ours - theirs)[face].mean() < np.abs(ours - original)[face].mean() / 4


@whole_videos
def test_frames_with_no_face_or_several_are_uploaded_once_and_downloaded_once(site):
    spots = [(96, 96, 32, 1), (448, 192, 64, 2)]
    write_video(site.directory / "in.avi", [picture((640, 360), *spots[: index % 3]) for index in range(12)])
    save_detector(site.directory / "detector.onnx")
    save_painter(site.directory / "model.onnx", gains=(2, 2, 2))
    site.start_daemon()
    figures = run(site, "in.avi", "--detector=detector.onnx", "--model=model.onnx", "--keep-colours", "--output=o.avi")
    assert (figures["frames"], figures["faces"]) == (12, 12)
    for index, frame in enumerate(frames_of(site.directory / "o.avi")):
        beside_spots = [frame[112, 82].mean(), frame[224, 441].mean(), frame[300, 250].mean()]
        assert beside_spots == pytest.approx([GREY * (1 + (index % 3 > face)) for face in range(3)], abs=15)

    source, detect, *middle, output = stages = figures["processes"][:6]
    frame_bytes = figures["frame_bytes"]
    assert (source["uploads"], source["bytes_uploaded"], source["downloads"]) == (12, 12 * frame_bytes, 0)
    assert (output["downloads"], output["bytes_downloaded"], output["uploads"]) == (12, 12 * frame_bytes, 0)
    assert detect["bytes_downloaded"] < 12 * 20_000  # the best candidates; all of them would take 160 KB
    assert all(stage["bytes_uploaded"] < frame_bytes / 10 for stage in (detect, *middle))
    assert [stage["downloads"] for stage in middle] == [0, 1, 0]  # a model's first run fetches its outputs' shapes
    assert not any(stage["maps_cuda"] or stage["maps_onnxruntime"] for stage in stages)
    assert next(each for each in figures["processes"] if each["name"] == "its worker")["maps_onnxruntime"]
    assert site.device()["copies_on_write"] == 0
    eventually(lambda: site.device()["bytes_in_use"] == 0)


@pytest.mark.parametrize("module", ["gpupool", "numpy"])
@pytest.mark.parametrize(("size", "zoom"), [((320, 320), 4), (("height", "width"), 2)])
def test_the_detector_decodes_each_stride(example, tmp_path, module, size, zoom):
    library = example.library.Library(module)
    detector = example.detector.Detector(library, save_detector(tmp_path / "detector.onnx", size), 1280, 720)
    cells = [(24, 40, 8, 0), (144, 112, 16, 1), (256, 32, 32, 2)]
    frame = picture((1280, 720), *((x * zoom, y * zoom, side * zoom, channel) for x, y, side, channel in cells))
    want = [((x + side / 2) * zoom, (y + side / 2) * zoom, FACE_SIDE * zoom, FACE_ANGLE) for x, y, side, _ in cells]
    np.testing.assert_allclose(sorted(detector.find(library.xp.asarray(frame))), want, atol=0.01)
    assert detector.find(library.xp.asarray(picture((1280, 720)))) == []
    assert 1 < len(detector.find(library.xp.asarray(picture((1280, 720), (0, 0, 1280, 2))))) <= 8


@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize("shape", [(1, 3, 48, 48), ("batch", 40, 40, 3), (1, 3, "height", "width")])
def test_a_users_model_gets_its_own_layout_and_conventions(example, tmp_path, rng, shape, dtype):
    library, path = example.library.Library("gpupool"), save_painter(tmp_path / "model.onnx", shape, dtype)
    plain = example.painters.Model(library, example.painters.ModelFile(path))
    signed_rgb = example.painters.Model(library, example.painters.ModelFile(path, True, -1, 1))
    assert plain.side == (224 if "height" in shape else shape[2])
    face = rng.integers(0, 256, (plain.side, plain.side, 3), "u1")
    for model, want in ((plain, face * [1, 0.5, 2]), (signed_rgb, (face - 127.5) * [2, 0.5, 1] + 127.5)):
        np.testing.assert_allclose(model.paint(library.xp.asarray(face)).get(), want.clip(0, 255), atol=0.8)


@pytest.mark.parametrize(("shape", "dtype"), [((1, 3, 8, 8), "f8"), ((2, 3, 8, 8), "f4"), ((1, 3), "f4")])
def test_another_kind_of_model_is_refused(example, tmp_path, shape, dtype):
    library, path = example.library.Library("gpupool"), save_painter(tmp_path / "model.onnx", shape, dtype)
    with pytest.raises(example.library.ModelError, match=r"must be float32 or float16, of the shape .* but is tensor"):
        example.painters.Model(library, example.painters.ModelFile(path))
    with pytest.raises(example.library.ModelError, match="is not YuNet"):
        example.detector.Detector(library, path, 64, 64)


@pytest.mark.parametrize("square", [(100, 60, 70, 0.7), (5, 115, 50, -2), (100, 60, 500, 0), (-300, 60, 40, 0)])
def test_gpupool_and_the_cupy_forms_functions_redraw_a_face_as_opencv_does(example, rng, square):
    frame = cv2.resize(rng.integers(0, 256, (15, 25, 3), "u1"), (200, 120))
    square = example.squares.Square(*square)
    on_scipy = SimpleNamespace(xp=np, cv=example.cupy_cv.CupyCv(np, scipy.ndimage))

    def redraw(library):
        faces, result = example.faces.Faces(library, 224), library.xp.array(frame)
        old = faces.align(result, square)
        faces.paste(result, faces.match_colours(255 - example.painters.Mosaic(library).paint(old), old), square)
        return np.array(result.tolist())

    want = redraw(example.library.Library("numpy"))
    assert (np.abs(want - frame).max() > 30) == (square.x > 0)
    for library in (example.library.Library("gpupool"), on_scipy):
        assert np.abs(redraw(library) - want).max() <= 6


def test_the_cupy_forms_functions_find_the_same_faces(example, tmp_path):
    library = example.library.Library("numpy")
    detector = example.detector.Detector(library, save_detector(tmp_path / "detector.onnx"), 640, 360)
    frame = picture((640, 360), (96, 96, 32, 1), (448, 192, 64, 2))
    want = detector.find(frame)
    library.cv = example.cupy_cv.CupyCv(np, scipy.ndimage)
    assert len(want) == 2
    assert detector.find(frame) == want


def test_a_download_is_checked_and_kept(example, tmp_path, monkeypatch):
    hub, published = example.hub, tmp_path / "published"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(hub, "URL", published.as_uri())
    monkeypatch.setattr(hub, "SHA256", hashlib.sha256(b"weights").hexdigest())
    with pytest.raises(RuntimeError, match=r"cannot download .* name it with --detector"):
        hub.download()
    published.write_bytes(b"weight")
    with pytest.raises(RuntimeError, match="has the SHA-256"):
        hub.download()
    assert hub.cached() is None
    published.write_bytes(b"weights")
    path = hub.download()
    assert (hub.cached(), path.read_bytes()) == (path, b"weights")
    path.write_bytes(b"damaged")
    assert hub.cached() is None


@whole_videos
def test_a_users_own_video_live_and_without_the_codec(site):
    write_video(site.directory / "my ; clip.avi", [np.zeros((48, 64, 3), "u1")] * 40, rate=1000)
    site.start_daemon()
    figures = run(site, "my ; clip.avi", "--live", "--output", "out.mkv")
    assert figures["frames"] + figures["dropped"] == 40
    assert frames_of(site.directory / "out.mkv").max() < 8
    assert run(site, "my ; clip.avi", "--no-codec", "--frames", "20", "--face", "9", "9", "30")["frames"] == 20


# Each of the pipeline's processes imports this in place of cv2. The window's user presses Q at the twelfth frame.
MOCK_CAMERA_AND_WINDOW = """
import os, sys, time
sys.path.remove(os.path.dirname(__file__))
del sys.modules["cv2"]
import cv2, numpy
sys.path.insert(0, os.path.dirname(__file__))  # the stages inherit this path

class Camera:
    def __init__(self, number): self.grab = lambda: time.sleep(0.01) or number == 98
    def get(self, what): return -1
    def release(self): pass
    def read(self, into=None):
        into = numpy.empty((48, 64, 3), "u1") if into is None else into
        into[...] = 99
        return self.grab(), into

shown = []
cv2.VideoCapture, cv2.getBuildInformation = Camera, lambda: "GUI: " + os.environ["MOCK_GUI"]
cv2.imshow = lambda title, image: shown.append(image.shape) or os.write(2, f"shown {image[24, 2]}\\n".encode())
cv2.waitKey = lambda milliseconds: ord("q") if len(shown) == 12 else -1
"""


@whole_videos
def test_a_mock_camera_and_window(site):
    (site.directory / "cv2.py").write_text(MOCK_CAMERA_AND_WINDOW)
    path = f"{site.directory}:{site.environment().get('PYTHONPATH', '')}"
    site.start_daemon()
    figures = run(site, "--camera=98", "--window", PYTHONPATH=path, MOCK_GUI="QT5", DISPLAY="mock")
    assert 12 <= figures["frames"] == figures["errors"].count("shown [99 99 99]")
    assert not (site.directory / "build").exists()
    for gui, display, message in (
        ("QT5", "mock", "cannot read from camera 99"),
        ("NONE", "mock", "opencv-python in place of opencv-python-headless"),
        ("QT5", None, "needs a display"),
    ):
        variables = {"PYTHONPATH": path, "MOCK_GUI": gui, "DISPLAY": display, "WAYLAND_DISPLAY": None}
        assert message in start(site, "--camera=99", "--window", **variables).communicate(timeout=DEADLINE)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.mp4"], "there is no file 'missing.mp4'"),
        (["log"], "cannot read 'log' as a video"),
        (["log", "--output", "./log"], "would overwrite"),
        (["--model", "log"], "cannot load 'log' as an ONNX model"),
        (["--frames", "2", "--detector", "missing.onnx"], "there is no file 'missing.onnx'"),
        (["--frames", "2", "--output", "out.txt"], "the output stage failed: VideoError: cannot write 'out.txt'"),
    ],
)
def test_a_mistake_is_named(site, arguments, message):
    site.start_daemon()
    process = start(site, *arguments)
    errors = process.communicate(timeout=DEADLINE)[1]
    assert process.returncode != 0
    assert message in errors
    assert "Traceback" not in errors


@whole_videos
@pytest.mark.timeout(900)
def test_the_detect_stage_is_restarted_while_the_rest_runs_on(site):
    write_video(site.directory / "in.avi", [picture((320, 180), (96, 96, 16, 1))] * 8)
    save_detector(site.directory / "detector.onnx")
    save_painter(site.directory / "model.onnx")
    site.start_daemon()
    process = start(
        site, "in.avi", "--detector=detector.onnx", "--model=model.onnx", "--no-codec", "--frames=100000000"
    )
    pids = stage_pids(site, process)
    detect, kills, levels = pids.pop(1), count(50, 4), []
    lasting = [psutil.Process(pid) for pid in (*pids, process.pid, site.daemon.pid, site.device()["worker_pid"])]

    def wait_for_frames(more):
        def finished():
            return next(client["downloads"] for client in site.status()["clients"] if client["pid"] == pids[-1])

        before = finished()
        eventually(lambda: finished() >= before + more)

    wait_for_frames(40)
    for _ in range(kills):
        psutil.Process(detect).kill()
        detect = int(next(filter(None, (re.search(r"restarted as process (\d+)", line) for line in process.stderr)))[1])
        wait_for_frames(24)  # more than were in flight
        host_bytes = sum(each.memory_full_info().pss for each in lasting)
        levels.append((site.device()["bytes_in_use"], host_bytes, sum(each.num_fds() for each in lasting)))
    process.send_signal(signal.SIGINT)
    figures = finish(site, process)

    print("bytes on the device, bytes on the host and descriptors after each restart:", levels)
    assert [stage["pid"] for stage in figures["processes"][:6]] == [pids[0], detect, *pids[1:]]
    assert figures["faces"] == figures["frames"]
    assert figures["lost"] <= figures["restarts"] == kills
    some = max(kills // 5, 2)
    device_growth, host_growth, more_descriptors = np.min(levels[-some:], 0) - np.max(levels[:some], 0)
    assert device_growth <= 4 * MIB  # a sample may catch the detector's own arrays
    assert host_growth <= 16 * MIB
    assert more_descriptors <= 8


def test_a_marker_frees_the_slots_of_lost_frames(example):
    inbox, outbox = example.links.Link(), example.links.Link()
    slots = example.stages.Slots(2, inbox, outbox)
    slots.sent = 2
    assert not slots.has_room(example.stages.MARKER_SECONDS)
    inbox.send(outbox.receive().sent)  # as the output stage does
    assert slots.has_room(0)


@pytest.mark.parametrize("victim", ["the source", "the parent"])
def test_no_process_is_left_behind(site, victim):
    site.start_daemon()
    process = start(site, "--no-codec", "--frames", "1000000")
    stages = stage_pids(site, process)
    psutil.Process(stages[0] if victim == "the source" else process.pid).send_signal(signal.SIGKILL)
    errors = process.communicate(timeout=DEADLINE)[1]
    assert victim == "the parent" or "the source stage ended with code -9" in errors
    eventually(lambda: all(map(is_gone, stages)))
