"""What a build from source says and fetches on a machine that lacks its dependencies."""

import importlib
import shutil
import subprocess

import pytest

from outside import ROOT


def refusal_of_cmake(place, *options, env=None):
    command = [shutil.which("cmake"), "-S", ROOT, "-B", place, *options]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode != 0
    [cure] = [line.split() for line in done.stderr.splitlines() if "sudo apt-get install" in line]
    assert {"g++", "libboost-dev", "protobuf-compiler", "python3-dev"} <= set(cure)
    assert done.stderr.count("CMake Error") == 1
    return " ".join(done.stderr.split())


def test_missing_libraries_are_all_named_with_the_command_that_installs_them(tmp_path):
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY", "PACKAGE")]
    said = refusal_of_cmake(tmp_path, f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", *nowhere)
    assert "cannot find Boost, Protobuf, CLI11, Eigen3, fmt, nlohmann_json, spdlog" in said


def test_so_is_a_missing_compiler(tmp_path):
    assert "cannot find a C++ compiler" in refusal_of_cmake(tmp_path, env={"PATH": str(tmp_path)})


@pytest.mark.parametrize(
    ("version", "has_cudnn", "wanted"),
    [(None, False, {"cufft", "cudnn"}), (11080, True, {"cufft"}), (12040, False, {"cudnn"}), (13000, True, set())],
)
def test_a_build_fetches_the_headers_that_the_machine_lacks(tmp_path, monkeypatch, version, has_cudnn, wanted):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    (tmp_path / "crt").mkdir()
    if version:
        for name in ("cuda.h", "cufft.h", "crt/host_defines.h"):
            (tmp_path / name).write_text(f"#define CUDA_VERSION {version}\n")
    if has_cudnn:
        (tmp_path / "cudnn_graph.h").touch()
    required = " ".join(importlib.import_module("build_backend").nvidia_requirements([tmp_path], [tmp_path]))
    assert {name for name in ("cufft", "cudnn") if name in required} == wanted
