"""Answers the parent's requests. Each is a pickle on stdin, and gets a pickled result and failure on stdout."""

from __future__ import annotations

import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from importlib import import_module
from typing import Any

import numpy as np

from gpupool._errors import Error
from gpupool.numba_cuda._child import READY

_TASKS = {"compile": ("compiler", "compile_kernel"), "seed": ("seeds", "seed"), "simulate": ("simulator", "simulate")}


def _read_requests(descriptor: int, requests: queue.SimpleQueue[Any]) -> None:
    """Pass on the requests. End the process when the parent has gone, even in the middle of an endless kernel."""
    try:
        with open(descriptor, "rb") as file:
            while True:
                requests.put(pickle.load(file))
    except EOFError:
        os._exit(0)
    except Exception:
        traceback.print_exc()
        os._exit(1)


def _answer(task: str, *arguments: Any) -> tuple[Any, tuple[str, str] | None]:
    module, function = _TASKS[task]
    try:
        run = getattr(import_module(f"{__package__}.{module}"), function)
    except ImportError as error:
        needed = "numba and 'numba-cuda[cu13]' (cu12 for a driver of CUDA 12)" if task == "compile" else "numba"
        return None, ("ImportError", f"gpupool's numba.cuda needs {needed}, but {sys.executable} says: {error}")
    try:
        return run(*arguments), None
    except Error as error:
        return None, (type(error).__name__, str(error))
    except Exception as error:
        if task != "simulate":
            return None, ("CompileError", f"Numba's compiler raised {type(error).__name__}: {error}")
        place = "".join(traceback.format_tb(error.__traceback__)[-3:])
        return None, (builtin_base(type(error)), f"in Numba's simulator: {error}\n{place}")


def builtin_base(kind: type) -> str:
    """Return the name of the nearest class that the parent can raise with a message."""
    bases = (each.__name__ for each in kind.__mro__ if each.__module__ == "builtins")
    return next(name for name in bases if not name.startswith("Unicode"))


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    sys.meta_path[:] = [finder for finder in sys.meta_path if not hasattr(finder, "finds_gpupool_aliases")]
    if not hasattr(np, "row_stack"):  # numba-cuda 0.30 refers to it, but NumPy 2.5 has dropped it
        vars(np)["row_stack"] = lambda tup: np.vstack(tup)  # noqa: PLW0108 - Numba needs a distinct function
    sys.stdout.flush()
    # The pipes move to other descriptors, out of reach of whatever reads stdin or prints.
    with open(os.dup(1), "wb") as answers, open(os.devnull) as nothing:
        requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        reader = threading.Thread(target=_read_requests, args=(os.dup(0), requests), daemon=True)
        os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        reader.start()
        answers.write(READY)
        while True:
            answers.flush()
            answer = _answer(*requests.get())
            sys.stdout.flush()
            pickle.dump(answer, answers)
