"""The wheels that `scripts/test wheel` has built, with the oldest and the newest Python."""

import json
import os
import re
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from outside import PACKAGES, ROOT, needs_of, run

OLDEST, FIRST_WITH_STABLE_ABI, NEWEST = "3.10", "3.12", "3.15"
PROGRAM = """
import gpupool as gp
x = gp.fft.fft(gp.ones(4, "f4")).real.copy()
doubled = gp.ElementwiseKernel("T x", "T y", "y = 2 * x")(x)  # which needs the package's data files
print(gp.ndimage.maximum_filter(doubled, 3).tolist())
"""
MODEL_PROGRAM = """
import numpy, onnxruntime, onnxruntime.datasets
session = onnxruntime.InferenceSession(onnxruntime.datasets.get_example("sigmoid.onnx"))
print(onnxruntime.__name__, session.run(None, {"x": numpy.zeros((3, 4, 5), "f4")})[0].shape)
"""


def wheel_for(version):
    (wheel,) = PACKAGES.glob("*-cp310-cp310-*.whl" if version == OLDEST else "*-cp312-abi3-*.whl")
    return wheel


class Environment:
    """A fresh virtual environment, with a daemon of its own."""

    def __init__(self, directory, version, socket):
        self.directory, self.socket = directory, socket
        self.builder = ROOT / f"build/python{version}/bin/python"
        self.packages = directory / f"lib/python{version}/site-packages"
        run(self.builder, "-m", "venv", "--without-pip", directory)

    def install(self, *requirements):
        pip = [self.builder, "-m", "pip", "--python", self.directory / "bin/python"]
        run(*pip, "install", "-q", "--no-compile", "--only-binary=:all:", *requirements)

    def run(self, program, *arguments, **variables):
        return run(self.directory / "bin" / program, *arguments, GPUPOOL_SOCKET=self.socket, **variables)

    def status(self):
        return json.loads(self.run("gpupool", "status", "--json"))


@pytest.fixture
def environment(request, place):
    # It is beside CUDA 12's wheels, so that it can have hard links to their files.
    with tempfile.TemporaryDirectory(prefix="fresh environment ", dir=ROOT / "build") as directory:
        made = Environment(Path(directory), request.param, place / "socket")
        yield made
        made.run("gpupool", "stop")


def files_under(directory):
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("environment", [OLDEST], indirect=True)
def test_its_extras_add_what_is_missing_and_overwrite_nothing(environment):
    run("cp", "--archive", "--link", *(ROOT / "build/cuda12").glob("nvidia*"), environment.packages)
    before = files_under(environment.packages)
    assert environment.packages / "nvidia/cudnn/lib/libcudnn.so.9" in before
    environment.install(f"{wheel_for(OLDEST)}[cuda,cuda12,cuda13,onnx]")
    assert before.items() <= files_under(environment.packages).items()
    assert (environment.packages / "nvidia/cu13/lib/libcublas.so.13").exists()

    # An unchanged program runs a model with the runtime that lies beside the package.
    python = environment.directory / "bin/python"
    output = environment.run("gpupool", "run", python, "-c", MODEL_PROGRAM, GPUPOOL_BACKEND="cpu")
    assert "gpupool.onnxruntime (3, 4, 5)" in output
    assert environment.status()["devices"][0]["jobs_run"] > 0


@pytest.mark.parametrize(
    ("environment", "numpy"),
    [(OLDEST, "numpy==1.26.*"), (OLDEST, "numpy"), (FIRST_WITH_STABLE_ABI, "numpy"), (NEWEST, "numpy")],
    indirect=["environment"],
)
def test_the_main_job_runs_on_the_wheels_own_daemon(environment, numpy):
    environment.install(wheel_for(environment.packages.parent.name.removeprefix("python")), numpy, "pillow", "psutil")
    assert "[8.0, 8.0, 0.0, 0.0]" in environment.run("python", "-c", PROGRAM)
    job = [ROOT / "examples/align.py", ROOT / "docs/video.jpg", "--workers=2", "--frames=4"]
    assert "8 of 8 shifts recovered" in environment.run("python", *job, f"--output={environment.directory}/out.png")
    checked = environment.run("python", ROOT / "tests/packages/old_numpy.py")
    assert f"NumPy {'1.26' if '1.26' in numpy else '2.'}" in checked
    assert os.readlink(f"/proc/{environment.status()['pid']}/exe").startswith(str(environment.packages))
    assert environment.run("gpupoold", "--version").startswith("gpupoold ")


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_auditwheel_accepts_its_tag(version):
    said = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel_for(version)).split())
    tag = re.search(r'is consistent with the following platform tag: "(manylinux_\w+)"', said)[1]
    assert tag in wheel_for(version).name


def test_it_needs_no_library_and_has_the_cuda_backend(tmp_path):
    zipfile.ZipFile(wheel_for(NEWEST)).extractall(tmp_path)
    package = tmp_path / "gpupool"
    programs = [*package.glob("bin/*"), *package.glob("libexec/*/*"), *package.glob("*.so")]
    assert package / "libexec/gpupool/gpupool-worker-cuda" in programs
    assert {program.name: needs_of(program) for program in programs if needs_of(program)} == {}
    assert "License-Expression: Apache-2.0" in next(tmp_path.glob("*.dist-info/METADATA")).read_text()
