"""The backend through which pip builds gpupool: scikit-build-core, with NVIDIA's headers where they are needed.

A machine with a GPU seldom has a CUDA toolkit, and without its headers the build would have only the CPU backend. So
there the build also requires NVIDIA's wheels. pip puts them in a temporary environment, and not in the user's.
"""

import os
import re
import shutil
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403

OLDEST_CUDA = 12040


def _include_directories(*variables: str) -> list[Path]:
    """Return where cmake/Cuda.cmake looks for headers."""
    roots = [os.environ.get(name) for name in (*variables, "CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_PATH")]
    return [Path(root, "include") for root in (*roots, "/usr/local/cuda", "/usr") if root]


def _is_toolkit(include: Path) -> bool:
    if not all((include / name).is_file() for name in ("cuda.h", "cufft.h", "crt/host_defines.h")):
        return False
    version = re.search(rb"#define CUDA_VERSION (\d+)", (include / "cuda.h").read_bytes())
    return version is not None and int(version[1]) >= OLDEST_CUDA


def _listed_in(name: str) -> list[str]:
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


def nvidia_requirements(toolkits: list[Path], cudnn_places: list[Path]) -> list[str]:
    """Return the wheels that have the headers which these include directories lack."""
    wanted = [] if any(map(_is_toolkit, toolkits)) else _listed_in("requirements-cuda.txt")
    if not any((include / "cudnn_graph.h").is_file() for include in cudnn_places):
        wanted += _listed_in("requirements-cudnn.txt")
    return wanted


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:  # type: ignore[no-redef]
    wanted: list[str] = build.get_requires_for_build_wheel(config_settings)
    if shutil.which("nvidia-smi") or Path("/dev/dxg").exists():
        wanted += nvidia_requirements(_include_directories(), _include_directories("CUDNN_ROOT"))
    return wanted
