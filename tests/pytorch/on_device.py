"""What the tests of the PyTorch device share."""

import copy
import inspect
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import torch

import gpupool.torch  # noqa: F401
from support import BIN, DEADLINE

DEVICE = torch.device("gpupool", 0)


def assert_close(got, wanted, tolerance=1e-5):
    """`got` is on the device, and `wanted` on the CPU. The tolerance is a part of the greatest magnitude."""
    assert got.device == DEVICE
    scale = wanted.abs().max().item() if wanted.numel() else 0
    torch.testing.assert_close(got.cpu().to(wanted.dtype), wanted, rtol=0, atol=tolerance * scale)


def on_device_and_in_float64(model):
    return copy.deepcopy(model).to(DEVICE), copy.deepcopy(model).double()


def run_program(site, function, aliased=False, **changes):
    """Run a function as a program of its own, which may start processes by any method. Return its output."""
    path = site.directory / "program.py"
    body = textwrap.dedent(inspect.getsource(function)).partition("\n")[2]
    path.write_text(textwrap.dedent(body))
    command = [*([BIN / "gpupool", "run"] if aliased else []), sys.executable, path]
    search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parent.parent)]))
    environment = site.environment(PYTHONPATH=search_path, **changes)
    result = subprocess.run(
        command, env=environment, cwd=site.directory, capture_output=True, text=True, timeout=2 * DEADLINE, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout
