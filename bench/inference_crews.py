"""Starts what inference.py measures: crews of inference_process.py, with gpupool or the real runtime, and daemons."""

import contextlib
import importlib.util
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from crews import Crew
from numpy.typing import NDArray

Results = tuple[list[NDArray[Any]], list[NDArray[Any]]]  # a model's outputs for the timed input, and for another
GPUPOOL_PYTHON = ["gpupool", "run", sys.executable]


def peer_python(environment: dict[str, str] | None = None) -> list[str]:
    """Return the command for a Python in which the real runtime finds the libraries of NVIDIA's wheels."""
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or []
    folders = [os.environ.get("LD_LIBRARY_PATH"), *(str(lib) for root in roots for lib in Path(root).glob("*/lib"))]
    variables = {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, folders)), **(environment or {})}
    return ["env", *(f"{name}={value}" for name, value in variables.items()), sys.executable]


@contextlib.contextmanager
def fresh_daemon(backend: str) -> Iterator[None]:
    """Give the processes that start in this block a daemon of their own, which the first of them starts."""
    with tempfile.TemporaryDirectory(prefix="gpupool-", dir="/tmp") as directory:
        os.environ.update(GPUPOOL_SOCKET=f"{directory}/socket", GPUPOOL_BACKEND=backend)
        os.environ.update(GPUPOOL_AUTOSTART="1", GPUPOOL_NO_WARM="1")
        try:
            yield
        finally:
            subprocess.run(["gpupool", "stop"], check=False, stdout=subprocess.DEVNULL)


def error_of(got: Results, want: Results) -> float:
    """Return the larger of the two results' errors, as a part of the difference that the input makes.

    An error relative to the result would pass a stale one, since random weights give much the same for any input.
    """
    for ours, theirs in zip(got, want, strict=True):
        kinds = [[(output.shape, output.dtype) for output in outputs] for outputs in (ours, theirs)]
        if kinds[0] != kinds[1]:
            raise AssertionError(f"the outputs are {kinds[0]}, but the peer's are {kinds[1]}")
    got_rows, want_rows = (np.stack([np.concatenate(each, None, dtype="f8") for each in pair]) for pair in (got, want))
    error = np.linalg.norm(got_rows - want_rows, axis=1).max() / np.linalg.norm(want_rows[0] - want_rows[1])
    return float(error) if np.isfinite(error) else np.inf


class ProgramCrew(Crew):
    """Its processes are programs of their own, not `multiprocessing`'s, so that `gpupool run` can start them."""

    def __init__(self, python: list[str], peer: str, program: str, device: str) -> None:
        super().__init__("gpupool" if python == GPUPOOL_PYTHON else peer)
        self.python, self.program, self.device = python, Path(__file__).with_name(program), device

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()
        for process, pipe in zip(self.processes, self.pipes, strict=True):
            process.wait()
            pipe.close()

    def grow(self, size: int) -> None:
        while len(self.processes) < size:
            ours, theirs = multiprocessing.Pipe()
            with theirs:
                command = [*self.python, str(self.program), str(theirs.fileno()), self.device]
                self.processes.append(subprocess.Popen(command, pass_fds=[theirs.fileno()]))
            self.pipes.append(ours)

    def order(self, *order: object) -> list[Any]:
        """Give every process an order, and return their answers."""
        try:
            return list(self.ask(order, None))
        except (EOFError, ConnectionError):
            raise RuntimeError(f"a process of {self.arguments[0]}'s has ended; its error is above") from None


class ModelCrew(ProgramCrew):
    def __init__(self, python: list[str], device: str) -> None:
        super().__init__(python, "onnxruntime", "inference_process.py", device)

    def version(self) -> str:
        """Return the runtime's version, after checking that the crew has the runtime that it should."""
        module, version = self.order("identify")[0]
        if module.partition(".")[0] != self.arguments[0]:
            raise RuntimeError(f"InferenceSession comes from {module}, but should come from {self.arguments[0]}")
        return str(version)

    def load(self, paths: dict[str, str], graphs_like: dict[str, Results] | None = None) -> None:
        """Load the models and run each once. With `graphs_like`, build CUDA graphs for outputs of those shapes."""
        shapes = {name: [output.shape for output in outputs] for name, (outputs, _) in (graphs_like or {}).items()}
        self.order("load", paths, shapes)

    def results(self, name: str) -> list[Results]:
        """Return each process's last timed outputs, with its outputs for another input."""
        return self.order("results", name)
