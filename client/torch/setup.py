"""Builds gpupool-torch against the PyTorch and the gpupool that are installed."""

import importlib.util
import re
import sys
from pathlib import Path

from setuptools import Extension, setup

OLDEST_PYTORCH, NEWEST_PYTORCH = (2, 11), (2, 16)
HERE = Path(__file__).resolve().parent

if sys.platform != "linux":
    sys.exit("gpupool-torch works only on Linux, which includes WSL2")
if missing := [name for name in ("torch", "gpupool") if importlib.util.find_spec(name) is None]:
    sys.exit(
        f"gpupool-torch is built against the installed {' and '.join(missing)}, which this build cannot find. Install "
        "PyTorch and gpupool, and then run: pip install --no-build-isolation ./client/torch"
    )
if not any(map(importlib.util.find_spec, ("setuptools.command.bdist_wheel", "wheel"))):
    sys.exit("This setuptools is too old to build gpupool-torch. First run: pip install 'setuptools>=70.1'")

import torch
from torch.utils.cpp_extension import BuildExtension, CppExtension

import gpupool

version = torch.__version__.partition("+")[0]
if not OLDEST_PYTORCH <= tuple(map(int, version.split(".")[:2])) <= NEWEST_PYTORCH:
    sys.exit(
        "gpupool-torch needs a PyTorch from {}.{} to {}.{}, but {} is installed".format(
            *OLDEST_PYTORCH, *NEWEST_PYTORCH, version
        )
    )


def joined_sources() -> str:
    """Write one file that includes all the sources. PyTorch's headers take longer to compile than any of them."""
    path = Path("build", "sources.cpp")
    text = "".join(f'#include "{source}"\n' for source in sorted(HERE.glob("src/*.cpp")))
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return str(path)


setup(
    install_requires=[f"gpupool=={gpupool.__version__}", f"torch=={version}"],
    ext_modules=[
        CppExtension(
            "gpupool_torch._native_" + re.sub(r"\W", "_", version),  # as gpupool_torch/_extension.py expects
            [joined_sources()],
            include_dirs=[str(HERE.parent / "include")],
            extra_objects=[gpupool._core.__file__],  # for the C API
            extra_compile_args=["-std=c++20", "-O2", "-g0", "-fvisibility=hidden", "-DAT_PER_OPERATOR_HEADERS"],
        ),
        Extension("gpupool_torch._device_names", ["device_names.cpp"], extra_compile_args=["-std=c++20", "-g0"]),
    ],
    cmdclass={"build_ext": BuildExtension},
)
