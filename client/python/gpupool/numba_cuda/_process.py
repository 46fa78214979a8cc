"""Starts and questions the child processes in which the real `numba.cuda` runs."""

from __future__ import annotations

import builtins
import contextlib
import os
import pickle
import subprocess
import sys
from typing import Any

import gpupool
from gpupool import _errors
from gpupool.numba_cuda._child import READY

_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from gpupool.numba_cuda._child import main; main.serve()"


class Child:
    """A child process that answers one request at a time. `gpupool.numba_cuda._child.main` is its side."""

    def __init__(self, simulates: bool) -> None:
        # With no visible device, nothing that the child imports can make a context.
        settings = {"NUMBA_ENABLE_CUDASIM": str(int(simulates)), "NUMBA_DISABLE_JIT": "0", "CUDA_VISIBLE_DEVICES": ""}
        # Under `gpupool run`, gpupool may come from a directory that is not on the path.
        path = [*map(os.fspath, sys.path), os.path.dirname(gpupool.__path__[0])]
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *path],
            env={**os.environ, **settings, "OPENBLAS_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,  # a forked child would flush a buffer's contents a second time
        )
        self._is_ready = False
        self.is_stopped = False

    def ask(self, request: bytes) -> Any:
        """Send a pickled request, and return the result or raise the failure. An interruption stops the child."""
        try:
            result, failure = self._exchange(request)
        except BaseException as error:
            self.stop()
            if isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError):
                code = self._process.returncode
                raise _errors.Error(f"the child process that runs Numba ended with code {code}") from None
            raise
        if failure is not None:
            kind, message = failure
            raise (getattr(_errors, kind, None) or getattr(builtins, kind))(message)
        return result

    def _exchange(self, request: bytes) -> Any:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        while not self._is_ready:  # Python's own start may print things first
            if not (line := self._process.stdout.readline()):
                raise EOFError
            self._is_ready = line.endswith(READY)
        rest = memoryview(request)
        while rest:
            rest = rest[self._process.stdin.write(rest) :]
        with open(self._process.stdout.fileno(), "rb", closefd=False) as answers:
            return pickle.load(answers)

    def _close_pipes(self) -> None:
        self.is_stopped = True
        for pipe in (self._process.stdin, self._process.stdout):
            if pipe is not None:
                with contextlib.suppress(OSError):
                    pipe.close()

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._close_pipes()

    def disown(self) -> None:
        """Let go of the child, in a process that was forked from its parent."""
        self._close_pipes()
        self._process.returncode = 0  # otherwise `subprocess` would warn that the child is still running
